//! Starting, serving, shutting down and starting again.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use subagent::config::{Config, Sources};
use subagent::prelude::*;
use subagent::protocol::{BoxFuture, Cancellation};
use subagent::runtime::{Runtime, ServiceError};
use subagent::{Service, Work};
use subagent_testkit::{MockServer, Reply};

use crate::World;

#[tokio::test]
async fn with_no_model_nothing_is_downloaded_and_the_error_says_so() {
    let app = Subagent::builder().start().await.unwrap();
    let error = app.ask("Hello.").await.unwrap_err();
    assert!(error.to_string().contains("has no model"), "{error}");
    assert_eq!(app.config().store_label(), ":memory:");
}

#[tokio::test]
async fn the_builders_model_wins_over_both_of_the_configs() {
    let server = MockServer::from_fn(|request| Reply::text(&request.model));
    let config = json!({
        "models": {"providers": {"mock": {"baseUrl": server.base_url()}}},
        "agents": {"defaults": {"model": "mock/parent", "subagents": {"model": "mock/child"}}},
        "tools": {"denny": []},
    });
    let builder = || Subagent::builder().config_text(config.to_string());
    let configured = builder().start().await.unwrap();
    assert_eq!(configured.ask("Who?").await.unwrap(), "child");
    assert!(configured.warnings()[0].starts_with("the config: tools.denny: unknown key"));

    let chosen = builder().model("mock/mine").start().await.unwrap();
    assert_eq!(chosen.ask("Who?").await.unwrap(), "mine");
    assert_eq!(chosen.ask("Who?").model("mock/other").await.unwrap(), "other");
    assert_eq!(chosen.conversation("a").await.unwrap().say("Who?").await.unwrap(), "mine");
}

#[tokio::test]
async fn choices_that_contradict_each_other_are_refused() {
    let mut sources = Sources::default();
    sources.embedded = true;
    let loaded = Subagent::builder().config(Config::load(&sources).unwrap());
    let error = loaded.store(":memory:").start().await.unwrap_err();
    assert!(error.to_string().contains("a loaded config has its own"), "{error}");
    let both = Subagent::builder().config_text("{}").config_file("a.json5");
    assert!(both.start().await.unwrap_err().to_string().contains("give only one"));
}

#[tokio::test]
async fn the_next_process_finishes_runs_and_remembers_conversations() {
    let world = World::new(|request| Reply::text(format!("pears: {}", request.mentions("pears"))));
    let builder = || world.builder().store(world.path("runs.db"));
    let first = builder().start().await.unwrap();
    first.conversation("shop").await.unwrap().say("I like pears.").await.unwrap();
    first.ask("Count pears.").once("count").await.unwrap();
    first.shutdown().await;
    let idle = builder().work(Work::Nothing).start().await.unwrap();
    let left = idle.ask("Count plums.").spawn().await.unwrap().id().clone();
    idle.shutdown().await;

    let next = builder().start().await.unwrap();
    assert_eq!(next.run(left).await.unwrap().answer().await.unwrap(), "pears: false");
    let chat = next.conversation("shop").await.unwrap();
    assert_eq!(chat.say("What do I like?").await.unwrap(), "pears: true");
    assert_eq!(next.ask("Count pears.").once("count").await.unwrap(), "pears: true");
    assert_eq!(world.model.request_count(), 4);
}

/// Uses the runtime once more after it is told to stop, as a server does for its last clients.
struct Lingering(Arc<AtomicBool>);

impl Service for Lingering {
    fn run(&self, runtime: Runtime, stop: Cancellation) -> BoxFuture<'_, Result<(), ServiceError>> {
        Box::pin(async move {
            stop.cancelled().await;
            let result = runtime.run(Task::new("Say goodbye.").profile("explorer")).await?;
            self.0.store(result.status == Status::Success, Ordering::SeqCst);
            Ok(())
        })
    }
}

struct Failing;

impl Service for Failing {
    fn run(&self, _: Runtime, _: Cancellation) -> BoxFuture<'_, Result<(), ServiceError>> {
        Box::pin(async { Err("the login was refused".into()) })
    }
}

#[tokio::test]
async fn a_failing_service_stops_the_others_before_the_runtime() {
    let world = World::saying("goodbye");
    let finished = Arc::new(AtomicBool::new(false));
    let builder = world.builder().service(Lingering(finished.clone())).service(Failing);
    let app = builder.start().await.unwrap();
    let server = app.clone();
    let serving = tokio::spawn(async move { server.serve(pending::<()>()).await });
    assert_eq!(serving.await.unwrap().unwrap_err().to_string(), "the login was refused");
    assert!(finished.load(Ordering::SeqCst));
    assert!(app.ask("Hello.").await.unwrap_err().to_string().contains("shut down"));
}

#[cfg(feature = "gateway")]
#[tokio::test]
async fn the_gateways_token_is_kept_only_in_a_home_folder() {
    let world = World::saying("");
    let token = async |builder: subagent::Builder| {
        let app = builder.gateway(subagent::Listen::default().port(0)).start().await?;
        Ok::<_, subagent::Error>(app.endpoint().unwrap().token.clone())
    };
    assert_ne!(token(world.builder()).await.unwrap(), token(world.builder()).await.unwrap());
    let at_home = || world.builder().home(world.path("home"));
    assert_eq!(token(at_home()).await.unwrap(), token(at_home()).await.unwrap());

    std::fs::write(world.path("home/gateway-token"), "\u{feff}edited\r\n\r\n").unwrap();
    assert_eq!(token(at_home()).await.unwrap(), "edited");
    std::fs::write(world.path("home/gateway-token"), "\n").unwrap();
    assert!(token(at_home()).await.unwrap_err().to_string().contains("gateway-token: is empty"));
}
