//! `steward admin tenant`, `person-server` and `server`

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::json;

use super::call::{Call, Pages};
use super::people::read_object;

#[derive(Subcommand)]
pub enum Tenant {
    /// List tenants
    List(Pages),
    /// Show a tenant
    Show { id: i64 },
    /// Add a tenant
    Add {
        /// Its person server
        issuer: String,
        /// The `tenant` that the person server sends
        name: String,
        /// Members connect without confirming
        #[arg(long)]
        auto_connect: bool,
        /// Members may bring their own policy
        #[arg(long)]
        own_policies: bool,
    },
    /// Change a tenant's switches
    Set {
        id: i64,
        /// Whether members connect without confirming
        #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
        auto_connect: Option<bool>,
        /// Whether members may bring their own policy
        #[arg(long, value_name = "BOOL")]
        own_policies: Option<bool>,
    },
    /// Remove a tenant that has no accounts, components or bindings
    Remove { id: i64 },
}

impl Tenant {
    pub fn call(self) -> Call {
        match self {
            Self::List(pages) => Call::get(&[&"tenants"])
                .list(pages, &["id", "issuer", "name", "auto_connect", "own_policies"]),
            Self::Show { id } => Call::get(&[&"tenants", &id]),
            Self::Add { issuer, name, auto_connect, own_policies } => Call::post(&[&"tenants"]).json(
                json!({ "issuer": issuer, "name": name, "auto_connect": auto_connect, "own_policies": own_policies }),
            ),
            Self::Set { id, auto_connect, own_policies } => Call::new(Method::PATCH, &[&"tenants", &id])
                .json(json!({ "auto_connect": auto_connect, "own_policies": own_policies })),
            Self::Remove { id } => Call::delete(&[&"tenants", &id]),
        }
    }
}

#[derive(Subcommand)]
pub enum PersonServer {
    /// List person servers
    List(Pages),
    /// Add a person server, or replace the one with that issuer
    Add {
        issuer: String,
        /// Shown when a connect is confirmed
        #[arg(long)]
        name: Option<String>,
        #[arg(long, default_value = "confirm", value_parser = ["confirm", "auto"])]
        connect: String,
        /// Pinned keys; without it they are discovered
        #[arg(long, value_name = "FILE")]
        jwks_file: Option<PathBuf>,
    },
    /// Remove a person server; its people's records stay
    Remove { issuer: String },
}

impl PersonServer {
    pub fn call(self) -> Result<Call> {
        Ok(match self {
            Self::List(pages) => Call::get(&[&"person-servers"])
                .list(pages, &["issuer", "name", "connect", "pinned_keys", "configured"]),
            Self::Add { issuer, name, connect, jwks_file } => {
                let jwks = jwks_file.as_deref().map(read_object).transpose()?;
                Call::post(&[&"person-servers"]).json(
                    json!({ "issuer": issuer, "name": name, "connect": connect, "jwks": jwks }),
                )
            }
            Self::Remove { issuer } => {
                Call::delete(&[&"person-servers"]).query(json!({ "issuer": issuer }))
            }
        })
    }
}

#[derive(Args)]
pub struct Server {
    /// Whether any person server is accepted, for each person who confirms
    #[arg(long, value_name = "BOOL")]
    open_to_all: Option<bool>,
}

impl Server {
    pub fn call(self) -> Call {
        match self.open_to_all {
            Some(open) => {
                Call::new(Method::PATCH, &[&"server"]).json(json!({ "open_to_all": open }))
            }
            None => Call::get(&[&"server"]),
        }
    }
}
