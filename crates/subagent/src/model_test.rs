//! One real exchange with a model, to see whether it can work as an agent.

use std::borrow::Cow;
use std::time::Instant;

use serde::Serialize;
use serde_json::{Value, json};
use subagent_protocol::{
    Message, Model, ModelError, ModelErrorKind, ModelReply, ModelRequest, Stop, Tier, ToolResult,
    ToolSpec, excerpt,
};

use crate::{Result, Subagent};

const SYSTEM: &str = "Use your tool to answer. Never guess.";
const QUESTION: &str = "How many pears are in stock?";
const TOOL: &str = "count_stock";
/// A number that a model cannot know without reading the tool's result.
const STOCK: &str = "731";
/// Room for some reasoning, and a bound on what a test costs.
const MAX_OUTPUT_TOKENS: u32 = 4096;

/// How [`Subagent::test_model`] came out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ModelTest {
    /// The model, as `provider/id`.
    pub model: String,
    /// What is wrong and what to do. It is `None` if the model passed.
    pub problem: Option<String>,
    /// What the provider had to change, such as a parameter that the model refused.
    pub warnings: Vec<String>,
    /// The tokens of the requests, as far as the server counted them.
    pub input_tokens: u64,
    /// The tokens of the replies, as far as the server counted them.
    pub output_tokens: u64,
    /// How long the exchange took.
    pub seconds: f64,
}

impl Subagent {
    /// Asks a model a question that needs a tool call, answers the call, and checks that the reply uses the result.
    ///
    /// Without a `name`, it tests the model of the first agent. That takes two requests, which the provider bills.
    /// A passing fault is tried once more, and nothing is stored. It is an error if the name is unknown or its key is missing.
    pub async fn test_model(&self, name: Option<&str>) -> Result<ModelTest> {
        let planner = self.runtime().planner();
        let agent = planner.agent(None)?;
        let usual = agent.models.first().map(String::as_str).or(planner.default_model());
        let model = planner.model(&agent.id, name.or(usual).unwrap_or_default())?;
        let mut test = ModelTest { model: model.info().name.clone(), ..ModelTest::default() };
        self.prepare_model(&test.model).await?;
        let started = Instant::now();
        if let Err(fault) = exchange(model.as_ref(), &mut test).await {
            test.problem = Some(self.runtime().secrets().mask(&fault.to_string()).into());
        }
        test.seconds = started.elapsed().as_secs_f64();
        Ok(test)
    }
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("the request failed: {0}")]
    Request(ModelError),
    #[error("it called the tool, but the request with the tool's result failed: {0}")]
    ResultRefused(ModelError),
    #[error(
        "its reply was cut off at the output cap; raise maxTokens, or the server's context size"
    )]
    CutOff,
    #[error(
        "it answered {0:?} and called no tool; choose a model that is trained for tools, \
         and see that its server parses tool calls"
    )]
    NoCall(String),
    #[error("it made the call {0:?}, which does not fit the tool; choose a stronger model")]
    BadCall(String),
    #[error(
        "it answered {0:?}, without the number in the tool's result; choose a stronger model, \
         or see that the server's chat template shows tool results"
    )]
    ResultUnused(String),
}

async fn exchange(model: &dyn Model, test: &mut ModelTest) -> Result<(), Fault> {
    let mut messages = vec![Cow::Owned(Message::User(QUESTION.into()))];
    let reply = ask(model, &messages, test).await.map_err(Fault::Request)?;
    if reply.stop == Stop::OutputCap {
        return Err(Fault::CutOff);
    }
    let mut results = Vec::new();
    for call in reply.message.tool_calls() {
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        if call.name != TOOL || !arguments["item"].is_string() {
            return Err(Fault::BadCall(excerpt(&format!("{} {}", call.name, call.arguments), 200)));
        }
        let result = ToolResult::ok(&call.id, format!("{STOCK} in stock"));
        results.push(Cow::Owned(Message::Tool(result)));
    }
    if results.is_empty() {
        return Err(Fault::NoCall(excerpt(&reply.message.text(), 200)));
    }
    messages.push(Cow::Owned(Message::Assistant(reply.message)));
    messages.extend(results);

    let reply = ask(model, &messages, test).await.map_err(Fault::ResultRefused)?;
    let answer = reply.message.text();
    if answer.contains(STOCK) {
        return Ok(());
    }
    if reply.stop == Stop::OutputCap {
        return Err(Fault::CutOff);
    }
    Err(Fault::ResultUnused(excerpt(&answer, 200)))
}

async fn ask(
    model: &dyn Model,
    messages: &[Cow<'_, Message>],
    test: &mut ModelTest,
) -> Result<ModelReply, ModelError> {
    let tool = ToolSpec::new(TOOL, "Counts how many of an item are in stock.").parameters(json!({
        "type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"],
    }));
    let tools = [&tool];
    let mut request = ModelRequest::new(SYSTEM, messages);
    request.tools = &tools;
    request.tier = Tier::Focused;
    request.max_output_tokens = Some(MAX_OUTPUT_TOKENS);
    let reply = match model.complete(request).await {
        // llama-server, for one, may close a kept connection just as it is used again.
        Err(error) if error.kind == ModelErrorKind::Transient => model.complete(request).await?,
        reply => reply?,
    };
    let usage = reply.usage.unwrap_or_default();
    test.input_tokens += usage.input_tokens;
    test.output_tokens += usage.output_tokens;
    for warning in &reply.warnings {
        if !test.warnings.contains(warning) {
            test.warnings.push(warning.clone());
        }
    }
    Ok(reply)
}
