use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use subagent_plan::Agent;
use subagent_store::Store;

use crate::credentials::Credentials;
use crate::document::{self, Node};
use crate::environment::{Environment, names_a_secret};
use crate::error::{ConfigError, Deferred, Result, defer};
use crate::model_choice::{self, ModelKey};
use crate::model_names::LOCAL_ALIAS;
use crate::optional::acp::Acp;
use crate::optional::{cron, telemetry};
use crate::reader::Reader;
use crate::sections::discord::{self, Discord};
use crate::sections::policy::PolicyReader;
use crate::sections::{self, acp, agents, gateway, mcp, models, sandbox, store, subagents, tools};
use crate::{Gateway, trust};

const USUAL_FILE: &str = "config.json5";

/// What the command line says. It wins over the config file.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Sources {
    /// The config file. By default it is `config.json5` in the home folder, if that exists.
    pub config: Option<PathBuf>,
    /// The home folder. By default it is `subagent` in the platform's data folder.
    pub home: Option<PathBuf>,
    /// The chosen agent's workspace, and that of any agent with none of its own.
    pub workspace: Option<PathBuf>,
    /// A path, `sqlite:PATH`, `:memory:` or `postgres://…`.
    pub store: Option<String>,
    /// The id of the agent to put first.
    pub agent: Option<String>,
    /// The config as JSON5 text, in place of a file. Its relative paths start from the working folder.
    pub text: Option<String>,
    /// Whether the config is for a program that embeds the runtime, and so must leave the user's own files alone.
    ///
    /// There is then no home folder unless `home` names one, and the embedded model is not the default.
    /// `ANTHROPIC_BASE_URL` and `OPENAI_BASE_URL` are read, as those providers' own libraries read them.
    pub embedded: bool,
}

/// Leaves out the store and the text, which may hold a password.
impl fmt::Debug for Sources {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Sources");
        fields.field("config", &self.config).field("home", &self.home);
        fields
            .field("workspace", &self.workspace)
            .field("agent", &self.agent)
            .finish_non_exhaustive()
    }
}

/// A config that has been read and checked.
pub struct Config {
    pub(crate) home: Option<PathBuf>,
    path: Option<PathBuf>,
    warnings: Vec<String>,
    skipped: Vec<String>,
    agents: Vec<Agent>,
    chose_no_model: bool,
    /// The config file, or the place for one.
    pub(crate) file_to_write: Option<PathBuf>,
    pub(crate) model_key: ModelKey,
    /// The value of `SUBAGENT_MODEL`.
    pub(crate) model_variable: Option<String>,
    #[cfg_attr(not(feature = "schedule"), expect(dead_code, reason = "only its methods read it"))]
    pub(crate) cron: cron::Cron,
    gateway: Deferred<Gateway>,
    discord: Deferred<Option<Discord>>,
    pub(crate) secrets: Vec<String>,
    pub(crate) unmasked: Vec<String>,
    pub(crate) store: store::StoreSettings,
    pub(crate) limits: subagents::ProcessLimits,
    pub(crate) models: Arc<models::ModelSettings>,
    pub(crate) credentials: Arc<Credentials>,
    pub(crate) tools: tools::ToolSettings,
    pub(crate) sandbox: sandbox::Openings,
    pub(crate) worktree_dependencies: Vec<String>,
    pub(crate) acp: Acp,
    pub(crate) hooks: subagent_hooks::Hooks,
    pub(crate) mcp_servers: Vec<mcp::McpServer>,
    pub(crate) telemetry: Option<telemetry::Settings>,
}

impl Config {
    /// Reads the config and the credentials. It creates, probes and connects to nothing.
    pub fn load(sources: &Sources) -> Result<Self, ConfigError> {
        Self::load_with(sources, |name| std::env::var(name).ok())
    }

    /// Like [`load`](Self::load), with `variable` in place of the process's environment.
    pub fn load_with(
        sources: &Sources,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let environment = Environment::new(&variable);
        let locate = |path: &PathBuf| environment.locate(path, Path::new(""));
        let home = match &sources.home {
            Some(home) => Some(locate(home)?),
            None if sources.embedded => None,
            None => Some(environment.default_home()?),
        };
        let usual_file = home.as_ref().map(|home| home.join(USUAL_FILE));
        let file = match (&sources.config, &sources.text) {
            (Some(_), Some(_)) => {
                let problem = "there is both a config file and a config text; give only one";
                return Err(ConfigError::Choice(problem.into()));
            }
            (Some(file), None) => Some(locate(file)?),
            (None, Some(_)) => None,
            (None, None) => usual_file.clone().filter(|file| !is_absent(file)),
        };
        let mut reader = Reader { environment, notes: Default::default() };
        let node = match (&file, &sources.text) {
            (Some(file), _) => reader.load(file)?,
            (None, Some(text)) => reader.load_text(text)?,
            (None, None) => document::empty(usual_file.as_deref()),
        };
        reader.environment.inline = sections::inline_variables(&reader.root(&node))?;
        Self::read(&reader, &node, sources, home, file)
    }

    fn read(
        reader: &Reader,
        node: &Node,
        sources: &Sources,
        home: Option<PathBuf>,
        path: Option<PathBuf>,
    ) -> Result<Self> {
        let root = reader.root(node);
        sections::skip_foreign(&root)?;
        sections::unenforced::warn(&root)?;
        let mut mcp_servers = mcp::read(&root)?;
        let sections = agents::sections(&root)?;
        let mut agents = agents::read(&root, &sections, sources, &PolicyReader::new(&mcp_servers))?;
        let model_key = ModelKey::find(&root, &sections, &agents, sources.agent.is_some())?;
        let model_variable = match reader.environment.get(model_choice::VARIABLE) {
            Some(name) if !sources.embedded => Some(name.trim().to_owned()),
            _ => None,
        };
        let chose_no_model =
            model_variable.is_none() && agents.first().is_some_and(|agent| agent.models.is_empty());
        for agent in &mut agents {
            if agent.models.is_empty() && !sources.embedded {
                agent.models.push(model_variable.as_deref().unwrap_or(LOCAL_ALIAS).into());
            }
        }
        let mut hooks = sections::hooks::read(&root, &sections)?;
        let acp = acp::read(&root, &mut agents)?;
        let discord = defer(discord::read(&root, &agents[0].id, &PolicyReader::new(&mcp_servers)))?;
        let gateway = defer(gateway::read(&root))?;
        let store = store::read(&root, sources.store.as_deref(), home.as_deref())?;
        let limits = subagents::process_limits(&root)?;
        let models = Arc::new(models::read(&root, sources.embedded)?);
        for name in agents.iter_mut().flat_map(|agent| &mut agent.allowed_models) {
            *name = models.unaliased(name).to_owned();
        }
        let credentials = Arc::new(Credentials::read(&sections, home.as_deref())?);
        // Whoever can write one of these decides what later runs may do.
        let own_files = reader.notes.borrow().files.iter().cloned().chain(store.files()).collect();
        let tools = tools::read(&root, home.as_deref(), own_files, credentials.places())?;
        if let Some(home) = &home {
            trust::apply(reader, home, &tools.guard, &mut agents, &mut hooks, &mut mcp_servers)?;
        }
        let worktree_dependencies = sections::worktree::dependencies(&root)?;
        let cron = cron::read(&root, &tools.fetch_addresses)?;
        let sandbox = sandbox::openings(&root)?;
        reader.secret_variable("HF_TOKEN");
        for (name, secret) in &reader.environment.inline {
            if names_a_secret(name) {
                reader.hold(name, secret);
            }
        }
        let telemetry = telemetry::read(reader);
        let notes = reader.notes.take();
        let untraced = telemetry.as_ref().err().map(|error| format!("no traces are sent: {error}"));
        let file_to_write = match (&sources.text, &home) {
            (None, Some(home)) => Some(path.clone().unwrap_or_else(|| home.join(USUAL_FILE))),
            _ => path.clone(),
        };
        let mut config = Self {
            file_to_write,
            home,
            path,
            warnings: notes.warnings.into_iter().chain(untraced).collect(),
            skipped: Vec::from_iter(notes.skipped),
            secrets: Vec::from_iter(notes.secrets),
            unmasked: Vec::from_iter(notes.unmasked),
            agents,
            chose_no_model,
            model_key,
            model_variable,
            cron,
            gateway,
            discord,
            store,
            limits,
            models,
            credentials,
            tools,
            sandbox,
            worktree_dependencies,
            acp,
            hooks,
            mcp_servers,
            telemetry: telemetry.ok().flatten(),
        };
        config.resolve_allowed_models();
        config.apply_model_variable()?;
        Ok(config)
    }

    /// What the user should mend, each with its file and key.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The sections that are not ours, and OpenClaw's keys in ours that mean nothing here.
    pub fn skipped_sections(&self) -> &[String] {
        &self.skipped
    }

    /// The home folder, which may not exist yet. The path is empty unless the config [has one](Self::has_home).
    pub fn home(&self) -> &Path {
        self.home.as_deref().unwrap_or(Path::new(""))
    }

    /// Whether there is a home folder. Only an [embedded](Sources::embedded) config can be without one.
    pub fn has_home(&self) -> bool {
        self.home.is_some()
    }

    /// The file that was read, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The agents, the chosen one first. There is at least one, and each has a model unless the config is embedded.
    pub fn agents(&self) -> &[Agent] {
        &self.agents
    }

    /// The agents, to change before [`wire`](Self::wire). Credentials are found by an agent's id.
    pub fn agents_mut(&mut self) -> &mut [Agent] {
        &mut self.agents
    }

    /// How many children work at once in one process.
    pub fn max_concurrent(&self) -> usize {
        self.limits.max_concurrent.unwrap_or(8)
    }

    /// The same, if the config itself sets it.
    pub fn configured_max_concurrent(&self) -> Option<usize> {
        self.limits.max_concurrent
    }

    /// The gateway's settings. It fails if they need a variable that is not set.
    pub fn gateway(&self) -> Result<Gateway, ConfigError> {
        self.gateway.clone()
    }

    /// The Discord bot, if one is configured. It fails if that needs a variable that is not set.
    pub fn discord(&self) -> Result<Option<Discord>, ConfigError> {
        self.discord.clone()
    }

    /// Whether the embedded model runs because no model was chosen for the first agent or its children.
    pub fn uses_default_local_model(&self) -> bool {
        let untouched =
            |agent: &Agent| agent.models == [LOCAL_ALIAS] && agent.subagents.models.is_empty();
        self.chose_no_model && self.agents.first().is_some_and(untouched)
    }

    /// Names the store, without a user or password.
    pub fn store_label(&self) -> String {
        self.store.label()
    }

    /// Opens the store. A missing folder for its file is created, for this user only.
    pub async fn open_store(&self) -> Result<Arc<dyn Store>, ConfigError> {
        self.store.open().await
    }

    /// Copies the SQLite store into the empty PostgreSQL database at `url`, and returns how many rows it verified.
    pub async fn copy_store(&self, url: &str) -> Result<u64, ConfigError> {
        self.store.copy_to(url).await
    }
}

/// A broken link or an unreadable folder must not pass for having no config.
fn is_absent(file: &Path) -> bool {
    file.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

/// Leaves out all that may hold a credential.
impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Config");
        fields.field("path", &self.path).field("agents", &self.agents).finish_non_exhaustive()
    }
}
