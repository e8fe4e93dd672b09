//! Which standing entries answer a call that needs approval, and which are offered for it.

use subagent_protocol::{Invocation, Place, Subject};
use subagent_tool_policy::{GatedCall, Layer, Policy, preset};

use crate::scopes::{command, folders};

struct Case {
    ask: &'static [&'static str],
    tool: &'static str,
    subjects: Vec<Subject>,
    tool_asks: bool,
}

impl Case {
    fn gated(tool: &'static str, subjects: Vec<Subject>) -> Self {
        Self { ask: &["*"], tool, subjects, tool_asks: false }
    }

    fn commands(line: &str) -> Self {
        Self::gated("exec", line.split("; ").map(command).collect())
    }

    fn with<T>(&self, look: impl FnOnce(GatedCall<'_>) -> T) -> T {
        let tools = ["exec", "process", "write", "edit", "web_fetch", "lookup"];
        let catalogue = preset::catalogue(tools.map(|tool| (tool, ["runtime"]))).build();
        let layer = Layer::new("test").allow(["*"]).ask(self.ask).deny(["exec(git clean *)"]);
        let grant = Policy::new().layer(layer).resolve(&catalogue).unwrap().into_grant();
        let folders = folders();
        let mut call = GatedCall::new(&catalogue, &grant, self.tool, &self.subjects, &folders);
        call.tool_asks = self.tool_asks;
        look(call)
    }

    fn offer(&self) -> String {
        self.with(|gated| gated.offer().join(" "))
    }

    fn is_answered_by(&self, entries: &[&str]) -> bool {
        let entries: Vec<_> = entries.iter().map(|entry| (*entry).to_owned()).collect();
        self.with(|gated| gated.is_answered_by(&entries))
    }
}

#[test]
fn an_offer_is_open_only_where_the_arguments_cannot_change_the_kind_of_command() {
    for (line, expected) in [
        ("cargo test -p a", "exec(cargo test *)"),
        ("npm run build -- -w", "exec(npm run build *)"),
        ("cd a; cargo test; cargo test b", "exec(cd *) exec(cargo test *)"),
        ("git -C a log", "exec(git -C a log)"),
        ("npm run", "exec(npm run)"),
        ("rm -r build", "exec(rm -r build)"),
        ("python x.py", "exec(python x.py)"),
        ("rm *", ""),
        ("rm \0", ""),
        ("a; b; c; d; e; f", ""),
    ] {
        assert_eq!(Case::commands(line).offer(), expected, "{line}");
    }
    let spaced = Subject::Command(Invocation::new(["rm", "a b; c", ""]));
    assert_eq!(Case::gated("exec", vec![spaced]).offer(), "exec(rm 'a b; c' '')");
}

#[test]
fn other_calls_are_offered_their_folder_their_host_or_their_tool() {
    let writing = |path| vec![Subject::Write(Place::new(path))];
    for (tool, subjects, expected) in [
        ("edit", writing("src/a/b.rs"), "write(src/a/**)"),
        ("write", writing("NEWS"), "write(./NEWS)"),
        ("write", writing("~/a"), "write(./~/a)"),
        ("write", writing("*/a"), ""),
        ("web_fetch", vec![Subject::Host("a.example".into())], "web_fetch(domain:a.example)"),
        ("lookup", vec![], "lookup"),
        ("exec", vec![Subject::Undecidable("eval".into())], ""),
    ] {
        assert_eq!(Case::gated(tool, subjects).offer(), expected);
    }
}

#[test]
fn every_part_of_a_command_needs_an_entry_and_a_deny_still_wins() {
    assert!(Case::commands("git log; git diff").is_answered_by(&["Bash(git:*)"]));
    assert!(!Case::commands("git log; rm a").is_answered_by(&["exec(git *)"]));
    assert!(!Case::commands("git clean -f").is_answered_by(&["exec"]));

    let redirected = Case::gated("exec", vec![command("ls"), Subject::Output(Place::new("ls"))]);
    assert!(!redirected.is_answered_by(&["exec(ls)", "write"]));
    assert_eq!(redirected.offer(), "");

    let input = Case::gated("process", vec![command("rm a")]);
    assert!(!input.is_answered_by(&["process"]));
    assert!(input.is_answered_by(&["process", "exec"]));
}

#[test]
fn a_scoped_ask_gives_way_only_to_itself_and_a_protected_file_to_nothing() {
    let push = Case { ask: &["exec(git push *)"], ..Case::commands("git push a; rm b") };
    assert!(!push.is_answered_by(&["exec(git *)", "exec"]));
    assert_eq!(push.offer(), "exec(git push *)");
    let unsandboxed = Case { tool_asks: true, ..push };
    assert_eq!(unsandboxed.offer(), "exec(git push *) exec(rm b)");

    let subjects = vec![Subject::Write(Place::new(".mcp.json"))];
    let protected = Case { tool_asks: true, ..Case::gated("write", subjects) };
    assert!(!protected.is_answered_by(&["*", "write(./.mcp.json)"]));
    assert_eq!(protected.offer(), "");
}
