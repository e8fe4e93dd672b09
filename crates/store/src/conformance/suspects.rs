//! Sessions that may be the cause of their workers' deaths.

use std::time::Duration;

use super::Checked;
use super::fixture::{Fixture, LEASE};
use crate::*;

/// Lets the lease of the worker that has taken sessions lapse, and has another worker notice.
async fn crash(store: &Fixture) -> Checked {
    store.heartbeat("worker", Duration::ZERO).await?;
    std::thread::sleep(Duration::from_millis(5));
    store.heartbeat("other", LEASE).await?;
    Ok(())
}

/// Adds sessions that have been through two crashes together.
async fn add_suspects<const N: usize>(store: &Fixture, names: [&str; N]) -> Checked {
    for name in names {
        store.add(name, &[]).await?;
    }
    for _ in 0..2 {
        store.take(names).await?;
        crash(store).await?;
    }
    Ok(())
}

/// Claims this session and no other. A message ends its wait for a retrial.
async fn retry(store: &Fixture, name: &str) -> Result<Claim, StoreError> {
    store.post(NewMessage::new(name.into(), "wake".into())).await?;
    let mut request = ClaimRequest::new("worker", 1);
    request.subtree = Some(name.into());
    let claim = store.claim(request).await?.sessions.pop();
    claim.ok_or_else(|| StoreError::Damaged(format!("{name} was not offered")))
}

pub(super) async fn they_are_tried_one_at_a_time(store: &Fixture) -> Checked {
    add_suspects(store, ["innocent", "guilty", "bystander"]).await?;
    // The suspects that wait keep no other session from its slot.
    store.add("new", &[]).await?;
    let [innocent, _] = store.take(["innocent", "new"]).await?;
    store.take([]).await?;

    store.step(&innocent, |commit| commit.progress = true).await?;
    store.take(["guilty"]).await?;
    crash(store).await?;
    assert_eq!(store.backlog(None).await?.retrying, 1);
    let mut crashes = Vec::new();
    for name in ["innocent", "guilty", "bystander"] {
        let claim = retry(store, name).await?;
        crashes.push(claim.crashes);
        store.step(&claim, |commit| commit.progress = true).await?;
    }
    assert_eq!(crashes, [1, 3, 2]);
    Ok(())
}

pub(super) async fn they_take_turns_when_their_timers_are_due_too(store: &Fixture) -> Checked {
    store.add("a", &[]).await?;
    store.add("b", &[]).await?;
    for _ in 0..2 {
        for claim in store.take(["a", "b"]).await? {
            store.abandon(&claim.session.key, claim.epoch, Duration::ZERO).await?;
            // So that their timers are in this order.
            std::thread::sleep(Duration::from_millis(2));
        }
    }
    let [first] = store.take(["a"]).await?;
    store.finish(&first).await?;
    store.take(["b"]).await?;
    Ok(())
}

pub(super) async fn the_only_work_gets_no_retrial(store: &Fixture) -> Checked {
    // What was in doubt before its progress does not count.
    add_suspects(store, ["other work", "alone"]).await?;
    store.finish(&store.take(["other work"]).await?[0]).await?;
    let [alone] = store.take(["alone"]).await?;
    store.step(&alone, |commit| commit.progress = true).await?;
    for crashes in 1..=3 {
        crash(store).await?;
        let [claim] = store.take(["alone"]).await?;
        assert_eq!((claim.crashes, claim.retrials), (crashes, 0));
    }
    Ok(())
}

pub(super) async fn two_guilty_ones_use_up_their_retrials(store: &Fixture) -> Checked {
    add_suspects(store, ["a", "b"]).await?;
    for crashes in 2..8 {
        for name in ["a", "b"] {
            let claim = retry(store, name).await?;
            assert_eq!((claim.crashes, claim.retrials), (crashes, 5));
            crash(store).await?;
        }
    }
    // With none left, there is nothing to wait for.
    let [last] = store.take(["a"]).await?;
    assert_eq!((last.crashes, last.retrials), (8, 5));
    Ok(())
}

pub(super) async fn deaths_during_a_wait_give_the_retrials_back(store: &Fixture) -> Checked {
    add_suspects(store, ["unlucky", "busy"]).await?;
    for crashes in 2..7 {
        assert_eq!(retry(store, "unlucky").await?.crashes, crashes);
        crash(store).await?;
    }
    retry(store, "busy").await?;
    crash(store).await?;
    assert_eq!(retry(store, "unlucky").await?.crashes, 3);
    Ok(())
}

pub(super) async fn a_stop_does_not_wait_for_a_retrial(store: &Fixture) -> Checked {
    add_suspects(store, ["stopped", "waits"]).await?;
    store.take(["stopped"]).await?;
    store.stop(StopOrder::new("stopped".into(), "stop".into())).await?;
    crash(store).await?;
    let [stopped] = store.take(["stopped"]).await?;
    assert!(!stopped.slotted);
    Ok(())
}
