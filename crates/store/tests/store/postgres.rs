use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use subagent_store::*;
use subagent_testkit::PostgresServer;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::{LEASE, new_session};

/// A server and the URL of an empty database, unless the test is skipped.
pub(crate) fn server() -> Option<(PostgresServer, String)> {
    if let Some(reason) = PostgresServer::missing() {
        subagent_tests::skip("PostgreSQL", &reason);
        return None;
    }
    let server = PostgresServer::start().unwrap();
    let url = server.fresh_database().unwrap();
    Some((server, url))
}

#[tokio::test]
async fn it_conforms() {
    let Some((server, url)) = server() else { return };
    let mut schemas = 0..;
    let mut new_store = async || {
        let schema = format!("case_{}", schemas.next().unwrap());
        server.sql(&url, &format!("CREATE SCHEMA {schema}")).unwrap();
        let url = format!("{url}?options=-csearch_path%3D{schema}");
        Arc::new(PostgresStore::connect(&url).await.unwrap()) as _
    };
    conformance::run(&mut new_store).await.unwrap();
    conformance::run_additions(new_store).await.unwrap();
}

#[tokio::test]
async fn workers_can_create_one_store_at_the_same_time() {
    let Some((_server, url)) = server() else { return };
    let stores = join_all([&url; 8].map(|url| PostgresStore::connect(url))).await;
    let creations = stores.iter().map(|store| store.as_ref().unwrap().create(new_session("a")));
    let mut admissions = join_all(creations).await;
    admissions.retain(|admission| *admission != Ok(Admission::Exists));
    assert_eq!(admissions, [Ok(Admission::Accepted)]);
}

#[tokio::test]
async fn what_cannot_be_a_store_is_refused_and_no_password_is_shown() {
    let Some((server, url)) = server() else { return };
    let refusal = async |url: &str| {
        let error = PostgresStore::connect(url).await.unwrap_err();
        assert!(!format!("{error} {error:?}").contains(server.password()));
        error
    };
    server.sql(&url, "CREATE TABLE orders (id int)").unwrap();
    assert!(matches!(refusal(&url).await, StoreError::NotAStore { .. }));
    let tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'";
    assert_eq!(server.sql(&url, tables).unwrap(), "orders");

    server.sql(&url, "DROP TABLE orders").unwrap();
    let store = PostgresStore::connect(&url).await.unwrap();
    assert_eq!(
        format!("{store:?}"),
        format!("PostgresStore(\"postgres://127.0.0.1:{}/test_0\")", server.port())
    );
    let endless: String = (0..3000_u64).map(|number| (number.pow(5) % 9973).to_string()).collect();
    assert!(matches!(store.create(new_session(&endless)).await, Err(StoreError::Invalid(_))));

    server.sql(&url, "UPDATE subagent_format SET format = 99").unwrap();
    assert!(matches!(refusal(&url).await, StoreError::NewerFormat { found: 99, .. }));
    assert!(matches!(store.heartbeat("old", LEASE).await, Err(StoreError::NewerFormat { .. })));

    server.sql(&url, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0").unwrap();
    for (url, reason) in [
        (server.url("latin"), "ENCODING 'UTF8'"),
        (server.url("nowhere"), "does not exist"),
        (url.replace('@', "x@"), "password authentication failed"),
    ] {
        let error = refusal(&url).await.to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[tokio::test]
async fn work_goes_on_after_the_server_crashes() {
    let Some((server, url)) = server() else { return };
    let store = PostgresStore::connect(&url).await.unwrap();
    let create = async |names: std::ops::Range<u32>| {
        join_all(names.map(|name| store.create(new_session(&name.to_string())))).await
    };
    assert!(create(0..20).await.iter().all(Result::is_ok));
    let claim = store.claim(ClaimRequest::new("worker", 1)).await.unwrap().sessions.remove(0);

    // Connections that died while idle cost no call.
    server.restart().unwrap();
    assert!(create(20..40).await.iter().all(Result::is_ok));

    server.stop().unwrap();
    let answers = create(40..60).await;
    assert!(answers.iter().all(|answer| matches!(answer, Err(StoreError::Unavailable { .. }))));
    server.resume().unwrap();
    assert!(store.commit(Commit::first_of(&claim).into()).await.unwrap().closed);
    assert_eq!(store.backlog(None).await.unwrap().runs, 40);
}

#[tokio::test]
async fn a_server_that_hangs_is_unavailable_until_it_answers() {
    let Some((server, url)) = server() else { return };
    let (hang, hangs) = watch::channel(false);
    let (proxy, port) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), server.port());
    let url = url.replace(&format!("127.0.0.1:{port}"), &proxy.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = proxy.accept().await {
            let mut hangs = hangs.clone();
            tokio::spawn(async move {
                let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
                tokio::select! {
                    biased;
                    _ = hangs.wait_for(|hangs| *hangs) => {}
                    _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return,
                }
                std::future::pending().await
            });
        }
    });
    let store = PostgresStore::connect(&url).await.unwrap();
    store.create(new_session("a")).await.unwrap();

    hang.send_replace(true);
    // One by one, these would wait for twenty minutes.
    let calls = join_all((0..1000).map(|_| store.create(new_session("b"))));
    let answers = tokio::time::timeout(Duration::from_secs(120), calls).await.unwrap();
    assert!(answers.iter().all(|answer| {
        answer.as_ref().is_err_and(|error| error.to_string().contains("did not answer"))
    }));
    hang.send_replace(false);
    assert_eq!(store.create(new_session("b")).await, Ok(Admission::Accepted));
}

#[tokio::test]
async fn only_news_from_others_is_a_hint() {
    let Some((_server, url)) = server() else { return };
    let start = Instant::now();
    let writer = PostgresStore::connect(&url).await.unwrap();
    let watcher = PostgresStore::connect(&url).await.unwrap();
    let most_polls = || start.elapsed().as_secs() + 1;
    // With no write at all, the count still grows.
    let mut seen = watcher.changed(watcher.changed(0).await).await;

    for number in 0..30 {
        watcher.create(new_session(&number.to_string())).await.unwrap();
        writer.heartbeat("writer", LEASE).await.unwrap();
        writer.claim(ClaimRequest::new("writer", number % 2)).await.unwrap();
        writer.hand_back("nobody", Vec::new()).await.unwrap();
    }
    assert!(watcher.changed(0).await <= most_polls());

    for number in 30..60 {
        writer.create(new_session(&number.to_string())).await.unwrap();
        seen = watcher.changed(seen).await;
    }
    assert!(seen > most_polls());
}
