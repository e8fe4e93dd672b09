//! Silent tokens, and what a person sees of an agent's reply.

use crate::stats::STATS_START;
use crate::strip::{Scope, strip};
use crate::tag::Tag;
use crate::{Secrets, sanitise};

/// The whole answer of a child that has nothing to announce.
pub const ANNOUNCE_SKIP: &str = "ANNOUNCE_SKIP";

/// The whole answer, in any letter case, of an agent that has nothing to say.
pub const NO_REPLY: &str = "NO_REPLY";

/// How the reply of a turn that has failed starts.
pub const TURN_FAILED: &str = "The turn failed: ";

const INTERNAL_BLOCKS: [&str; 2] = ["subagent_completion", "subagent_active"];

/// Whether the whole of `answer` is a silent token, apart from scaffolding, quotes and emphasis.
pub fn is_silent(answer: &str) -> bool {
    is_silent_token(&strip(answer, Scope::AllScaffolding))
}

fn is_silent_token(text: &str) -> bool {
    let token = text.trim_matches(|c: char| c.is_whitespace() || "*`\"'.。".contains(c));
    token == ANNOUNCE_SKIP || token.eq_ignore_ascii_case(NO_REPLY)
}

/// What a person is told in place of a reply, when the turn has ended with `error`.
pub fn failure_reply(error: &str, secrets: &Secrets) -> String {
    format!("{TURN_FAILED}{}", sanitise(error, secrets))
}

/// A top-level agent's reply as a person may see it, or `None` if it is silent or empty.
///
/// The reply is sanitised, and loses terminal control characters and any completion block,
/// list of active subagents or stats line that it echoes, also inside code.
pub fn visible_reply(reply: &str, secrets: &Secrets) -> Option<String> {
    let reply = reply.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
    // Whole blocks go first, since sanitising one could take its opening tag and leave the rest.
    // An unclosed block goes last, since it may stand in a thought that the answer follows.
    let (reply, _) = without_blocks(&reply);
    let (mut reply, unclosed) = without_blocks(&sanitise(&reply, secrets));
    reply.truncate(unclosed.unwrap_or(reply.len()));
    let lines: Vec<_> = reply.lines().filter_map(without_stats).collect();
    let reply = lines.join("\n");
    let is_fence =
        |line: &str| line.starts_with("```") && !line.trim_start_matches('`').contains('`');
    let is_empty = lines.iter().all(|line| line.trim().is_empty() || is_fence(line));
    // Removing a block can join the halves of a secret.
    (!is_empty && !is_silent_token(&reply)).then(|| secrets.mask(reply.trim()).into_owned())
}

/// `reply` without its whole blocks, and where in that an unclosed one starts.
fn without_blocks(reply: &str) -> (String, Option<usize>) {
    let mut kept = String::with_capacity(reply.len());
    let mut copied = 0;
    // Where the open block starts, and whether it is more than a mention of the tag.
    let mut open: Option<(usize, bool)> = None;
    for (at, tag) in Tag::all(reply).filter(|(_, tag)| tag.is_any(&INTERNAL_BLOCKS)) {
        let end = at + tag.length;
        let is_named = reply[..at].ends_with('`') && reply[end..].starts_with('`');
        if is_named && !matches!(open, Some((_, true))) {
            continue;
        }
        if tag.closes {
            kept.push_str(&reply[copied..open.take().map_or(at, |(start, _)| start)]);
            copied = end;
        } else if !matches!(open, Some((_, true))) {
            open = Some((at, tag.has_attributes || reply[end..].starts_with('\n')));
        }
    }
    let unclosed = open.filter(|(_, is_block)| *is_block).map(|(at, _)| kept.len() + at - copied);
    (kept + &reply[copied..], unclosed)
}

/// What stands before an echoed stats line, or `None` if that is all of `line`.
fn without_stats(line: &str) -> Option<&str> {
    let is_stats = line.contains("• tokens ") || line.contains("sessionKey ");
    let start =
        [STATS_START, "Stats:** runtime "].iter().filter_map(|start| line.find(start)).min();
    match start.filter(|_| is_stats) {
        Some(start) => Some(line[..start].trim_end_matches([' ', '*', '`']))
            .filter(|before| before.contains(char::is_alphanumeric)),
        None => Some(line),
    }
}
