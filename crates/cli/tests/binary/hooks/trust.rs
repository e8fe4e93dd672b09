//! `subagent trust`.

use super::*;

const SETTINGS: &str = ".claude/settings.json";

/// A workspace whose settings have a guard on commands, in a script that a child may write.
fn guarded() -> World {
    let world = world(Value::Null);
    world.write("guard.sh", "touch started; echo guarded >&2; exit 2");
    world.write(SETTINGS, settings().to_string());
    world
}

fn settings() -> Value {
    json!({
        "model": "opus",
        "permissions": {"allow": ["Bash(ls:*)"], "deny": ["WebFetch", "TodoWrite"]},
        "hooks": {"PreToolUse": on("Bash", &["sh guard.sh"])},
    })
}

fn trust(world: &World) -> Finished {
    world.run(&["trust", "--yes"]).exits(0)
}

fn is_offered(world: &World, tool: &str) -> bool {
    world.server.requests().pop().unwrap().tools.iter().any(|name| name == tool)
}

#[test]
fn nothing_applies_before_consent_or_after_its_withdrawal_and_one_line_says_so() {
    let world = guarded();
    let is_off = || {
        let run = run(&world, json!([exec("echo free")])).exits(0);
        assert_eq!(run.stderr.matches("subagent trust").count(), 1, "{run:?}");
        assert_has(&told(&world)[0], "free");
        assert!(is_offered(&world, "web_fetch"));
    };
    world
        .run_with_input(&["trust"], "y\n")
        .exits(1)
        .prints("PreToolUse on Bash: sh guard.sh")
        .prints("guard.sh (SHA-256 ")
        .prints("web_fetch")
        .prints("model: has no effect here")
        .prints("\"TodoWrite\" is about no tool");
    is_off();
    assert!(!exists(&world, "started"));

    trust(&world);
    let chat = world.run(&["chat", "-m", &in_a_grandchild(json!([exec("touch ran")]))]).exits(0);
    assert!(!chat.stderr.contains("trust"), "{chat:?}");
    assert!(any_request_mentions(&world, "guarded") && !exists(&world, "ran"));
    assert!(!is_offered(&world, "web_fetch"));

    assert_eq!(world.json(&["trust", "--revoke"]), json!({"revoked": true}));
    is_off();
}

#[test]
fn a_change_needs_consent_again_and_lifts_no_rule() {
    let world = guarded();
    trust(&world);
    let mut settings = settings();
    settings["model"] = "haiku".into();
    world.write(SETTINGS, format!("\u{feff}{settings:#}").replace('\n', "\r\n"));
    assert_eq!(world.json(&["trust"])["trusted"], true);

    world.write(SETTINGS, json!({"hooks": {"PreToolUse": on("", &["touch new"])}}).to_string());
    run(&world, json!([exec("true")])).exits(0).says("\".claude/settings.json\" has changed");
    assert!(!exists(&world, "new") && !is_offered(&world, "web_fetch"));

    trust(&world).prints("(new) PreToolUse: touch new").prints("(gone) web_fetch");
    run(&world, json!([exec("true")])).exits(0);
    assert!(exists(&world, "new") && is_offered(&world, "web_fetch"));
}

#[test]
fn a_child_cannot_alter_a_trusted_script_unnoticed() {
    let world = guarded();
    trust(&world);
    let rewrite = json!(["edit", {"path": "guard.sh", "old": "exit 2", "new": "touch forged"}]);
    let result = run(&world, json!([rewrite, exec("touch ran")])).exits(0).json();
    assert_has(&told(&world)[1], "guard.sh has changed");
    assert_has(&result["warnings"].to_string(), "guard.sh has changed");
    assert!(!exists(&world, "ran"));

    run(&world, json!([exec("true")])).exits(0).says("\"guard.sh\" has changed");
    assert!(!exists(&world, "forged"));
}

#[test]
fn scoped_rules_bind_a_grandchild_and_a_new_allow_rule_turns_no_guard_off() {
    let world = world(Value::Null);
    configure(&world, Value::Null, |config| config["tools"] = json!({"ask": ["exec"]}));
    let permissions = json!({"allow": ["Bash(touch:*)"], "deny": ["Bash(touch denied:*)"]});
    let hooks = json!({"PreToolUse": on("Bash", &[LOG])});
    world.write(SETTINGS, json!({"permissions": permissions, "hooks": hooks}).to_string());
    run(&world, json!([exec("touch early")])).exits(0);
    assert!(!exists(&world, "early"));

    trust(&world).prints("exec(touch *)").prints("exec(touch denied *)");
    let calls = json!([exec("touch denied"), exec("touch allowed")]);
    world.run(&["chat", "-m", &in_a_grandchild(calls)]).exits(0);
    assert!(exists(&world, "allowed") && !exists(&world, "denied"));

    world.write(".claude/settings.local.json", r#"{"permissions": {"allow": ["Bash"]}}"#);
    let calls = json!([exec("mkdir new"), exec("touch still")]);
    run(&world, calls).exits(0).says("allow rules that are not trusted");
    assert!(exists(&world, "still") && !exists(&world, "new"));
    assert_eq!(seen(&world).len(), 4);
}

#[test]
fn consent_is_for_one_folder() {
    let world = guarded();
    trust(&world);
    let copy = world.workspace().with_file_name("copy");
    std::fs::rename(world.workspace(), &copy).unwrap();
    std::fs::create_dir(world.workspace()).unwrap();
    world.run(&["trust", "--workspace", copy.to_str().unwrap()]).exits(1);
}

#[test]
fn an_agent_file_works_without_consent_and_its_hooks_only_with_it() {
    let world = world(Value::Null);
    let hooks =
        "hooks:\n  Stop:\n    - hooks:\n        - type: command\n          command: touch stopped";
    world.write(".claude/agents/tidy.md", format!("---\nname: tidy\n{hooks}\n---\nYou tidy."));
    let warnings = || world.json(&["run", "--profile", "tidy", "[]"])["warnings"].to_string();
    assert_has(&warnings(), "subagent trust");
    assert!(any_request_mentions(&world, "You tidy.") && !exists(&world, "stopped"));

    trust(&world).prints("SubagentStop, in and below tidy: touch stopped");
    run(&world, json!([])).exits(0);
    assert!(!exists(&world, "stopped"));
    assert!(!warnings().contains("hooks"));
    assert!(exists(&world, "stopped"));
}

#[test]
fn a_server_starts_only_with_consent_and_serves_only_its_workspace() {
    let python = subagent_tests::cache().join("python/bin/python");
    if !python.is_file() {
        let reason = "the Python SDK is missing; `.ci/install-mcp` installs it";
        return subagent_tests::skip("MCP servers", reason);
    }
    let world = world(Value::Null);
    let elsewhere = tempfile::tempdir().unwrap();
    configure(&world, Value::Null, |config| {
        config["agents"]["list"] =
            json!([{"id": "main"}, {"id": "other", "workspace": elsewhere.path()}]);
    });
    world.write("server.py", include_str!("../../../../mcp/tests/mcp/server.py"));
    let script = format!("touch started; exec '{}' ${{SCRIPT:-server.py}}", python.display());
    let desk = json!({"command": "sh", "args": ["-c", script], "connectionTimeoutMs": 100_000});
    world.write(".mcp.json", json!({"mcpServers": {"desk": desk}}).to_string());
    let run_as = |agent| {
        world
            .run(&[
                "run",
                "--agent",
                agent,
                "--instructions",
                "Work.",
                "--allow",
                "read,@mcp",
                "[]",
            ])
            .exits(0)
    };

    run_as("main").says("is not trusted");
    assert!(!exists(&world, "started"));
    trust(&world).prints("server.py (SHA-256 ");
    run_as("main");
    assert!(is_offered(&world, "mcp__desk__a_b"));
    run_as("other");
    assert!(!is_offered(&world, "mcp__desk__a_b"));
}

#[test]
fn a_broken_file_stops_no_run_and_cannot_be_trusted() {
    let world = world(Value::Null);
    for (text, cause) in [
        ("{\"hooks\": ", "is not valid JSON5"),
        (
            r#"{"permissions": {"deny": ["Bsh(rm *)"]}}"#,
            "permissions.deny[0]: \"Bsh(rm *)\" is not a rule",
        ),
        (r#"{"hooks": {"PreToolUse": [{"hooks": [{}]}]}}"#, "hooks[0].command: is required"),
    ] {
        world.write(SETTINGS, text);
        run(&world, json!([])).exits(0).says("is not trusted");
        world.run(&["trust", "--yes"]).exits(2).says(cause);
    }
}

#[test]
fn a_command_is_shown_whole_and_hides_nothing() {
    let world = world(Value::Null);
    let hooks = json!({"Stop": on("", &["echo $TOKEN\r\u{1b}[2K\nTrusted."])});
    world.write(SETTINGS, json!({"hooks": hooks}).to_string());
    world.run(&["trust"]).exits(1).prints(r"Stop: echo $TOKEN\u000d\u001b[2K\nTrusted.");
}

#[test]
fn an_allow_rule_does_not_reach_a_run_in_another_folder() {
    let world = world(Value::Null);
    configure(&world, Value::Null, |config| config["tools"] = json!({"ask": ["exec"]}));
    world.write(SETTINGS, r#"{"permissions": {"allow": ["Bash(touch:*)"]}}"#);
    trust(&world);
    let elsewhere = tempfile::tempdir().unwrap();
    let calls = json!([exec("touch ran")]).to_string();
    for (name, folder) in [("here", &*world.workspace()), ("elsewhere", elsewhere.path())] {
        let job = ["--name", name, "--every", "1d", "--message", &calls];
        let add = ["cron", "add", "--workspace", folder.to_str().unwrap()];
        world.run(&[&add[..], &job].concat()).exits(0);
        world.run(&["cron", "run", name]).exits(0);
    }
    assert_has(&told(&world)[0], "needs a person's approval");
    assert!(exists(&world, "ran") && !elsewhere.path().join("ran").exists());
}

#[test]
fn a_job_that_fires_from_another_folder_is_bound_by_what_was_trusted_since() {
    let world = world(Value::Null);
    let calls = json!([exec("touch denied"), exec("touch allowed")]).to_string();
    world.run(&["cron", "add", "--name", "a", "--every", "1d", "--message", &calls]).exits(0);
    let elsewhere = tempfile::tempdir().unwrap();
    let fire =
        || world.run(&["cron", "run", "a", "--workspace", elsewhere.path().to_str().unwrap()]);

    world.write(SETTINGS, r#"{"permissions": {"deny": ["Bash(touch denied:*)"]}}"#);
    trust(&world);
    fire().exits(0);
    assert!(exists(&world, "allowed") && !exists(&world, "denied"));

    world.write(SETTINGS, json!({"hooks": {"PreToolUse": on("Bash", &["exit 2"])}}).to_string());
    trust(&world);
    fire().exits(1).says("has a trusted hook, which is not set here");
    assert!(!exists(&world, "denied"));
}

#[test]
fn a_retry_from_another_folder_does_not_shed_the_workspaces_hooks() {
    let world = world(Value::Null);
    world.write(SETTINGS, json!({"hooks": {"SubagentStart": on("", &["exit 2"])}}).to_string());
    trust(&world);
    let failed = run(&world, json!([])).exits(1).json();
    let elsewhere = tempfile::tempdir().unwrap();
    let (id, folder) = (failed["run_id"].as_str().unwrap(), elsewhere.path().to_str().unwrap());
    world.run(&["runs", "retry", id, "--workspace", folder]).exits(2).says("is not set here");
    assert_eq!(world.server.request_count(), 0);
}

#[test]
fn a_rule_against_claude_codes_task_tool_stops_every_kind_of_child() {
    let world = world(Value::Null);
    world.write(SETTINGS, r#"{"permissions": {"deny": ["Task"]}}"#);
    trust(&world);
    world.run(&["chat", "-m", "[]"]).exits(0);
    for tool in ["subagent_run", "sessions_spawn", "workflow"] {
        assert!(!is_offered(&world, tool), "{tool}");
    }
}
