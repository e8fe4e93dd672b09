//! `trust`: consent for a workspace's own hooks, MCP servers and rules.

use std::io::{self, IsTerminal};

use serde_json::{Value, json};
use subagent_wiring::{Trust, TrustItem, TrustKind};

use crate::exit::{Exit, Failure, Outcome};
use crate::{Globals, input, terminal};

const DIGEST_CHARS: usize = 12;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Consent without being asked
    #[arg(short, long, conflicts_with = "revoke")]
    yes: bool,
    /// Take the consent back
    #[arg(long)]
    revoke: bool,
}

pub(crate) fn execute(globals: &Globals, Args { yes, revoke }: Args) -> Outcome {
    let config = globals.load_config()?;
    if revoke {
        let revoked = config.revoke_trust()?;
        terminal::print_either(globals.json, &json!({"revoked": revoked}), || match revoked {
            true => "The workspace is no longer trusted. Restart any process that works in it.",
            false => "The workspace was not trusted.",
        })?;
        return Ok(Exit::Success);
    }

    let mut trust = config.review_trust()?;
    if !globals.json {
        terminal::print(&describe(&trust))?;
    }
    let mut report = to_json(&trust);
    if !trust.is_settled() && (yes || (!globals.json && ask()?)) {
        trust.grant()?;
    }
    report["trusted"] = trust.is_settled().into();
    terminal::print_either(globals.json, &report, || match trust.is_settled() {
        true if trust.items().is_empty() => "There is nothing to trust.",
        true => "Trusted. A change to any of it will need your consent again.",
        false => "Not trusted. To consent without being asked, run `subagent trust --yes`.",
    })?;
    Ok(Exit::success_if(trust.is_settled()))
}

/// No one can consent to what they were not shown, so the list must be on the terminal too.
fn ask() -> Result<bool, Failure> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Ok(false);
    }
    terminal::print("Trust this? [y/N] ")?;
    let answer = input::read_line(io::stdin().lock())?.unwrap_or_default();
    Ok(matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}

/// What would apply and what no longer would, in the order of kinds, each with its state.
fn rows(trust: &Trust) -> impl Iterator<Item = (&TrustItem, &'static str)> {
    trust.items().union(trust.trusted()).map(|item| {
        let state = match (trust.items().contains(item), trust.trusted().contains(item)) {
            (true, true) => "trusted",
            (true, false) => "new",
            (false, _) => "gone",
        };
        (item, state)
    })
}

fn to_json(trust: &Trust) -> Value {
    let row = |(item, state): (&TrustItem, &str)| json!({"kind": item.kind, "file": item.file, "text": item.text, "state": state});
    json!({
        "workspace": trust.workspace().to_string_lossy(),
        "items": rows(trust).map(row).collect::<Vec<_>>(),
        "left_out": trust.left_out(),
    })
}

fn describe(trust: &Trust) -> String {
    let mut lines = vec![format!("Workspace: {}", trust.workspace().display())];
    let mut last_heading = String::new();
    for (item, state) in rows(trust) {
        let heading = heading(item);
        if heading != last_heading {
            lines.extend([String::new(), heading.clone()]);
            last_heading = heading;
        }
        let is_news = state != "trusted" && !trust.trusted().is_empty();
        let mark = if is_news { format!("({state}) ") } else { String::new() };
        lines.push(match item.kind {
            TrustKind::Script => {
                format!("  {mark}{} (SHA-256 {:.DIGEST_CHARS$}…)", item.file, item.text)
            }
            _ => format!("  {mark}{}", item.text),
        });
    }
    if !trust.left_out().is_empty() {
        lines.extend([String::new(), "Left out:".to_owned()]);
        lines.extend(trust.left_out().iter().map(|note| format!("  {note}")));
    }
    lines.push(String::new());
    lines.iter().map(|line| as_one_line(line) + "\n").collect()
}

fn heading(TrustItem { kind, file, .. }: &TrustItem) -> String {
    match kind {
        TrustKind::Hook => format!("Hooks of {file}, which run with all your rights:"),
        TrustKind::Server => format!("MCP servers of {file}, which run with all your rights:"),
        TrustKind::Script => "Scripts that they run:".to_owned(),
        TrustKind::Deny => format!("Denied by {file}:"),
        TrustKind::Ask => format!("Needs approval by {file}:"),
        TrustKind::Allow => format!("Needs no approval by {file}, even outside the sandbox:"),
        _ => format!("{kind:?} of {file}:"),
    }
}

/// Nothing in a workspace's text is hidden, and none of it can pose as a line of ours.
fn as_one_line(text: &str) -> String {
    terminal::escape_unprintable(text).replace('\n', "\\n")
}
