use std::sync::Arc;

use subagent_protocol::{Account, Budget, Spent, Usage};

use super::Checked;
use super::fixture::{Fixture, bodies, child, ending, keys};
use crate::*;

pub(super) async fn an_outcome_reaches_the_requester_once(store: &Fixture) -> Checked {
    store.add("parent", &[]).await?;
    store.add("child", &["parent"]).await?;
    let [parent, child] = store.take(["parent", "child"]).await?;
    assert_eq!(store.park(&parent).await?.live_children, 1);
    store.take([]).await?;
    store.finish(&child).await?;

    let [woken] = store.take(["parent"]).await?;
    assert_eq!(
        woken.state.letters,
        [StoredMessage { id: 1, run: Some("child".into()), body: "child is done".into() }]
    );
    assert_eq!(woken.state.live_children, 0);
    store
        .step(&woken, |commit| {
            commit.consumed = vec![1];
            commit.release = Some(Release::Ready);
        })
        .await?;
    let [again] = store.take(["parent"]).await?;
    assert_eq!(again.state.letters, []);
    assert!(store.park(&again).await?.closed);
    Ok(())
}

pub(super) async fn the_child_limit_is_checked_at_admission(store: &Fixture) -> Checked {
    let limited = |name| NewSession { max_children: Some(1), ..child(name, &["parent"]) };
    store.add("parent", &[]).await?;
    assert_eq!(store.create(limited("a")).await?, Admission::Accepted);
    assert_eq!(store.create(limited("a")).await?, Admission::Exists);
    assert_eq!(store.create(limited("b")).await?, Admission::TooManyChildren);
    assert_eq!(store.session(&"b".into()).await?, None);
    let [_, first] = store.take(["parent", "a"]).await?;
    store.finish(&first).await?;
    assert_eq!(store.create(limited("b")).await?, Admission::Accepted);
    Ok(())
}

pub(super) async fn a_stop_cascades_and_refuses_new_children(store: &Fixture) -> Checked {
    store.add("top", &[]).await?;
    store.add("middle", &["top"]).await?;
    store.add("leaf", &["top", "middle"]).await?;
    store.add("sibling", &["top"]).await?;
    let mut stopped = store.stop(StopOrder::new("middle".into(), "stop".into())).await?;
    stopped.sort();
    assert_eq!(stopped, ["leaf".into(), "middle".into()]);
    assert_eq!(store.create(child("late", &["top", "middle"])).await?, Admission::RunOver);

    let elsewhere = ClaimRequest {
        scope: Some("other".into()),
        unslotted: false,
        ..ClaimRequest::new("worker", 0)
    };
    let mut claimed = store.claim(elsewhere).await?;
    claimed.sessions.sort_by_key(|claim| claim.session.lineage.len());
    assert_eq!(keys(&claimed.sessions), ["middle", "leaf"]);
    assert_eq!(claimed.stopping.len(), 2);
    for claim in &claimed.sessions {
        assert_eq!(bodies(&claim.state), ["stop"]);
        assert!(store.finish(claim).await?.closed);
    }
    let [top, _] = store.take(["top", "sibling"]).await?;
    assert_eq!((bodies(&top.state), top.state.live_children), (vec!["middle is done"], 1));
    Ok(())
}

pub(super) async fn orphans_report_to_the_next_requester_up(store: &Fixture) -> Checked {
    store.add("top", &[]).await?;
    store.add("middle", &["top"]).await?;
    store.add("early", &["top", "middle"]).await?;
    store.add("late", &["top", "middle"]).await?;
    let [top, middle, early, late] = store.take(["top", "middle", "early", "late"]).await?;
    store.finish(&early).await?;
    let mut commit = Commit { seen: 1, ..ending(&middle) };
    if let Some(end) = &mut commit.end {
        end.forwarded.push(1);
    }
    assert!(store.commit(commit.into()).await?.closed);
    store.finish(&late).await?;
    assert_eq!(
        bodies(&store.step(&top, |_| {}).await?),
        ["middle is done", "early is done", "late is done"]
    );
    store.take([]).await?;
    Ok(())
}

pub(super) async fn a_child_session_has_one_live_run(store: &Fixture) -> Checked {
    store.add("a", &[]).await?;
    let [claim] = store.take(["a"]).await?;
    let second = RunRecord::new("second".into(), &claim.session);
    let send = NewMessage { opens: Some(second), ..NewMessage::new("a".into(), "more".into()) };
    assert_eq!(store.post(send.clone()).await?, Admission::Busy);
    store.finish(&claim).await?;
    assert_eq!(store.post(send.clone()).await?, Admission::Accepted);
    assert_eq!(store.post(send).await?, Admission::Exists);
    let [again] = store.take(["a"]).await?;
    assert_eq!(
        again.state.letters,
        [StoredMessage { id: 1, run: Some("second".into()), body: "more".into() }]
    );
    Ok(())
}

pub(super) async fn archiving_waits_for_the_report_to_be_read(store: &Fixture) -> Checked {
    store.add("parent", &[]).await?;
    store.add("child", &["parent"]).await?;
    let [parent, child] = store.take(["parent", "child"]).await?;
    let mut commit = ending(&child);
    if let Some(end) = &mut commit.end {
        end.archive_after_ms = Some(0);
    }
    store.commit(commit.into()).await?;
    assert_eq!(store.claim(ClaimRequest::new("worker", 0)).await?.archived, []);
    assert_eq!(store.ids(|query| query.recent_ms = Some(600_000)).await?, ["child", "parent"]);

    store
        .step(&parent, |commit| {
            commit.seen = 1;
            commit.consumed = vec![1];
        })
        .await?;
    let archived = store.claim(ClaimRequest::new("worker", 0)).await?.archived;
    assert_eq!(archived, [SessionRecord { archived: true, ..child.session }]);
    assert_eq!(store.ids(|query| query.recent_ms = Some(600_000)).await?, ["parent"]);
    assert_eq!(store.ids(|_| {}).await?, ["child", "parent"]);
    Ok(())
}

pub(super) async fn a_budget_is_checked_at_admission_and_charged_once(store: &Fixture) -> Checked {
    let charged = |name, max_runs| {
        let (mut new, mut budget) = (child(name, &[]), Budget::default());
        budget.max_runs = Some(max_runs);
        budget.max_tokens = Some(100);
        if let Some(run) = &mut new.run {
            run.accounts.push(Account::new("a".into(), budget));
        }
        new
    };
    assert_eq!(store.spent(&"a".into()).await?, None);
    assert_eq!(store.create(charged("a", 1)).await?, Admission::Accepted);
    assert_eq!(store.create(charged("b", 1)).await?, Admission::OverBudget);

    let [claim] = store.take(["a"]).await?;
    let mut usage = Usage::new(90, 10);
    usage.cost_usd = Some(0.25);
    let commit =
        Arc::new(Commit { charges: vec![("a".into(), usage)], ..Commit::first_of(&claim) });
    store.commit(commit.clone()).await?;
    store.commit(commit).await?;
    assert_eq!(store.spent(&"a".into()).await?, Some(Spent::new(usage, 1)));
    assert_eq!(store.create(charged("b", 9)).await?, Admission::OverBudget);
    Ok(())
}
