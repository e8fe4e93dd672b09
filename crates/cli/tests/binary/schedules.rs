//! `cron`, and webhooks as the Standard Webhooks project's own library sees them.

use std::process::Command;

use serde_json::{Value, json};
use subagent_testkit::Reply;
use tempfile::TempDir;

use crate::support::{Process, World, echo, goal, wait_until};
use crate::unattended::programs::Gateway;

const MANUAL: &str = include_str!("../../../../docs/guides/nightly-job.md");
const SECRET: &str = "whsec_c2l4dGVlbiBieXRlcyBhbmQgc2l4dGVlbiBtb3JlISE=";
const OLD_SECRET: &str = "whsec_YW5vdGhlciBzZWNyZXQgb2YgMzIgYnl0ZXMgaGVyZS4=";

struct Receiver {
    folder: TempDir,
    url: String,
    _process: Process,
}

impl Receiver {
    fn start() -> Option<Self> {
        let python = subagent_tests::cache().join("python/bin/python");
        let probe = Command::new(&python).args(["-c", "import standardwebhooks"]).output();
        if !probe.is_ok_and(|output| output.status.success()) {
            subagent_tests::skip(
                "webhooks",
                "standardwebhooks is missing; `.ci/install` installs it",
            );
            return None;
        }
        let folder = TempDir::new().unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/tools/webhook_receiver.py");
        let process =
            Process::start(Command::new(python).args([script, SECRET]).arg(folder.path()), "");
        let url = || std::fs::read_to_string(folder.path().join("url")).unwrap_or_default();
        wait_until(|| url().ends_with('\n'));
        let url = url().trim().to_owned();
        Some(Self { folder, url, _process: process })
    }

    /// The requests that came while it was `up`, or down.
    fn requests(&self, up: bool) -> Vec<Value> {
        let log = std::fs::read_to_string(self.folder.path().join("requests")).unwrap_or_default();
        let requests = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        requests.filter(|request| request["up"] == up).collect()
    }
}

/// The goal `fail` fails, and `quiet` has nothing to report.
fn signing_world() -> World {
    let world = World::new(|request| match goal(request).lines().next() {
        Some("fail") => Reply::status(400, "no such thing"),
        Some("quiet") => Reply::text("NO_REPLY"),
        _ => echo(request),
    });
    world.configure(|config| config["cron"] = json!({"webhookSecret": [OLD_SECRET, SECRET]}));
    world
}

fn last_firing(world: &World, name: &str) -> Value {
    world.json(&["cron", "runs", name])[0].clone()
}

#[test]
fn a_receiver_that_was_down_gets_each_result_afterwards_and_verifies_it() {
    let Some(receiver) = Receiver::start() else { return };
    let world = signing_world();
    let down = receiver.folder.path().join("down");
    std::fs::write(&down, "").unwrap();
    let worker = world.spawn(&["worker"]);
    for name in ["报告", "fail", "quiet"] {
        let job = ["--name", name, "--message", name, "--at", "3s", "--webhook", &receiver.url];
        world.run(&[&["cron", "add"], &job[..]].concat()).exits(0);
    }
    wait_until(|| last_firing(&world, "报告")["deliveryError"].is_string());
    wait_until(|| last_firing(&world, "quiet")["delivery"] == "silent");
    let firing = last_firing(&world, "报告");
    assert_eq!([&firing["result"]["status"], &firing["delivery"]], ["success", "pending"]);

    worker.signal("TERM").exits(0);
    std::fs::remove_file(down).unwrap();
    let _worker = world.spawn(&["worker"]);
    wait_until(|| {
        ["报告", "fail"].iter().all(|name| last_firing(&world, name)["delivery"] == "delivered")
    });
    let requests = receiver.requests(true);
    let [first, second] = requests.as_slice() else { panic!("{requests:?}") };
    assert_eq!(first["id"], receiver.requests(false)[0]["id"]);
    assert_eq!(first["verified"], firing["result"]);
    assert_eq!(
        [&second["verified"]["key"]["job"], &second["verified"]["status"]],
        ["fail", "error"]
    );
}

#[test]
fn http_clients_get_webhooks_for_their_runs_and_manage_jobs() {
    let Some(receiver) = Receiver::start() else { return };
    let world = signing_world();
    let gateway = Gateway::start(&mut world.command(&["serve"]));
    let post = |path: &str, body: &Value| -> Value {
        let (status, answer) = gateway.request("POST", path, &body.to_string());
        assert!(status < 300, "{answer}");
        serde_json::from_str(&answer).unwrap()
    };
    let run =
        post("/v1/runs", &json!({"goal": "quiet", "slug": "general", "webhook": receiver.url}));
    wait_until(|| receiver.requests(true).len() == 1);
    assert_eq!(receiver.requests(true)[0]["verified"]["run_id"], run["run_id"]);

    let job = json!({
        "name": "tick",
        "schedule": {"kind": "cron", "expr": "* * * * * *", "tz": "Asia/Shanghai"},
        "payload": {"message": "tick", "task": {"slug": "explorer"}},
        "delivery": {"mode": "webhook", "to": receiver.url},
    });
    assert_eq!(post("/v1/schedules", &job)["upcomingMs"].as_array().unwrap().len(), 3);
    wait_until(|| receiver.requests(true).len() > 1);
    assert_eq!(receiver.requests(true)[1]["verified"]["slug"], "explorer");
    assert_eq!(post("/v1/schedules/tick/disable", &json!({}))["nextRunAtMs"], Value::Null);
}

#[test]
fn a_bad_job_is_refused_with_the_cause() {
    let world = World::echoing();
    for (flags, cause) in [
        (&["--cron", "0 25 * * *"][..], "not a cron expression"),
        (&["--cron", "0 3 * * *", "--tz", "Berlin"], "not a time zone"),
        (&["--every", "often"], "not a duration"),
        (&["--at", "2020-01-01T00:00Z"], "in the past"),
        (&["--every", "1h", "--profile", "nobody"], "unknown profile"),
        (&["--every", "1h", "--webhook", "https://example.com"], "cron.webhookSecret"),
        (&["--every", "1h", "--channel", "discord", "--to", "1"], "channels.discord"),
    ] {
        let add = ["cron", "add", "--name", "a", "--message", "m"];
        world.run(&[&add, flags].concat()).exits(2).says(cause);
    }
    world
        .run(&["cron", "add", "--name", "a", "--every", "1h", "--message", " "])
        .exits(2)
        .says("--message");
    assert_eq!(world.json(&["cron", "list"]), json!([]));
    world.run(&["cron", "run", "a"]).exits(2).says("no job is named");
}

#[test]
fn the_config_s_policy_limits_where_any_webhook_goes() {
    let world = World::echoing();
    // The job is disabled, so nothing is ever sent.
    let add = ["cron", "add", "--name", "a", "--message", "m", "--every", "1d", "--disabled"];
    let add = [&add[..], &["--webhook", "http://127.0.0.1/hook"]].concat();
    let allowed = json!(["127.0.0.1"]);
    for (policy, is_admitted) in [
        (json!({}), false),
        (json!({"allowedHostnames": allowed}), true),
        (json!({"dangerouslyAllowPrivateNetwork": true}), true),
        (json!({"allowedHostnames": allowed, "blockedHostnames": allowed}), false),
        (json!({"allowedHostnames": allowed, "hostnameAllowlist": ["a.example"]}), false),
    ] {
        let cron = json!({"webhookSecret": SECRET, "webhookSsrfPolicy": policy});
        world.configure(|config| config["cron"] = cron);
        if is_admitted {
            world.run(&add).exits(0);
            world.run(&["cron", "remove", "a"]).exits(0);
        } else {
            world.run(&add).exits(2).says("cron.webhookSsrfPolicy");
        }
    }
}

#[test]
fn a_job_keeps_the_scoped_entries_of_the_config_that_it_was_added_under() {
    let world = World::new(|request| {
        if request.last_text().contains("<subagent_goal>") {
            return Reply::call("read", json!({"path": goal(request).lines().next()}));
        }
        Reply::text(request.last_text())
    });
    world.configure(|config| config["tools"] = json!({"deny": ["read(first.txt)"]}));
    let files = ["first.txt", "second.txt", "open.txt"];
    for file in files {
        world.write(file, "the content");
        world.run(&["cron", "add", "--name", file, "--message", file, "--every", "1d"]).exits(0);
    }
    world.configure(|config| config["tools"] = json!({"deny": ["read(second.txt)"]}));
    let is_read = |file| world.run(&["cron", "run", file]).exits(0).stdout.contains("the content");
    assert_eq!(files.map(is_read), [false, false, true]);
}

#[test]
fn no_job_fires_while_the_config_turns_cron_off() {
    let world = World::echoing();
    world.configure(|config| config["cron"] = json!({"enabled": false}));
    let add = ["cron", "add", "--name", "a", "--message", "m", "--every", "1s"];
    world.run(&add).exits(0).says("cron.enabled is false");
    std::thread::sleep(std::time::Duration::from_secs(1));
    world.run(&["worker", "--drain"]).exits(0);
    assert_eq!(world.json(&["cron", "runs", "a"]), json!([]));

    world.configure(|config| config["cron"]["enabled"] = json!(true));
    world.run(&["worker", "--drain"]).exits(0);
    assert_eq!(last_firing(&world, "a")["result"]["status"], "success");
}

#[cfg(feature = "workflow")]
#[test]
fn a_workflow_job_runs_its_file_as_it_is_then_wherever_the_worker_is() {
    let Some(receiver) = Receiver::start() else { return };
    let world = signing_world();
    let file = ".subagent/workflows/sweep.js";
    world.write(file, "return 1;");
    world.write(".claude/agents/sweeper.md", "---\nname: sweeper\ndescription: d\n---\nSweep.");
    let add = ["cron", "add", "--name", "a", "--every", "1s", "--webhook", &receiver.url];
    let add = |flags: &[&str]| world.run(&[&add, flags].concat());
    add(&["--workflow", "missing"]).exits(2).says("no workflow is named");
    add(&["--workflow", "sweep", "--worktree"]).exits(2).says("--worktree");
    add(&["--workflow", "sweep", "--args", r#"["x", "y"]"#, "--profile", "sweeper"]).exits(0);

    world.write(
        file,
        "return (await parallel(args.map((it) => () => agent(it)))).filter(Boolean).length;",
    );
    let elsewhere = TempDir::new().unwrap();
    let mut worker = Command::new(env!("CARGO_BIN_EXE_subagent"));
    worker.args(["worker", "--drain"]).env_clear().env("SUBAGENT_HOME", world.home());
    worker.current_dir(elsewhere.path());
    wait_until(|| {
        Process::start(&mut worker, "").finish().exits(0);
        !receiver.requests(true).is_empty()
    });
    let result = &receiver.requests(true)[0]["verified"];
    assert_eq!(
        [&result["structured"], &result["key"]["job"]],
        [&json!(2), &json!("a")],
        "{result}"
    );

    std::fs::remove_file(world.workspace().join(file)).unwrap();
    world.run(&["cron", "run", "a"]).exits(1).says("no workflow is named");
    assert_eq!(receiver.requests(true)[1]["verified"]["status"], "error");
}

#[test]
fn the_manual_s_nightly_job_works_from_start_to_end() {
    let Some(receiver) = Receiver::start() else { return };
    let world = signing_world();
    let binary = env!("CARGO_BIN_EXE_subagent");
    let run_line = |start: &str| {
        let manual = MANUAL.replace("\\\n", "");
        let line = manual.lines().find(|line| line.starts_with(start)).unwrap();
        let line = line.replace("https://example.com/hooks/nightly", &receiver.url);
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(line.replacen("subagent", binary, 1)).env_clear();
        shell.current_dir(world.workspace()).env("SUBAGENT_HOME", world.home());
        Process::start(&mut shell, "").finish().exits(0)
    };
    let added =
        run_line("subagent cron add --name nightly").says("no process is there to start jobs");
    assert_eq!(added.stdout.matches(" 03:00:00 +0").count(), 3, "{added:?}");
    world.run(&["doctor"]).prints("no process is there to start jobs");
    run_line("subagent cron run nightly").says("delivery: delivered");
    run_line("subagent cron runs nightly").prints("success").prints("delivered");
    assert_eq!(receiver.requests(true)[0]["verified"]["title"], "nightly");

    let unit = MANUAL.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    let worker = world.spawn(&Vec::from_iter(unit.split(' ').skip(1)));
    wait_until(|| run_line("subagent cron list").prints("nightly").stderr.is_empty());
    worker.signal("TERM").exits(0);
    run_line("subagent cron list").says("no process is there to start jobs");
}
