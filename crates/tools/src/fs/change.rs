//! `write` and `edit`.

use schemars::JsonSchema;
use serde::Deserialize;
use subagent_protocol::{ArgumentError, Effect, ToolError, ToolSpec};
use subagent_typed_tool::NonBlank;

use super::Call;

const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteArguments {
    path: NonBlank,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct EditArguments {
    path: NonBlank,
    old: String,
    new: String,
}

pub(super) fn write_spec() -> ToolSpec {
    let description = "Create or overwrite a file. The path is relative.";
    ToolSpec::new("write", description).effect(Effect::Idempotent)
}

pub(super) fn edit_spec() -> ToolSpec {
    let description =
        "Replace old with new in a file. old must occur exactly once. The path is relative.";
    ToolSpec::new("edit", description).effect(Effect::Once)
}

pub(super) fn write(call: &Call, arguments: WriteArguments) -> Result<String, ToolError> {
    let path = &*arguments.path;
    let content = bounded("content", &arguments.content)?;
    call.workspace
        .write(call.cwd.locate(path), content.as_bytes())
        .map_err(|error| call.refusal(error))?;
    Ok(format!("Wrote {} bytes to {path}.", content.len()))
}

pub(super) fn edit(call: &Call, arguments: EditArguments) -> Result<String, ToolError> {
    let path = &*arguments.path;
    let old = bounded("old", &arguments.old)?;
    let new = bounded("new", &arguments.new)?;
    let edited = call.workspace.update(call.cwd.locate(path), MAX_FILE_BYTES, |text| {
        call.check_cancelled()?;
        replace_once(text, old, new)
            .map_err(|problem| ToolError::new(format_args!("{path}: `old` {problem}")))
    });
    edited.map_err(|error| call.explain(error))??;
    Ok(format!("Edited {path}."))
}

fn bounded<'a>(field: &str, text: &'a str) -> Result<&'a str, ArgumentError> {
    if text.len() > MAX_FILE_BYTES {
        return Err(ArgumentError::new(field, "is larger than the limit of 16 MiB"));
    }
    Ok(text)
}

/// Matches without regard to line ends, gives `new` those of the line that it lands on, and keeps every other byte.
fn replace_once(text: &str, old: &str, new: &str) -> Result<String, &'static str> {
    let unify = |text: &str| text.replace("\r\n", "\n");
    let (plain, old) = (unify(text), unify(old.trim_start_matches('\u{feff}')));
    let first = old.chars().next().ok_or("is empty; give the text to replace, or use write")?;
    let at = plain.find(&old).ok_or("was not found; read the file and copy the text exactly")?;
    if plain[at + first.len_utf8()..].contains(&old) {
        return Err("occurs more than once; include more of the text around it");
    }
    let (start, end) = (with_returns(text, at), with_returns(text, at + old.len()));
    let line_end = text[start..].find('\n').map(|found| start + found).or_else(|| text.rfind('\n'));
    let mut new = unify(new.trim_start_matches('\u{feff}'));
    if line_end.is_some_and(|found| text[..found].ends_with('\r')) {
        new = new.replace('\n', "\r\n");
    }
    Ok([&text[..start], &new, &text[end..]].concat())
}

/// The offset in `text` of an offset that counts each CRLF as one byte.
fn with_returns(text: &str, mut offset: usize) -> usize {
    for (index, _) in text.match_indices("\r\n") {
        if index >= offset {
            break;
        }
        offset += 1;
    }
    offset
}
