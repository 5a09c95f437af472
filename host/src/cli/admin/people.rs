//! `steward admin person` and `steward admin review`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::call::{Call, Pages};
use crate::files;

#[derive(Subcommand)]
pub enum Person {
    /// List people
    List {
        #[arg(long)]
        issuer: Option<String>,
        #[arg(long)]
        subject: Option<String>,
        #[arg(long, value_name = "ID")]
        tenant: Option<i64>,
        #[command(flatten)]
        pages: Pages,
    },
    /// Show a person
    Show { id: i64 },
    /// Replace the attributes that policies are told of a person
    SetAttributes {
        id: i64,
        /// A file that holds a JSON object
        file: PathBuf,
    },
    /// Link a person to an account
    Link { id: i64, account: i64 },
    /// Unlink a person from their account
    Unlink { id: i64 },
    /// List a person's remembered answers
    Remembered {
        id: i64,
        #[command(flatten)]
        pages: Pages,
    },
    /// Revoke a remembered answer
    Revoke { id: i64, answer: i64 },
    /// Print all that is held of a person, as JSON Lines
    Export { id: i64 },
    /// Erase a person, with their journal and their own policies
    Erase {
        id: i64,
        /// Go ahead; it cannot be undone
        #[arg(long)]
        yes: bool,
    },
}

pub fn read_object(path: &Path) -> Result<Map<String, Value>> {
    serde_json::from_str(&files::read_text(path)?)
        .with_context(|| format!("`{}` is not a JSON object", path.display()))
}

impl Person {
    pub fn call(self) -> Result<Call> {
        let link = |id: i64, account: Option<i64>| {
            Call::new(Method::PUT, &[&"people", &id, &"account"])
                .json(json!({ "account": account }))
        };
        Ok(match self {
            Self::List { issuer, subject, tenant, pages } => Call::get(&[&"people"])
                .query(json!({ "issuer": issuer, "subject": subject, "tenant": tenant }))
                .list(
                    pages,
                    &["id", "issuer", "subject", "tenant", "connected", "account", "last_at"],
                ),
            Self::Show { id } => Call::get(&[&"people", &id]),
            Self::SetAttributes { id, file } => {
                Call::new(Method::PUT, &[&"people", &id, &"attributes"]).json(read_object(&file)?)
            }
            Self::Link { id, account } => link(id, Some(account)),
            Self::Unlink { id } => link(id, None),
            Self::Remembered { id, pages } => Call::get(&[&"people", &id, &"remembered"])
                .list(pages, &["id", "at", "answer", "agent", "mission_s256", "description"]),
            Self::Revoke { id, answer } => Call::delete(&[&"people", &id, &"remembered", &answer]),
            Self::Export { id } => Call::get(&[&"people", &id, &"export"]).lines(),
            Self::Erase { id, yes } => {
                ensure!(yes, "erasing a person cannot be undone; add `--yes` to go ahead");
                Call::delete(&[&"people", &id])
            }
        })
    }
}

#[derive(Subcommand)]
pub enum Review {
    /// List the reviews that wait for you
    List {
        #[arg(long)]
        queue: Option<String>,
        /// While there is none, wait up to this long
        #[arg(long, value_name = "SECONDS")]
        wait: Option<u64>,
        #[command(flatten)]
        pages: Pages,
    },
    /// Answer a review
    Answer {
        id: String,
        #[arg(value_parser = ["allow", "deny"])]
        answer: String,
        /// Shown to the policy, and kept in the journal
        #[arg(long)]
        note: Option<String>,
    },
}

impl Review {
    pub fn call(self) -> Call {
        match self {
            Self::List { queue, wait, pages } => {
                Call::get(&[&"reviews"]).query(json!({ "queue": queue, "wait": wait })).list(
                    pages,
                    &[
                        "id",
                        "queue",
                        "binding",
                        "due_at",
                        "act/subject",
                        "act/kind",
                        "note",
                        "act/details",
                    ],
                )
            }
            Self::Answer { id, answer, note } => {
                Call::post(&[&"reviews", &id]).json(json!({ "answer": answer, "note": note }))
            }
        }
    }
}
