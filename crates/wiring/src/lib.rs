#![doc = include_str!("../README.md")]

mod checks;
mod config;
mod credentials;
mod document;
mod edit;
mod environment;
mod error;
mod model_choice;
mod model_names;
mod model_offer;
mod model_source;
mod optional;
mod reader;
mod sections;
mod services;
mod trust;
mod wanted_servers;
mod wiring;

pub use checks::{Check, Verdict};
pub use config::{Config, Sources};
pub use error::ConfigError;
pub use model_choice::SavedModel;
pub use model_names::ModelNameError;
pub use model_offer::ModelOffer;
pub use sections::discord::{Discord, DiscordTerms};
pub use sections::gateway::Gateway;
pub use services::Services;
pub use trust::{Trust, TrustItem, TrustKind};
pub use wiring::{OnDownload, Wired, Wiring};
