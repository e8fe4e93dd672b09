use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use subagent_protocol::{Stop, Usage};

use super::call_deltas::{self, CallDelta};
use crate::draft::{Draft, Kind, Piece, extend_field};
use crate::failure::Failure;
use crate::stream::{Text, parse};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Chunk<'a> {
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Counts>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Choice<'a> {
    delta: Option<Delta<'a>>,
    finish_reason: Text<'a>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    /// A string, or from Mistral a list of [`ContentPart`]s.
    content: Option<&'a RawValue>,
    refusal: Text<'a>,
    reasoning: Text<'a>,
    reasoning_content: Text<'a>,
    reasoning_details: Option<Vec<&'a RawValue>>,
    tool_calls: Option<Vec<CallDelta<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ContentPart<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    thinking: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_cache_hit_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheCounts>,
    // OpenRouter's keys. Other servers give them other shapes.
    #[serde(default)]
    cost: Value,
    #[serde(default)]
    cost_details: Value,
    #[serde(default)]
    is_byok: Value,
}

#[derive(Default, Deserialize)]
struct CacheCounts {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

pub(crate) fn decode(data: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let chunk: Chunk = parse(data)?;
    let choice = chunk.choices.into_iter().flatten().next().unwrap_or_default();
    if let Some(error) = chunk.error.or(choice.error) {
        return Err(Failure::from_event(error.get()));
    }
    if let Some(counts) = chunk.usage {
        draft.usage = usage(counts);
    }
    if let Some(delta) = choice.delta {
        apply(delta, draft)?;
    }
    if !choice.finish_reason.is_empty() {
        draft.stop = Some(stop(&choice.finish_reason)?);
    }
    Ok(())
}

fn apply(delta: Delta<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
    draft.bytes += delta.reasoning.len().max(delta.reasoning_content.len());
    if !delta.reasoning_content.is_empty() {
        extend_field(&mut draft.leading_block, "reasoning_content", &delta.reasoning_content);
    }
    for detail in delta.reasoning_details.into_iter().flatten() {
        draft.bytes += detail.get().len();
        add_detail(&mut draft.leading_block["reasoning_details"], parse(detail.get())?);
    }
    draft.refuse(&delta.refusal);
    if let Some(content) = delta.content {
        add_content(content.get(), draft)?;
    }
    delta.tool_calls.into_iter().flatten().try_for_each(|call| call_deltas::apply(call, draft))
}

fn add_content(json: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    if !json.starts_with('[') {
        add_text(&parse::<Text>(json)?, draft);
        return Ok(());
    }
    for part in parse::<Vec<ContentPart>>(json)? {
        match &*part.r#type {
            "" | "text" => add_text(&part.text, draft),
            // Thinking shows that the model is at work, but is no part of the answer.
            _ => {
                draft.bytes +=
                    part.thinking.map_or(part.text.len(), |thinking| thinking.get().len())
            }
        }
    }
    Ok(())
}

fn add_text(fragment: &str, draft: &mut Draft<'_>) {
    if !fragment.is_empty() {
        let text = draft.find(Kind::Text, |_| true).unwrap_or_else(|| draft.open(Piece::default()));
        draft.append(text, fragment);
    }
}

/// OpenRouter streams a reasoning block in fragments, and its signature covers the whole.
fn add_detail(details: &mut Value, detail: Map<String, Value>) {
    let Value::Array(list) = details else {
        *details = Value::Array(vec![Value::Object(detail)]);
        return;
    };
    let continues = |last: &&mut Value| {
        !detail.contains_key("data")
            && ["type", "index"].iter().all(|&key| last.get(key) == detail.get(key))
    };
    let Some(last) = list.last_mut().filter(continues) else {
        list.push(Value::Object(detail));
        return;
    };
    for (key, value) in detail {
        match (key.as_str(), value.as_str()) {
            ("text" | "summary" | "signature", Some(more)) => extend_field(last, &key, more),
            _ if value.is_null() => {}
            _ => last[key] = value,
        }
    }
}

fn stop(reason: &str) -> Result<Stop, Failure> {
    let lower = reason.to_ascii_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    if says(&["length", "max_tokens"]) {
        Ok(Stop::OutputCap)
    } else if says(&["error", "abort", "insufficient_system_resource", "malformed"]) {
        Err(Failure::transient("the server gave up on the reply").quoting(reason))
    } else if says(&["filter", "safety", "refusal", "recitation", "prohibited", "sensitive"]) {
        Err(Failure::refused(reason))
    } else {
        Ok(Stop::Finished)
    }
}

fn usage(counts: Counts) -> Usage {
    let cost = cost(&counts);
    let input = counts.prompt_tokens.unwrap_or(0);
    // Gemini counts reasoning only in the total.
    let rest = counts.total_tokens.unwrap_or(0).saturating_sub(input);
    let mut usage = Usage::new(input, counts.completion_tokens.unwrap_or(0).max(rest));
    let cache = counts.prompt_tokens_details.unwrap_or_default();
    usage.cache_read_tokens = cache.cached_tokens.or(counts.prompt_cache_hit_tokens).unwrap_or(0);
    usage.cache_write_tokens = cache.cache_write_tokens.unwrap_or(0);
    usage.cost_usd = cost;
    usage
}

/// With the user's own key for the provider behind it, OpenRouter's `cost` is only its fee.
fn cost(counts: &Counts) -> Option<f64> {
    let mut cost = counts.cost.as_f64()?;
    if counts.is_byok == true {
        cost += counts.cost_details["upstream_inference_cost"].as_f64()?;
    }
    (cost >= 0.0).then_some(cost)
}
