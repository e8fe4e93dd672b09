//! The files of `subagent-providers` that read a stream, and stand-ins for the little that they need of the rest.

#![allow(dead_code, reason = "the rest of their crate is not here")]

#[path = "../../../../crates/providers/src/draft.rs"]
pub(crate) mod draft;
#[path = "../../../../crates/providers/src/failure/mod.rs"]
pub(crate) mod failure;
#[path = "../../../../crates/providers/src/names.rs"]
pub(crate) mod names;
#[path = "../../../../crates/providers/src/sse.rs"]
pub(crate) mod sse;
#[path = "../../../../crates/providers/src/stream.rs"]
pub(crate) mod stream;

#[path = "../../../../crates/providers/src/chat"]
pub(crate) mod chat {
    mod call_deltas;
    mod events;
    pub(crate) use events::decode;
}

#[path = "../../../../crates/providers/src/messages/events.rs"]
pub(crate) mod messages;
#[path = "../../../../crates/providers/src/responses/events.rs"]
pub(crate) mod responses;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wire {
    ChatCompletions,
    Responses,
    Messages,
}

pub(crate) mod stall {
    pub(crate) enum Heard {
        Output,
        UnseenWork,
        KeepAlive,
    }
}

pub(crate) mod call {
    use subagent_protocol::{ModelInfo, ToolSpec};

    use super::Wire;

    type OnText<'a> = &'a (dyn Fn(&str) + Send + Sync);

    pub(crate) struct Call<'a> {
        pub(crate) wire: Wire,
        pub(crate) request: Request<'a>,
        pub(crate) info: ModelInfo,
        pub(crate) cap: Option<u32>,
    }

    pub(crate) struct Request<'a> {
        pub(crate) on_text: OnText<'a>,
        pub(crate) tools: &'a [&'a ToolSpec],
    }

    impl<'a> Call<'a> {
        pub(crate) fn new(wire: Wire, on_text: OnText<'a>) -> Self {
            let request = Request { on_text, tools: &[] };
            Self { wire, request, info: ModelInfo::new("model"), cap: Some(100) }
        }

        pub(crate) fn thinks(&self) -> bool {
            false
        }

        pub(crate) fn has_call_with_id(&self, _id: &str) -> bool {
            false
        }
    }
}

/// Stands for `reqwest::Error`.
#[derive(Debug, thiserror::Error)]
#[error("no request is sent")]
pub(crate) struct Error;

impl Error {
    pub(crate) fn without_url(self) -> Self {
        self
    }
}
