use std::time::Duration;

use subagent_protocol::Status;

use super::Checked;
use super::fixture::{Fixture, child, ending};
use crate::*;

/// Prunes all that has ended, checks that counting agrees, and returns the number of runs and the sessions.
async fn prune(store: &Fixture) -> Result<(u64, Vec<String>), StoreError> {
    std::thread::sleep(Duration::from_millis(3));
    let counted = store.prune(Duration::ZERO, false).await?;
    assert_eq!(store.prune(Duration::ZERO, true).await?, counted);
    Ok((counted.runs, counted.sessions.iter().map(|session| session.key.to_string()).collect()))
}

pub(super) async fn only_what_nothing_needs_is_pruned(store: &Fixture) -> Checked {
    let mut top = child("top", &[]);
    top.session.depth = 0;
    store.create(top).await?;
    store.add("middle", &["top"]).await?;
    store.add("leaf", &["top", "middle"]).await?;
    store.add("alone", &[]).await?;
    let [top, middle, leaf, alone] = store.take(["top", "middle", "leaf", "alone"]).await?;
    store.finish(&alone).await?;
    store.finish(&middle).await?;
    assert_eq!(store.prune(Duration::from_secs(600), true).await?, Pruned::default());
    assert_eq!(store.prune(Duration::MAX, true).await?, Pruned::default());
    assert_eq!(prune(store).await?, (1, vec!["alone".into()]));
    assert_eq!(store.session(&alone.session.key).await?, None);

    // Its report is read, but its child lives.
    store
        .step(&top, |commit| {
            commit.seen = 1;
            commit.consumed = vec![1];
        })
        .await?;
    assert_eq!(prune(store).await?, (0, vec![]));
    // The child's report is unread.
    store.finish(&leaf).await?;
    assert_eq!(prune(store).await?, (1, vec!["middle".into()]));

    store.commit(Commit { sequence: 2, seen: 2, consumed: vec![2], ..ending(&top) }.into()).await?;
    assert_eq!(prune(store).await?, (2, vec!["leaf".into()]));
    assert!(store.ids(|_| {}).await?.is_empty());
    assert_eq!(store.journal(&top.session.key).await?, ["goal 目标", "ended"]);
    // No row of the old session may be left for a new one to find.
    store.add("middle", &[]).await?;
    assert_eq!(store.journal(&middle.session.key).await?, ["goal 目标"]);
    Ok(())
}

pub(super) async fn a_session_is_pruned_with_its_last_run(store: &Fixture) -> Checked {
    store.add("a", &[]).await?;
    let [first] = store.take(["a"]).await?;
    store.finish(&first).await?;
    let second = RunRecord::new("second".into(), &first.session);
    store
        .post(NewMessage { opens: Some(second), ..NewMessage::new("a".into(), "more".into()) })
        .await?;
    assert_eq!(prune(store).await?, (1, vec![]));
    assert_eq!(store.ids(|_| {}).await?, ["second"]);

    let [again] = store.take(["a"]).await?;
    let mut commit = ending(&again);
    if let Some(end) = &mut commit.end {
        end.result.run_id = "second".into();
    }
    store.commit(commit.into()).await?;
    let refused = (0..300).map(|number| {
        let mut new = child(&number.to_string(), &[]);
        if let Some(run) = &mut new.run {
            run.result.status = Status::Error;
        }
        store.create(new)
    });
    futures_util::future::try_join_all(refused).await?;
    std::thread::sleep(Duration::from_millis(3));
    assert_eq!(store.prune(Duration::ZERO, false).await?.entries, 303);
    let (runs, sessions) = prune(store).await?;
    assert_eq!((runs, sessions.len()), (301, 301));
    Ok(())
}
