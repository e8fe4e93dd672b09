//! Typed access to the tree, with errors that name the file and the key.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexSet;
use percent_encoding::percent_decode_str;
use subagent_announce::Secrets;
use subagent_protocol::excerpt;

use crate::document::{self, Node, Value, folder_of};
use crate::environment::{Environment, names_a_secret};
use crate::error::{ConfigError, Result};

/// How much of a key's name a message shows.
const NAME_CHARS: usize = 80;

/// What reading turns up beside the values.
#[derive(Default)]
pub(crate) struct Notes {
    pub(crate) warnings: IndexSet<String>,
    pub(crate) skipped: IndexSet<String>,
    pub(crate) secrets: IndexSet<String>,
    /// The keys and variables whose values stand for credentials, but are too ordinary to be masked.
    pub(crate) unmasked: IndexSet<String>,
    /// The files that hold settings or keys, which no tool may touch.
    pub(crate) files: IndexSet<PathBuf>,
}

pub(crate) struct Reader<'a> {
    pub(crate) environment: Environment<'a>,
    pub(crate) notes: RefCell<Notes>,
}

impl Reader<'_> {
    pub(crate) fn load(&self, path: &Path) -> Result<Node> {
        document::load(path, &self.environment, &mut self.notes.borrow_mut())
    }

    pub(crate) fn load_text(&self, text: &str) -> Result<Node> {
        document::load_text(text, &self.environment, &mut self.notes.borrow_mut())
    }

    pub(crate) fn root<'a>(&'a self, node: &'a Node) -> Entry<'a> {
        Entry { reader: self, file: &node.file, value: &node.value, key: String::new() }
    }

    /// Notes the credential that the key or variable `place` has, so that the runtime masks it.
    pub(crate) fn hold(&self, place: &str, secret: &str) {
        let mut notes = self.notes.borrow_mut();
        if Secrets::is_ordinary(secret) && !secret.is_empty() {
            notes.unmasked.insert(place.into());
        }
        notes.secrets.insert(secret.into());
    }

    pub(crate) fn secret_variable(&self, name: &str) -> Option<String> {
        self.environment.get(name).inspect(|secret| self.hold(name, secret))
    }

    /// Notes a URL's password, and the parameters that are named like credentials.
    pub(crate) fn hold_url_secrets(&self, place: &str, url: &str) {
        let Some((_, rest)) = url.split_once("://") else { return };
        let user = rest.rsplit_once('@').map(|(user, _)| user).filter(|user| !user.contains('/'));
        let password = user.and_then(|user| user.split_once(':'));
        let parameters = rest.split(['?', '&']).skip(1).filter_map(|pair| pair.split_once('='));
        for (_, secret) in parameters.filter(|(name, _)| names_a_secret(name)).chain(password) {
            self.hold(place, secret);
            self.hold(place, &percent_decode_str(secret).decode_utf8_lossy());
        }
    }
}

/// A place in the config. One that is missing or `null` reads as `None`, or as empty.
#[derive(Clone)]
pub(crate) struct Entry<'a> {
    pub(crate) reader: &'a Reader<'a>,
    pub(crate) value: &'a Value,
    pub(crate) key: String,
    file: &'a Path,
}

impl<'a> Entry<'a> {
    fn child(&self, key: String, node: Option<&'a Node>) -> Self {
        let (file, value) =
            node.map_or((self.file, &Value::Null), |node| (&node.file, &node.value));
        Self { reader: self.reader, file, value, key }
    }

    pub(crate) fn get(&self, name: &str) -> Self {
        let node = match self.value {
            Value::Map(map) => map.get(name),
            _ => None,
        };
        let dot = if self.key.is_empty() { "" } else { "." };
        // A start looks hundreds of our own keys up, which need no tidying.
        let is_tidy = name.len() <= NAME_CHARS && name.bytes().all(|byte| byte.is_ascii_graphic());
        let shown = if is_tidy { name } else { &excerpt(name, NAME_CHARS) };
        self.child([&self.key, dot, shown].concat(), node)
    }

    pub(crate) fn to_node(&self) -> Node {
        Node { file: self.file.into(), value: self.value.clone() }
    }

    /// This place, with `node` as its value.
    pub(crate) fn with_node(&self, node: &'a Node) -> Self {
        self.child(self.key.clone(), Some(node))
    }

    pub(crate) fn is_set(&self) -> bool {
        !matches!(self.value, Value::Null)
    }

    pub(crate) fn or(self, fallback: Self) -> Self {
        if self.is_set() { self } else { fallback }
    }

    pub(crate) fn error(&self, problem: impl ToString) -> ConfigError {
        let (file, key, problem) = (self.file.into(), self.key.clone(), problem.to_string());
        ConfigError::Value { file, key, problem }
    }

    pub(crate) fn unusable(&self, problem: impl ToString) -> ConfigError {
        let (file, key, problem) = (self.file.into(), self.key.clone(), problem.to_string());
        ConfigError::Unusable { file, key, problem }
    }

    pub(crate) fn warn(&self, problem: impl ToString) {
        self.reader.notes.borrow_mut().warnings.insert(self.error(problem).to_string());
    }

    pub(crate) fn skip(&self) {
        self.reader.notes.borrow_mut().skipped.insert(self.key.clone());
    }

    /// The members of an object whose keys the user chooses.
    pub(crate) fn members(&self) -> Result<Vec<(&'a str, Self)>> {
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Map(map) => Ok(map.keys().map(|name| (name.as_str(), self.get(name))).collect()),
            _ => Err(self.error("must be an object, as in { key: value }")),
        }
    }

    /// Checks an object's keys against two lists of words: ours, and OpenClaw's that mean nothing here.
    pub(crate) fn section(self, ours: &str, skipped: &str) -> Result<Self> {
        for (name, member) in self.members()? {
            if skipped.split_whitespace().any(|word| word == name) {
                member.skip();
            } else if !ours.split_whitespace().any(|word| word == name) {
                let hint = nearest(name, ours.split_whitespace())
                    .map(|key| format!("; the nearest key is {key:?}"));
                member.warn(format!("unknown key, which is ignored{}", hint.unwrap_or_default()));
            }
        }
        Ok(self)
    }

    pub(crate) fn items(&self) -> Result<Vec<Self>> {
        let item = |(index, node)| self.child(format!("{}[{index}]", self.key), Some(node));
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::List(items) => Ok(items.iter().enumerate().map(item).collect()),
            _ => Err(self.error("must be a list, as in [\"a\", \"b\"]")),
        }
    }

    pub(crate) fn text(&self) -> Result<Option<String>> {
        match self.value {
            Value::Null => Ok(None),
            Value::Text(text) => {
                self.reader.environment.substitute(text).map(Some).map_err(|name| self.unset(name))
            }
            _ => Err(self.error("must be text, in quotes")),
        }
    }

    fn unset(&self, variable: &str) -> ConfigError {
        self.unusable(format!("the environment variable {} is not set", excerpt(variable, 80)))
    }

    /// Trimmed text that must be there.
    pub(crate) fn name(&self) -> Result<String> {
        let text = self.text()?.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        text.ok_or_else(|| self.error("is required, and must not be blank"))
    }

    pub(crate) fn optional<T>(&self, read: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        self.is_set().then(|| read(self)).transpose()
    }

    pub(crate) fn names(&self) -> Result<Option<Vec<String>>> {
        self.optional(|list| list.items()?.iter().map(Self::name).collect())
    }

    /// Text, or a number or flag as text.
    pub(crate) fn scalar(&self) -> Result<String> {
        match self.value {
            Value::Number(number) => Ok(number.to_string()),
            Value::Flag(flag) => Ok(flag.to_string()),
            _ => Ok(self.text()?.unwrap_or_default()),
        }
    }

    /// A credential, as text or as `{source: "env", id}`. A blank one is none.
    pub(crate) fn secret(&self) -> Result<Option<String>> {
        let secret = match self.value {
            Value::Map(_) if self.get("source").name()? == "env" => {
                let name = self.get("id").name()?;
                self.reader.environment.get(&name).ok_or_else(|| self.unset(&name))?
            }
            Value::Map(_) => {
                return Err(self.unusable("only the source \"env\" is supported; use \"${VAR}\""));
            }
            _ => self.text()?.unwrap_or_default(),
        };
        let secret = Some(secret.trim().to_owned()).filter(|secret| !secret.is_empty());
        Ok(secret.inspect(|secret| self.reader.hold(&self.key, secret)))
    }

    /// Headers or variables. Those named like credentials are noted as such.
    pub(crate) fn pairs(&self) -> Result<Vec<(String, String)>> {
        let pair = |(name, entry): (&str, Self)| {
            let value = match entry.value {
                Value::Map(_) => entry.secret()?.unwrap_or_default(),
                _ => entry.scalar()?,
            };
            self.reader.hold_url_secrets(&entry.key, &value);
            if names_a_secret(name) {
                self.reader.hold(&entry.key, value.split_whitespace().last().unwrap_or_default());
            }
            Ok((name.to_owned(), value))
        };
        self.members()?.into_iter().map(pair).collect()
    }

    pub(crate) fn url(&self) -> Result<Option<String>> {
        Ok(self.optional(Self::name)?.inspect(|url| self.reader.hold_url_secrets(&self.key, url)))
    }

    /// The folder that relative paths start from.
    pub(crate) fn folder(&self) -> &Path {
        folder_of(self.file)
    }

    pub(crate) fn path(&self) -> Result<PathBuf> {
        self.reader.environment.locate(self.name()?.as_ref(), self.folder())
    }

    pub(crate) fn flag(&self) -> Result<Option<bool>> {
        self.parsed("true or false", |text| text.to_ascii_lowercase().parse().ok())
    }

    pub(crate) fn integer<T: TryFrom<u32>>(&self, range: RangeInclusive<u32>) -> Result<Option<T>> {
        let allowed = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(&allowed, |text| {
            text.parse().ok().filter(|number| range.contains(number))?.try_into().ok()
        })
    }

    pub(crate) fn amount(&self) -> Result<Option<f64>> {
        let sound = |number: &f64| number.is_finite() && *number >= 0.0;
        self.parsed("a number, 0 or more", |text| text.parse().ok().filter(sound))
    }

    pub(crate) fn duration(&self, unit: Duration, least: u32) -> Result<Option<Duration>> {
        Ok(self.integer(least..=u32::MAX)?.map(|count| unit.saturating_mul(count)))
    }

    pub(crate) fn choice<T>(
        &self,
        names: &[&str],
        find: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.parsed(&format!("one of {}", names.join(", ")), |text| find(&text.to_lowercase()))
    }

    pub(crate) fn among<T: Copy>(&self, choices: &[(&str, T)]) -> Result<Option<T>> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        self.choice(&names, |text| {
            choices.iter().find(|(name, _)| *name == text).map(|found| found.1)
        })
    }

    /// Text is parsed too, so that a `${VAR}` can stand for a number. An error quotes it unexpanded.
    fn parsed<T>(&self, allowed: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        let given = match self.value {
            Value::Null => return Ok(None),
            Value::List(_) | Value::Map(_) => return Err(self.error(format!("must be {allowed}"))),
            Value::Text(text) => format!("{:?}", excerpt(text, 40)),
            Value::Number(_) | Value::Flag(_) => excerpt(&self.scalar()?, 40),
        };
        let value = parse(self.scalar()?.trim());
        value.map(Some).ok_or_else(|| self.error(format!("must be {allowed}, not {given}")))
    }
}

pub(crate) fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = excerpt(name, 40).to_lowercase();
    known.min_by_key(|key| strsim::osa_distance(&name, &key.to_lowercase()))
}
