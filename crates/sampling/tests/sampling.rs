//! Model ids as providers spell them, and what each is sent.

use subagent_sampling::{Family, Keys, ModelId, Sampler, Thinking, Tier};

type Sent = (Option<f64>, Option<f64>);

fn balanced(sampler: Sampler, thinking: Option<Thinking>) -> Sent {
    let sampling = sampler.sampling(Tier::Balanced, thinking);
    (sampling.temperature, sampling.top_p)
}

fn assert_sent(ids: &str, thinking: Option<Thinking>, expected: Sent) {
    for id in ids.split_whitespace() {
        assert_eq!(balanced(Sampler::for_model(id), thinking), expected, "{id}");
    }
}

#[test]
fn tiers_scale_over_the_range_to_two_decimals() {
    let tiers = [Tier::Focused, Tier::Balanced, Tier::Creative];
    let temperatures =
        |sampler: Sampler| tiers.map(|tier| sampler.sampling(tier, None).temperature);
    let qwen = Sampler::for_model("qwen3");
    assert_eq!(temperatures(qwen), [0.2, 0.6, 1.0].map(Some));
    assert_eq!(temperatures(Sampler::for_model("gpt-4o")), [0.4, 1.2, 2.0].map(Some));
    assert_eq!(temperatures(qwen.temperature_range(0.1, 0.77)), [0.23, 0.5, 0.77].map(Some));
    assert_eq!(tiers.map(|tier| qwen.sampling(tier, None).top_p), [0.8, 0.9, 0.95].map(Some));
}

#[test]
fn the_id_decides_the_family() {
    let claude = "claude-sonnet-4-5 anthropic/Claude-Opus-4.6 claude-opus-4-20250514
        claude-3-opus-20240229 us.anthropic.claude-haiku-4-5-v1:0";
    assert_sent(claude, None, (Some(0.6), None));
    let openai = "gpt-4o openai/GPT-4.1-mini chatgpt-4o-latest gpt-35-turbo gpt-5-chat-latest
        ft:gpt-4o-mini:acme::1";
    assert_sent(openai, None, (Some(1.2), Some(0.9)));
    let other = "gpt-oss:20b openai/gpt-oss-120b olmo-2 o1x gemini-2.5-pro deepseek-chat 通义 /";
    assert_sent(other, None, (Some(0.6), Some(0.9)));
}

#[test]
fn some_models_never_get_keys() {
    let ids = "o1 o3-mini openai/o4-mini gpt-5 gpt-5.2-codex gemini-3-pro-preview
        google/gemini-3.1-flash deepseek-reasoner claude-opus-4-7 anthropic/claude-opus-4.8";
    assert_sent(ids, None, (None, None));
}

#[test]
fn only_the_older_claude_models_get_a_temperature() {
    let current = "claude-sonnet-5 claude-sonnet-5-5 anthropic/claude-haiku-5.5 claude-fable-5-1
        claude-mythos-preview us.anthropic.claude-opus-5-v1:0 claude-sonnet-latest";
    assert_sent(current, None, (None, None));
    assert_sent("claude-sonnet-4-6 claude-3-5-haiku-latest claude-2.1", None, (Some(0.6), None));
}

#[test]
fn a_version_is_read_wherever_the_id_has_it() {
    for (id, version) in [
        ("claude-3-7-sonnet-20250219", Some((3, 7))),
        ("claude-opus-4-20250514", Some((4, 0))),
        ("anthropic/Claude-Sonnet-5.5", Some((5, 5))),
        ("claude-haiku-4-5@20251001", Some((4, 5))),
        ("claude-mythos-preview", None),
        ("gpt-5.2", None),
    ] {
        assert_eq!(ModelId::new(id).claude_version(), version, "{id}");
    }
    assert_eq!(ModelId::new("openai/gpt-5.6-sol").gpt_version(), Some((5, 6)));
    assert_eq!(ModelId::new("gpt-oss-120b").gpt_version(), None);
}

#[test]
fn thinking_removes_the_keys_of_claude_and_deepseek_only() {
    assert_sent("claude-sonnet-4-5 deepseek-chat", Some(Thinking::Low), (None, None));
    assert_sent("claude-sonnet-4-5", Some(Thinking::Off), (Some(0.6), None));
    assert_sent("qwen3", Some(Thinking::High), (Some(0.6), Some(0.9)));
}

#[test]
fn overrides_beat_the_wire_which_beats_the_id() {
    let relayed = Sampler::for_model("gpt-4o").anthropic_wire(true);
    assert_eq!(balanced(relayed, None), (Some(0.6), None));
    assert_eq!(balanced(relayed, Some(Thinking::Adaptive)), (None, None));
    let overridden = Sampler::for_model("big").family(Family::OpenAi).anthropic_wire(true);
    assert_eq!(balanced(overridden, None), (Some(1.2), Some(0.9)));
    assert_eq!(balanced(overridden.keys(Keys::None), None), (None, None));
    assert_eq!(balanced(Sampler::for_model("o3").keys(Keys::TopP), None), (None, Some(0.9)));
}

#[test]
fn every_listed_name_parses() {
    assert!(Family::NAMES.iter().all(|name| Family::from_name(name).is_some()));
    assert!(Keys::NAMES.iter().all(|name| Keys::from_name(name).is_some()));
    assert_eq!(Family::from_name(" OpenAI "), Some(Family::OpenAi));
    assert_eq!(Keys::from_name("top_k"), None);
}
