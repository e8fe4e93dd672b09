//! A planner with a few models and tools, and the sessions that it plans, read back.

use std::path::Path;
use std::sync::Arc;

use subagent_plan::{Agent, Conversation, Permissions, Planner, Requester, Spawn};
use subagent_profile::Profile;
use subagent_protocol::{Message, Prices, Task, ToolSpec};
use subagent_session::{Entry, Session, Setup};
use subagent_store::{NewSession, RunRecord, SessionRecord, SqliteStore};
use subagent_testkit::ScriptedModel;
use subagent_tool_policy::Layer;
use tempfile::TempDir;

const TOOLS: [(&str, &str); 7] = [
    ("exec", "runtime"),
    ("mcp__tickets__close", "mcp_tickets"),
    ("mcp__wiki__search", "mcp_wiki"),
    ("read", "fs"),
    ("sessions_spawn", "sessions"),
    ("toolset_load", "toolset"),
    ("write", "fs"),
];

/// The agents `main` and `other`, each with a folder. Of the models, only `lab/priced` has prices.
pub(crate) struct Fixture {
    pub(crate) planner: Planner,
    folder: TempDir,
}

impl Fixture {
    pub(crate) fn new() -> Self {
        Self::with(|_, _| {})
    }

    pub(crate) fn with(configure: impl FnOnce(&mut Agent, &mut Agent)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [mut main, mut other] = ["main", "other"].map(|id| {
            std::fs::create_dir(folder.path().join(id)).unwrap();
            Agent::new(id, folder.path().join(id))
        });
        configure(&mut main, &mut other);

        let mut planner = Planner::new(Arc::new(SqliteStore::in_memory().unwrap()));
        planner.add_agent(main);
        planner.add_agent(other);
        for name in ["lab/default", "lab/big", "lab/small"] {
            planner.add_model(Arc::new(ScriptedModel::new([]).named(name)));
        }
        let priced = ScriptedModel::new([]).named("lab/priced").with_prices(Prices::new(1.0, 2.0));
        planner.add_model(Arc::new(priced));
        planner.add_toolset("mcp_tickets", "The ticket system.");
        planner.add_toolset("mcp_wiki", "The wiki.");
        planner.set_tools(&TOOLS.map(|(name, set)| ToolSpec::new(name, "").set(set)));
        Self { planner, folder }
    }

    /// Writes a file in the workspace of `main`.
    pub(crate) fn write(&self, path: &str, text: &str) {
        let path = self.folder.path().join("main").join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// Stores the profile `reviewer`.
    pub(crate) async fn add_profile(&self, configure: impl FnOnce(&mut Profile)) {
        let mut profile = Profile::new("reviewer", "You review code.").unwrap();
        configure(&mut profile);
        self.planner.profiles(None).unwrap().create(profile).await.unwrap();
    }

    pub(crate) async fn conversation(&self, configure: impl FnOnce(&mut Conversation)) -> Planned {
        let mut conversation = Conversation::default();
        configure(&mut conversation);
        let (record, setup, warnings) = self.planner.parent(&conversation).await.unwrap();
        Planned {
            record,
            permissions: Permissions::of(&setup).unwrap(),
            session: [Entry::Setup(setup)].into_iter().collect(),
            run: RunRecord::default(),
            max_children: None,
            warnings,
        }
    }

    pub(crate) async fn restricted_conversation(&self, layer: Layer) -> Planned {
        self.conversation(|conversation| conversation.restrictions.push(layer)).await
    }

    pub(crate) async fn child(&self, spawn: &Spawn, requester: Option<&Planned>) -> Planned {
        let requester = requester.map(Planned::as_requester);
        self.planner.child(spawn, requester).await.unwrap().into()
    }

    pub(crate) async fn assert_refused(&self, spawn: &Spawn, by: Option<&Planned>, words: &str) {
        let error = self.planner.child(spawn, by.map(Planned::as_requester)).await.unwrap_err();
        assert!(error.to_string().contains(words), "{words:?} is not in: {error}");
    }
}

pub(crate) struct Planned {
    pub(crate) record: SessionRecord,
    pub(crate) session: Session,
    pub(crate) permissions: Permissions,
    /// A conversation has no run, and so has the default here.
    pub(crate) run: RunRecord,
    pub(crate) max_children: Option<u32>,
    pub(crate) warnings: Vec<String>,
}

impl From<NewSession> for Planned {
    fn from(new: NewSession) -> Self {
        let session: Session = Entry::decode_all(&new.entries).unwrap().into_iter().collect();
        let run = new.run.unwrap();
        Self {
            record: new.session,
            permissions: Permissions::of(session.setup()).unwrap(),
            session,
            warnings: run.result.warnings.clone(),
            run,
            max_children: new.max_children,
        }
    }
}

impl Planned {
    /// The session as it asks in the tool call `call-1`.
    pub(crate) fn as_requester(&self) -> Requester<'_> {
        Requester::new(&self.record, &self.session, &self.permissions)
            .in_call(self.run.id(), "call-1")
    }

    pub(crate) fn setup(&self) -> &Setup {
        self.session.setup()
    }

    pub(crate) fn tools(&self) -> &[String] {
        self.permissions.grant.tools()
    }

    pub(crate) fn workspace(&self) -> &Path {
        &self.permissions.workspace
    }

    pub(crate) fn prompt(&self) -> &str {
        match self.session.messages().last() {
            Some(Message::User(text)) => text,
            other => panic!("the journal does not end in a goal: {other:?}"),
        }
    }
}

/// A background spawn with no profile and no rules of its own.
pub(crate) fn spawn(configure: impl FnOnce(&mut Spawn)) -> Spawn {
    let mut spawn = Spawn::background(Task::new("Count the pears."));
    configure(&mut spawn);
    spawn
}
