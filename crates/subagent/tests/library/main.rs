//! The front door, as a program uses it.
#![cfg(test)]

mod asking;
mod clients;
mod examples;
mod lifetime;
mod retrying;
mod upkeep;

use subagent::{Builder, Subagent};
use subagent_testkit::{Reply, Request, ScriptedModel};
use tempfile::TempDir;

/// A scripted model and an empty workspace.
struct World {
    model: ScriptedModel,
    folder: TempDir,
}

impl World {
    fn new(respond: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self { model: ScriptedModel::from_fn(respond), folder: TempDir::new().unwrap() }
    }

    fn saying(text: &'static str) -> Self {
        Self::new(move |_| Reply::text(text))
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn builder(&self) -> Builder {
        Subagent::builder().custom_model(self.model.clone()).workspace(self.folder.path())
    }

    async fn start(&self) -> Subagent {
        self.builder().start().await.unwrap()
    }

    /// The tools that the model was offered last, sorted.
    fn offered(&self) -> Vec<String> {
        let mut tools = self.model.requests().last().unwrap().tools.clone();
        tools.sort();
        tools
    }
}
