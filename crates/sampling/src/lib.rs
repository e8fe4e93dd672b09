#![doc = include_str!("../README.md")]

mod model_id;
mod sampler;
mod tier;

pub use model_id::ModelId;
pub use sampler::{Family, Keys, Sampler};
pub use subagent_protocol::{Sampling, Thinking, Tier};
pub use tier::{Language, label, nearest_tier, temperature_ratio, top_p_ratio};
