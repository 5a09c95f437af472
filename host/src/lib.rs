//! Steward, an AAuth supervision server. The `steward` command is its interface; this library
//! is that command's insides and promises no stability.

pub mod accounts;
pub mod cache;
pub mod cli;
pub mod clock;
pub mod config;
pub mod discovery;
pub mod encoding;
pub mod environment;
pub mod exchange;
pub mod files;
pub mod http;
pub mod journal;
pub mod keyed_lock;
pub mod limits;
pub mod metrics;
#[cfg(test)]
mod mutation;
pub mod policy;
pub mod protocol;
pub mod rate;
pub mod sandbox;
pub mod scenario;
pub mod signature;
pub mod simulator;
pub mod store;
pub mod supervise;
pub mod tls;
