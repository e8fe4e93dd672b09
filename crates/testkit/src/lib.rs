#![doc = include_str!("../README.md")]

#[cfg(feature = "discord")]
pub mod discord;
mod gate;
#[cfg(all(unix, feature = "postgres"))]
mod postgres;
mod reply;
mod request;
mod script;
mod scripted_model;
mod seed;
mod server;

pub use gate::Gate;
#[cfg(all(unix, feature = "postgres"))]
pub use postgres::PostgresServer;
pub use reply::Reply;
pub use request::Request;
pub use scripted_model::ScriptedModel;
#[cfg(feature = "proptest")]
pub use seed::proptest_config;
pub use seed::test_seed;
pub use server::MockServer;
