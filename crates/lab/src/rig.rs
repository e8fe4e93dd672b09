//! A temporary installation of the binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use subagent_core::{Runtime, RuntimeBuilder, Work};
use subagent_protocol::Task;
use subagent_testkit::{MockServer, Request};
use subagent_wiring::{Config, Sources, Wiring};
use tempfile::TempDir;

use crate::{Process, Result};

/// A home, a workspace and a config whose model is a mock.
pub struct Rig {
    binary: PathBuf,
    folder: TempDir,
}

impl Rig {
    /// `settings` is laid over the config. Unless it names a store, that is SQLite in the home folder.
    pub fn new(binary: impl AsRef<Path>, model: &MockServer, settings: Value) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("subagent-lab-").tempdir()?;
        let rig = Self { binary: std::path::absolute(binary)?, folder };
        for name in ["home", "workspace", "tmp"] {
            fs::create_dir(rig.path(name))?;
        }
        let provider = json!({
            "baseUrl": model.base_url(),
            "api": "openai-completions",
            "models": [{"id": "model", "contextWindow": 128_000}],
        });
        let mut config = json!({
            "models": {"providers": {"mock": provider}},
            "agents": {"defaults": {"model": "mock/model", "workspace": rig.path("workspace")}},
        });
        merge(&mut config, settings);
        fs::write(rig.path("home/config.json5"), config.to_string())?;
        Ok(rig)
    }

    /// The folder that holds `home` and `workspace`, and in which the processes start.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A path in that folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// The SQLite store.
    pub fn store_file(&self) -> PathBuf {
        self.path("home/store.sqlite")
    }

    /// Starts the binary, with none of the user's settings or credentials.
    pub fn start(&self, arguments: &[&str]) -> Result<Process> {
        self.start_as(Command::new(&self.binary), arguments)
    }

    /// The same with at most `mebibytes` of address space, and the file `input` as standard input.
    pub fn start_capped(&self, mebibytes: usize, arguments: &[&str]) -> Result<Process> {
        let script = format!(r#"ulimit -v {} && exec "$0" "$@" < input"#, mebibytes << 10);
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(script).arg(&self.binary);
        self.start_as(shell, arguments)
    }

    fn start_as(&self, mut command: Command, arguments: &[&str]) -> Result<Process> {
        command.args(arguments).current_dir(self.folder()).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("SUBAGENT_HOME", self.path("home"));
        Process::start(command.env("HOME", self.path("tmp")).env("TMPDIR", self.path("tmp")))
    }

    /// Runs the binary, which must succeed, and returns its standard output.
    pub async fn run(&self, arguments: &[&str]) -> Result<String> {
        self.start(arguments)?.output().await
    }

    /// Starts `run --tasks --json` on `lines` tasks that may use `tools`. Each is tagged `line=N`, from 0.
    pub fn start_batch(&self, lines: usize, parallel: usize, tools: &str) -> Result<Process> {
        self.start_batch_with(lines, parallel, &["--instructions", INSTRUCTIONS, "--allow", tools])
    }

    /// The same, with the flags that describe each child.
    pub fn start_batch_with(
        &self,
        lines: usize,
        parallel: usize,
        child: &[&str],
    ) -> Result<Process> {
        let line = |line| format!("{}\n", json!({"goal": format!("line={line}"), "key": line}));
        fs::write(self.path("tasks.jsonl"), (0..lines).map(line).collect::<String>())?;
        let parallel = parallel.to_string();
        let batch = ["run", "--json", "--tasks", "tasks.jsonl", "--parallel", &parallel];
        self.start(&[&batch[..], child].concat())
    }

    /// A runtime in this process that submits and reads, and leaves all work to the binary.
    pub async fn observer(&self) -> Result<Runtime> {
        Ok(self.builder().await?.build().await?)
    }

    /// The builder of [`observer`](Self::observer).
    pub async fn builder(&self) -> Result<RuntimeBuilder> {
        let mut sources = Sources::default();
        sources.home = Some(self.path("home"));
        let config = Config::load_with(&sources, |_| None)?;
        let mut wiring = Wiring::default();
        wiring.connect_mcp = false;
        Ok(config.wire(config.open_store().await?, wiring).await?.builder.work(Work::Nothing))
    }
}

const INSTRUCTIONS: &str = "Do what the goal says.";

/// A task with no profile.
pub fn task(goal: impl Into<String>, tools: &[&str]) -> Task {
    Task::new(goal).instructions(INSTRUCTIONS).allow(tools.iter().copied())
}

/// The word after `name=` in a request's goal, by which a mock knows whom it is talking to. Empty if there is none.
pub fn tag<'a>(request: &'a Request, name: &str) -> &'a str {
    let words = request.first_user_text().split_whitespace();
    words.rev().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
}

/// Whether the runtime asks for a summary, and not for a session's next reply.
pub fn is_for_summary(request: &Request) -> bool {
    request.system.starts_with("You summarise")
}

/// The settings that give the mock model a window of this many tokens.
pub fn window_settings(tokens: u64) -> Value {
    let models = json!([{"id": "model", "contextWindow": tokens}]);
    json!({"models": {"providers": {"mock": {"models": models}}}})
}

/// The `subagent` that Cargo builds next to this program.
pub fn binary_beside_this_one() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("subagent"))
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter()
                .for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}
