//! A batch's tasks in the store: documents of many lines, each a line number, a space and a task's JSON.

use std::collections::VecDeque;
use std::io;

use futures_util::future::OptionFuture;
use subagent_store::{Document, DocumentEdit, DocumentQuery, Store, StoreError};
use tokio::fs::File;
use tokio::io::{AsyncBufReadExt, AsyncSeekExt, AsyncWriteExt, BufReader, BufWriter};

use crate::BatchError;
use crate::batch::{BATCHES, Settings};

const PAGE_BYTES: usize = 128 << 10;

fn collection(batch: &str) -> String {
    format!("{BATCHES}/{batch}")
}

async fn page_after(
    store: &dyn Store,
    batch: &str,
    key: Option<String>,
) -> Result<Option<Document>, StoreError> {
    let mut query = DocumentQuery::all(collection(batch));
    query.after = key;
    query.limit = Some(1);
    Ok(store.documents(query).await?.pop())
}

pub(crate) async fn remove(store: &dyn Store, batch: &str) -> Result<(), StoreError> {
    while let Some(page) = page_after(store, batch, None).await? {
        store.edit_documents(vec![DocumentEdit::Remove(page)]).await?;
    }
    Ok(())
}

/// Holds checked lines, since their source can be read only once. It may be too long for memory too, so all after the
/// first page go to a temporary file.
#[derive(Default)]
pub(crate) struct Spool {
    first_page: String,
    rest: Option<BufWriter<File>>,
}

impl Spool {
    pub(crate) async fn push(&mut self, number: u64, line: &str) -> io::Result<()> {
        let line = format!("{number} {line}\n");
        if self.first_page.len() < PAGE_BYTES {
            self.first_page += &line;
            return Ok(());
        }
        let file = match &mut self.rest {
            Some(file) => file,
            none => none.insert(BufWriter::new(tempfile::tempfile()?.into())),
        };
        file.write_all(line.as_bytes()).await
    }

    /// The settings go with the first page, so that pruning finds the pages of a batch whose saving was cut short.
    pub(crate) async fn save(
        self,
        store: &dyn Store,
        settings: &Settings,
    ) -> Result<(), BatchError> {
        let page = |number: u64, text: String| {
            DocumentEdit::Put(Document::new(
                collection(&settings.id),
                format!("{number:012}"),
                text,
            ))
        };
        let rest = OptionFuture::from(self.rest.map(rewind)).await.transpose();
        let rest = rest.map_err(BatchError::TemporaryFile)?;
        let mut edits = vec![DocumentEdit::Put(settings.document()?)];
        if !self.first_page.is_empty() {
            edits.push(page(0, self.first_page));
        }
        store.edit_documents(edits).await?;

        let Some(mut lines) = rest else { return Ok(()) };
        for number in 1.. {
            let text = read_page(&mut lines).await.map_err(BatchError::TemporaryFile)?;
            if text.is_empty() {
                break;
            }
            store.edit_documents(vec![page(number, text)]).await?;
        }
        Ok(())
    }
}

async fn rewind(mut file: BufWriter<File>) -> io::Result<BufReader<File>> {
    file.flush().await?;
    let mut file = file.into_inner();
    file.rewind().await?;
    Ok(BufReader::new(file))
}

async fn read_page(lines: &mut BufReader<File>) -> io::Result<String> {
    let mut page = String::new();
    while page.len() < PAGE_BYTES {
        if lines.read_line(&mut page).await? == 0 {
            break;
        }
    }
    Ok(page)
}

/// Reads a batch's lines in order, and holds one page at a time.
#[derive(Default)]
pub(crate) struct Cursor {
    page_key: Option<String>,
    lines: VecDeque<String>,
}

impl Cursor {
    /// The next task's line number and JSON.
    pub(crate) async fn next(
        &mut self,
        store: &dyn Store,
        batch: &str,
    ) -> Result<(u64, String), BatchError> {
        if self.lines.is_empty()
            && let Some(page) = page_after(store, batch, self.page_key.clone()).await?
        {
            self.lines = page.body.lines().map(str::to_owned).collect();
            self.page_key = Some(page.key);
        }
        let line = self.lines.pop_front().ok_or(BatchError::Incomplete)?;
        let (number, json) = line.split_once(' ').ok_or(BatchError::Incomplete)?;
        let number = number.parse().map_err(|_| BatchError::Incomplete)?;
        Ok((number, json.to_owned()))
    }
}
