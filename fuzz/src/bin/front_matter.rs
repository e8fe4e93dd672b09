//! The input is an agent's file or a skill's, without its opening `---` line.

#![no_main]

use subagent_fuzz::stretched;
use subagent_profile::{Imported, Importer, Report};

libfuzzer_sys::fuzz_target!(|rest: &str| {
    let text = format!("---\n{}", rest.replace('\r', "\n"));
    if let Some(long) = stretched(&text) {
        import("helper.md", &long);
    }
    for path in ["helper.md", "/helper/SKILL.md"] {
        let report = import(path, &text);
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(import(path, &from_windows), report);
        survives_an_export(path, &report.outcome);
        a_last_deny_is_kept(path, &text);
    }
});

fn import(path: &str, text: &str) -> Report {
    Importer::default().keep_scopes().parse(path, text).remove(0)
}

fn survives_an_export(path: &str, imported: &Imported) {
    let exported = match imported {
        Imported::Profile(profile) => profile.export(),
        Imported::Skill(skill) => skill.export(),
        _ => return,
    };
    assert_eq!(import(path, &exported).outcome, *imported, "{exported:?}");
}

/// Whatever stands before it, a deny either holds or fails the file.
fn a_last_deny_is_kept(path: &str, text: &str) {
    let settings: Vec<_> =
        text.lines().skip(1).take_while(|line| line.trim_end() != "---").collect();
    let text = format!("---\n{}\ndenied_tools: [exec]\n---\nHelp.\n", settings.join("\n"));
    let denied = match import(path, &text).outcome {
        Imported::Profile(profile) => profile.denied_tools,
        Imported::Skill(skill) => skill.denied_tools,
        _ => return,
    };
    assert!(denied.iter().any(|tool| tool == "exec"), "{text:?} denies {denied:?}");
}
