//! HTTP/1.1 written straight to the socket, since the faults need control of each byte.

use std::fmt::Write as _;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use serde_json::json;
use subagent_protocol::ModelErrorKind;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use super::{Shared, Wire, events, parse, signing};
use crate::reply::Action;
use crate::script::Script;
use crate::{Reply, Request};

const KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(20);
const STREAM_HEADERS: &str = "content-type: text/event-stream\r\ntransfer-encoding: chunked";

pub(super) async fn serve(
    mut socket: TcpStream,
    script: Arc<Script>,
    shared: Arc<Shared>,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (reader, mut writer) = socket.split();
    let mut reader = BufReader::new(reader);
    loop {
        let (_, mut request) = read_request(&mut reader).await?;
        if let Some(description) = describe(&request.path, &shared) {
            writer.write_all(&description).await?;
            continue;
        }
        let in_flight = script.enter();
        let wire = wire_of(&request.path);
        let checked = wire.map_or(Ok(()), |wire| check(wire, &mut request, &shared));
        let model = request.model.clone();
        let reply = match checked {
            Ok(()) => script.reply_to(request),
            Err((kind, fault)) => {
                let reply = script.reject(kind, fault);
                script.record(request);
                reply
            }
        };
        let ending = tokio::select! {
            ending = respond(&mut writer, wire.unwrap_or(Wire::Chat), &model, &reply) => ending?,
            // A client that is waiting for a reply sends nothing more, unless it hangs up.
            _ = reader.fill_buf() => return Ok(()),
        };
        // First, so that a client which has its reply never counts as in flight.
        drop(in_flight);
        writer.write_all(&ending).await?;
    }
}

/// The whole response, if `path` is a question about the server's models.
fn describe(path: &str, shared: &Shared) -> Option<Vec<u8>> {
    let no_headers = Reply::text("");
    if let Some(body) = shared.descriptions.lock().get(path) {
        return Some(whole(200, &body.to_string(), &no_headers));
    }
    let is_question = ["/models", "/props", "/api/show"].iter().any(|route| path.ends_with(route));
    is_question.then(|| whole(404, "{}", &no_headers))
}

/// Any other path goes to the script unchecked, to be answered with [`Reply::status`].
fn wire_of(path: &str) -> Option<Wire> {
    match path.rsplit('/').next()? {
        "completions" => Some(Wire::Chat),
        "responses" => Some(Wire::Responses),
        "messages" => Some(Wire::Messages),
        _ => None,
    }
}

fn check(
    wire: Wire,
    request: &mut Request,
    shared: &Shared,
) -> Result<(), (ModelErrorKind, String)> {
    parse::fill(wire, request).map_err(|fault| (ModelErrorKind::Permanent, fault))?;
    signing::verify(wire, request, shared.demands_reasoning.load(SeqCst))
        .map_err(|fault| (ModelErrorKind::RejectedSignature, fault.to_owned()))
}

/// Returns the method too.
pub(crate) async fn read_request(
    reader: &mut BufReader<ReadHalf<'_>>,
) -> io::Result<(String, Request)> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;

    let mut request = Request::new("");
    request.path = parsed.path.and_then(|path| path.split('?').next()).unwrap_or("").to_owned();
    request.headers.extend(parsed.headers.iter().map(|header| {
        (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into_owned())
    }));
    let length = request.header("content-length").and_then(|value| value.parse().ok());
    let mut body = Vec::new();
    reader.take(length.unwrap_or(0)).read_to_end(&mut body).await?;
    request.body = serde_json::from_slice(&body).unwrap_or_default();
    Ok((parsed.method.unwrap_or_default().to_owned(), request))
}

/// Plays `reply` up to its last bytes, which it returns.
async fn respond(
    writer: &mut WriteHalf<'_>,
    wire: Wire,
    model: &str,
    reply: &Reply,
) -> io::Result<Vec<u8>> {
    reply.wait().await;
    let mut bytes = head(200, STREAM_HEADERS, reply);
    match &reply.action {
        Action::Status(status, body) => return Ok(whole(*status, body, reply)),
        Action::Error(kind, message) => {
            let (status, code) = match kind {
                ModelErrorKind::RateLimited => (429, "rate_limit_error"),
                ModelErrorKind::Transient => (503, "overloaded_error"),
                ModelErrorKind::ContextOverflow => (400, "context_length_exceeded"),
                ModelErrorKind::RejectedSignature => (400, "invalid_encrypted_content"),
                _ => (400, "invalid_request_error"),
            };
            let body = json!({"type": "error", "error": {"type": code, "message": message}});
            return Ok(whole(status, &body.to_string(), reply));
        }
        Action::Hang => std::future::pending().await,
        Action::HangUp => return Err(io::ErrorKind::ConnectionAborted.into()),
        Action::Silence => {
            writer.write_all(&bytes).await?;
            std::future::pending().await
        }
        Action::KeepAlives => loop {
            add_chunk(&mut bytes, events::keep_alive(wire).as_bytes());
            writer.write_all(&std::mem::take(&mut bytes)).await?;
            tokio::time::sleep(KEEP_ALIVE_INTERVAL).await;
        },
        Action::Raw(stream, chunk_size) => {
            stream.chunks(*chunk_size).for_each(|chunk| add_chunk(&mut bytes, chunk));
        }
        Action::Answer | Action::Break => {
            let is_whole = matches!(reply.action, Action::Answer);
            add_chunk(&mut bytes, events::stream(wire, model, &reply.answer, is_whole).as_bytes());
        }
    }
    bytes.extend(b"0\r\n\r\n");
    Ok(bytes)
}

fn head(status: u16, framing: &str, reply: &Reply) -> Vec<u8> {
    let mut head = format!("HTTP/1.1 {status} Mock\r\n{framing}\r\n");
    let wait = reply.retry_after.map(|wait| ("retry-after".into(), wait.as_secs_f64().to_string()));
    for (name, value) in reply.headers.iter().chain(&wait) {
        let _ = write!(head, "{name}: {value}\r\n");
    }
    (head + "\r\n").into_bytes()
}

fn whole(status: u16, body: &str, reply: &Reply) -> Vec<u8> {
    let framing = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    [&head(status, &framing, reply), body.as_bytes()].concat()
}

fn add_chunk(bytes: &mut Vec<u8>, chunk: &[u8]) {
    if !chunk.is_empty() {
        bytes.extend(format!("{:x}\r\n", chunk.len()).as_bytes());
        bytes.extend(chunk);
        bytes.extend(b"\r\n");
    }
}
