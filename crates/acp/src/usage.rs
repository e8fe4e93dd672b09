//! A turn's token counts. The protocol does not say which of them contain which, and harnesses differ.

use serde_json::{Map, Value};
use subagent_protocol::Usage;

/// The name that Gemini CLI gives itself. Its output and its total both leave the thoughts out.
const GEMINI: &str = "gemini-cli";

/// Reads the `usage` of a prompt's response, from the harness that calls itself `agent`.
pub(crate) fn read(counts: &Map<String, Value>, agent: &str) -> Usage {
    let count = |name: &str| counts.get(name).and_then(Value::as_u64).unwrap_or(0);
    let mut usage = Usage::new(count("inputTokens"), count("outputTokens"));
    usage.cache_read_tokens = count("cachedReadTokens");
    usage.cache_write_tokens = count("cachedWriteTokens");
    let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
    let thoughts = count("thoughtTokens");

    // What the total has beyond input and output shows which other counts are not part of those.
    let rest =
        count("totalTokens").checked_sub(usage.input_tokens.saturating_add(usage.output_tokens));
    let (more_input, more_output) = match rest {
        Some(0) if agent == GEMINI => (0, thoughts),
        Some(0) => (0, 0),
        Some(rest) if rest == cached => (cached, 0),
        Some(rest) if rest == thoughts => (0, thoughts),
        _ => (cached, thoughts),
    };
    usage.input_tokens = usage.input_tokens.saturating_add(more_input);
    usage.output_tokens = usage.output_tokens.saturating_add(more_output);
    usage
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_turn_counts_the_same_from_every_harness() {
        // 1,000 tokens in, of which 800 were cached; 50 out, of which 30 were thoughts.
        for (agent, input, output, thoughts, total) in [
            (GEMINI, 1000, 20, Some(30), Some(1020)),
            ("codex-acp", 200, 50, Some(30), Some(1050)),
            ("claude-agent-acp", 200, 50, None, Some(1050)),
            ("all apart", 200, 20, Some(30), Some(1050)),
            ("all within", 1000, 50, Some(30), Some(1050)),
            ("thoughts apart", 1000, 20, Some(30), Some(1050)),
            ("no total", 200, 20, Some(30), None),
        ] {
            let counts = json!({
                "inputTokens": input, "outputTokens": output, "cachedReadTokens": 800,
                "thoughtTokens": thoughts, "totalTokens": total,
            });
            let usage = read(counts.as_object().unwrap(), agent);
            let read = [usage.input_tokens, usage.cache_read_tokens, usage.output_tokens];
            assert_eq!(read, [1000, 800, 50], "{agent}");
        }
    }
}
