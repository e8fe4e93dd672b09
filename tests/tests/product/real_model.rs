//! A real model on llama-server, in a window that is soon full.

use std::sync::Arc;

use parking_lot::Mutex;
use subagent_core::Runtime;
use subagent_protocol::{BoxFuture, Model, ModelError, ModelInfo, ModelReply, ModelRequest};
use subagent_providers::{Provider, ProviderModel, Wire};
use subagent_store::SqliteStore;
use subagent_tests::LlamaServer;
use tokio::sync::Notify;

use crate::support::*;

const WINDOW: u32 = 1024;
const FACT: &str = "marmalade";
const QUESTION: &str = "What is my cat called? Answer in one sentence.";
const STORY: &str = "Tell a story about a lighthouse.";

/// One request to the server, and what came of it.
#[derive(Clone, Debug)]
struct Exchange {
    is_for_summary: bool,
    /// The text of each message.
    sent: Vec<String>,
    answer: Result<String, ModelErrorKind>,
}

impl Exchange {
    fn mentions(&self, text: &str) -> bool {
        self.sent.iter().any(|message| message.to_lowercase().contains(&text.to_lowercase()))
    }
}

/// The real model, with a record of its requests.
#[derive(Clone)]
struct Recorded {
    model: Arc<ProviderModel>,
    exchanges: Arc<Mutex<Vec<Exchange>>>,
    story_has_begun: Arc<Notify>,
}

impl Recorded {
    async fn exchange(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        let sent: Vec<_> = request.messages.iter().map(|message| text_of(message)).collect();
        let is_for_summary = request.system.starts_with("You summarise");
        if sent.last().is_some_and(|text| text == STORY) {
            let on_text = |_: &str| self.story_has_begun.notify_one();
            let mut request = request;
            request.on_text = &on_text;
            self.model.complete(request).await.unwrap();
            // However quick the model is, the story is not over before it is stopped.
            return std::future::pending().await;
        }
        let reply = self.model.complete(request).await;
        // The server now and then closes a connection that is being reused, and the runtime sends the request again.
        if let Err(error) = &reply
            && error.kind == ModelErrorKind::Transient
        {
            eprintln!("{error}");
            return reply;
        }
        let answer = reply.as_ref().map(|reply| reply.message.text()).map_err(|error| error.kind);
        let exchange = Exchange { is_for_summary, sent, answer };
        eprintln!("{exchange:#?}");
        self.exchanges.lock().push(exchange);
        reply
    }

    /// The exchanges since this was last called.
    fn take(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.exchanges.lock())
    }
}

impl Model for Recorded {
    fn info(&self) -> &ModelInfo {
        self.model.info()
    }

    fn context_window(&self) -> BoxFuture<'_, Option<u32>> {
        self.model.context_window()
    }

    fn complete<'a>(
        &'a self,
        request: ModelRequest<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        Box::pin(self.exchange(request))
    }
}

fn text_of(message: &Message) -> String {
    match message {
        Message::User(text) => text.clone(),
        Message::Assistant(reply) => reply.text(),
        other => panic!("no tool is on offer, but the request has {other:?}"),
    }
}

/// A message of about 150 tokens with nothing in it to remember.
fn small_talk(day: &str) -> String {
    let talk = format!("On {day} the weather was mild, and there was nothing else to report. ");
    format!("{}Reply with only the word OK.", talk.repeat(9))
}

/// There are no deadlines: a busy machine slows the model many times over, and the cap on replies bounds its work.
#[tokio::test]
async fn a_conversation_is_compacted_and_goes_on_after_a_stop_and_after_a_refusal() {
    let Some(server) = LlamaServer::start_repeatable(WINDOW) else { return };
    let provider = Provider::builder("llama", Wire::ChatCompletions, server.base_url());
    // Only the server says how large the window is.
    let model = provider.build().unwrap().model(LlamaServer::MODEL).with_max_tokens(128);
    let model = Recorded {
        model: Arc::new(model),
        exchanges: Arc::default(),
        story_has_begun: Arc::default(),
    };
    let folder = tempfile::tempdir().unwrap();
    let builder = Runtime::builder(SqliteStore::in_memory().unwrap());
    let builder = builder.agent(Agent::new("main", folder.path())).model(model.clone());
    let runtime = builder.build().await.unwrap();
    runtime.open(&Conversation::default()).await.unwrap();
    let say = async |text: &str| runtime.say(&parent(), text, None).await.unwrap();
    let answer = async |text: &str| {
        let result = runtime.wait(&say(text).await).await.unwrap();
        assert_eq!(result.status, Status::Success, "{:?}", result.error);
        result
    };

    let rule = format!("Remember this: my cat is called {FACT}. Reply with only the word OK.");
    answer(&rule).await;
    let mut days = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"].into_iter();
    let mut warnings = String::new();
    while !warnings.contains("summarised") {
        let day = days.next().expect("the window never filled");
        warnings = answer(&small_talk(day)).await.warnings.concat();
    }
    let exchanges = model.take();
    assert!(exchanges.iter().all(|exchange| exchange.answer.is_ok()), "a request did not fit");
    let summaries: Vec<_> = exchanges.iter().filter(|exchange| exchange.is_for_summary).collect();
    assert!(summaries[0].mentions(&rule));
    let summary = summaries.last().unwrap().answer.clone().unwrap();
    assert_has(&summary.to_lowercase(), FACT);
    assert_has(&exchanges.last().unwrap().sent[0], summary.lines().next().unwrap());

    let story = say(STORY).await;
    model.story_has_begun.notified().await;
    assert_eq!(runtime.kill(&story).await.unwrap().status, Status::Killed);
    assert_has(&answer(QUESTION).await.output.to_lowercase(), FACT);
    let next = model.take().pop().unwrap();
    assert!(!next.mentions("lighthouse"), "the stopped message was sent again");
    assert!(!next.sent.contains(&rule), "the fact did not come from the summary");

    let too_large = say(&"A heron stood by the river. ".repeat(400)).await;
    assert_eq!(runtime.wait(&too_large).await.unwrap().reason, Some(Reason::Provider));
    assert_eq!(model.take().pop().unwrap().answer, Err(ModelErrorKind::ContextOverflow));
    assert_has(&answer(QUESTION).await.output.to_lowercase(), FACT);
    assert!(model.take().iter().all(|exchange| !exchange.mentions("heron")));
    runtime.shutdown().await;
}
