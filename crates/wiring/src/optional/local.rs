//! The embedded model.

use std::sync::Arc;

use subagent_local_model::LocalModel;
use subagent_protocol::Model;

use crate::OnDownload;

pub(crate) struct Local(Arc<LocalModel>);

impl Local {
    pub(crate) fn new(on_download: Option<OnDownload>) -> Self {
        let model = LocalModel::new();
        Self(Arc::new(match on_download {
            Some(report) => model.on_download(move |done, total| report(done, total)),
            None => model,
        }))
    }

    pub(crate) fn model(&self) -> Result<Arc<dyn Model>, String> {
        Ok(self.0.clone())
    }

    pub(crate) async fn prepare(&self) -> Result<(), String> {
        self.0.prepare().await.map_err(|error| error.to_string())
    }
}

#[test]
fn the_name_is_the_embedded_models_own() {
    assert_eq!(crate::model_names::LOCAL_NAME, LocalModel::NAME);
}
