//! Schemas, the reading of calls, and tools made of closures.
#![cfg(test)]

mod read;
mod schema;
mod tool;
