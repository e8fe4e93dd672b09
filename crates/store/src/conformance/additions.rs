//! What a store may leave out, at the price of speed or precision.

use std::time::Duration;

use super::Checked;
use super::fixture::{Fixture, child};
use crate::*;

pub(super) async fn a_journal_is_read_from_its_checkpoint(store: &Fixture) -> Checked {
    store.add("a", &[]).await?;
    let [claim] = store.take(["a"]).await?;
    let commit = |commit: &mut Commit| {
        commit.entries = vec!["old".into(), "checkpoint".into(), "new".into()];
        commit.checkpoint = Some(2);
        commit.release = Some(Release::Ready);
    };
    store.step(&claim, commit).await?;
    assert_eq!(store.journal_from(&"a".into(), 3).await?, ["new"]);
    assert_eq!(store.journal_from_checkpoint(&"a".into()).await?, ["checkpoint", "new"]);

    let [whole] = store.take(["a"]).await?;
    assert_eq!(whole.journal.len(), 4);
    store.hand_back("worker", Vec::new()).await?;
    let mut request = ClaimRequest::new("worker", 1);
    request.from_checkpoint = true;
    let journals: Vec<_> =
        store.claim(request).await?.sessions.into_iter().map(|claim| claim.journal).collect();
    assert_eq!(journals, [["checkpoint", "new"]]);
    Ok(())
}

pub(super) async fn a_session_that_waits_to_try_again_is_in_the_backlog(
    store: &Fixture,
) -> Checked {
    store.add("retries", &[]).await?;
    store.add("has a deadline", &[]).await?;
    for claim in store.take(["retries", "has a deadline"]).await? {
        let park = |commit: &mut Commit| {
            commit.release = Some(Release::Park(Some(claim.state.now + 600_000)));
            commit.retries = claim.session.key.as_str() == "retries";
        };
        store.step(&claim, park).await?;
    }
    assert_eq!(store.backlog(None).await?.retrying, 1);
    assert_eq!(store.backlog(Some("has a deadline")).await?.retrying, 0);
    store.post(NewMessage::new("retries".into(), "wake".into())).await?;
    store.take(["retries"]).await?;
    assert_eq!(store.backlog(None).await?.retrying, 0);
    Ok(())
}

pub(super) async fn a_turn_is_stopped_with_only_its_own_descendants(store: &Fixture) -> Checked {
    let mut chat = SessionRecord::new("chat".into(), "main");
    chat.depth = 0;
    store.create(NewSession::new(chat.clone(), None, Vec::new())).await?;
    for turn in ["first", "second"] {
        let mut message = NewMessage::new(chat.key.clone(), "open".into());
        message.opens =
            Some(RunRecord { kind: RunKind::Turn, ..RunRecord::new(turn.into(), &chat) });
        store.post(message).await?;
        let mut started = child(&format!("child of {turn}"), &["chat"]);
        if let Some(run) = &mut started.run {
            run.parent_run = Some(turn.into());
        }
        store.create(started).await?;
    }
    store.add("grandchild", &["chat", "child of first"]).await?;

    let mut order = StopOrder::new(chat.key, "kill".into());
    order.turn = Some("first".into());
    let stopped = store.stop(order).await?;
    assert_eq!(stopped, ["first".into(), "child of first".into(), "grandchild".into()]);
    assert_eq!(store.ids(|query| query.status = Some(protocol::Status::Killed)).await?, ["first"]);
    Ok(())
}

pub(super) async fn only_an_idle_conversation_is_pruned(store: &Fixture) -> Checked {
    for name in ["idle", "busy"] {
        let mut conversation = child(name, &[]);
        conversation.session.depth = 0;
        store.create(conversation).await?;
    }
    store.add("child", &["busy"]).await?;
    let [idle, busy, _] = store.take(["idle", "busy", "child"]).await?;
    store.finish(&idle).await?;
    store.finish(&busy).await?;
    std::thread::sleep(Duration::from_millis(3));
    assert_eq!(store.prune_conversations(Duration::from_secs(600), true).await?, Pruned::default());

    let counted = store.prune_conversations(Duration::ZERO, false).await?;
    assert_eq!(counted.sessions, [idle.session]);
    assert_eq!(store.prune_conversations(Duration::ZERO, true).await?, counted);
    assert_eq!(store.session(&"idle".into()).await?, None);
    assert_eq!(store.ids(|_| {}).await?, ["child", "busy"]);
    Ok(())
}

pub(super) async fn a_waiting_call_is_stored_with_its_commit(store: &Fixture) -> Checked {
    let document = |body| Document::new("calls", "1", body);
    let stored = || store.documents(DocumentQuery::all("calls"));
    store.add("parent", &[]).await?;
    store.add("child", &["parent"]).await?;
    let [parent, child] = store.take(["parent", "child"]).await?;
    let ask = |commit: &mut Commit| {
        commit.documents.push(DocumentEdit::Put(document("open")));
        commit.interim_report = Some(("child".into(), "a question".into()));
        commit.release = Some(Release::Park(None));
    };
    store.step(&child, ask).await?;

    let mut take = NewMessage::new("child".into(), "wake".into());
    take.redeems = Some(document("open"));
    take.leaves = Some(document("taken"));
    assert_eq!(store.post(take.clone()).await?, Admission::Accepted);
    assert_eq!(store.post(take).await?, Admission::NoDocument);
    // A repeat of the commit must not offer the call a second time.
    store.step(&child, ask).await?;
    assert_eq!(stored().await?, [document("taken")]);
    assert_eq!(super::fixture::bodies(&store.step(&parent, |_| {}).await?), ["a question"]);

    let [child] = store.take(["child"]).await?;
    store.step(&child, |commit| commit.documents.push(DocumentEdit::Discard(document("")))).await?;
    assert_eq!(stored().await?, []);
    Ok(())
}
