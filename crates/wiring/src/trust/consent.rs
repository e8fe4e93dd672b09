//! The record of what a person has trusted. It is in the home folder, which no tool can reach.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::TrustItem;
use crate::document::file_error;
use crate::error::Result;
use crate::model_choice::replace_file;

const FOLDER: &str = "trusted";

#[derive(Clone, Debug)]
pub(super) struct Consent {
    file: PathBuf,
    workspace: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// For a person who looks into the folder.
    workspace: String,
    items: BTreeSet<TrustItem>,
}

impl Consent {
    pub(super) fn of(home: &Path, workspace: &Path) -> Self {
        let digest = hex::encode(Sha256::digest(workspace.as_os_str().as_encoded_bytes()));
        Self {
            file: home.join(FOLDER).join(format!("{digest}.json")),
            workspace: workspace.display().to_string(),
        }
    }

    /// Empty if there is no record.
    pub(super) fn read(&self) -> Result<BTreeSet<TrustItem>> {
        let record = std::fs::read(&self.file)
            .and_then(|bytes| serde_json::from_slice::<Record>(&bytes).map_err(io::Error::from));
        match record {
            Ok(record) => Ok(record.items),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeSet::new()),
            Err(error) => Err(file_error(&self.file, format!("cannot be read: {error}"))),
        }
    }

    pub(super) fn write(&self, items: &BTreeSet<TrustItem>) -> Result<()> {
        let record = Record { workspace: self.workspace.clone(), items: items.clone() };
        serde_json::to_string_pretty(&record)
            .map_err(io::Error::from)
            .and_then(|text| replace_file(&self.file, &text))
            .map_err(|error| file_error(&self.file, format!("cannot be written: {error}")))
    }

    /// Returns whether there was a record.
    pub(super) fn remove(&self) -> Result<bool> {
        match std::fs::remove_file(&self.file) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(file_error(&self.file, format!("cannot be removed: {error}"))),
        }
    }
}
