//! Sessions that talk to a person.

use subagent_plan::{Conversation, Frozen, derive_run_id, opening};
use subagent_prompt::neutralise;
use subagent_protocol::{Budget, Route, RunId, SessionKey, excerpt};
use subagent_session::{Entry, Mail, Session};
use subagent_store::{Admission, NewSession, Post, RunKind, RunRecord, SessionRecord};

use crate::control::checked_message;
use crate::{Error, Runtime, Snapshot};

const TITLE_CHARS: usize = 60;

impl Runtime {
    /// Creates a conversation, or brings it up to date with today's config, profiles and `conversation`'s terms.
    ///
    /// Returns the session under those terms, and warnings for the person.
    pub async fn open(
        &self,
        conversation: &Conversation,
    ) -> Result<(Snapshot, Vec<String>), Error> {
        let (record, mut setup, warnings) = self.shared.planner.parent(conversation).await?;
        let (key, mut frozen) = (record.key.clone(), Frozen::of(&setup)?);
        // The toolsets that the conversation has loaded stay loaded.
        if frozen.unloaded != ["toolset"]
            && let Ok(Snapshot { frozen: before, .. }) = self.snapshot(&key).await
            && before.unloaded != ["toolset"]
        {
            frozen.unloaded.retain(|set| before.unloaded.contains(set));
            setup = frozen.clone().into_setup(setup)?;
        }
        let entry = Entry::Setup(setup.clone());
        if self.store().create(NewSession::new(record, None, vec![entry.encode()])).await?
            == Admission::Exists
        {
            self.post(Post::new(key.clone(), Mail::Setup(setup).encode())).await?;
        }
        let session: Session = [entry].into_iter().collect();
        Ok((Snapshot { record: self.session(&key).await?, session, frozen }, warnings))
    }

    /// Gives a person's message to a conversation, and returns the turn that answers it.
    ///
    /// Turns run in order. The reply, and the replies to what its children report, go to `route` through the outbox.
    pub async fn say(
        &self,
        session: &SessionKey,
        text: &str,
        route: Option<Route>,
    ) -> Result<RunId, Error> {
        self.say_once(session, text, route, &uuid::Uuid::new_v4().to_string()).await
    }

    /// Like [`say`](Self::say), but a conversation takes a message with the same `key` only once.
    pub async fn say_once(
        &self,
        session: &SessionKey,
        text: &str,
        route: Option<Route>,
        key: &str,
    ) -> Result<RunId, Error> {
        let record = self.session(session).await?;
        if record.depth > 0 {
            return self.send_from(session, text, None, route).await;
        }
        let text = self.secrets().mask(checked_message(text)?);
        let mut run =
            turn(derive_run_id(&format!("{}/said/{key}", record.id)), &record, &text, route);
        run.accounts.push(
            self.planner()
                .agent(Some(&record.agent))?
                .root_account(run.id().clone(), Budget::default()),
        );
        let id = run.id().clone();
        let mail =
            Mail::Open { opening: opening(&run).into(), text: neutralise(&text).into_owned() };
        let mut post = Post::new(session.clone(), mail.encode());
        post.opens = Some(run);
        self.post(post).await?;
        Ok(id)
    }
}

pub(crate) fn turn(
    id: RunId,
    session: &SessionRecord,
    about: &str,
    route: Option<Route>,
) -> RunRecord {
    let mut run = RunRecord::new(id, session);
    (run.kind, run.route) = (RunKind::Turn, route);
    run.result.slug.clone_from(&session.agent);
    run.result.title = excerpt(about, TITLE_CHARS);
    run.task.clone_from(&run.result.title);
    run
}
