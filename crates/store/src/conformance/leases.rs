use std::sync::Arc;
use std::time::Duration;

use super::Checked;
use super::fixture::{Fixture, LEASE, bodies, child, ending, keys};
use crate::*;

pub(super) async fn a_session_has_one_owner_and_children_go_in_order(store: &Fixture) -> Checked {
    for name in ["b", "a", "c"] {
        store.add(name, &[]).await?;
    }
    assert_eq!(store.create(child("a", &[])).await?, Admission::Exists);
    let first = store.claim(ClaimRequest::new("one", 2)).await?.sessions;
    assert_eq!(keys(&first), ["b", "a"]);
    assert!(first.iter().all(|claim| claim.slotted && claim.journal == ["goal 目标"]));
    store.take(["c"]).await?;
    store.take([]).await?;
    Ok(())
}

pub(super) async fn claims_respect_scope_and_needs(store: &Fixture) -> Checked {
    for name in ["a", "b", "c"] {
        let mut new = child(name, &[]);
        new.session.needs = format!("needs-{name}");
        store.create(new).await?;
    }
    let scoped = ClaimRequest { scope: Some("b".into()), ..ClaimRequest::new("one", 9) };
    assert_eq!(keys(&store.claim(scoped).await?.sessions), ["b"]);
    let choosy = ClaimRequest {
        unmet: vec!["needs-a".into(), "needs".into()],
        ..ClaimRequest::new("one", 9)
    };
    assert_eq!(keys(&store.claim(choosy).await?.sessions), ["c"]);
    assert_eq!(
        store.backlog(Some("a")).await?,
        Backlog { retrying: 0, sessions: 1, claimed: 0, runs: 1, messages: 0 }
    );
    assert_eq!(store.backlog(None).await?.sessions, 3);
    Ok(())
}

pub(super) async fn a_repeated_commit_changes_nothing(store: &Fixture) -> Checked {
    store.add("parent", &[]).await?;
    store.add("child", &["parent"]).await?;
    let [parent, child] = store.take(["parent", "child"]).await?;
    let commit = Arc::new(Commit { entries: vec!["reply".into()], ..ending(&child) });
    assert!(store.commit(commit.clone()).await?.closed);
    assert!(store.commit(commit.clone()).await?.closed);
    assert_eq!(store.journal(&child.session.key).await?, ["goal 目标", "reply", "ended"]);
    assert_eq!(bodies(&store.step(&parent, |_| {}).await?), ["child is done"]);
    assert_eq!(store.commit(commit.following().into()).await, Err(StoreError::Fenced));
    Ok(())
}

pub(super) async fn an_expired_lease_fences_its_owner(store: &Fixture) -> Checked {
    store.add("a", &[]).await?;
    store.heartbeat("worker", LEASE).await?;
    let [stale] = store.take(["a"]).await?;
    assert!(!store.heartbeat("other", LEASE).await?);
    store.heartbeat("worker", Duration::ZERO).await?;
    std::thread::sleep(Duration::from_millis(5));
    assert!(store.heartbeat("other", LEASE).await?);
    assert_eq!(store.finish(&stale).await, Err(StoreError::Fenced));

    let [fresh] = store.take(["a"]).await?;
    assert_eq!(store.finish(&stale).await, Err(StoreError::Fenced));
    assert_eq!((fresh.crashes, fresh.journal.len()), (1, 1));
    store
        .step(&fresh, |commit| {
            commit.progress = true;
            commit.release = Some(Release::Ready);
        })
        .await?;
    let [after_progress] = store.take(["a"]).await?;
    assert_eq!(after_progress.crashes, 0);
    Ok(())
}

pub(super) async fn handing_back_is_no_crash(store: &Fixture) -> Checked {
    store.add("kept", &[]).await?;
    store.add("freed", &[]).await?;
    let [kept, freed] = store.take(["kept", "freed"]).await?;
    store.hand_back("worker", vec![kept.session.key.clone()]).await?;
    assert_eq!(store.finish(&freed).await, Err(StoreError::Fenced));
    assert!(store.finish(&kept).await?.closed);
    let [again] = store.take(["freed"]).await?;
    assert_eq!(again.crashes, 0);
    Ok(())
}

pub(super) async fn a_session_never_ends_or_parks_past_a_message(store: &Fixture) -> Checked {
    store.add("a", &[]).await?;
    let [claim] = store.take(["a"]).await?;
    let steer =
        NewMessage { run: Some("a".into()), ..NewMessage::new("a".into(), "turn left".into()) };
    assert_eq!(store.post(steer.clone()).await?, Admission::Accepted);

    let refused = Arc::new(Commit { entries: vec!["reply".into()], ..ending(&claim) });
    for _ in 0..2 {
        let state = store.commit(refused.clone()).await?;
        assert_eq!((state.closed, bodies(&state)), (false, vec!["turn left"]));
    }
    assert_eq!(store.journal(&claim.session.key).await?, ["goal 目标", "reply"]);
    store.take([]).await?;

    assert!(
        store
            .commit(Commit { sequence: 2, seen: 1, consumed: vec![1], ..ending(&claim) }.into())
            .await?
            .closed
    );
    assert_eq!(store.post(steer).await?, Admission::RunOver);
    assert_eq!(
        store.post(NewMessage::new("nobody".into(), String::new())).await?,
        Admission::NoSession
    );
    assert_eq!(store.backlog(None).await?, Backlog::default());
    Ok(())
}

pub(super) async fn a_timer_wakes_a_parked_session_without_a_slot(store: &Fixture) -> Checked {
    store.add("due", &[]).await?;
    store.add("later", &[]).await?;
    let [due, later] = store.take(["due", "later"]).await?;
    store.step(&due, |commit| commit.release = Some(Release::Park(Some(due.state.now)))).await?;
    store
        .step(&later, |commit| commit.release = Some(Release::Park(Some(due.state.now + 600_000))))
        .await?;
    let claimed = store.claim(ClaimRequest::new("worker", 0)).await?;
    assert_eq!(keys(&claimed.sessions), ["due"]);
    assert!(claimed.sessions.iter().all(|claim| !claim.slotted));
    assert!(claimed.next_due_ms.is_some_and(|wait| (1..=600_000).contains(&wait)));
    Ok(())
}

pub(super) async fn a_pinned_session_waits_for_its_worker_while_that_lives(
    store: &Fixture,
) -> Checked {
    let keep = async |claim: &Claim| {
        assert!(
            store.step(claim, |commit| commit.release = Some(Release::Keep(None))).await?.closed
        );
        store.post(NewMessage::new(claim.session.key.clone(), "wake".into())).await
    };
    let by_another = async || {
        store.heartbeat("other", LEASE).await?;
        store.claim(ClaimRequest::new("other", 9)).await.map(|claimed| claimed.sessions)
    };
    store.heartbeat("worker", LEASE).await?;
    store.add("a", &[]).await?;
    let [claim] = store.take(["a"]).await?;
    keep(&claim).await?;
    store.stop(StopOrder::new("a".into(), "stop".into())).await?;
    assert!(by_another().await?.is_empty());
    let [claim] = store.take(["a"]).await?;

    keep(&claim).await?;
    store.hand_back("worker", Vec::new()).await?;
    assert_eq!(keys(&by_another().await?), ["a"]);

    store.add("b", &[]).await?;
    let [claim] = store.take(["b"]).await?;
    keep(&claim).await?;
    store.heartbeat("worker", Duration::ZERO).await?;
    std::thread::sleep(Duration::from_millis(5));
    let inherited = by_another().await?;
    assert_eq!((keys(&inherited), inherited[0].crashes), (vec!["b"], 0));
    Ok(())
}
