use serde_json::json;
use subagent_profile::{Imported, Importer, Isolation, MAX_BYTES, Profile, Report};
use subagent_protocol::{Thinking, Tier};

use crate::{folder, parse, profile};

fn agent(settings: &str) -> Report {
    parse("helper.md", &format!("---\n{settings}\n---\nHelp.\n"))
}

#[test]
fn each_form_gives_the_tools_that_it_means() {
    for (settings, allowed, denied) in [
        ("name: a", "*", ""),
        ("tools: *", "*", ""),
        ("tools: []", "", ""),
        ("tools:", "", ""),
        ("tools: Raed, Gerp", "", ""),
        ("tools: Read, LS, MultiEdit, Bash, WebFetch", "read glob edit exec web_fetch", ""),
        ("Tools: READ，grep", "read grep", ""),
        ("tools:Read", "read", ""),
        ("description: Does x\ntools：Read", "read", ""),
        (
            "tools: Read, Bash(command -v:*), Bash (git:*)",
            "read exec(command -v *) exec(git *)",
            "",
        ),
        ("tools: Edit(Src/**), Task(explorer), Bash(x)y", "edit(Src/**) write(Src/**)", ""),
        ("tools: WebFetch(domain:a.example), Bash(*)", "web_fetch(domain:a.example) exec", ""),
        (
            "disallowedTools: Edit(*.lock), mcp__a__b(x)",
            "*",
            "edit(*.lock) write(*.lock) mcp__a__b",
        ),
        ("tools: Bash(git:*), Read\npermission:\n  '*': deny\n  bash: allow", "exec(git *)", ""),
        (
            "permission:\n  edit:\n    '**/*.env*': deny\n    'vendor/*': deny",
            "*",
            "edit(**/*.env*) write(**/*.env*) edit(vendor/**) write(vendor/**)",
        ),
        (
            "permission:\n  edit:\n    '*': deny\n    NEWS: allow\n    'docs/*.md': allow",
            "*",
            "edit(!./NEWS) edit(!docs/**/*.md) write(!./NEWS) write(!docs/**/*.md)",
        ),
        (
            "permission:\n  bash:\n    '*': ask\n    'git *': allow\n    'git push*': deny",
            "*",
            "exec(!git *) exec(git push*)",
        ),
        ("permission:\n  grep:\n    password: deny", "*", "grep"),
        ("tools: mcp__a, mcp__b__get, mcp__c__*", "mcp__a__* mcp__b__get mcp__c__*", ""),
        ("tools: ['edit/editFiles', '@web', host_tool]", "edit @web host_tool", ""),
        ("tools: [@fs, *]", "@fs *", ""),
        (
            "tools:\n- read_file\n- run_shell_command\n- mcp_git_log_all",
            "read exec mcp__git__log_all",
            "",
        ),
        ("disallowedTools: Bash(rm:*), Write, mcp__a", "*", "exec(rm *) write mcp__a__*"),
        ("disallowedTools: Read(./secrets/**)", "*", "read(./secrets/**)"),
        ("tools: ['codebase', 'edit/editFiles']", "read glob grep edit", ""),
        ("tools: [execute, 'read/*', web]", "exec process read web_fetch web_search", ""),
        ("tools: ['github/*', db/run_query]", "mcp__github__* mcp__db__run_query", ""),
        ("tools: [read/problems, 'vscode/*', execute/runTests]", "", ""),
        (
            "tools: [agent]\nagents: []",
            "sessions_spawn sessions_yield subagents",
            "sessions_spawn sessions_yield subagents",
        ),
        (
            "disallowedTools: execute/runInTerminal, github/*, ExitPlanMode",
            "*",
            "exec mcp__github__*",
        ),
        ("disallowedTools: Bash*", "*", "bash* exec process"),
        (
            "denied_tools: [stock, '@web', group:fs, memory_get]",
            "*",
            "stock @web group:fs memory_get",
        ),
        ("description: Use when: x\n“tools”: Read", "read", ""),
        ("permissionMode: manual", "*", ""),
        ("permissionMode: plan", "*", "write edit exec"),
        ("tools:\n  write: false\n  read: true", "*", "write"),
        ("tools:\n  read: true\n  '*': false", "read", ""),
        ("tools:\n  my_db_*: false", "*", "my_db_* mcp__my*db*"),
        ("permission:\n  edit: deny", "*", "edit write"),
        ("permission:\n  bash:\n    '*': allow\n    'git push': ask", "*", "exec(git push)"),
        (
            "permission:\n  '*': deny\n  bash:\n    'git *': allow\n  grep: allow",
            "exec(git *) grep",
            "",
        ),
        ("permission: deny", "", ""),
        ("permissions:\n- {action: shell, resource: '*', effect: deny}", "*", "exec"),
    ] {
        let report = agent(settings);
        let profile = profile(&report);
        let tools = (profile.allowed_tools.join(" "), profile.denied_tools.join(" "));
        assert_eq!(tools, (allowed.into(), denied.into()), "{settings}");
    }
}

#[test]
fn a_restriction_that_cannot_be_read_fails_the_file() {
    let nested = format!("tools: {}", "[".repeat(5000));
    for (settings, cause) in [
        ("tools: [Read, Grep", "line 2: `tools`"),
        ("tools: 3", "list of names"),
        ("toosl: Read", "toosl"),
        ("disalowedTools: Bash", "disalowedTools"),
        ("description: Use when: x\nblocked_tools: Bash", "blocked_tools"),
        ("description: x\n  tools: Read", "line 3"),
        ("description: x\ntools Read", "line 3: a `:` is missing"),
        ("---\nname: a\ntools: Read", "closing"),
        ("metadata:\n  tools: Read", "top level"),
        ("tools: Read\ntools: Bash", "repeats"),
        ("disallowedTools: Bash(rm, Write", "not closed"),
        ("disallowedTools: {Bash: true}", "list of names"),
        ("disallowedTools: Write, Bash.", "\"Bash.\" in `disallowedTools`"),
        ("disallowedTools: “Write”, “Bash”", "not a tool name"),
        ("denied_tools: [‘exec’]", "not a tool name"),
        ("denied_tools: [exce]", "not a tool name"),
        ("disallowedTools: Write/Bash", "not a tool name"),
        ("disallowedTools: Write|Bash", "not a tool name"),
        ("disallowedTools: Bash:rm", "not a tool name"),
        ("disallowedTools: Bash(rm)Write", "not a tool name"),
        ("disallowedTools: Ba\u{200b}sh", "not a tool name"),
        ("disallowedTools: mcp__github.", "not a tool name"),
        ("disallowedTools: run_shell_comand", "not a tool name"),
        ("disallowedTools: anything that writes", "not a tool name"),
        ("disallowedTools: 写入", "not a tool name"),
        ("permission:\n  bsah: deny", "not a tool name"),
        ("tools:\n  “bash”: false", "not a tool name"),
        ("“tools”: Read", "looks like a tool restriction"),
        ("dependencies:\n  tools: []", "under \"dependencies\" looks like"),
        ("tools:\n  bash: flase", "bash"),
        ("permission:\n  bash: [", "`permission`"),
        ("permissionMode: paln", "paln"),
        ("format: subagent/1\nslug: a\ndeny_tools: [exec]", "deny_tools"),
        ("format: subagent/1\nslug: a\noutput_schema: '{'", "not valid JSON"),
        ("name: ephemeral", "reserved"),
        (&nested, "limit of 128"),
        (&format!("notes: {}{}", "[".repeat(130), "]".repeat(130)), "limit of 128"),
    ] {
        let outcome = agent(settings).outcome;
        assert!(
            matches!(&outcome, Imported::Failed(found) if found.contains(cause)),
            "{settings}: {outcome:?}"
        );
    }
}

#[test]
fn descriptions_that_are_not_yaml_are_kept_whole() {
    for description in [
        "Use when: asked",
        "Reviews.\nContext: a change\nuser: look\nassistant: yes",
        "A.\n\n<example>\nuser: a\nuser: b\n</example>",
    ] {
        let report = agent(&format!("\ndescription: {description}\ntools: Read"));
        assert_eq!(profile(&report).summary, description);
        assert_eq!(profile(&report).allowed_tools, ["read"]);
    }
}

#[test]
fn settings_carry_over_however_the_file_was_saved() {
    let text = "---\nname: Code Reviewer\ndescription: 审查\nmodel: gpt-5\nmaxTurns: 7\neffort: high\n\
                temperature: 0.7\nskills: a, b\nisolation: worktree\ntools: Read\n---\n\nOne {{x}}\n---\nTwo\n";
    let report = parse("a.md", text);
    let mut expected = Profile::new("code-reviewer", "One {{x}}\n---\nTwo").unwrap();
    (expected.title, expected.summary) = ("Code Reviewer".into(), "审查".into());
    (expected.model, expected.max_loop_iterations) = (Some("openai/gpt-5".into()), Some(7));
    (expected.thinking, expected.temperature_tier) = (Some(Thinking::High), Some(Tier::Balanced));
    (expected.skills, expected.allowed_tools) = (vec!["a".into(), "b".into()], vec!["read".into()]);
    expected.isolation = Some(Isolation::Worktree);
    assert_eq!((profile(&report), &report.warnings), (&expected, &Vec::new()));

    let shouted = text
        .replace("maxTurns", "MAXTURNS")
        .replace("tools: Read", "TOOLS: READ")
        .replace("high", "High");
    for variant in [
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        format!("\u{feff}{text}"),
        format!("\n\n{text}"),
        shouted,
    ] {
        assert_eq!(parse("a.md", &variant), report);
    }
}

#[test]
fn what_does_not_carry_over_is_named() {
    let report = agent(
        "model: Big One\nhooks: {Stop: []}\ntools: Read, Task(explorer), TodoWrite\nmaxTurns: many",
    );
    assert_eq!(profile(&report).model, None);
    for name in ["Big One", "hooks", "Task(explorer)", "TodoWrite", "maxTurns"] {
        assert!(report.warnings.iter().any(|warning| warning.contains(name)), "{name}");
    }
}

#[test]
fn codex_sandbox_modes_decide_the_tools() {
    let codex =
        |mode| parse("a.TOML", &format!("developer_instructions = 'Help.'\nsandbox_mode = {mode}"));
    assert_eq!(profile(&codex("'read-only'")).allowed_tools, ["read", "glob", "grep"]);
    assert_eq!(profile(&codex("'workspace-write'")).allowed_tools, ["*"]);
    assert!(
        matches!(codex("'red-only'").outcome, Imported::Failed(cause) if cause.contains("red-only"))
    );
    assert!(
        matches!(codex("read-only").outcome, Imported::Failed(cause) if cause.starts_with("line 2"))
    );
}

#[test]
fn codexs_table_of_skills_loads_with_a_warning() {
    let text = "developer_instructions = 'Help.'\n[[skills.config]]\npath = '/a/SKILL.md'\nenabled = false";
    let report = parse("a.toml", text);
    assert!(profile(&report).skills.is_empty());
    assert!(report.warnings[0].starts_with("`skills.config` is ignored"));
}

#[test]
fn an_empty_skill_fails() {
    assert_eq!(parse("audit/SKILL.md", "\n").outcome, Imported::Failed("is empty".into()));
}

#[test]
fn only_in_copilots_files_does_edit_create_files() {
    let text = "---\ntools: [edit]\n---\nHelp.";
    assert_eq!(profile(&parse("a.agent.md", text)).allowed_tools, ["write", "edit"]);
    assert_eq!(profile(&parse("a.md", text)).allowed_tools, ["edit"]);
}

#[test]
fn export_then_import_changes_nothing() {
    let mut profiles = Profile::built_in();
    for text in [
        "a\n---\nb",
        " padded \n",
        "a\r\nb",
        "\"q\": #[*\\",
        "中🙂\u{85}\u{2028}\u{7f}\u{feff}\0\t!",
        "null",
        "1.0",
    ] {
        let mut odd = Profile::new("007", text).unwrap();
        (odd.title, odd.summary, odd.model) = (String::new(), text.into(), Some(text.into()));
        odd.denied_tools = vec![text.into(), "Bash".into(), "Bash".into()];
        odd.thinking = Some(Thinking::Off);
        odd.output_schema = Some(json!({"type": "string", "description": text}));
        profiles.push(odd);
    }
    for original in &profiles {
        assert_eq!(profile(&parse("x.md", &original.export())), original);
        assert_eq!(profile(&parse("x.json", &json!([original]).to_string())), original);
    }
}

#[test]
fn a_folder_gets_a_report_for_each_file() {
    let huge = "a".repeat(MAX_BYTES + 1);
    let files = folder(&[
        ("README.md", "# Agents"),
        ("a.md", "---\nname: twin\n---\nOne."),
        ("b/c.MD", "---\nname: twin\n---\nTwo."),
        ("d.md", "---\ntools: Read\nNever closed."),
        ("e.md", &huge),
        ("s/SKILL.md", "Steps."),
        ("s/reference.md", "---\nname: not-an-agent\n---\nText."),
    ]);
    let reports =
        Importer::default().keep_scopes().import([files.path(), &files.path().join("missing")]);
    let outcomes = reports.iter().map(|report| match &report.outcome {
        Imported::Profile(profile) => &profile.slug,
        Imported::Skill(skill) => &skill.name,
        Imported::Skipped(_) => "skipped",
        Imported::Failed(_) => "failed",
        other => panic!("{other:?}"),
    });
    assert_eq!(
        outcomes.collect::<Vec<_>>(),
        ["skipped", "twin", "twin-2", "failed", "failed", "s", "failed"]
    );
    assert_eq!(reports[2].path, files.path().join("b/c.MD"));
}

#[test]
fn a_host_that_knows_no_scopes_gets_whole_tools_and_no_more_rights() {
    let file = "---\nname: a\ntools: Read, Grep, Bash(git:*)\ndisallowedTools: Read(./secrets/**)\n---\nWork.";
    let report = Importer::default().parse("a.md", file).remove(0);
    let Imported::Profile(profile) = &report.outcome else { panic!("{report:?}") };
    assert_eq!(profile.allowed_tools, ["read", "grep"]);
    assert_eq!(profile.denied_tools, ["read", "grep"]);
    assert_eq!(report.warnings.len(), 2, "{report:?}");
}
