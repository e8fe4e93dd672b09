use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::skip;

const SUITE: &str = "llama-server";
const START_TIMEOUT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(100);

/// llama.cpp's server with Granite 4.0 350M, on a free loopback port. Dropping it kills the server.
///
/// It speaks Chat Completions, Responses and Anthropic Messages, and takes any key.
#[derive(Debug)]
pub struct LlamaServer {
    process: Child,
    address: SocketAddr,
    log: NamedTempFile,
}

impl LlamaServer {
    /// The id under which the model is served.
    pub const MODEL: &str = "granite-4.0-350m";

    /// Starts a server and blocks until it is ready, or [skips](skip()) if the program or the model is missing.
    ///
    /// The program is looked for on `PATH`, and the model at `SUBAGENT_TEST_GGUF`. Failing that, both are
    /// looked for where `.ci/install` puts them.
    ///
    /// # Panics
    ///
    /// When both are there and the server does not start.
    pub fn start() -> Option<Self> {
        Self::start_with(&["--ctx-size", "16384", "--parallel", "2"])
    }

    /// The same with a window of this many tokens, and a model that always takes the likeliest token.
    pub fn start_repeatable(window: u32) -> Option<Self> {
        let size = window.to_string();
        let greedy = ["--samplers", "top_k", "--top-k", "1", "--seed", "1"];
        Self::start_with(&[&["--ctx-size", &size, "--parallel", "1"], &greedy[..]].concat())
    }

    fn start_with(flags: &[&str]) -> Option<Self> {
        let (program, model) = locate().inspect_err(|reason| skip(SUITE, reason)).ok()?;
        match Self::launch(&program, &model, flags) {
            Ok(server) => Some(server),
            Err(error) => panic!("{} did not start: {error}", program.display()),
        }
    }

    /// `http://127.0.0.1:PORT/v1`.
    pub fn base_url(&self) -> String {
        format!("{}/v1", self.origin())
    }

    /// `http://127.0.0.1:PORT`.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    fn launch(program: &Path, model: &Path, flags: &[&str]) -> io::Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let log = NamedTempFile::new()?;
        let process = Command::new(program)
            .arg("--model")
            .arg(model)
            .args(["--alias", Self::MODEL])
            .args(["--host", &address.ip().to_string(), "--port", &address.port().to_string()])
            // Its threads spin while they wait for each other, which is slow beside other tests.
            .args(["--threads", "1"])
            .args(flags)
            // A build for any x86 converts half-precision numbers in software.
            .args(["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"])
            .envs([("MKL_NUM_THREADS", "1"), ("OMP_NUM_THREADS", "1")])
            .args(["--jinja", "--offline", "--no-webui"])
            .stdin(Stdio::null())
            .stdout(log.as_file().try_clone()?)
            .stderr(log.as_file().try_clone()?)
            .spawn()?;
        let mut server = Self { process, address, log };
        let deadline = Instant::now() + START_TIMEOUT;
        while !server.is_healthy().unwrap_or(false) {
            if server.process.try_wait()?.is_some() || Instant::now() > deadline {
                let log = std::fs::read(server.log.path())?;
                return Err(io::Error::other(String::from_utf8_lossy(&log)));
            }
            std::thread::sleep(POLL);
        }
        Ok(server)
    }

    fn is_healthy(&self) -> io::Result<bool> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        stream
            .write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")?;
        let mut status_line = String::new();
        BufReader::new(stream).read_line(&mut status_line)?;
        Ok(status_line.starts_with("HTTP/1.1 200"))
    }
}

impl Drop for LlamaServer {
    fn drop(&mut self) {
        // These fail only if the server has already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The program and the model, or what is missing.
fn locate() -> Result<(PathBuf, PathBuf), String> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let cache = variable("SUBAGENT_TEST_CACHE").map_or_else(
        || std::env::home_dir().unwrap_or_default().join(".cache/subagent-tests"),
        PathBuf::from,
    );
    let program = std::env::split_paths(&variable("PATH").unwrap_or_default())
        .chain([cache.join("programs/bin")])
        .map(|folder| folder.join(format!("llama-server{}", std::env::consts::EXE_SUFFIX)))
        .find(|path| path.is_file())
        .ok_or("llama-server is not on PATH; `.ci/install` installs it")?;
    let model = variable("SUBAGENT_TEST_GGUF")
        .map_or_else(|| cache.join("granite-4.0-350m-Q8_0.gguf"), PathBuf::from);
    if !model.is_file() {
        return Err(format!("there is no model at {}; `.ci/install` makes it", model.display()));
    }
    Ok((program, model))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_answers_until_it_is_dropped() {
        let Some(server) = LlamaServer::start() else { return };
        assert!(server.is_healthy().unwrap());
        let address = server.address;
        drop(server);
        assert!(TcpStream::connect(address).is_err());
    }
}
