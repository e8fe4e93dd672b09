//! Calls that are in flight together. Each case holds for every order in which they can take effect.

use std::time::Duration;

use futures_util::future::{try_join, try_join_all};

use super::Checked;
use super::fixture::{Fixture, LEASE, bodies, child, keys};
use crate::*;

const ROUNDS: usize = 40;

async fn claim(store: &Fixture, worker: &str, slots: usize) -> Result<Vec<Claim>, StoreError> {
    Ok(store.claim(ClaimRequest::new(worker, slots)).await?.sessions)
}

/// Claims a new parent and its three children, in that order.
async fn family(store: &Fixture, round: usize) -> Result<[Claim; 4], StoreError> {
    let [parent, a, b, c] = ["parent", "a", "b", "c"].map(|name| format!("{name} {round}"));
    store.add(&parent, &[]).await?;
    for name in [&a, &b, &c] {
        store.add(name, &[&parent]).await?;
    }
    store.take([&parent, &a, &b, &c].map(String::as_str)).await
}

pub(super) async fn claimers_never_share_a_session(store: &Fixture) -> Checked {
    let names: Vec<_> = (0..120).map(|number| format!("{number:03}")).collect();
    try_join_all(names.iter().map(|name| store.add(name, &[]))).await?;
    let claimers = (0..8).map(async |number| {
        let (worker, mut mine) = (format!("worker {number}"), Vec::new());
        loop {
            assert!(!store.heartbeat(&worker, LEASE).await?);
            match claim(store, &worker, 2).await? {
                claims if claims.is_empty() => return Ok::<_, StoreError>(mine),
                claims => mine.extend(claims),
            }
        }
    });
    let claims = try_join_all(claimers).await?.concat();
    let mut claimed = keys(&claims);
    claimed.sort_unstable();
    assert_eq!(claimed, names);
    Ok(())
}

pub(super) async fn a_parent_that_parks_as_its_children_end_is_woken(store: &Fixture) -> Checked {
    for round in 0..ROUNDS {
        let [parent, a, ..] = family(store, round).await?;
        let (ended, parked) = try_join(store.finish(&a), store.park(&parent)).await?;
        assert!(ended.closed);
        assert_eq!(parked.live_children as usize + parked.letters.len(), 3);
        assert_eq!(parked.closed, parked.letters.is_empty());
        if !parked.closed {
            let ready = Some(Release::Ready);
            store
                .step(&parent, |next| {
                    next.sequence = 2;
                    next.seen = 1;
                    next.release = ready;
                })
                .await?;
        }
        let [woken] = store.take([parent.session.key.as_str()]).await?;
        assert_eq!((woken.state.letters.len(), woken.state.live_children), (1, 2));
    }
    Ok(())
}

pub(super) async fn a_claim_counts_each_child_as_live_or_as_a_message(store: &Fixture) -> Checked {
    for round in 0..ROUNDS {
        let [parent, children @ ..] = family(store, round).await?;
        store.park(&parent).await?;
        let reader = format!("reader {round}");
        let reading = async {
            loop {
                let Some(woken) = claim(store, &reader, 1).await?.pop() else { continue };
                assert_eq!(woken.state.live_children as usize + woken.state.letters.len(), 3);
                if woken.state.live_children == 0 {
                    return Ok(());
                }
                store.hand_back(&reader, Vec::new()).await?;
            }
        };
        try_join(try_join_all(children.iter().map(|child| store.finish(child))), reading).await?;
    }
    Ok(())
}

pub(super) async fn no_spawn_escapes_a_stop(store: &Fixture) -> Checked {
    for round in 0..ROUNDS {
        let (parent, late) = (format!("parent {round}"), format!("late {round}"));
        store.add(&parent, &[]).await?;
        let stop = StopOrder::new(parent.as_str().into(), "stop".into());
        let (admission, stopped) =
            try_join(store.create(child(&late, &[&parent])), store.stop(stop)).await?;
        let was_stopped = stopped.contains(&late.as_str().into());
        assert_eq!(admission, if was_stopped { Admission::Accepted } else { Admission::RunOver });
    }
    Ok(())
}

pub(super) async fn racing_spawns_keep_the_child_limit(store: &Fixture) -> Checked {
    for round in 0..ROUNDS {
        let parent = format!("parent {round}");
        store.add(&parent, &[]).await?;
        let spawns = (0..6).map(|number| {
            store.create(NewSession {
                max_children: Some(2),
                ..child(&format!("{round}.{number}"), &[&parent])
            })
        });
        let mut admissions = try_join_all(spawns).await?;
        admissions.retain(|admission| *admission != Admission::TooManyChildren);
        assert_eq!(admissions, [Admission::Accepted; 2]);
    }
    Ok(())
}

pub(super) async fn only_one_message_can_use_up_a_document(store: &Fixture) -> Checked {
    for round in 0..ROUNDS {
        let name = round.to_string();
        let ticket = Document::new("tickets", &name, "one answer");
        store.add(&name, &[]).await?;
        store.edit_documents(vec![DocumentEdit::Put(ticket.clone())]).await?;
        let answer = |body: &str| NewMessage {
            redeems: Some(ticket.clone()),
            ..NewMessage::new(name.as_str().into(), body.into())
        };
        let late = NewMessage { run: Some("over".into()), ..answer("late") };
        assert_eq!(store.post(late).await?, Admission::RunOver);
        let first = match try_join(store.post(answer("yes")), store.post(answer("no"))).await? {
            (Admission::Accepted, Admission::NoDocument) => "yes",
            (Admission::NoDocument, Admission::Accepted) => "no",
            answers => panic!("not exactly one message was taken: {answers:?}"),
        };
        let [claim] = store.take([&name]).await?;
        assert_eq!(bodies(&claim.state), [first]);
    }
    assert_eq!(store.documents(DocumentQuery::all("tickets")).await?, []);
    Ok(())
}

pub(super) async fn a_commit_that_races_a_takeover_is_whole_or_fenced(store: &Fixture) -> Checked {
    for round in 0..ROUNDS {
        let name = round.to_string();
        store.add(&name, &[]).await?;
        let [stale] = store.take([&name]).await?;
        store.heartbeat("worker", Duration::ZERO).await?;
        std::thread::sleep(Duration::from_millis(2));
        let ending = async {
            match store.finish(&stale).await {
                Err(StoreError::Fenced) => Ok(false),
                answer => answer.map(|state| state.closed),
            }
        };
        let (freed, ended) = try_join(store.heartbeat("heir", LEASE), ending).await?;
        assert_ne!(freed, ended);
        assert_eq!(claim(store, "heir", 9).await?.len(), usize::from(freed));
        assert_eq!(store.journal(&stale.session.key).await?.len(), 1 + usize::from(ended));
    }
    Ok(())
}
