//! The chat, and a workflow, in a real terminal.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use subagent_testkit::{Gate, Reply};
use tempfile::TempDir;

use super::conversations::with_two_models;
use super::world;
use crate::support::{World, wait_until};
use crate::unfinished::Provider;

/// A tmux server of its own, with the binary in its one pane.
struct Tmux(TempDir);

impl Tmux {
    fn chat(world: &World, columns: u16) -> Option<Self> {
        let tmux = Self::start(world, &["chat"], columns)?;
        tmux.sees("\n>");
        Some(tmux)
    }

    fn start(world: &World, arguments: &[&str], columns: u16) -> Option<Self> {
        if Command::new("tmux").arg("-V").output().is_err() {
            subagent_tests::skip("chat in a terminal", "tmux is not on PATH");
            return None;
        }
        let (tmux, program) = (Self(TempDir::new().unwrap()), world.command(arguments));
        let mut start = tmux.command();
        start.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        start.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
        start.args(["new-session", "-d", "-x", &columns.to_string(), "-y", "24", "-c"]);
        start.arg(world.workspace());
        start.args(["/bin/sh", "-c", "\"$@\"; echo \"exit=$?\"; read end", "sh"]);
        assert!(
            start.arg(program.get_program()).args(program.get_args()).status().unwrap().success()
        );
        Some(tmux)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.path().join("socket"));
        command
    }

    fn tell(&self, arguments: &[&str]) -> String {
        let output = self.command().args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn types(&self, text: &str) {
        self.tell(&["send-keys", "-l", text]);
    }

    fn presses(&self, key: &str) {
        self.tell(&["send-keys", key]);
    }

    fn enters(&self, line: &str) {
        self.types(line);
        self.presses("Enter");
    }

    /// Waits for `text`, and returns the screen with all that has scrolled off it.
    fn sees(&self, text: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let screen = self.tell(&["capture-pane", "-p", "-S", "-"]);
            if screen.contains(text) {
                return screen.trim_end().to_owned();
            }
            assert!(Instant::now() < deadline, "no {text:?} in:\n{screen}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        let _ = self.command().arg("kill-server").output();
    }
}

fn statuses(world: &World) -> Vec<String> {
    world.runs().iter().map(|run| run["status"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn typing_goes_on_while_children_work_and_ctrl_c_leaves_nothing() {
    let gate = Gate::new();
    let world = world(&gate);
    let Some(tmux) = Tmux::chat(&world, 100) else { return };
    tmux.enters("spawn wait");
    tmux.sees("Started.");
    tmux.sees("✓ glob *.txt");
    tmux.types("/su\tli\t\r");
    tmux.sees("#1 wait · running");
    tmux.enters("/subagents steer 1 look in the reeds");
    tmux.sees("Steered wait.");
    tmux.types("say half a li");
    gate.open();
    let screen = tmux.sees("The bird is a heron.\n\n> say half a li");
    for (text, count) in [("heron", 1), ("Started.", 1), ("One moment.", 1), ("half", 1), ("●", 0)]
    {
        assert_eq!(screen.matches(text).count(), count, "{text} in:\n{screen}");
    }
    assert!(world.server.requests().iter().any(|request| request.mentions("look in the reeds")));
    tmux.enters("ne");
    tmux.sees("Said: half a line");

    tmux.enters("spawn hang");
    tmux.sees("● hang");
    tmux.enters("/subagents kill last");
    tmux.sees("It was stopped.");
    tmux.enters("run hang");
    wait_until(|| statuses(&world).len() == 3);
    tmux.presses("C-c");
    tmux.sees("exit=130");
    assert_eq!(statuses(&world), ["killed", "killed", "success"]);
}

#[test]
fn a_narrow_window_takes_chinese_and_the_next_start_shows_the_conversation() {
    let world = world(&Gate::new());
    let Some(tmux) = Tmux::chat(&world, 40) else { return };
    tmux.enters("spawn hang");
    tmux.sees("Started.");
    tmux.types("say 这是一行很长的中文输入它需要换行错");
    tmux.sees("错");
    tmux.tell(&["resize-window", "-x", "20"]);
    tmux.presses("BSpace");
    let screen = tmux.sees("> say 这是一行很长\n的中文输入它需要换\n行\n");
    assert_eq!((screen.matches("这是").count(), screen.matches('●').count()), (1, 1), "{screen}");
    tmux.presses("Enter");
    tmux.sees("Said: 这是");
    tmux.presses("C-d");
    tmux.sees("1 run is paused.");
    tmux.sees("exit=0");

    let tmux = Tmux::chat(&world, 80).unwrap();
    tmux.sees("Said: 这是一行很长的中文输入它需要换行\nUnfinished work goes on");
    tmux.sees("● hang");
    tmux.presses("Up");
    tmux.sees("\n\n> say 这是一行很长的中文输入它需要换行\n\n");
}

#[test]
fn a_reply_shows_while_it_streams() {
    let world = World::echoing();
    let provider = Provider::of(&world);
    let Some(tmux) = Tmux::chat(&world, 80) else { return };
    tmux.enters("hello");
    let _open = provider.begin_reply("<think>hm</think>Early \u{1b}cwords ");
    tmux.sees("> hello\nEarly cwords\n● hello  writing");
}

#[test]
fn a_reply_is_rendered_as_markdown_and_cannot_drive_the_terminal() {
    let reply = "## Sums\n- **two** is `2**1`\n- 2**3 + 4**2&#27;[2J\n\n|a|bb|\n|-|-|\n|ccc|d|";
    let world = World::new(move |_| Reply::text(reply));
    let Some(tmux) = Tmux::chat(&world, 80) else { return };
    let shown = "> hi\nSums\n\n• two is 2**1\n• 2**3 + 4**2[2J\n\na   │ bb\n────┼───\nccc │ d\n\n>";
    tmux.enters("hi");
    tmux.sees(shown);
    assert!(tmux.tell(&["capture-pane", "-p", "-e"]).contains("\u{1b}[1mtwo"));
    Tmux::chat(&world, 80).unwrap().sees(shown);
}

#[test]
fn esc_stops_only_the_turn_and_an_earlier_child_stays_under_its_own() {
    let world = world(&Gate::new());
    let Some(tmux) = Tmux::chat(&world, 100) else { return };
    let line_after = |screen: &str, start| {
        let mut lines = screen.lines().skip_while(|line| !line.starts_with(start));
        lines.nth(1).unwrap_or_default().to_owned()
    };
    tmux.enters("spawn hang");
    tmux.sees("Started.");
    tmux.enters("run hang too");
    wait_until(|| statuses(&world) == ["running", "running"]);
    let screen = tmux.sees("\n● run hang too");
    assert!(line_after(&screen, "✓ spawn hang").starts_with("  ● hang"), "{screen}");

    tmux.types("say still");
    tmux.presses("Escape");
    tmux.sees("Stopped. /retry");
    wait_until(|| statuses(&world) == ["killed", "running"]);
    tmux.enters(" here");
    tmux.sees("Said: still here");
    tmux.presses("C-d");
    tmux.sees("exit=0");

    let tmux = Tmux::chat(&world, 100).unwrap();
    let screen = tmux.sees("● hang");
    assert!(line_after(&screen, "✓ spawn hang").starts_with("  ● hang"), "{screen}");
    tmux.enters("/subagents kill 1");
    tmux.sees("(from: spawn hang)");
}

#[test]
fn the_commands_about_the_conversation_work_at_a_terminal() {
    let world = with_two_models();
    world.write("my notes.txt", "an egret");
    let Some(tmux) = Tmux::chat(&world, 100) else { return };
    tmux.enters("/model mock/other");
    tmux.enters("/think low");
    tmux.enters("/att\tmy\\ notes.txt");
    tmux.sees("Your next message takes my notes.txt.");
    tmux.enters("hush now");
    wait_until(|| !world.server.requests().is_empty());
    let request = world.server.requests().remove(0);
    assert!(request.model.ends_with("other") && request.mentions("an egret"));
    tmux.enters("/sessions");
    tmux.sees("* main · ");

    let tmux = Tmux::chat(&world, 100).unwrap();
    tmux.enters("/status");
    let screen = tmux.sees("Model: mock/other\nThinking: low\nContext: ");
    assert!(screen.contains("> hush now") && !screen.contains("egret"), "{screen}");
}

#[test]
fn an_approval_shows_its_lineage_and_is_answered_in_the_chat() {
    let world = world(&Gate::new());
    world.configure(|config| config["tools"] = json!({"ask": ["write"]}));
    let Some(tmux) = Tmux::chat(&world, 100) else { return };
    tmux.enters("spawn write");
    let screen = tmux.sees("Allow write? y/a/n");
    assert!(screen.contains("agent:main:main › write wants to call write with"), "{screen}");
    assert!(screen.contains("+++ b/out.txt\n  @@ -0,0 +1 @@\n  +x"), "{screen}");
    // A script in another session must leave the question alone.
    world.run(&["chat", "--session", "other", "-m", "say hi"]).exits(0);
    assert!(!world.workspace().join("out.txt").exists());
    tmux.enters("y");
    tmux.sees("The bird is a heron.");
    assert!(world.workspace().join("out.txt").exists());
}

#[test]
fn a_slip_is_not_sent_a_reason_is_read_and_always_ends_the_asking() {
    let world = world(&Gate::new());
    world.configure(|config| config["tools"] = json!({"ask": ["write"]}));
    let Some(tmux) = Tmux::chat(&world, 100) else { return };
    let was_sent = |text| world.server.requests().iter().any(|request| request.mentions(text));
    tmux.enters("run write");
    tmux.sees("Allow write? y/a/n");
    tmux.enters("yse");
    tmux.sees("That is no answer");
    tmux.enters("n, ask the Baker first");
    tmux.sees("The bird is a heron.");
    assert!(was_sent("and said: ask the Baker first") && !was_sent("yse"));

    let file = world.workspace().join("out.txt");
    tmux.enters("run write");
    tmux.sees("Allow write? y/a/n");
    tmux.enters("a");
    wait_until(|| file.exists());
    std::fs::remove_file(&file).unwrap();
    tmux.enters("run write");
    wait_until(|| file.exists());
    tmux.enters("/approvals");
    tmux.sees("Approved for this conversation: `write(./out.txt)`");
}

#[test]
fn always_for_a_sandboxed_command_does_not_answer_for_one_on_the_host() {
    let world = World::new(|request| match (request.offers("subagent_run"), request.turn()) {
        (true, 0) => Reply::call("subagent_run", json!({"slug": "general", "goal": "g"})),
        (true, 1) | (false, 0 | 1) => Reply::call("exec", json!({"command": "ls && touch made"})),
        _ => Reply::text("Done."),
    });
    if world.json(&["policy", "explain", "--call", "exec(ls)"])["access"] == "ask" {
        return subagent_tests::skip("an approval in the sandbox", "bubblewrap does not work here");
    }
    world.configure(|config| config["tools"] = json!({"ask": ["exec"]}));
    let Some(tmux) = Tmux::chat(&world, 160) else { return };
    tmux.enters("go");
    let screen = tmux.sees("Allow exec? y/a/n");
    assert!(screen.contains("exec(ls *) in the sandbox"), "{screen}");
    assert!(!screen.contains("outside the sandbox"), "{screen}");
    tmux.enters("a");
    // The child's second command goes unasked, and its parent's does not.
    tmux.sees("# outside the sandbox");
    assert!(world.workspace().join("made").exists());
}

#[test]
fn a_workflow_shows_its_children_as_a_tree_below_its_phases() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| match request.mentions("job:slow") {
        true => Reply::text("late").when(&held),
        false => Reply::text("early"),
    });
    let script = "phase('Ask'); return pipeline(['quick', 'slow'], (label) => agent(`job:${label}`, { label }))";
    world.write("job.js", script);
    let Some(tmux) = Tmux::start(&world, &["workflow", "run", "job.js"], 100) else { return };
    tmux.sees("\n  ✓ quick");
    tmux.sees("\n  ● slow  asking");
    tmux.sees("1 running");
    gate.open();
    let screen = tmux.sees("exit=0");
    for (text, count) in [("\n  ✓ quick", 1), ("\n  ✓ slow", 1), ("PHASE", 1), ("●", 0)] {
        assert_eq!(screen.matches(text).count(), count, "{text} in:\n{screen}");
    }
}
