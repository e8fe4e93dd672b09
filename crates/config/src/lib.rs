#![doc = include_str!("../README.md")]

pub use subagent_wiring::*;
