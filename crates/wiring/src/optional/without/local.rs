use std::sync::Arc;

use subagent_protocol::Model;

use crate::OnDownload;

pub(crate) struct Local;

impl Local {
    pub(crate) fn new(_: Option<OnDownload>) -> Self {
        Self
    }

    pub(crate) fn model(&self) -> Result<Arc<dyn Model>, String> {
        Err("this build has no embedded model; choose one with --model or agents.defaults.model, \
             or build with `--features local-model`"
            .into())
    }

    pub(crate) async fn prepare(&self) -> Result<(), String> {
        self.model().map(drop)
    }
}
