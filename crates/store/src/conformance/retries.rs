//! Sessions that a worker cannot read, or whose work has failed.
//!
//! A store that was written before `abandon` and `skip` existed supports neither, and passes these cases.

use std::time::Duration;

use super::Checked;
use super::fixture::{Fixture, bodies, child, keys};
use crate::*;

const LONG_DELAY: Duration = Duration::from_secs(600);

async fn supports_retries(store: &Fixture) -> Result<bool, StoreError> {
    store.abandon(&"nobody".into(), 1, Duration::ZERO).await
}

async fn abandon(store: &Fixture, claim: &Claim, delay: Duration) -> Checked {
    assert!(store.abandon(&claim.session.key, claim.epoch, delay).await?);
    Ok(())
}

pub(super) async fn a_skipped_session_is_taken_only_to_be_stopped(store: &Fixture) -> Checked {
    if !supports_retries(store).await? {
        return Ok(());
    }
    store.add("timed", &[]).await?;
    let [timed] = store.take(["timed"]).await?;
    store
        .step(&timed, |commit| commit.release = Some(Release::Park(Some(timed.state.now))))
        .await?;
    let mut top = child("top", &[]);
    top.session.depth = 0;
    store.create(top).await?;
    store.add("ready", &[]).await?;
    store.add("ready too", &[]).await?;

    let mut request = ClaimRequest::new("worker", 1);
    request.skip = vec!["timed".into(), "top".into(), "ready".into()];
    let claimed = store.claim(request.clone()).await?;
    assert_eq!(keys(&claimed.sessions), ["ready too"]);
    assert_eq!(claimed.next_due_ms, None);

    store.stop(StopOrder::new("ready".into(), "stop".into())).await?;
    assert_eq!(keys(&store.claim(request).await?.sessions), ["ready"]);
    store.take(["timed", "top"]).await?;
    Ok(())
}

pub(super) async fn an_abandoned_claim_is_a_crash_and_is_tried_again_when_due(
    store: &Fixture,
) -> Checked {
    if !supports_retries(store).await? {
        return Ok(());
    }
    store.add("a", &[]).await?;
    let [first] = store.take(["a"]).await?;
    abandon(store, &first, Duration::ZERO).await?;
    abandon(store, &first, LONG_DELAY).await?;
    assert_eq!(store.finish(&first).await, Err(StoreError::Fenced));

    let [second] = store.take(["a"]).await?;
    assert_eq!(second.crashes, 1);
    abandon(store, &first, LONG_DELAY).await?;
    let far_off = second.state.now + 600_000;
    let parked =
        store.step(&second, |commit| commit.release = Some(Release::Park(Some(far_off)))).await?;
    assert!(parked.closed);

    // A claim that has been released has the same epoch, but is over.
    abandon(store, &second, Duration::ZERO).await?;
    store.take([]).await?;
    assert_eq!(store.backlog(None).await?.sessions, 0);
    Ok(())
}

pub(super) async fn an_abandoned_session_waits_for_its_delay_or_a_message(
    store: &Fixture,
) -> Checked {
    if !supports_retries(store).await? {
        return Ok(());
    }
    store.add("a", &[]).await?;
    let [claim] = store.take(["a"]).await?;
    store.step(&claim, |commit| commit.entries.push("reply".into())).await?;
    abandon(store, &claim, LONG_DELAY).await?;
    let claimed = store.claim(ClaimRequest::new("worker", 9)).await?;
    assert!(claimed.sessions.is_empty());
    assert!(claimed.next_due_ms.is_some_and(|wait| (1..=600_000).contains(&wait)));
    let waiting = Backlog { retrying: 1, sessions: 1, claimed: 0, runs: 1, messages: 0 };
    assert_eq!(store.backlog(None).await?, waiting);
    assert_eq!(store.backlog(Some("another scope")).await?, Backlog::default());

    store.post(NewMessage::new("a".into(), "wake".into())).await?;
    assert_eq!(store.backlog(None).await?, Backlog { retrying: 0, ..waiting });
    let [woken] = store.take(["a"]).await?;
    assert_eq!((woken.crashes, bodies(&woken.state)), (1, vec!["wake"]));
    Ok(())
}

pub(super) async fn any_worker_can_stop_an_abandoned_session_once_it_is_due(
    store: &Fixture,
) -> Checked {
    if !supports_retries(store).await? {
        return Ok(());
    }
    for name in ["due", "later", "not stopping"] {
        store.add(name, &[]).await?;
    }
    let [due, later, not_stopping] = store.take(["due", "later", "not stopping"]).await?;
    store.stop(StopOrder::new("due".into(), "stop".into())).await?;
    store.stop(StopOrder::new("later".into(), "stop".into())).await?;
    abandon(store, &due, Duration::ZERO).await?;
    abandon(store, &later, LONG_DELAY).await?;
    abandon(store, &not_stopping, Duration::ZERO).await?;

    let mut only_stops = ClaimRequest::new("other", 0);
    only_stops.unslotted = false;
    only_stops.scope = Some("another scope".into());
    only_stops.skip = vec!["due".into()];
    assert_eq!(keys(&store.claim(only_stops).await?.sessions), ["due"]);
    store.take(["not stopping"]).await?;
    Ok(())
}
