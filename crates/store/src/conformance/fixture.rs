use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use subagent_protocol::Status;

use crate::*;

type Result<T> = std::result::Result<T, StoreError>;

pub(super) const LEASE: Duration = Duration::from_secs(600);

/// A store, with short ways to set it up. A session's first run has the session's name.
pub(super) struct Fixture(pub(super) Arc<dyn Store>);

impl Deref for Fixture {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Fixture {
    pub(super) async fn add(&self, name: &str, lineage: &[&str]) -> Result<()> {
        assert_eq!(self.create(child(name, lineage)).await?, Admission::Accepted);
        Ok(())
    }

    /// Claims what is ready, and checks that it is exactly `names`.
    pub(super) async fn take<const N: usize>(&self, names: [&str; N]) -> Result<[Claim; N]> {
        let claims = self.claim(ClaimRequest::new("worker", 100)).await?.sessions;
        assert_eq!(keys(&claims), names);
        claims.try_into().map_err(|_| StoreError::Damaged("the claim has the wrong length".into()))
    }

    pub(super) async fn step(
        &self,
        claim: &Claim,
        fill: impl FnOnce(&mut Commit),
    ) -> Result<Committed> {
        let mut commit = Commit::first_of(claim);
        fill(&mut commit);
        self.commit(commit.into()).await
    }

    pub(super) async fn park(&self, claim: &Claim) -> Result<Committed> {
        self.step(claim, |commit| commit.release = Some(Release::Park(None))).await
    }

    pub(super) async fn finish(&self, claim: &Claim) -> Result<Committed> {
        self.commit(ending(claim).into()).await
    }

    pub(super) async fn ids(&self, narrow: impl FnOnce(&mut RunQuery)) -> Result<Vec<String>> {
        Ok(self
            .runs(RunQuery::with(narrow))
            .await?
            .iter()
            .map(|run| run.id().to_string())
            .collect())
    }
}

pub(super) fn child(name: &str, lineage: &[&str]) -> NewSession {
    let mut session = SessionRecord::new(name.into(), "main");
    session.lineage = lineage.iter().map(|key| (*key).into()).collect();
    let mut run = RunRecord::new(name.into(), &session);
    run.kind = RunKind::Background;
    run.requester = session.lineage.last().cloned();
    run.parent_run = lineage.last().map(|run| (*run).into());
    NewSession::new(session, Some(run), vec!["goal 目标".into()])
}

pub(super) fn ending(claim: &Claim) -> Commit {
    let mut end = RunEnd { report: format!("{} is done", claim.session.key), ..RunEnd::default() };
    end.entries.push("ended".into());
    end.result.run_id = claim.session.key.as_str().into();
    end.result.status = Status::Success;
    end.result.output = "a\0b".into();
    Commit { end: Some(end), release: Some(Release::Park(None)), ..Commit::first_of(claim) }
}

pub(super) fn keys(claims: &[Claim]) -> Vec<&str> {
    claims.iter().map(|claim| claim.session.key.as_str()).collect()
}

pub(super) fn bodies(state: &Committed) -> Vec<&str> {
    state.letters.iter().map(|message| message.body.as_str()).collect()
}
