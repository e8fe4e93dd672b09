use subagent_protocol::{Outgoing, Route, Status};

use super::Checked;
use super::fixture::Fixture;
use crate::*;

pub(super) async fn runs_are_listed_newest_first_and_filtered(store: &Fixture) -> Checked {
    store.add("ab", &[]).await?;
    store.add("ac", &["ab"]).await?;
    store.add("b", &[]).await?;
    let [first, _, last] = store.take(["ab", "ac", "b"]).await?;
    store.step(&first, |commit| commit.status = Some(("ab".into(), Status::Running))).await?;
    store.finish(&last).await?;

    assert_eq!(store.ids(|_| {}).await?, ["b", "ac", "ab"]);
    assert_eq!(store.ids(|query| query.id_prefix = Some("a".into())).await?, ["ac", "ab"]);
    assert_eq!(store.ids(|query| query.requester = Some("ab".into())).await?, ["ac"]);
    assert_eq!(store.ids(|query| query.root = Some("ab".into())).await?, ["ac", "ab"]);
    assert_eq!(store.ids(|query| query.session = Some("ac".into())).await?, ["ac"]);
    assert_eq!(store.ids(|query| query.status = Some(Status::Running)).await?, ["ab"]);
    assert_eq!(store.ids(|query| query.recent_ms = Some(0)).await?, ["ac", "ab"]);
    assert_eq!(store.ids(|query| query.recent_ms = Some(i64::MAX)).await?, ["b", "ac", "ab"]);
    let page = store.runs(RunQuery::with(|query| query.limit = Some(1))).await?;
    let newest = page.first().map(|run| run.created_at);
    assert!(store.ids(|query| query.created_from = newest.map(|at| at + 1)).await?.is_empty());
    assert!(store.ids(|query| query.created_from = newest).await?.contains(&"b".to_owned()));
    assert_eq!(store.ids(|query| query.created_until = newest).await?, ["b", "ac", "ab"]);
    assert!(store.ids(|query| query.created_until = Some(0)).await?.is_empty());
    assert!(store.ids(|query| query.turns_only = true).await?.is_empty());
    let outcomes: Vec<_> =
        page.iter().map(|run| (run.result.output.as_str(), run.ended_at.is_some())).collect();
    assert_eq!(outcomes, [("a\0b", true)]);
    assert_eq!(
        store.ids(|query| query.before = page.last().map(|run| run.number)).await?,
        ["ac", "ab"]
    );
    Ok(())
}

pub(super) async fn the_outbox_keeps_order_within_a_route(store: &Fixture) -> Checked {
    let message = |key: &str, channel, to| Outgoing::new(key, Route::new(channel, to), "hello");
    let due = async || {
        let request =
            ClaimRequest { channels: vec!["chat".into()], ..ClaimRequest::new("worker", 0) };
        let messages = store.claim(request).await?.messages;
        let mut keys: Vec<_> =
            messages.into_iter().map(|entry| entry.message.idempotency_key).collect();
        keys.sort();
        Ok::<_, StoreError>(keys)
    };
    store.add("a", &[]).await?;
    let [claim] = store.take(["a"]).await?;
    let messages =
        [("a1", "chat", "a"), ("a2", "chat", "a"), ("b1", "chat", "b"), ("c1", "mail", "c")];
    store
        .step(&claim, |commit| commit.outgoing = messages.map(|(a, b, c)| message(a, b, c)).into())
        .await?;

    assert_eq!(due().await?, ["a1", "b1"]);
    assert!(due().await?.is_empty());
    assert!(store.settle("b1", Delivery::Sent).await?);
    store.settle("a1", Delivery::Failed { error: "busy".into(), retry_in_ms: 600_000 }).await?;
    assert!(due().await?.is_empty());
    store.settle("a1", Delivery::Dead("gone".into())).await?;
    assert_eq!(due().await?, ["a2"]);
    store.settle("a2", Delivery::Sent).await?;

    let dead = OutboxEntry {
        message: message("a1", "chat", "a"),
        attempts: 2,
        dead: true,
        error: Some("gone".into()),
    };
    assert_eq!(store.outbox().await?.first(), Some(&dead));
    assert!(store.settle("a1", Delivery::Retry).await?);
    assert_eq!(due().await?, ["a1"]);
    assert!(!store.settle("b1", Delivery::Retry).await?);

    for key in ["b2", "b2", "b3"] {
        store.enqueue("", message(key, "chat", "b")).await?;
    }
    assert_eq!(due().await?, ["b2"]);
    store.settle("b2", Delivery::Sent).await?;
    assert_eq!(due().await?, ["b3"]);
    Ok(())
}

pub(super) async fn document_edits_are_all_or_nothing(store: &Fixture) -> Checked {
    use DocumentEdit::{Insert, Put, Remove};
    let note = |key: &str, body: &str| Document::new("notes", key, body);
    let elsewhere = Document::new("other", "a", "");
    assert!(
        store
            .edit_documents(vec![Insert(note("a", "1")), Insert(note("B", "2")), Put(elsewhere)])
            .await?
    );
    assert!(!store.edit_documents(vec![Put(note("c", "3")), Insert(note("a", "taken"))]).await?);
    assert!(!store.edit_documents(vec![Remove(note("a", "stale"))]).await?);
    assert!(store.edit_documents(vec![Remove(note("a", "1")), Insert(note("a", "4"))]).await?);

    assert_eq!(
        store.documents(DocumentQuery::all("notes")).await?,
        [note("B", "2"), note("a", "4")]
    );
    assert_eq!(store.documents(DocumentQuery::one("notes", "a")).await?, [note("a", "4")]);
    let rest =
        DocumentQuery { after: Some("B".into()), limit: Some(1), ..DocumentQuery::all("notes") };
    assert_eq!(store.documents(rest).await?, [note("a", "4")]);
    Ok(())
}

pub(super) async fn any_text_is_kept_and_any_key_can_be_looked_up(store: &Fixture) -> Checked {
    let texts = ["a", "a\0", "a\0\u{1}", "a\u{1}", "a\u{1}\u{1}", "a\u{2}", "a' ?1 $1 \\", "a目"];
    let notes = texts.map(|text| Document::new("notes", text, text));
    assert!(store.edit_documents(notes.clone().map(DocumentEdit::Insert).into()).await?);
    assert_eq!(store.documents(DocumentQuery::all("notes")).await?, notes);

    store.add("a", &[]).await?;
    assert_eq!(store.session(&"a\0".into()).await?, None);
    assert!(store.ids(|query| query.id_prefix = Some("a\0".into())).await?.is_empty());
    assert_eq!(
        store.post(NewMessage::new("a\0".into(), String::new())).await?,
        Admission::NoSession
    );
    assert!(!store.settle("\0", Delivery::Sent).await?);
    Ok(())
}
