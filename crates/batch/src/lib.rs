#![doc = include_str!("../README.md")]

mod batch;
mod builder;
mod defaults;
mod error;
mod job;
mod lines;
mod pages;
mod results;
mod unread;
mod window;

pub use batch::Batch;
pub use builder::BatchBuilder;
pub use error::{BatchError, TaskError};
pub use results::{Finished, Results, Summary};
