//! A person server, for the demo, `steward try`, scenarios and the benchmark.

mod actor;
mod client;

pub use actor::{Actor, Outgoing, token};
pub use client::{Client, Received};
