use std::io::{self, BufRead, BufReader, Read};

use schemars::JsonSchema;
use serde::Deserialize;
use subagent_protocol::{Attachment, Effect, ToolError, ToolOutput, ToolSpec};
use subagent_typed_tool::NonBlank;
use subagent_workspace::{Kind, Problem};

use super::page::{self, Page};
use super::{Call, position, read_media};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadArguments {
    path: NonBlank,
    offset: Option<u64>,
    limit: Option<u64>,
    column: Option<u64>,
}

pub(super) fn spec() -> ToolSpec {
    let description =
        "Read a file. The path is relative, like README.md. offset and limit count lines.";
    ToolSpec::new("read", description).effect(Effect::Read)
}

/// Where a page starts: a line, and a byte in it, both counted from 1.
#[derive(Clone, Copy)]
struct Start {
    line: u64,
    column: u64,
}

pub(super) fn run(call: &Call, arguments: ReadArguments) -> Result<ToolOutput, ToolError> {
    let path = &*arguments.path;
    let start = Start { line: position(arguments.offset), column: position(arguments.column) };
    let lines = arguments.limit.filter(|limit| *limit > 0).unwrap_or(u64::MAX);
    let mut file = match call.open(call.cwd.locate(path)) {
        Ok(file) => BufReader::new(file),
        Err(error) if matches!(error.problem, Problem::Folder) => {
            return list(call, path, start.line).map(ToolOutput::new);
        }
        Err(error) => return Err(call.explain(error)),
    };
    let in_file = |error| ToolError::new(format_args!("{path}: {error}"));
    let budget = page::budget(call.output_limit);
    if Attachment::media_type_of(file.fill_buf().map_err(in_file)?).is_none() {
        return read_page(file, start, lines, budget).map(ToolOutput::new).map_err(in_file);
    }
    let attachment = read_media::decode(call, path, file)?;
    if attachment.text.is_empty() {
        return Ok(read_media::show(attachment));
    }
    read_page(attachment.text.as_bytes(), start, lines, budget)
        .map(ToolOutput::new)
        .map_err(in_file)
}

fn list(call: &Call, path: &str, first: u64) -> Result<String, ToolError> {
    let entries =
        call.workspace.list(call.cwd.locate(path)).map_err(|error| call.refusal(error))?;
    let mut page = Page::new(first, call.output_limit);
    let _ = entries.into_iter().filter(|entry| entry.kind != Kind::Other).try_for_each(|entry| {
        page.push(|| entry.name + if entry.kind == Kind::Folder { "/" } else { "" })
    });
    Ok(page.finish("(empty folder)"))
}

/// Whole lines up to `budget` bytes, or a part of one line that is longer than that.
fn read_page(
    mut file: impl BufRead,
    start: Start,
    lines: u64,
    budget: usize,
) -> io::Result<String> {
    if !seek(&mut file, start)? {
        return Ok("(empty file)".into());
    }
    let mut text = String::new();
    let mut bytes = Vec::new();
    let mut line = start.line;
    while !file.fill_buf()?.is_empty() {
        let room = budget - text.len();
        bytes.clear();
        // The extra bytes complete a character that starts within the room.
        file.by_ref().take(room as u64 + 4).read_until(b'\n', &mut bytes)?;
        if bytes.ends_with(b"\r\n") {
            bytes.remove(bytes.len() - 2);
        }
        let (part, used) = decode(&bytes, room);
        if used < bytes.len() && text.is_empty() {
            text = part;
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
        text += &part;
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
