use std::ops::ControlFlow;
use std::path::Path;

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use schemars::JsonSchema;
use serde::Deserialize;
use subagent_protocol::{ArgumentError, Effect, ToolError, ToolSpec};
use subagent_typed_tool::NonBlank;
use subagent_workspace::Kind;

use super::page::Page;
use super::{Call, position, walk};

/// A file with a longer line is reported as not searched.
const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_REGEX_BYTES: usize = 10 << 20;
const EXCERPT_BYTES: usize = 300;

#[derive(Deserialize, JsonSchema)]
pub(super) struct GrepArguments {
    pattern: NonBlank,
    path: Option<String>,
    offset: Option<u64>,
}

pub(super) fn spec() -> ToolSpec {
    let description = "Search the text of files for a regex. The optional path is relative.";
    ToolSpec::new("grep", description).effect(Effect::Read)
}

pub(super) fn run(call: &Call, arguments: GrepArguments) -> Result<String, ToolError> {
    let matcher = RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .size_limit(MAX_REGEX_BYTES)
        .build(&arguments.pattern)
        .map_err(|error| {
            ArgumentError::new(
                "pattern",
                format_args!("{error}\nPut \\ before ( [ {{ * + ? to match them as text."),
            )
        })?;
    let searcher = SearcherBuilder::new()
        .line_terminator(LineTerminator::crlf())
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .build();
    let page = Page::new(position(arguments.offset), call.output_limit);
    let mut search = Search { call, matcher, searcher, page };

    let path = &call.cwd.locate(arguments.path.as_deref().unwrap_or("."));
    let kind = call.workspace.kind(path).map_err(|error| call.explain(error))?;
    let start = call.workspace.resolve(path).map_err(|error| call.refusal(error))?;
    if kind == Kind::Folder {
        walk::files(call, &start, usize::MAX, |found| {
            match found.map_err(|error| call.refusal(error)).and_then(|file| search.file(file)) {
                Ok(flow) => flow,
                Err(error) => search.page.push(|| format!("[Not searched: {error}]")),
            }
        })?;
    } else {
        let _ = search.file(&start)?;
    }
    Ok(search.page.finish("No matches. To ignore letter case, start the pattern with (?i)."))
}

struct Search<'a> {
    call: &'a Call,
    matcher: RegexMatcher,
    searcher: Searcher,
    page: Page,
}

impl Search<'_> {
    fn file(&mut self, path: &Path) -> Result<ControlFlow<()>, ToolError> {
        let file = self.call.open(path).map_err(|error| self.call.refusal(error))?;
        let shown = self.call.shown(path);
        let sink = sinks::Bytes(|number, line| {
            let result =
                || format!("{}:{number}:{}", shown.display(), excerpt(&self.matcher, line));
            Ok(self.page.push(result).is_continue())
        });
        let searched = self.searcher.search_reader(&self.matcher, file, sink);
        searched.map_err(|error| ToolError::new(format_args!("{}: {error}", shown.display())))?;
        Ok(self.page.flow())
    }
}

/// A line, or the part of a long one around its first match.
fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> String {
    let found = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let text = String::from_utf8_lossy(line);
    let text = text.trim_end_matches(['\r', '\n']);
    if text.len() <= EXCERPT_BYTES {
        return text.to_owned();
    }
    let found = String::from_utf8_lossy(&line[..found]).len();
    let start = text.floor_char_boundary(found.saturating_sub(EXCERPT_BYTES / 3));
    let end = text.floor_char_boundary(start + EXCERPT_BYTES);
    let cut = |is_cut| if is_cut { "…" } else { "" };
    [cut(start > 0), &text[start..end], cut(end < text.len())].concat()
}
