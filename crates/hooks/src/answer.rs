//! What a hook's exit code and output mean.

use serde::Deserialize;
use serde_json::{Map, Value};
use subagent_protocol::excerpt;

use crate::event::Event;
use crate::process::{Exit, Failure};

const BLOCKS: i32 = 2;
/// What a shell gives for a program that is not executable, or not there.
const CANNOT_START: [i32; 2] = [126, 127];
const NO_REASON: &str = "it gave no reason";
const ERROR_CHARS: usize = 300;

/// What one hook has answered.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Answer {
    /// Why the step must not happen.
    pub(crate) block: Option<String>,
    /// Whether a person must approve the call.
    pub(crate) asks: bool,
    pub(crate) updated_input: Option<Map<String, Value>>,
    /// For the model.
    pub(crate) context: Option<String>,
    /// For a person. Each reads on from the hook's name.
    pub(crate) warnings: Vec<String>,
    /// Why the whole run must end.
    pub(crate) stop: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Output {
    #[serde(rename = "continue")]
    goes_on: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Decision>,
    reason: Option<String>,
    additional_context: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Specific {
    permission_decision: Option<Decision>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Map<String, Value>>,
    additional_context: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Decision {
    /// It has no objection. That grants nothing, and skips no approval.
    #[serde(alias = "approve")]
    Allow,
    #[serde(alias = "defer")]
    Ask,
    #[serde(alias = "block")]
    Deny,
}

impl Answer {
    pub(crate) fn of(event: Event, exit: &Exit) -> Result<Self, Failure> {
        let stdout = exit.stdout.trim_start_matches('\u{feff}').trim();
        let stderr = exit.stderr.trim();
        let error = if stderr.is_empty() { "it gave no reason" } else { stderr };
        if CANNOT_START.contains(&exit.code) {
            return Err(Failure::NotFound(excerpt(error, ERROR_CHARS)));
        }
        let is_json = stdout.starts_with('{') && stdout.ends_with('}');
        let mut answer = match is_json.then(|| serde_json::from_str(stdout)) {
            Some(Ok(output)) => Self::from_output(output),
            Some(Err(error)) if exit.code != BLOCKS => {
                return Err(Failure::Unreadable(excerpt(&error.to_string(), ERROR_CHARS)));
            }
            _ => Self::default(),
        };
        match exit.code {
            BLOCKS if answer.block.as_deref().is_none_or(|reason| reason == NO_REASON) => {
                answer.block = Some(reason_or_none(Some(stderr.to_owned())));
            }
            _ if is_json => {}
            0 if event == Event::UserPromptSubmit => answer.context = filled(Some(stdout.into())),
            0 => {}
            code => {
                let error = excerpt(error, ERROR_CHARS);
                answer.warnings.push(format!("exited with {code}, which blocks nothing: {error}"));
            }
        }
        Ok(answer)
    }

    fn from_output(output: Output) -> Self {
        let specific = output.hook_specific_output.unwrap_or_default();
        let decisions = [output.decision, specific.permission_decision];
        let reason = filled(specific.permission_decision_reason).or(filled(output.reason));
        let mut answer = Self {
            updated_input: specific.updated_input,
            context: filled(specific.additional_context.or(output.additional_context)),
            ..Self::default()
        };
        if decisions.contains(&Some(Decision::Deny)) {
            answer.block = Some(reason_or_none(reason));
        } else if decisions.contains(&Some(Decision::Ask)) {
            answer.asks = true;
            answer.warnings.extend(reason.map(|reason| format!("asked for approval: {reason}")));
        }
        answer.warnings.extend(filled(output.system_message).map(|text| format!("says: {text}")));
        if output.goes_on == Some(false) {
            answer.stop = Some(reason_or_none(output.stop_reason));
        }
        answer
    }

    /// What counts as the answer of a hook that gave none. A call must not slip past a guard that is broken.
    pub(crate) fn after(event: Event, failure: &Failure) -> Self {
        Self {
            block: (event == Event::PreToolUse).then(|| format!("it {failure}")),
            warnings: vec![failure.to_string()],
            ..Self::default()
        }
    }
}

fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

fn reason_or_none(reason: Option<String>) -> String {
    filled(reason).unwrap_or_else(|| NO_REASON.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(event: Event, code: i32, stdout: &str) -> Answer {
        let exit = Exit { code, stdout: stdout.into(), stderr: "from stderr\n".into() };
        Answer::of(event, &exit).unwrap_or_else(|failure| Answer::after(event, &failure))
    }

    #[test]
    fn what_blocks_a_call_and_for_which_reason() {
        let specific = |decision: &str| {
            let fields = format!(r#""permissionDecision": "{decision}""#);
            format!(r#"{{"hookSpecificOutput": {{{fields}, "permissionDecisionReason": "why"}}}}"#)
        };
        for (code, stdout, block) in [
            (0, "", None),
            (0, "plain text", None),
            (1, "", None),
            (0, r#"{"decision": null, "suppressOutput": true}"#, None),
            (0, r#"{"decision": "approve"}"#, None),
            (0, &specific("allow"), None),
            (0, &specific("deny"), Some("why")),
            (1, &format!("\u{feff}{}\r\n", specific("deny")), Some("why")),
            (2, &specific("deny"), Some("why")),
            (2, &specific("allow"), Some("from stderr")),
            (2, "{broken}", Some("from stderr")),
            (2, r#"{"decision": "block"}"#, Some("from stderr")),
            (0, r#"{"decision": "block"}"#, Some(NO_REASON)),
            (0, "{broken}", Some("it printed an answer that cannot be read")),
            (0, &specific("denied"), Some("it printed an answer that cannot be read")),
            (127, "", Some("it could not start: from stderr")),
        ] {
            let found = answer(Event::PreToolUse, code, stdout).block;
            assert_eq!(found.is_some(), block.is_some(), "{code} {stdout}");
            assert!(found.unwrap_or_default().starts_with(block.unwrap_or_default()), "{stdout}");
        }
        assert!(answer(Event::PreToolUse, 0, &specific("ask")).asks);
    }

    #[test]
    fn a_broken_hook_only_warns_at_other_events() {
        for code in [1, 127] {
            let answer = answer(Event::Stop, code, "");
            assert_eq!((answer.block, answer.warnings.len()), (None, 1));
        }
    }

    #[test]
    fn plain_output_is_context_only_for_a_persons_message() {
        assert_eq!(answer(Event::UserPromptSubmit, 0, "main\n").context.unwrap(), "main");
        assert_eq!(answer(Event::PostToolUse, 0, "formatted\n"), Answer::default());
    }
}
