//! The effects that get the attachments of a request ready.

use subagent_store::StoreError;

use super::driver::Driver;
use super::interruption::Interruption;
use crate::panics::contain;

impl Driver {
    pub(super) async fn describe_model(&mut self) -> Result<(), Interruption> {
        let asking = async {
            let model = self.model(self.state.model_name()).ok()?;
            contain(async { model.describe().await.inputs }).await.ok()
        };
        // A model that cannot be used says why when it is called.
        let inputs = self.guarded(asking).await?.unwrap_or_default();
        self.state.model_described(inputs);
        Ok(())
    }

    pub(super) async fn load_blobs(&mut self, hashes: Vec<String>) -> Result<(), StoreError> {
        let shared = self.shared();
        let mut blobs = Vec::new();
        for hash in hashes {
            let bytes = shared.retry(|| shared.store.blob(&hash)).await?;
            blobs.push((hash, bytes));
        }
        self.state.blobs_loaded(blobs);
        Ok(())
    }
}
