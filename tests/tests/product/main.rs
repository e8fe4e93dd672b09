//! The whole product, through the library.
#![cfg(test)]

mod announces;
mod blocking;
mod budgets;
mod control;
mod permissions;
mod recovery;
mod run_loop;
mod simulation;
mod spawning;
mod support;
mod threads;
mod wires;
mod worker_faults;
