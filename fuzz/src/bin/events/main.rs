//! The input is the body of a streamed reply, which is read as each of the three wires.
//!
//! The decoders are private to `subagent-providers`, so their files are included, which also saves building an HTTP client.

#![no_main]

// `failure` names one type of reqwest's.
extern crate self as reqwest;

mod providers;

use std::sync::Mutex;

use subagent_fuzz::pick;
use subagent_protocol::{ModelError, Part, Stop, Usage};

use providers::*;

#[derive(Debug, PartialEq)]
struct Outcome {
    /// What a person would have seen while it arrived.
    shown: String,
    reply: Result<(Vec<Part>, Stop, Option<Usage>), ModelError>,
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for wire in [Wire::ChatCompletions, Wire::Responses, Wire::Messages] {
        let whole = read(wire, [body]);
        assert_eq!(read(wire, body.chunks(1 + pick(body, 16))), whole, "split, on {wire:?}");
        let Ok((parts, ..)) = &whole.reply else { continue };

        let text_length = |part: &Part| if let Part::Text(text) = part { text.len() } else { 0 };
        assert_eq!(parts.iter().map(text_length).sum::<usize>(), whole.shown.len());
        if !body.contains(&b'\r') {
            let lines: Vec<_> = body.split(|byte| *byte == b'\n').collect();
            for line_end in [&b"\r\n"[..], b"\r"] {
                assert_eq!(read(wire, lines.join(line_end).chunks(1)), whole, "{line_end:?}");
            }
        }
    }
});

fn read<'a>(wire: Wire, chunks: impl IntoIterator<Item = &'a [u8]>) -> Outcome {
    let shown = Mutex::new(String::new());
    let on_text = |text: &str| shown.lock().unwrap().push_str(text);
    let call = call::Call::new(wire, &on_text);
    let mut stream = stream::ReplyStream::new(&call);
    let fed = chunks.into_iter().try_for_each(|chunk| stream.feed(chunk).map(drop));
    let mut reply = fed.and_then(|()| stream.finish()?.into_reply(&call));
    if let Ok((parts, ..)) = &mut reply {
        check_and_clear_ids(parts);
    }
    let reply = reply.map_err(|failure| failure.into_error("model", Vec::new()));
    Outcome { shown: shown.lock().unwrap().clone(), reply }
}

/// Each call needs a name and an id of its own. An id that is made up is random, so none is compared.
fn check_and_clear_ids(parts: &mut [Part]) {
    let mut ids = Vec::new();
    for part in parts {
        if let Part::ToolCall(call) = part {
            assert!(!call.name.is_empty() && !call.id.is_empty() && !ids.contains(&call.id));
            ids.push(std::mem::take(&mut call.id));
        }
    }
}
