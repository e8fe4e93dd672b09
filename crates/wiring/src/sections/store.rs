//! `store`, and opening it.

use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use subagent_store::{SqliteStore, Store};

use super::SECOND;
use crate::document::{file_error, folder_of};
use crate::error::{ConfigError, Result};
use crate::reader::{Entry, Reader};

pub(crate) struct StoreSettings {
    place: Place,
    pub(crate) lease: Option<Duration>,
}

enum Place {
    Memory,
    File(PathBuf),
    Postgres(String),
}

pub(crate) fn read(
    root: &Entry,
    chosen: Option<&str>,
    home: Option<&Path>,
) -> Result<StoreSettings> {
    let section = root.get("store").section("url leaseSeconds", "")?;
    let url = section.get("url");
    let place = match chosen {
        Some(chosen) => Place::parse(chosen.trim(), Path::new(""), root.reader)?,
        None if url.is_set() => Place::parse(&url.name()?, url.folder(), root.reader)
            .map_err(|error| url.error(error))?,
        None => home.map_or(Place::Memory, |home| Place::File(home.join("store.sqlite"))),
    };
    Ok(StoreSettings { place, lease: section.get("leaseSeconds").duration(SECOND, 1)? })
}

impl Place {
    fn parse(url: &str, base: &Path, reader: &Reader) -> Result<Self> {
        let refusal =
            "the store must be a path, sqlite:PATH, :memory: or postgres://USER@HOST/DATABASE";
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        let path = match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
            ("postgres" | "postgresql", Some(address)) => {
                reader.hold_url_secrets("the store's URL", url);
                return Ok(Self::Postgres(format!("postgres://{address}")));
            }
            ("sqlite", path) => path.unwrap_or(rest),
            // A mistyped connection string must not become the name of a file.
            ("postgres" | "postgresql", None) | (_, Some(_)) => "",
            _ if url.contains("host=") => "",
            _ => url,
        };
        match path {
            "" => Err(ConfigError::Choice(refusal.into())),
            ":memory:" => Ok(Self::Memory),
            path => reader.environment.locate(path.as_ref(), base).map(Self::File),
        }
    }
}

impl StoreSettings {
    /// SQLite's database, and the files that it keeps beside it.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let Place::File(path) = &self.place else { return Vec::new() };
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        let beside = |suffix: &str| {
            let mut name = real.clone().into_os_string();
            name.push(suffix);
            PathBuf::from(name)
        };
        ["-wal", "-shm", "-journal"].map(beside).into_iter().chain([path.clone()]).collect()
    }

    pub(crate) fn label(&self) -> String {
        match &self.place {
            Place::Memory => ":memory:".into(),
            Place::File(path) => path.display().to_string(),
            Place::Postgres(url) => {
                let address = url.trim_start_matches("postgres://");
                let (address, _) = address.split_once("password=").unwrap_or((address, ""));
                let host = address.rsplit('@').next().and_then(|host| host.split('?').next());
                format!("postgres://{}", host.unwrap_or_default())
            }
        }
    }

    pub(crate) async fn open(&self) -> Result<Arc<dyn Store>> {
        match &self.place {
            Place::Memory => Ok(Arc::new(SqliteStore::in_memory()?)),
            Place::File(path) => {
                create_private_folder(folder_of(path))?;
                Ok(Arc::new(SqliteStore::open(path)?))
            }
            #[cfg(feature = "postgres")]
            Place::Postgres(url) => {
                Ok(Arc::new(subagent_store::PostgresStore::connect(url).await?))
            }
            #[cfg(not(feature = "postgres"))]
            Place::Postgres(_) => Err(no_postgres()),
        }
    }

    pub(crate) async fn copy_to(&self, url: &str) -> Result<u64> {
        let refused = |why: String| Err(ConfigError::Choice(why));
        let Place::File(path) = &self.place else {
            return refused(format!("only a SQLite file can be copied, not {}", self.label()));
        };
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return refused("the store to copy into must be postgres://USER@HOST/DATABASE".into());
        }
        if !path.exists() {
            return refused(format!("there is no store at {}; name it with --store", self.label()));
        }
        #[cfg(feature = "postgres")]
        return Ok(
            SqliteStore::copy(path, &subagent_store::PostgresStore::connect(url).await?).await?
        );
        #[cfg(not(feature = "postgres"))]
        Err(no_postgres())
    }
}

#[cfg(not(feature = "postgres"))]
fn no_postgres() -> ConfigError {
    ConfigError::Choice(
        "this build has no PostgreSQL store; build it with `--features postgres`".into(),
    )
}

fn create_private_folder(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let created = builder.recursive(true).create(path);
    created.map_err(|error| file_error(path, format!("cannot be created: {error}")))
}
