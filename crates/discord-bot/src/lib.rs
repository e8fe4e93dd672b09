#![doc = include_str!("../README.md")]

mod bot;
mod inbox;
mod lanes;
mod menu;
mod typing;

pub use bot::{Bot, BotError};
