//! A provider whose reply begins and never ends. The mock server sends only whole streams.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::support::{World, wait_until};

pub(crate) struct Provider(TcpListener);

impl Provider {
    /// Takes the place of the world's mock.
    pub(crate) fn of(world: &World) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        world.configure(|config| config["models"]["providers"]["mock"]["baseUrl"] = json!(url));
        Self(listener)
    }

    /// Waits for a request, and sends `text`. The reply stays open for as long as the stream is kept.
    pub(crate) fn begin_reply(&self, text: &str) -> TcpStream {
        let mut stream = self.next_completion();
        let delta = json!({"choices": [{"index": 0, "delta": {"content": text}}]});
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream";
        write!(stream, "{head}\r\n\r\ndata: {delta}\n\n").unwrap();
        stream
    }

    /// The connection of the next request for a completion. Questions about the model get a 404.
    fn next_completion(&self) -> TcpStream {
        loop {
            let mut accepted = None;
            wait_until(|| {
                accepted = self.0.accept().ok();
                accepted.is_some()
            });
            let (mut stream, _) = accepted.unwrap();
            stream.set_nonblocking(false).unwrap();
            let mut head = [0; 4096];
            let length = stream.read(&mut head).unwrap();
            if head[..length].starts_with(b"POST") {
                return stream;
            }
            write!(
                stream,
                "HTTP/1.1 404 Not Found\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
            )
            .unwrap();
        }
    }
}
