//! Turns a prompt into a reply, one token at a time.

use std::fmt::Display;
use std::path::Path;

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use subagent_protocol::{ModelError, ModelErrorKind, Part, Sampling, Stop, Usage};

use crate::network::Network;
use crate::reply::{ReplyBuilder, UnreadableCall};
use crate::sample::{looping_token, sample};
use crate::vocabulary::{Control, Segment, Vocabulary};

/// How many prompt tokens are read between two looks at whether anyone still listens.
const CHUNK: usize = 256;
/// The longest token's bytes. It bounds the text that can fit, so that more is refused unread.
const LONGEST_TOKEN: usize = 128;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) context_window: u32,
    pub(crate) max_output_tokens: u32,
}

pub(crate) struct Request {
    pub(crate) prompt: Vec<Segment>,
    pub(crate) may_call_tools: bool,
    pub(crate) sampling: Sampling,
}

#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) parts: Vec<Part>,
    pub(crate) stop: Stop,
    pub(crate) usage: Usage,
}

/// Whoever waits for a reply.
pub(crate) trait Listener {
    fn text(&self, text: String);
    fn is_gone(&self) -> bool;
}

pub(crate) struct Engine {
    network: Network,
    vocabulary: Vocabulary,
    limits: Limits,
}

impl Engine {
    pub(crate) fn load(
        config: &Path,
        tokenizer: &Path,
        weights: &Path,
        limits: Limits,
    ) -> Result<Self, ModelError> {
        let config = load_file(config, |bytes| serde_json::from_slice(&bytes))?;
        let vocabulary = load_file(tokenizer, |bytes| Vocabulary::parse(&bytes))?;
        let network = load_file(weights, |bytes| {
            let weights = VarBuilder::from_buffered_safetensors(bytes, DType::F32, &Device::Cpu)?;
            Network::new(config, &weights, limits.context_window as usize)
        })?;
        Ok(Self { network, vocabulary, limits })
    }

    pub(crate) fn generate(
        &mut self,
        request: &Request,
        listener: &impl Listener,
    ) -> Result<Output, ModelError> {
        let prompt = self.encode(&request.prompt)?;
        let room = self.limits.context_window as usize - prompt.len();
        let cap = room.min(self.limits.max_output_tokens as usize);
        let Self { network, vocabulary, .. } = self;
        let reused = network.rewind_to(&prompt);
        let mut read = |tokens: &[u32]| {
            let mut logits = Vec::new();
            for chunk in tokens.chunks(CHUNK) {
                if listener.is_gone() {
                    return Err(failed("the call was given up"));
                }
                logits = network.read(chunk).map_err(failed)?;
            }
            Ok(logits)
        };

        let mut logits = read(&prompt[reused..])?;
        let mut reply = ReplyBuilder::default();
        let mut decode = vocabulary.decoder();
        let mut generated = Vec::new();
        let stop = loop {
            rule_out_controls(&mut logits, vocabulary, request.may_call_tools, reply.in_call());
            // A call's arguments, such as a file's content, may have good reason to repeat.
            if let Some(id) = looping_token(&generated).filter(|_| !reply.in_call()) {
                rule_out(&mut logits, id);
            }
            let token = sample(&logits, request.sampling, rand::random())
                .ok_or_else(|| failed("no token has a score"))?;
            generated.push(token);
            if token == vocabulary.id(Control::EndOfText) {
                reply.close_call()?;
                break Stop::Finished;
            } else if token == vocabulary.id(Control::OpenCall) {
                reply.open_call();
            } else if token == vocabulary.id(Control::CloseCall) {
                reply.close_call()?;
            } else if let Some(piece) = decode(token).map_err(failed)?
                && let Some(visible) = reply.push(&piece)
            {
                listener.text(visible);
            }
            if generated.len() >= cap {
                break Stop::OutputCap;
            }
            logits = read(&[token])?;
        };
        let mut usage = Usage::new(prompt.len() as u64, generated.len() as u64);
        usage.cache_read_tokens = reused as u64;
        Ok(Output { parts: reply.finish(), stop, usage })
    }

    /// The prompt's tokens, if they leave room for a short reply.
    fn encode(&self, prompt: &[Segment]) -> Result<Vec<u32>, ModelError> {
        let Limits { context_window, max_output_tokens } = self.limits;
        let most = (context_window - max_output_tokens / 8) as usize;
        let bytes = prompt.iter().map(|segment| match segment {
            Segment::Text(text) => text.len(),
            Segment::Control(_) => 1,
        });
        if bytes.sum::<usize>() <= most * LONGEST_TOKEN {
            let tokens = self.vocabulary.encode(prompt).map_err(failed)?;
            if tokens.len() <= most {
                return Ok(tokens);
            }
        }
        let message = format!(
            "the prompt does not fit the local model's window of {context_window} tokens; \
             shorten it, or choose a larger model"
        );
        Err(ModelError::new(ModelErrorKind::ContextOverflow, message))
    }
}

/// Leaves the model only the controls that make sense here.
fn rule_out_controls(logits: &mut [f32], vocabulary: &Vocabulary, may_call: bool, in_call: bool) {
    let is_allowed = |id| {
        id == vocabulary.id(Control::EndOfText)
            || (id == vocabulary.id(Control::OpenCall) && may_call && !in_call)
            || (id == vocabulary.id(Control::CloseCall) && in_call)
    };
    for &id in vocabulary.added_ids().iter().filter(|id| !is_allowed(**id)) {
        rule_out(logits, id);
    }
}

fn rule_out(logits: &mut [f32], id: u32) {
    if let Some(logit) = logits.get_mut(id as usize) {
        *logit = f32::NEG_INFINITY;
    }
}

fn load_file<T, E: Display>(
    path: &Path,
    parse: impl FnOnce(Vec<u8>) -> Result<T, E>,
) -> Result<T, ModelError> {
    let unusable = |cause: &dyn Display| {
        failed(format_args!(
            "cannot load {}: {cause}; delete it to download it again",
            path.display()
        ))
    };
    parse(std::fs::read(path).map_err(|error| unusable(&error))?).map_err(|error| unusable(&error))
}

pub(crate) fn failed(cause: impl Display) -> ModelError {
    ModelError::new(ModelErrorKind::Permanent, format!("the local model failed: {cause}"))
}

impl From<UnreadableCall> for ModelError {
    fn from(_: UnreadableCall) -> Self {
        // Another sample may well be readable.
        Self::new(ModelErrorKind::Transient, "the local model wrote a tool call that names no tool")
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::cell::{Cell, RefCell};

    use super::*;
    use crate::network::tests::tiny_network;
    use crate::vocabulary::tests::{BYTE_VOCABULARY_SIZE, byte_vocabulary};

    /// An engine of noise. It scores only the 256 bytes, so it rambles on until its cap.
    pub(crate) fn tiny_engine() -> Engine {
        let limits = Limits { context_window: 300, max_output_tokens: 16 };
        let network = tiny_network(256, 300);
        Engine { network, vocabulary: byte_vocabulary(), limits }
    }

    pub(crate) fn request(bytes: usize) -> Request {
        let sampling = Sampling::new(Some(0.0), None);
        Request { prompt: vec![Segment::Text("a".repeat(bytes))], may_call_tools: false, sampling }
    }

    #[derive(Default)]
    struct Recorder {
        text: RefCell<String>,
        looks: Cell<usize>,
        leaves_at_look: Option<usize>,
    }

    impl Listener for Recorder {
        fn text(&self, text: String) {
            self.text.borrow_mut().push_str(&text);
        }

        fn is_gone(&self) -> bool {
            self.looks.set(self.looks.get() + 1);
            self.leaves_at_look == Some(self.looks.get())
        }
    }

    #[test]
    fn a_long_reply_is_streamed_and_cut_at_the_cap() {
        let listener = Recorder::default();
        let output = tiny_engine().generate(&request(10), &listener).unwrap();
        assert_eq!((output.stop, output.usage), (Stop::OutputCap, Usage::new(10, 16)));
        assert_eq!(output.parts, [Part::Text(listener.text.take())]);
    }

    #[test]
    fn the_window_bounds_the_prompt_and_the_reply() {
        let (mut engine, listener) = (tiny_engine(), Recorder::default());
        assert_eq!(engine.generate(&request(298), &listener).unwrap().usage.output_tokens, 2);
        for bytes in [299, 10_000_000] {
            let error = engine.generate(&request(bytes), &listener).unwrap_err();
            assert_eq!(error.kind, ModelErrorKind::ContextOverflow);
        }
    }

    #[test]
    fn work_stops_when_the_listener_leaves_and_what_was_read_is_reused() {
        let mut engine = tiny_engine();
        let impatient = Recorder { leaves_at_look: Some(2), ..Recorder::default() };
        engine.generate(&request(280), &impatient).unwrap_err();
        let output = engine.generate(&request(280), &Recorder::default()).unwrap();
        assert_eq!(output.usage.cache_read_tokens, CHUNK as u64);
    }

    #[test]
    fn a_call_can_open_only_when_tools_may_be_called() {
        let vocabulary = byte_vocabulary();
        let allowed = |may_call, in_call| {
            let mut logits = vec![0.0; BYTE_VOCABULARY_SIZE];
            rule_out_controls(&mut logits, &vocabulary, may_call, in_call);
            let ids = vocabulary.added_ids().iter().copied();
            ids.filter(|id| logits[*id as usize].is_finite()).collect::<Vec<_>>()
        };
        let [end, open, close] =
            [Control::EndOfText, Control::OpenCall, Control::CloseCall].map(|c| vocabulary.id(c));
        assert_eq!(allowed(false, false), [end]);
        assert_eq!(allowed(true, false), [end, open]);
        assert_eq!(allowed(true, true), [end, close]);
    }
}
