//! Markdown with front matter, which in real files is often not quite YAML.

use serde_json::{Map, Value};
use serde_saphyr::budget::BudgetBreach;

use crate::fields::{Fields, Key, squash};

/// Words that start the unindented lines of a description's examples, and that YAML would take for keys.
const EXAMPLE_LABELS: &[&str] = &["user", "assistant", "Context", "Example", "Examples"];

/// `text` without a byte order mark, and with the `\n` line ends that [`parse`] needs to see every setting.
pub(crate) fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// The settings and the trimmed body, or `None` if the text has no front matter.
pub(crate) fn parse(text: &str) -> Result<Option<(Fields, &str)>, String> {
    let Some((opening, rest)) = text.trim_start().split_once('\n') else { return Ok(None) };
    if opening.trim_end() != "---" {
        return Ok(None);
    }
    let first_line = text[..text.len() - rest.len()].lines().count() + 1;
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == "---" {
            let (head, body) = rest.split_at(length);
            let body = &body[line.len()..];
            let mut next_lines = body.lines().take_while(|line| !line.trim().is_empty());
            if next_lines.any(|line| starts_with_tool_list(line) && label(line).is_some()) {
                return Err("a tool list follows the closing `---`; move it above".into());
            }
            return Ok(Some((settings(head, first_line)?, body.trim())));
        }
        length += line.len();
    }
    Err("the front matter is not closed; end it with a `---` line".into())
}

/// At its nesting limit, the YAML parser's recursion can pass the 2 MiB stack of an ordinary thread.
fn on_a_large_stack(
    parse: impl FnOnce() -> Result<Fields, String> + Send,
) -> Result<Fields, String> {
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, parse);
        let parsed = parser.map_err(|error| format!("cannot be parsed now: {error}"))?.join();
        parsed.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn settings(head: &str, first_line: usize) -> Result<Fields, String> {
    let is_misread = |name: &String| EXAMPLE_LABELS.contains(&name.as_str()) || name.contains(':');
    on_a_large_stack(|| match yaml(head)? {
        Some(map) if !map.keys().any(is_misread) => Fields::from_map(map),
        _ => line_by_line(head, first_line),
    })
}

/// `None` if the text is not strict YAML. Nesting past the limit is an error however it is read.
fn yaml(text: &str) -> Result<Option<Map<String, Value>>, String> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        budget: serde_saphyr::budget! { max_depth: 128 },
    };
    let is_too_deep = |error: &serde_saphyr::Error| {
        // The scanner has a limit of its own for brackets, which it can meet first.
        matches!(error.budget_breach(), Some(BudgetBreach::Depth { .. }))
            || error.to_string().contains("recursion limit")
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Err(error) if is_too_deep(&error) => Err("nests past the limit of 128 levels".into()),
        parsed => Ok(parsed.ok()),
    }
}

/// A key, and all the text up to the next one.
struct Entry<'a> {
    line: usize,
    name: &'a str,
    text: String,
}

/// Reads each setting alone, so that a fault in one spoils no other.
fn line_by_line(head: &str, first_line: usize) -> Result<Fields, String> {
    let mut entries: Vec<Entry<'_>> = Vec::new();
    let mut current = None;
    for (line, text) in (first_line..).zip(head.lines()) {
        let labelled = label(text.trim_start());
        let restricts = labelled.is_some_and(|(name, _)| Key::restriction_like(name).is_some());
        let indented = text.starts_with(char::is_whitespace);
        if let Some((name, value)) = labelled.filter(|_| !indented)
            && (current != Some(Key::Summary) || restricts || Key::of(name).is_some())
        {
            current = Key::of(name);
            entries.push(Entry { line, name, text: value.to_owned() });
            continue;
        }
        let nests = matches!(current, Some(Key::Allow | Key::Permission | Key::Unenforced));
        if restricts && !nests {
            return Err(format!(
                "line {line}: a tool restriction is indented; move it to the margin"
            ));
        }
        if starts_with_tool_list(text) {
            return Err(format!("line {line}: a `:` is missing after the key"));
        }
        match entries.last_mut() {
            Some(entry) => entry.text.extend(["\n", text]),
            None if text.trim().is_empty() || text.starts_with('#') => {}
            None => return Err(format!("line {line}: expected `key: value`")),
        }
    }
    let mut fields = Fields::default();
    for entry in entries {
        let value = entry.value().map_err(|cause| format!("line {}: {cause}", entry.line))?;
        fields.push(entry.name.to_owned(), value)?;
    }
    Ok(fields)
}

/// Whether a line starts with the key of a tool list, and not with a sentence about tools.
fn starts_with_tool_list(line: &str) -> bool {
    let word = line.split([' ', ':']).next().unwrap_or_default();
    word.starts_with(char::is_lowercase) && matches!(Key::of(word), Some(Key::Allow | Key::Deny))
}

/// Splits `key: value`, also as people mistype it.
pub(crate) fn label(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once([':', '：', '='])?;
    let name = name.trim().trim_matches(['"', '\'', '“', '”', '‘', '’', '`', '*']);
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | ' '));
    let is_key = !name.contains(' ') || Key::of(name).is_some();
    (is_word && is_key && !squash(name).is_empty() && !name.starts_with('-'))
        .then_some((name, value))
}

impl Entry<'_> {
    fn value(&self) -> Result<Value, String> {
        let key = Key::of(self.name);
        let parsed = yaml(&format!("value: {}\n", self.text))?.filter(|map| map.len() == 1);
        let parsed = parsed.and_then(|mut map| map.remove("value"));
        if let Some(value) = parsed.filter(|value| key != Some(Key::Summary) || value.is_string()) {
            return Ok(value);
        }
        let text = self.text.trim();
        let is_plain_line = !text.contains(['\n', '{', ':']) && !text.starts_with(['"', '\'']);
        match key {
            Some(Key::Summary | Key::Unenforced) => Ok(text.into()),
            // A pattern such as `*` is an alias to YAML.
            Some(Key::Allow | Key::Deny) if is_plain_line => {
                let inner =
                    text.strip_prefix('[').map_or(Some(text), |rest| rest.strip_suffix(']'));
                inner.map(Value::from).ok_or_else(|| self.unreadable())
            }
            _ if text.contains('\n') || Key::restriction_like(self.name).is_some() => {
                Err(self.unreadable())
            }
            _ => Ok(text.into()),
        }
    }

    fn unreadable(&self) -> String {
        format!("`{}` is not valid YAML; check its brackets, quotes and indentation", self.name)
    }
}
