//! How soon input past each limit is refused, with little memory to read it into.

use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::Instant;

use serde_json::{Value, json};
use subagent_lab::{Gateway, Result, Rig};
use subagent_testkit::{MockServer, Reply};

use crate::Bench;
use crate::figure::{Figure, Target, milliseconds_since};

const CAP_MIB: usize = 512;
/// Twice the cap, so that reading a file whole cannot work.
const HUGE_BYTES: u64 = 1 << 30;
const DEPTH: usize = 100_000;
const SOON: Target = Target::AtMost(1000.0);
const SKILL: &str = "home/skills/big/SKILL.md";

/// A command that must meet a limit.
struct Case<'a> {
    what: &'a str,
    file: (&'a str, Content),
    command: &'a str,
    /// What the model calls. It then answers with the end of the result.
    call: Option<(&'static str, Value)>,
    settings: Value,
    refusal: &'a str,
}

enum Content {
    Huge,
    Text(String),
}

pub(crate) async fn all(bench: &Bench) -> Result<Vec<Figure>> {
    let case = |what, file, command, refusal| Case {
        what,
        file,
        command,
        call: None,
        settings: json!({}),
        refusal,
    };
    let huge = |path| (path, Content::Huge);
    let nested = |path, before: &str, after: &str| {
        (path, Content::Text([before, &"[".repeat(DEPTH), &"]".repeat(DEPTH), after].concat()))
    };
    let tasks = vec![json!({"goal": "go", "slug": "explorer"}); 257];
    let page = flood("text/plain", "words ".repeat(1000))?;
    let delta = json!({"choices": [{"index": 0, "delta": {"content": "words ".repeat(1000)}}]});
    let model = flood("text/event-stream", format!("data: {delta}\n\n"))?;
    let long_file = ("workspace/long.txt", Content::Text("A line.\n".repeat(1 << 20)));
    let cases = [
        case("a goal", huge("input"), "run -", "1 MiB"),
        case("a tasks line", huge("input"), "run --tasks input", "1 MiB"),
        case("a profile", huge("big.md"), "profile import big.md", "1 MiB"),
        case("a skill", huge(SKILL), "run --skill big go", "1 MiB"),
        case("a config", huge("big.json5"), "run --config big.json5 go", "1 MiB"),
        case(
            "nesting in JSON",
            nested("input", r#"{"goal": "go", "key": "#, "}"),
            "run --tasks input",
            "128",
        ),
        case("nesting in JSON5", nested("input", "{a: ", "}"), "run --config input go", "128"),
        case(
            "nesting in YAML",
            nested("deep.md", "---\nname: deep\ndescription: d\ntools: ", "\n---\nGo."),
            "profile import deep.md",
            "128",
        ),
        Case {
            call: Some(("subagent_run", json!({"tasks": tasks}))),
            ..case("tasks in one call", huge("unused"), "chat -m go", "256")
        },
        Case {
            call: Some(("read", json!({"path": "long.txt"}))),
            ..case("a tool result", long_file, "run go", "offset")
        },
        Case {
            call: Some(("web_fetch", json!({"url": format!("http://{page}/")}))),
            settings: json!({"tools": {"web": {"fetch": {"allowHosts": [page.to_string()]}}}}),
            ..case("a page", huge("unused"), "run go", "8 MiB")
        },
        Case {
            settings: json!({"models": {"providers": {"mock": {"baseUrl": format!("http://{model}")}}}}),
            ..case("a reply", huge("unused"), "run go", "32 MiB")
        },
    ];
    let mut figures = Vec::new();
    for case in cases {
        figures.push(refuse(bench, case).await?);
    }
    figures.extend(bodies(bench).await?);
    Ok(figures)
}

async fn refuse(bench: &Bench, case: Case<'_>) -> Result<Figure> {
    let Case { what, file: (path, content), command, call, settings, refusal } = case;
    let model = MockServer::from_fn(move |request| match (request.tool_results().pop(), &call) {
        (Some(result), _) => Reply::text(result.content.lines().last().unwrap_or_default()),
        (None, Some((tool, arguments))) => Reply::call(*tool, arguments),
        (None, None) => Reply::text("Nothing was refused."),
    });
    let rig = rig(bench, &model, settings)?;
    let path = rig.path(path);
    fs::create_dir_all(path.parent().unwrap_or(rig.folder()))?;
    match content {
        Content::Huge => File::create(path)?.set_len(HUGE_BYTES)?,
        Content::Text(text) => fs::write(path, text)?,
    }
    let start = Instant::now();
    let mut process = rig.start_capped(CAP_MIB, &command.split(' ').collect::<Vec<_>>())?;
    let status = process.wait().await?;
    let figure = Figure::new(what, milliseconds_since(start), "ms", SOON);
    let said = process.stdout() + &process.stderr();
    if status.code().is_some() && said.contains(refusal) {
        return Ok(figure);
    }
    Err(format!("{what} was not refused with {refusal:?} ({status}): {said:.500}").into())
}

async fn bodies(bench: &Bench) -> Result<Vec<Figure>> {
    let model = MockServer::from_fn(|_| Reply::text("Nothing was refused."));
    let rig = rig(bench, &model, Gateway::settings(json!({})))?;
    let gateway = Gateway::start_by(|flags| rig.start_capped(CAP_MIB, flags)).await?;
    let nested = ["[".repeat(DEPTH), "]".repeat(DEPTH)].concat();
    let mut figures = Vec::new();
    for (what, body, refusal) in [
        ("an HTTP body", json!({"goal": "x".repeat(4 << 20)}).to_string(), "4 MiB"),
        ("nesting in a body", format!(r#"{{"goal": "go", "output_schema": {nested}}}"#), "128"),
    ] {
        let start = Instant::now();
        let said = gateway.submit("/v1/runs", body).await.unwrap_or_else(|error| error.to_string());
        figures.push(Figure::new(what, milliseconds_since(start), "ms", SOON));
        if !said.contains(refusal) {
            return Err(format!("{what} was not refused with {refusal:?}: {said:.500}").into());
        }
    }
    Ok(figures)
}

fn rig(bench: &Bench, model: &MockServer, settings: Value) -> Result<Rig> {
    let rig = Rig::new(&bench.binary, model, settings)?;
    File::create(rig.path("input"))?;
    Ok(rig)
}

/// A server on loopback whose every answer repeats `piece` until the client hangs up.
fn flood(content_type: &'static str, piece: String) -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            // A client refuses an answer that comes before its request.
            let mut sent = client.peek(&mut [0]).and_then(|_| {
                write!(client, "HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\n\r\n")
            });
            while sent.is_ok() {
                sent = client.write_all(piece.as_bytes());
            }
        }
    });
    Ok(address)
}
