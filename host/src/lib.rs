//! Steward, an AAuth supervision server. The `steward` command is its interface; this library
//! is that command's insides and promises no stability.

pub mod clock;
pub mod encoding;
pub mod policy;
pub mod protocol;
pub mod signature;
pub mod cache;
pub mod config;
pub mod discovery;
pub mod files;
pub mod keyed_lock;
pub mod limits;
pub mod sandbox;
pub mod tls;
pub mod journal;
pub mod store;
pub mod rate;
pub mod supervise;
