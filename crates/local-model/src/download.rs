//! Resumable downloads. A file enters the cache by a rename, once its checksum is right.

use std::error::Error;
use std::fs::TryLockError;
use std::io;
use std::time::Duration;

use reqwest::{Client, StatusCode, header};
use sha2::{Digest, Sha256};
use subagent_protocol::{ModelError, ModelErrorKind};
use tokio::fs::{self, File};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::hub::{Hub, HubFile};

/// Receives bytes done and bytes in all.
pub(crate) type Progress = dyn Fn(u64, u64) + Send + Sync;

const LOCK_POLL: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("HF_HUB_OFFLINE is set; unset it for the first run")]
    Offline,
    #[error("{}; check the network and HF_ENDPOINT, then run again to resume", causes(.0))]
    Network(reqwest::Error),
    #[error("the server answered {0}; check HF_ENDPOINT and HF_TOKEN, or try again later")]
    Status(StatusCode),
    #[error("the transfer ended early; run again to resume")]
    Short,
    #[error("the server sent other content than expected, which was discarded; check HF_ENDPOINT")]
    WrongContent,
    #[error("{0}; make room there, or set HF_HOME to a folder that you can write to")]
    Disk(#[from] io::Error),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // A mirror's address can hold a password, and a redirect's a signature.
        Self::Network(error.without_url())
    }
}

impl Failure {
    fn about(self, hub: &Hub, file: &HubFile) -> ModelError {
        let may_pass = match &self {
            Self::Network(error) => !error.is_builder(),
            Self::Status(status) => {
                status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS
            }
            Self::Short => true,
            Self::Offline | Self::WrongContent | Self::Disk(_) => false,
        };
        let kind = if may_pass { ModelErrorKind::Transient } else { ModelErrorKind::Permanent };
        let (name, cache) = (file.name, hub.cache.display());
        ModelError::new(
            kind,
            format!("cannot download the local model's {name} to {cache}: {self}"),
        )
    }
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Fetches those of `files` that the cache lacks.
pub(crate) async fn download_missing(
    hub: &Hub,
    files: &[HubFile],
    progress: &Progress,
) -> Result<(), ModelError> {
    let missing: Vec<_> = files.iter().filter(|file| !hub.has(file)).collect();
    let total = missing.iter().map(|file| file.size).sum();
    let mut finished = 0;
    for file in missing {
        let report = move |done| progress(finished + done, total);
        download(hub, file, &report).await.map_err(|failure| failure.about(hub, file))?;
        finished += file.size;
    }
    Ok(())
}

async fn download(hub: &Hub, file: &HubFile, report: &(dyn Fn(u64) + Sync)) -> Result<(), Failure> {
    if hub.offline {
        return Err(Failure::Offline);
    }
    fs::create_dir_all(hub.staging_folder()).await?;
    fs::create_dir_all(hub.snapshot_folder()).await?;
    let path = hub.staging_folder().join(format!("{}.subagent.incomplete", file.sha256));
    let staged = std::fs::File::options().read(true).append(true).create(true).open(&path)?;
    // The lock goes with the handle, so it outlasts a write that a dropped future left running.
    while let Err(error) = staged.try_lock() {
        match error {
            TryLockError::WouldBlock => report(staged.metadata()?.len().min(file.size)),
            TryLockError::Error(error) => return Err(error.into()),
        }
        tokio::time::sleep(LOCK_POLL).await;
    }
    // Another process may have finished the job meanwhile.
    if !hub.has(file) {
        let mut partial = Partial::resume(File::from_std(staged)).await?;
        let received = partial.receive(hub, file, report).await;
        partial.file.flush().await?;
        received?;
        partial.verify(file).await?;
        fs::rename(&path, hub.path(file)).await?;
    }
    report(file.size);
    Ok(())
}

/// The start of a file, with the checksum so far.
struct Partial {
    file: File,
    length: u64,
    digest: Sha256,
}

impl Partial {
    async fn resume(file: File) -> io::Result<Self> {
        let mut partial = Self { file, length: 0, digest: Sha256::new() };
        let mut buffer = Vec::with_capacity(1 << 20);
        while partial.file.read_buf(&mut buffer).await? > 0 {
            partial.count(&buffer);
            buffer.clear();
        }
        Ok(partial)
    }

    async fn receive(
        &mut self,
        hub: &Hub,
        file: &HubFile,
        report: &(dyn Fn(u64) + Sync),
    ) -> Result<(), Failure> {
        if self.length >= file.size {
            return Ok(());
        }
        let client =
            Client::builder().connect_timeout(hub.timeout).read_timeout(hub.timeout).build()?;
        let mut request = client.get(hub.url(file));
        if let Some(token) = &hub.token {
            request = request.bearer_auth(token);
        }
        if self.length > 0 {
            request = request.header(header::RANGE, format!("bytes={}-", self.length));
        }
        let mut response = request.send().await?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT => {}
            StatusCode::OK => self.clear().await?,
            status => return Err(Failure::Status(status)),
        }
        while let Some(chunk) = response.chunk().await? {
            if self.length < file.size {
                report(self.length);
            }
            self.file.write_all(&chunk).await?;
            self.count(&chunk);
            if self.length > file.size {
                break;
            }
        }
        Ok(())
    }

    async fn verify(&mut self, file: &HubFile) -> Result<(), Failure> {
        if self.length < file.size {
            return Err(Failure::Short);
        }
        if hex::encode(self.digest.finalize_reset()) != file.sha256 {
            self.clear().await?;
            return Err(Failure::WrongContent);
        }
        Ok(self.file.sync_all().await?)
    }

    fn count(&mut self, bytes: &[u8]) {
        self.digest.update(bytes);
        self.length += bytes.len() as u64;
    }

    async fn clear(&mut self) -> io::Result<()> {
        self.length = 0;
        self.digest.reset();
        self.file.set_len(0).await
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::sync::mpsc::{Receiver, channel};

    use tempfile::TempDir;

    use super::*;

    const HELLO: HubFile = HubFile {
        name: "hello.txt",
        size: 11,
        sha256: "b94d27b9934d3e08a52e52d7da7dabfac484efe37a5380ee9088f7ace2efcde9",
    };
    const WHOLE: &str = "200 OK\r\ncontent-length: 11\r\n\r\nhello world";
    const CUT: &str = "200 OK\r\ncontent-length: 11\r\n\r\nhello";

    /// A hub that gives these responses in turn, and passes on the requests' heads.
    fn serve(responses: &'static [&'static str]) -> (Hub, Receiver<String>, TempDir) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = channel();
        std::thread::spawn(move || {
            for response in responses {
                let (mut stream, _) = listener.accept().unwrap();
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                sender.send(head.join("\n")).unwrap();
                stream.write_all(format!("HTTP/1.1 {response}").as_bytes()).unwrap();
            }
        });
        let folder = TempDir::new().unwrap();
        let (cache, timeout) = (folder.path().to_owned(), Duration::from_secs(60));
        (Hub { cache, endpoint, token: None, offline: false, timeout }, requests, folder)
    }

    async fn fetch(hub: &Hub) -> Result<String, ModelError> {
        download_missing(hub, &[HELLO], &|_, _| {}).await?;
        Ok(std::fs::read_to_string(hub.path(&HELLO)).unwrap())
    }

    #[tokio::test]
    async fn a_download_reports_progress_and_then_needs_no_network() {
        let (mut hub, _requests, _folder) = serve(&[WHOLE]);
        let (sender, reports) = channel();
        let progress = move |done, total| sender.send((done, total)).unwrap();
        download_missing(&hub, &[HELLO], &progress).await.unwrap();
        assert_eq!(reports.try_iter().last(), Some((11, 11)));
        hub.offline = true;
        assert_eq!(fetch(&hub).await.unwrap(), "hello world");
    }

    #[tokio::test]
    async fn a_broken_transfer_stays_out_of_the_cache_and_is_resumed() {
        let (hub, requests, _folder) =
            serve(&[CUT, "206 Partial Content\r\ncontent-length: 6\r\n\r\n world"]);
        assert_eq!(fetch(&hub).await.unwrap_err().kind, ModelErrorKind::Transient);
        assert!(!hub.path(&HELLO).exists());
        assert_eq!(fetch(&hub).await.unwrap(), "hello world");
        assert!(requests.try_iter().last().unwrap().contains("range: bytes=5-"));
    }

    #[tokio::test]
    async fn a_server_that_ignores_the_range_starts_the_file_again() {
        let (hub, _requests, _folder) = serve(&[CUT, WHOLE]);
        fetch(&hub).await.unwrap_err();
        assert_eq!(fetch(&hub).await.unwrap(), "hello world");
    }

    #[tokio::test]
    async fn wrong_content_is_discarded() {
        let (hub, _requests, _folder) =
            serve(&["200 OK\r\ncontent-length: 11\r\n\r\nplease pay!", WHOLE]);
        assert!(fetch(&hub).await.unwrap_err().message.contains("discarded"));
        assert!(!hub.path(&HELLO).exists());
        assert_eq!(fetch(&hub).await.unwrap(), "hello world");
    }

    #[tokio::test]
    async fn two_downloads_at_once_fetch_one_copy() {
        let (hub, _requests, _folder) = serve(&[WHOLE]);
        let (first, second) = tokio::join!(fetch(&hub), fetch(&hub));
        assert_eq!([first.unwrap(), second.unwrap()], ["hello world"; 2]);
    }

    #[tokio::test]
    async fn refusals_name_the_file_and_the_cause() {
        let (mut hub, _requests, _folder) = serve(&["404 Not Found\r\ncontent-length: 0\r\n\r\n"]);
        let error = fetch(&hub).await.unwrap_err();
        assert_eq!(error.kind, ModelErrorKind::Permanent);
        assert!(error.message.contains("hello.txt") && error.message.contains("404"), "{error}");
        hub.offline = true;
        assert!(fetch(&hub).await.unwrap_err().message.contains("HF_HUB_OFFLINE"));
    }
}
