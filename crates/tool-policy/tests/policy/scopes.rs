//! Scoped entries, case by case.

use std::path::Path;

use subagent_protocol::{Invocation, Place, Subject};
use subagent_tool_policy::{Folders, Grant, Judgement, Layer, Policy, PolicyError};

use crate::model::CATALOGUE;

pub(crate) fn folders() -> Folders {
    Folders::new(Path::new("/home/kim/site"), Some("/home/kim".into()))
}

/// Words are split at spaces, and `?` is what is not known.
pub(crate) fn command(line: &str) -> Subject {
    Subject::Command(Invocation::new(line.replace('?', "\0").split(' ')))
}

fn layer() -> Layer {
    Layer::new("test")
}

fn grant(layer: Layer) -> Grant {
    let everything = Layer::new("all").allow(["*"]);
    Policy::new().layers([everything, layer]).resolve(&CATALOGUE).unwrap().into_grant()
}

fn passes(grant: &Grant, tool: &str, subjects: &[Subject]) -> bool {
    grant.allows(tool) && grant.judge(tool, subjects, &folders()) == Judgement::Pass
}

/// Whether the entry allows the subject, and whether it denies it.
fn reach(tool: &str, scope: &str, subject: Subject) -> (bool, bool) {
    let entry = [format!("{tool}({scope})")];
    let subjects = [subject];
    let allows = passes(&grant(layer().allow(&entry)), tool, &subjects);
    (allows, !passes(&grant(layer().deny(&entry)), tool, &subjects))
}

const YES: (bool, bool) = (true, true);
const NO: (bool, bool) = (false, false);
const IN_DOUBT: (bool, bool) = (false, true);

#[test]
fn a_command_is_matched_word_by_word() {
    for (scope, line, expected) in [
        ("git log *", "git log -3 main", YES),
        ("git log *", "git log", YES),
        ("git log:*", "git log -3", YES),
        ("git log *", "git logs", NO),
        ("git log*", "git logs -3", YES),
        ("git log", "git log -3", NO),
        ("git branch -d *", "git branch -D x", NO),
        ("git * --force", "git push origin --force", YES),
        ("git  'log'  * 2>&1", "git log", YES),
        ("git log *", "git log ?", YES),
        ("git log *", "git ?", IN_DOUBT),
        ("git log", "git ? log", IN_DOUBT),
        ("git push *", "git log ?", NO),
        ("rm -rf /", "rm -rf build/?", NO),
        ("LOG=* cargo test", "LOG=1 cargo test", YES),
        ("LOG=* cargo test", "LOG=1 rm cargo test", IN_DOUBT),
        ("/bin/rm *", "rm x", IN_DOUBT),
    ] {
        assert_eq!(reach("exec", scope, command(line)), expected, "{scope} on {line}");
    }
    let one_word = Subject::Command(Invocation::new(["git log", "x"]));
    assert_eq!(reach("exec", "git log *", one_word), NO);
    assert_eq!(reach("exec", "git *", Subject::Undecidable("eval".into())), IN_DOUBT);
}

#[test]
fn a_scope_with_several_parts_needs_them_all() {
    let denying = grant(layer().deny(["exec(curl * | tar *)"]));
    assert!(!passes(&denying, "exec", &[command("curl x"), command("tar -x")]));
    assert!(passes(&denying, "exec", &[command("curl x")]));
}

#[test]
fn a_wrapper_allows_only_what_its_scope_names_or_another_allows() {
    let mut timed = Invocation::new(["timeout", "5", "make"]);
    timed.wrapped = vec![vec!["make".into()]];
    let timed = [Subject::Command(timed)];
    for (entries, expected) in [
        (&["exec(timeout *)"][..], false),
        (&["exec(make *)"], false),
        (&["exec(timeout *)", "exec(make *)"], true),
        (&["exec(timeout * make)"], true),
    ] {
        assert_eq!(passes(&grant(layer().allow(entries)), "exec", &timed), expected, "{entries:?}");
    }
    assert!(!passes(&grant(layer().deny(["exec(make *)"])), "exec", &timed));
}

#[test]
fn a_path_is_matched_as_in_gitignore() {
    for (scope, path, expected) in [
        ("src/**", "src/a/b.rs", YES),
        ("src/**", "lib/src/b.rs", NO),
        ("src/**", "src2/b.rs", NO),
        ("src", "lib/src/b.rs", YES),
        ("*.md", "docs/说明.md", YES),
        ("./*.md", "docs/a.md", NO),
        ("/docs/", "docs/a.md", YES),
        ("docs/*.md", "docs/old/a.md", NO),
        ("{a,b}/**", "b/c", YES),
        ("app/[id]/**", "app/[id]/page.tsx", YES),
        ("a{", "a{", YES),
        ("src//./a/**", "src/a/b.rs", YES),
        ("lib/../src/**", "src/b.rs", YES),
        ("lib/../src/**", "lib/b.rs", NO),
        ("../site/src/**", "src/b.rs", YES),
        ("../../kim/notes", "/home/kim/notes/a.md", YES),
        ("../src/**", "src/b.rs", NO),
        ("././src/.", "src/b.rs", YES),
        ("src/.", "lib/src/b.rs", NO),
        ("*.md", "/opt/skills/a.md", NO),
        ("//opt/**", "/opt/skills/a.md", YES),
        ("//home/kim/site/src/**", "src/a.rs", YES),
        ("/home/kim/site/src/**", "src/a.rs", IN_DOUBT),
        ("~/site/src/**", "src/a.rs", YES),
        ("~/src/**", "src/a.rs", NO),
    ] {
        let subject = Subject::Read(Place::new(path));
        assert_eq!(reach("read", scope, subject), expected, "{scope} on {path}");
    }
    let (allows, _) = reach("read", "Src/**", Subject::Read(Place::new("src/a")));
    assert!(!allows);
    let linked = Place::new("vault/a").named(Path::new("x/../secrets/a"), Path::new("/w"));
    assert_eq!(reach("read", "secrets/**", Subject::Read(linked)), IN_DOUBT);
    assert_eq!(reach("read", "src/**", Subject::Read(Place::unknown("src/a"))), IN_DOUBT);
}

#[test]
fn a_host_is_matched_label_by_label() {
    for (scope, host, expected) in [
        ("domain:Example.com", "example.com.", YES),
        ("example.com", "example.com", YES),
        ("domain:example.com", "www.example.com", IN_DOUBT),
        ("domain:example.com", "badexample.com", NO),
        ("domain:example.com", "example.com.test", NO),
        ("domain:*.example.com", "a.b.example.com", YES),
        ("domain:*.example.com", "example.com", NO),
        ("domain:example.*", "example.a.test", NO),
        ("https://example.com:8443/a", "example.com", IN_DOUBT),
        ("https://kim:pw@example.com?a", "example.com", IN_DOUBT),
        ("example.com/go?to=https://a.test", "example.com", IN_DOUBT),
        ("example.com/go?to=https://a.test", "a.test", NO),
        ("domain:.example.com", "www.example.com", IN_DOUBT),
        ("domain:[2001:db8::1]:8443", "[2001:db8::1]", IN_DOUBT),
        ("domain:例子.test", "xn--fsqu00a.test", IN_DOUBT),
    ] {
        let subject = Subject::Host(host.into());
        assert_eq!(reach("web_fetch", scope, subject), expected, "{scope} on {host}");
    }
}

#[test]
fn a_redirection_is_a_write() {
    for (layer, path, expected) in [
        (layer().allow(["exec(git *)"]), "x", false),
        (layer().allow(["exec(git *)", "write"]), "x", true),
        (layer().allow(["exec(git *)", "write"]).ask(["write"]), "x", false),
        (layer().allow(["exec(git *)", "write(out/**)"]), "out/x", true),
        (layer().allow(["exec(git *)", "write(out/**)"]), "/tmp/x", false),
        (layer().allow(["exec", "write(out/**)"]), "x", false),
        (layer().allow(["exec", "write(out/**)"]), "/tmp/x", true),
        (layer().allow(["exec"]).deny(["exec(rm *)"]), "x", true),
        (layer().allow(["exec"]).deny(["write(x)"]), "x", false),
    ] {
        let subjects = [command("git log"), Subject::Output(Place::new(path))];
        assert_eq!(passes(&grant(layer.clone()), "exec", &subjects), expected, "{layer:?} {path}");
    }
}

#[test]
fn the_paths_of_write_bind_edit_unless_it_has_its_own() {
    let edits = |layer, path| passes(&grant(layer), "edit", &[Subject::Write(Place::new(path))]);
    assert!(!edits(layer().deny(["write(a)"]), "a"));
    assert!(!edits(layer().allow(["write(a)", "edit"]), "b"));
    assert!(edits(layer().allow(["write(a)", "edit(b)"]), "b"));
    assert!(!grant(layer().deny(["write(a)"])).read_only());
}

#[test]
fn exceptions_in_a_deny_list_leave_the_other_tools_alone() {
    let grant = grant(layer().deny(["exec(!git *)", "exec(!ls)", "exec(git push *)"]));
    for (line, expected) in [("git log", true), ("ls", true), ("git push", false), ("rm", false)] {
        assert_eq!(passes(&grant, "exec", &[command(line)]), expected, "{line}");
    }
    assert!(passes(&grant, "read", &[Subject::Read(Place::new("a"))]));
}

#[test]
fn a_tool_that_names_nothing_cannot_be_had_in_part() {
    assert!(!passes(&grant(layer().allow(["message(hi *)"])), "message", &[]));
    assert!(!passes(&grant(layer().deny(["message(hi *)"])), "message", &[]));
    assert!(!grant(layer().allow(["message(*)", "exec", "exec(git *)"])).has_scopes());
}

#[test]
fn a_refusal_wins_over_asking_and_names_its_rule() {
    let grant = grant(layer().ask(["exec(git *)"]).deny([" BASH ( git push * ) "]));
    let judge = |line| grant.judge("exec", &[command(line)], &folders());
    assert!(matches!(judge("git log"), Judgement::Ask(_)));
    let Judgement::Refuse(objection) = judge("git push") else { panic!() };
    assert_eq!(
        objection.to_string(),
        r#"the command `git push` does not pass the rule "deny exec(git push *)" of the layer `test`"#
    );
}

#[test]
fn a_search_leaves_out_what_needs_approval_unless_it_was_asked_about() {
    let grant = grant(layer().ask(["read(a/**)", "read(b/**)"]));
    let scopes = grant.scopes_for("grep", &[Subject::Search(Place::new("a"))], folders());
    assert!(scopes.check(&Subject::Read(Place::new("a/x"))).is_ok());
    assert!(scopes.check(&Subject::Read(Place::new("b/x"))).is_err());
}

#[test]
fn a_scope_that_reaches_a_tool_twice_is_named_once() {
    let grant = grant(layer().allow(["*"]).deny(["edit(a/**)", "write(a/**)"]));
    assert_eq!(grant.describe_scopes("edit").unwrap(), "These are refused: edit(a/**).");
}

#[test]
fn a_malformed_scope_is_an_error() {
    for entry in ["exec(rm", "exec(rm)x", "exec()", "(rm)", "exec(!rm)"] {
        let resolved = Policy::new().layer(layer().ask([entry])).resolve(&CATALOGUE);
        assert!(matches!(resolved, Err(PolicyError::BadScope { .. })), "{entry}");
    }
}
