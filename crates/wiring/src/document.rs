//! JSON5 files to one tree, whose values remember their file.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::environment::Environment;
use crate::error::{ConfigError, Result};
use crate::reader::Notes;

const MAX_BYTES: u64 = 1 << 20;
const MAX_NESTING: usize = 128;
const MAX_INCLUDE_DEPTH: usize = 10;
/// With these two, files that include each other many times cannot multiply the work.
const MAX_FILES: usize = 256;
const MAX_TOTAL_BYTES: usize = 4 << 20;

/// What messages call a config that is no file. It has no folder, so paths start from the working one.
const NO_FILE: &str = "the config";

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) file: Arc<Path>,
    pub(crate) value: Value,
}

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Flag(bool),
    Number(f64),
    Text(String),
    List(Vec<Node>),
    Map(Box<IndexMap<String, Node>>),
}

impl Value {
    /// The value as it was written, with no variable replaced.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Flag(flag) => (*flag).into(),
            Self::Number(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(|item| item.value.to_json()).collect(),
            Self::Map(map) => map.iter().map(|(key, node)| (key, node.value.to_json())).collect(),
        }
    }
}

/// Reads the file at `path`, and those that it includes. Each is added to the notes, even if it is faulty.
pub(crate) fn load(path: &Path, environment: &Environment, notes: &mut Notes) -> Result<Node> {
    let node =
        Loader { environment, notes, chain: Vec::new(), files: 0, bytes: 0 }.file(path, 0)?;
    one_object(node, path)
}

/// Like [`load`], for a config that is given as text.
pub(crate) fn load_text(text: &str, environment: &Environment, notes: &mut Notes) -> Result<Node> {
    let name = Path::new(NO_FILE);
    let mut loader = Loader { environment, notes, chain: Vec::new(), files: 0, bytes: 0 };
    let node = loader.expand(parse(text, &name.into(), 0)?, 0)?;
    one_object(node, name)
}

/// Reads a file that is not ours, so that an `$include` in it is a key like any other.
pub(crate) fn load_alone(path: &Path) -> Result<Node> {
    one_object(parse(&read_text(path)?, &path.into(), 0)?, path)
}

/// A config that sets nothing. Messages name `file` as the place to set a key.
pub(crate) fn empty(file: Option<&Path>) -> Node {
    Node { file: file.unwrap_or(Path::new(NO_FILE)).into(), value: Value::Null }
}

fn one_object(node: Node, path: &Path) -> Result<Node> {
    match node.value {
        Value::Map(_) => Ok(node),
        _ => Err(file_error(path, "must hold one object, as in { key: value }")),
    }
}

pub(crate) fn file_error(path: &Path, problem: impl ToString) -> ConfigError {
    ConfigError::File { path: path.into(), problem: problem.to_string() }
}

struct Loader<'a> {
    environment: &'a Environment<'a>,
    notes: &'a mut Notes,
    /// The files that are being included, outermost first.
    chain: Vec<PathBuf>,
    files: usize,
    bytes: usize,
}

impl Loader<'_> {
    fn file(&mut self, path: &Path, depth: usize) -> Result<Node> {
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        if self.chain.contains(&real) {
            return Err(file_error(path, "includes itself; break the cycle"));
        }
        if self.chain.len() > MAX_INCLUDE_DEPTH {
            return Err(file_error(path, format!("is over {MAX_INCLUDE_DEPTH} includes deep")));
        }
        self.notes.files.insert(path.into());
        let text = read_text(path)?;
        if is_blank(&text) {
            self.notes.warnings.insert(format!("{}: is empty, so it sets nothing", path.display()));
        }
        self.files += 1;
        self.bytes += text.len();
        if self.files > MAX_FILES || self.bytes > MAX_TOTAL_BYTES {
            let problem = format!("takes the config past {MAX_FILES} files or 4 MiB in all");
            return Err(file_error(path, problem));
        }
        let node = parse(&text, &path.into(), depth)?;
        self.chain.push(real);
        let node = self.expand(node, depth);
        self.chain.pop();
        node
    }

    fn expand(&mut self, Node { file, value }: Node, depth: usize) -> Result<Node> {
        let mut map = match value {
            Value::Map(map) => map,
            Value::List(items) => {
                let items = items.into_iter().map(|item| self.expand(item, depth + 1));
                return Ok(Node { file, value: Value::List(items.collect::<Result<_>>()?) });
            }
            value => return Ok(Node { file, value }),
        };
        let included = match map.shift_remove("$include") {
            Some(Node { value: Value::List(names), .. }) => names,
            name => Vec::from_iter(name),
        };
        let mut parts =
            included.iter().map(|name| self.include(name, depth)).collect::<Result<Vec<_>>>()?;
        if !map.is_empty() {
            let own = map.into_iter().map(|(key, node)| Ok((key, self.expand(node, depth + 1)?)));
            let value = Value::Map(Box::new(own.collect::<Result<_>>()?));
            if parts.iter().any(|part| !matches!(part.value, Value::Map(_))) {
                return Err(file_error(&file, "an $include beside other keys must give an object"));
            }
            parts.push(Node { file: file.clone(), value });
        }
        let whole = parts.into_iter().reduce(|mut whole, part| {
            merge(&mut whole, part);
            whole
        });
        Ok(whole.unwrap_or(Node { file, value: Value::Map(Box::default()) }))
    }

    fn include(&mut self, name: &Node, depth: usize) -> Result<Node> {
        let failed = |problem: String| ConfigError::Value {
            file: name.file.to_path_buf(),
            key: "$include".into(),
            problem,
        };
        let Value::Text(text) = &name.value else {
            return Err(failed("must be a path, or a list of paths".into()));
        };
        let text = self.environment.substitute(text);
        let text = text.map_err(|name| failed(format!("the variable {name} is not set")))?;
        let path = self.environment.locate(text.as_ref(), folder_of(&name.file))?;
        self.file(&path, depth).map_err(|error| match &error {
            ConfigError::File { path: faulty, .. } if *faulty == path => failed(error.to_string()),
            _ => error,
        })
    }
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// Objects merge and lists join, so that no file drops another's deny list. Otherwise the later value wins.
fn merge(whole: &mut Node, part: Node) {
    match (&mut whole.value, part.value) {
        (Value::List(items), Value::List(more)) => items.extend(more),
        (Value::Map(map), Value::Map(more)) => {
            for (key, node) in *more {
                match map.get_mut(&key) {
                    Some(earlier) => merge(earlier, node),
                    None => drop(map.insert(key, node)),
                }
            }
        }
        (_, value) => *whole = Node { file: part.file, value },
    }
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| file_error(path, format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(file_error(path, "is over the limit of 1 MiB"));
    }
    String::from_utf8(bytes).map_err(|_| file_error(path, "is not UTF-8; save it as UTF-8"))
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim().is_empty()
}

fn parse(text: &str, file: &Arc<Path>, depth: usize) -> Result<Node> {
    let invalid = |error| file_error(file, format!("is not valid JSON5: {error}"));
    if is_blank(text) {
        return Ok(Node { file: file.clone(), value: Value::Map(Box::default()) });
    }
    let node = Seed { file, depth }.deserialize(&mut json5::Deserializer::from_str(text));
    let node = node.map_err(invalid)?;
    // Only `from_str` refuses trailing text, and only the seed bounds the nesting.
    json5::from_str::<de::IgnoredAny>(text).map_err(invalid)?;
    Ok(node)
}

#[derive(Clone, Copy)]
struct Seed<'a> {
    file: &'a Arc<Path>,
    depth: usize,
}

impl Seed<'_> {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        match self.depth < MAX_NESTING {
            true => Ok(Self { depth: self.depth + 1, ..self }),
            false => Err(E::custom(format!("nesting is over the limit of {MAX_NESTING}"))),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        Ok(Node { file: self.file.clone(), value: deserializer.deserialize_any(self)? })
    }
}

macro_rules! visit_numbers {
    ($($method:ident: $kind:ty),+) => {$(
        fn $method<E>(self, number: $kind) -> Result<Value, E> {
            Ok(Value::Number(number as f64))
        }
    )+};
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value")
    }

    visit_numbers!(visit_u64: u64, visit_i64: i64, visit_u128: u128, visit_i128: i128, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Flag(flag))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let items = std::iter::from_fn(|| access.next_element_seed(inner).transpose());
        items.collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut map = IndexMap::<String, Node>::new();
        while let Some(key) = access.next_key::<String>()? {
            let node = access.next_value_seed(inner)?;
            match map.get_mut(&key) {
                Some(earlier) => merge(earlier, node),
                None => drop(map.insert(key, node)),
            }
        }
        Ok(Value::Map(Box::new(map)))
    }
}
