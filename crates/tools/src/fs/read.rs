use std::io::{self, BufRead, BufReader, Read};

use schemars::JsonSchema;
use serde::Deserialize;
use subagent_protocol::{Attachment, Effect, ToolError, ToolOutput, ToolSpec};
use subagent_typed_tool::{NonBlank, parameters};
use subagent_workspace::{Kind, Problem};

use super::page::{self, Page};
use super::{Call, FILE_ALIASES, position, read_media, version};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReadArguments {
    path: NonBlank,
    offset: Option<u64>,
    limit: Option<u64>,
    column: Option<u64>,
}

pub(super) fn spec() -> ToolSpec {
    let short = "Read a file. The path is relative, like README.md. offset and limit count lines.";
    let description = format!("{short} Each line is shown after its number and a tab.");
    ToolSpec::new("read", description)
        .parameters(parameters::<ReadArguments>())
        .short_form(short, &["path"], &["offset", "limit", "column"])
        .effect(Effect::Read)
        .alias("path", FILE_ALIASES)
        .alias("offset", &["start_line", "startLine"])
}

/// Where a page starts: a line, and a byte in it, both counted from 1.
#[derive(Clone, Copy)]
struct Start {
    line: u64,
    column: u64,
}

/// The part of a text that a call asks for.
#[derive(Clone, Copy)]
struct Wanted {
    start: Start,
    lines: u64,
    /// The most bytes.
    budget: usize,
    is_numbered: bool,
}

pub(super) fn run(call: &Call, arguments: ReadArguments) -> Result<ToolOutput, ToolError> {
    let path = &*arguments.path;
    let located = &call.cwd.locate(path);
    let wanted = Wanted {
        start: Start { line: position(arguments.offset), column: position(arguments.column) },
        lines: arguments.limit.filter(|limit| *limit > 0).unwrap_or(u64::MAX),
        budget: page::budget(call.output_limit),
        is_numbered: !call.small_model,
    };
    let mut opened = match call.open(located) {
        Ok(opened) => opened,
        Err(error) if matches!(error.problem, Problem::Folder) => {
            return list(call, path, wanted).map(ToolOutput::new);
        }
        Err(error) => return Err(call.explain(error)),
    };
    let in_file = |error| ToolError::new(format_args!("{path}: {error}"));
    // Taken first, so that a change during the read counts as unseen.
    let version = (!call.only_reads).then(|| version::of_file(&mut opened.file));
    let version = version.transpose().map_err(in_file)?;
    let mut file = BufReader::new(opened);
    let output = if Attachment::media_type_of(file.fill_buf().map_err(in_file)?).is_none() {
        read_page(file, wanted).map_err(in_file)?.into()
    } else {
        let attachment = read_media::decode(call, path, file)?;
        if attachment.text.is_empty() {
            read_media::show(attachment)
        } else {
            // A PDF has no lines of its own to refer to.
            let wanted = Wanted { is_numbered: false, ..wanted };
            read_page(attachment.text.as_bytes(), wanted).map_err(in_file)?.into()
        }
    };
    if let Some(version) = version {
        call.note_version(located, version);
    }
    Ok(output)
}

fn list(call: &Call, path: &str, wanted: Wanted) -> Result<String, ToolError> {
    let entries =
        call.workspace.list(call.cwd.locate(path)).map_err(|error| call.refusal(error))?;
    let mut page = Page::new(wanted.start.line, call.output_limit).limit(Some(wanted.lines));
    let _ = entries.into_iter().filter(|entry| entry.kind != Kind::Other).try_for_each(|entry| {
        page.push(|| entry.name + if entry.kind == Kind::Folder { "/" } else { "" })
    });
    Ok(page.finish("(empty folder)"))
}

/// Whole lines up to the budget, or a part of one line that is longer than that.
fn read_page(mut file: impl BufRead, wanted: Wanted) -> io::Result<String> {
    let Wanted { start, lines, budget, is_numbered } = wanted;
    if !seek(&mut file, start)? {
        return Ok("(empty file)".into());
    }
    let mut text = String::new();
    let mut bytes = Vec::new();
    let mut line = start.line;
    while !file.fill_buf()?.is_empty() {
        let number = if is_numbered { format!("{line}\t") } else { String::new() };
        // The first line always has room for a character, so that every page makes progress.
        let least = if text.is_empty() { char::MAX_LEN_UTF8 } else { 0 };
        let room = budget.saturating_sub(text.len() + number.len()).max(least);
        bytes.clear();
        // The extra bytes complete a character that starts within the room.
        file.by_ref().take(room as u64 + 4).read_until(b'\n', &mut bytes)?;
        if bytes.ends_with(b"\r\n") {
            bytes.remove(bytes.len() - 2);
        }
        let (part, used) = decode(&bytes, room);
        if used < bytes.len() && text.is_empty() {
            text = number + &part;
            page::add_note(
                &mut text,
                format_args!("offset={line} column={}", start.column + used as u64),
            );
            break;
        }
        if used < bytes.len() || line - start.line == lines {
            page::add_note(&mut text, format_args!("offset={line}"));
            break;
        }
        text.extend([number, part]);
        line += 1;
    }
    Ok(text)
}

/// Moves to `start` without keeping what it passes. False if the file is empty.
fn seek(file: &mut impl BufRead, start: Start) -> io::Result<bool> {
    let head = file.fill_buf()?;
    if head.contains(&0) {
        return Err(io::Error::other("is binary, or not UTF-8 text"));
    }
    if head.starts_with(BYTE_ORDER_MARK) {
        file.consume(BYTE_ORDER_MARK.len());
    }
    if file.fill_buf()?.is_empty() {
        return Ok(false);
    }
    for line in 1..start.line {
        file.skip_until(b'\n')?;
        if file.fill_buf()?.is_empty() {
            return Err(io::Error::other(format!(
                "offset {} is past the last line, {line}",
                start.line
            )));
        }
    }
    let mut before = start.column - 1;
    while before > 0 {
        let buffer = file.fill_buf()?;
        let step = buffer.len().min(usize::try_from(before).unwrap_or(usize::MAX));
        if step == 0 || buffer[..step].contains(&b'\n') {
            let Start { line, column } = start;
            return Err(io::Error::other(format!(
                "column {column} is past the end of line {line}"
            )));
        }
        file.consume(step);
        before -= step as u64;
    }
    Ok(true)
}

/// As much of `bytes` as fits in `room` once decoded, and how many of them that is.
fn decode(bytes: &[u8], room: usize) -> (String, usize) {
    let mut text = String::new();
    let mut used = 0;
    for chunk in bytes.utf8_chunks() {
        let fits = chunk.valid().floor_char_boundary(room - text.len());
        text += &chunk.valid()[..fits];
        used += fits;
        let mark = char::REPLACEMENT_CHARACTER;
        if fits < chunk.valid().len()
            || chunk.invalid().is_empty()
            || text.len() + mark.len_utf8() > room
        {
            break;
        }
        text.push(mark);
        used += chunk.invalid().len();
    }
    (text, used)
}
