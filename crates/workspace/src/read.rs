use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, FileType, OpenOptions};

use crate::error::at;
use crate::resolve::split;
use crate::{AccessError, Problem, Workspace};

/// What a path leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A FIFO, socket or device, or a link that cannot be followed.
    Other,
}

/// One name in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The name, without its folder.
    pub name: String,
    /// What it leads to.
    pub kind: Kind,
    /// Whether it is a symbolic link.
    pub is_link: bool,
}

impl Workspace {
    /// What `path` leads to.
    pub fn kind(&self, path: impl AsRef<Path>) -> Result<Kind, AccessError> {
        at(path.as_ref(), |path| {
            let real = Path::new(".").join(self.trace(path, |_| ())?);
            Ok(kind_of(self.dir.metadata(real)?.file_type()))
        })
    }

    /// Opens a regular file for reading.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<File, AccessError> {
        at(path.as_ref(), |path| self.open_file(path))
    }

    /// Reads a UTF-8 file of at most `limit` bytes, without its byte order mark and with `\n` line ends.
    pub fn read_text(&self, path: impl AsRef<Path>, limit: usize) -> Result<String, AccessError> {
        at(path.as_ref(), |path| {
            let text = read_exactly(self.open_file(path)?, limit)?;
            Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
        })
    }

    /// Lists a folder by name, without the home folder, hidden names and names that are not Unicode.
    pub fn list(&self, path: impl AsRef<Path>) -> Result<Vec<Entry>, AccessError> {
        at(path.as_ref(), |path| {
            let real = self.trace(path, |_| ())?;
            let mut entries = Vec::new();
            for entry in self.open_folder(&real, false)?.entries()? {
                let entry = entry?;
                let Ok(name) = entry.file_name().into_string() else { continue };
                let path = real.join(&name);
                if self.admit(&path).is_err() {
                    continue;
                }
                let file_type = entry.file_type()?;
                let kind = match kind_of(file_type) {
                    Kind::Other => self.kind(&path).unwrap_or(Kind::Other),
                    kind => kind,
                };
                entries.push(Entry { name, kind, is_link: file_type.is_symlink() });
            }
            entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
            Ok(entries)
        })
    }

    fn open_file(&self, path: &Path) -> Result<File, Problem> {
        let real = self.trace(path, |_| ())?;
        let (folder, name) = split(&real)?;
        open_regular(&self.open_folder(folder, false)?, name)
    }
}

fn kind_of(file_type: FileType) -> Kind {
    match (file_type.is_file(), file_type.is_dir()) {
        (true, _) => Kind::File,
        (_, true) => Kind::Folder,
        _ => Kind::Other,
    }
}

pub(crate) fn require_regular(file_type: FileType) -> Result<(), Problem> {
    match kind_of(file_type) {
        Kind::File => Ok(()),
        Kind::Folder => Err(Problem::Folder),
        Kind::Other => Err(Problem::Special),
    }
}

pub(crate) fn open_regular(dir: &Dir, name: &OsStr) -> Result<File, Problem> {
    // Opening a device can act on it, so look first. A FIFO may be swapped in, so do not block, and look again.
    require_regular(dir.symlink_metadata(name)?.file_type())?;
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    let file = dir.open_with(name, &options)?;
    require_regular(file.metadata()?.file_type())?;
    Ok(file.into_std())
}

/// The file's text, byte for byte.
pub(crate) fn read_exactly(file: File, limit: usize) -> Result<String, Problem> {
    let length = usize::try_from(file.metadata()?.len()).ok().filter(|length| *length <= limit);
    let mut bytes = Vec::with_capacity(length.ok_or(Problem::TooLarge(limit))?);
    file.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(Problem::TooLarge(limit));
    }
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or(Problem::NotText)
}
