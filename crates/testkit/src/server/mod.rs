//! A model server on loopback.

pub(crate) mod connection;
mod events;
mod parse;
mod signing;

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;

use crate::script::{Script, record_methods};
use crate::{Reply, Request};

/// Room for thousands of runs that connect at once.
const BACKLOG: u32 = 8192;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wire {
    Chat,
    Responses,
    Messages,
}

/// Streams scripted replies over Chat Completions, Responses and Anthropic Messages, chosen by the
/// request's path. It runs on its own thread until it is dropped, so a test may block.
///
/// It answers 400 to what real providers refuse, and lists that in [`rejections`](Self::rejections):
/// unpaired tool calls, broken arguments, bad tool names, `tools: []`, `tool_choice` without tools,
/// a combinator at the root of a tool's schema, empty messages, and reasoning that was altered or signed for another model.
///
/// A client's questions about the server's models use up no reply and are not recorded. They get a 404 unless
/// [`describing`](Self::describing) gave an answer.
pub struct MockServer {
    address: SocketAddr,
    script: Arc<Script>,
    shared: Arc<Shared>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

#[derive(Default)]
struct Shared {
    demands_reasoning: AtomicBool,
    connections: AtomicUsize,
    /// What the server says of itself, by path.
    descriptions: Mutex<HashMap<String, Value>>,
}

impl MockServer {
    /// Starts a server that gives these replies in order, and then permanent errors.
    ///
    /// # Panics
    /// If no loopback port or thread can be had.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::start(Script::from_list(replies))
    }

    /// Starts a server that asks `respond` for each reply. Delay with [`Reply::after`], not by sleeping.
    ///
    /// # Panics
    /// If no loopback port or thread can be had.
    pub fn from_fn(respond: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(Script::from_fn(respond))
    }

    fn start(script: Script) -> Self {
        Self::listen(Arc::new(script))
            .unwrap_or_else(|error| panic!("cannot start a mock server on loopback: {error}"))
    }

    fn listen(script: Arc<Script>) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let address = socket.local_addr()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            socket.listen(BACKLOG)?
        };
        let shared = Arc::<Shared>::default();
        runtime.spawn(accept(listener, Arc::clone(&script), Arc::clone(&shared)));
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new()
            .name("mock-server".into())
            .spawn(move || runtime.block_on(stopped).unwrap_or_default())?;
        Ok(Self { address, script, shared, running: Some((stop, thread)) })
    }

    /// `http://127.0.0.1:PORT/v1`, the base URL for all three wires.
    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Also refuses tool history that comes back without its reasoning, as Gemini and DeepSeek do.
    /// Give each reply that calls a tool some [`Reply::thinking`].
    #[must_use]
    pub fn demanding_reasoning(self) -> Self {
        self.shared.demands_reasoning.store(true, SeqCst);
        self
    }

    /// Answers every request for `path`, such as `/v1/models`, with `body`, apart from the script.
    #[must_use]
    pub fn describing(self, path: impl Into<String>, body: Value) -> Self {
        self.shared.descriptions.lock().insert(path.into(), body);
        self
    }

    /// How many connections clients have opened.
    pub fn connection_count(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }

    record_methods!();
}

impl Drop for MockServer {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, script: Arc<Script>, shared: Arc<Shared>) {
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of descriptors, most likely, until some connection closes.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        shared.connections.fetch_add(1, SeqCst);
        tokio::spawn(connection::serve(socket, Arc::clone(&script), Arc::clone(&shared)));
    }
}
