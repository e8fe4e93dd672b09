//! How a harness is started.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use subagent_process::Process;

/// Each id with its command. None downloads anything: the program must be on `PATH`.
const BUILT_IN: [(&str, &str, &[&str]); 5] = [
    ("claude", "claude-agent-acp", &[]),
    ("codex", "codex-acp", &[]),
    ("droid", "droid", &["exec", "--output-format", "acp"]),
    ("gemini", "gemini", &["--acp"]),
    ("opencode", "opencode", &["acp"]),
];

/// A program that speaks the Agent Client Protocol on its standard input and output.
#[derive(Clone)]
#[non_exhaustive]
pub struct Harness {
    /// The name by which a spawn asks for it.
    pub id: String,
    /// A path, or a name to find on `PATH`.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables, beside the few without credentials that it inherits.
    pub env: Vec<(String, String)>,
    /// How long it may take to start and open a session.
    pub start_timeout: Duration,
    /// How long it may be silent during a turn. Waiting for a person does not count.
    pub stall_timeout: Duration,
}

impl Harness {
    /// A harness that has a minute to start, and may be silent for 15.
    pub fn new(id: impl Into<String>, program: impl Into<PathBuf>) -> Self {
        Self {
            id: id.into(),
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            start_timeout: Duration::from_secs(60),
            stall_timeout: Duration::from_secs(15 * 60),
        }
    }

    /// `claude`, `codex`, `droid`, `gemini` and `opencode`.
    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.into_iter().map(|(id, program, args)| Self {
            args: args.iter().map(ToString::to_string).collect(),
            ..Self::new(id, program)
        })
    }

    /// The name of its bridge, which stands where a native child has its model's.
    pub fn model(&self) -> String {
        format!("acp/{}", self.id)
    }

    /// Whether its program is there. Nothing is started.
    pub fn is_installed(&self) -> bool {
        if self.program.components().count() > 1 {
            return self.program.is_file();
        }
        let own = self.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.into());
        let path = own.or_else(|| std::env::var_os("PATH")).unwrap_or_default();
        std::env::split_paths(&path).any(|folder| folder.join(&self.program).is_file())
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Process::command(&self.program);
        command.args(&self.args).envs(self.env.iter().cloned());
        command
    }
}

/// Leaves out the arguments and variables, which may hold a credential.
impl fmt::Debug for Harness {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Harness");
        fields.field("id", &self.id).field("program", &self.program).finish_non_exhaustive()
    }
}
