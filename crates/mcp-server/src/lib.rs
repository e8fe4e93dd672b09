#![doc = include_str!("../README.md")]

mod calls;
mod handler;
mod progress;
mod server;
mod tools;

pub use server::{McpServer, McpServerError};
