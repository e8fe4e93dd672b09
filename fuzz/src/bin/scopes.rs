//! The input has a line each for a tool, two scopes of it, and what a call of it touches.

#![no_main]

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use subagent_protocol::{Invocation, Place, Subject};
use subagent_tool_policy::{Catalogue, Folders, Grant, Judgement, Layer, Policy, preset};

const TOOLS: [&str; 3] = ["exec", "read", "web_fetch"];

static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| preset::catalogue(TOOLS.map(|tool| (tool, ["all"]))).build());

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [tool, first, second, touched] = input.splitn(4, '\n').collect::<Vec<_>>()[..] else {
        return;
    };
    let Some(subjects) = subjects(tool, touched) else { return };
    let (first, second) = (format!("{tool}({first})"), format!("{tool}({second})"));
    let passes = |grant: &Grant| {
        let folders = Folders::new(Path::new("/home/kim/site"), Some("/home/kim".into()));
        grant.allows(tool) && grant.judge(tool, &subjects, &folders) == Judgement::Pass
    };

    let Some(allowing) = resolve(Policy::new(), layer().allow([&first])) else { return };
    let is_allowed = passes(&allowing);
    is_stored_and_printed_as_it_is(&allowing);

    if is_allowed {
        let denying = resolve(Policy::new(), layer().allow(["*"]).deny([&first]));
        assert!(!passes(&denying.expect("a valid scope")), "the deny misses what the allow has");
    }

    let other = layer().allow([&second]);
    let Some(alone) = resolve(Policy::new(), other.clone()) else { return };
    let both_allow = is_allowed && passes(&alone);
    let child = resolve(Policy::within(&allowing), other).expect("a valid scope");
    assert_eq!(passes(&child), both_allow);
    assert_eq!(passes(&allowing.narrowed_by(&alone)), both_allow);
});

fn layer() -> Layer {
    Layer::new("fuzz")
}

fn resolve(policy: Policy<'_>, layer: Layer) -> Option<Grant> {
    Some(policy.layer(layer).resolve(&CATALOGUE).ok()?.into_grant())
}

fn is_stored_and_printed_as_it_is(grant: &Grant) {
    let stored = serde_json::to_string(grant).unwrap();
    assert_eq!(serde_json::from_str::<Grant>(&stored).unwrap(), *grant);
    for printed in grant.scoped_rules() {
        let entry = printed.rule.strip_prefix("allow only ").unwrap();
        assert_eq!(resolve(Policy::new(), layer().allow([entry])).as_ref(), Some(grant));
    }
}

/// What `tool` would name for `text`, if it would take it.
fn subjects(tool: &str, text: &str) -> Option<Vec<Subject>> {
    match tool {
        "exec" => commands(text),
        "read" => {
            let steps = Path::new(text).components();
            let real: PathBuf = steps
                .filter(|step| !matches!(step, Component::CurDir | Component::ParentDir))
                .collect();
            Some(vec![Subject::Read(Place::new(real))])
        }
        "web_fetch" => {
            let in_label = |c: char| c.is_ascii_alphanumeric() || c == '-';
            let is_name =
                text.split('.').all(|label| !label.is_empty() && label.chars().all(in_label));
            is_name.then(|| vec![Subject::Host(text.into())])
        }
        _ => None,
    }
}

fn commands(line: &str) -> Option<Vec<Subject>> {
    let Ok(found) = subagent_shell::analyse(line) else {
        return Some(vec![Subject::Undecidable("its syntax".into())]);
    };
    let mut subjects = Vec::new();
    for command in found.commands {
        let mut invocation = Invocation::new(command.words);
        invocation.wrapped = command.wrapped;
        invocation.plain = command.plain;
        subjects.push(Subject::Command(invocation));
    }
    Some(subjects)
}
