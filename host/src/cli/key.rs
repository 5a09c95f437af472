//! `steward key`, and reading the signing keys. The key file holds PEM keys, the oldest first.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};

use super::ConfigFile;
use super::terminal::say;
use crate::config::Config;
use crate::files;
use crate::signature::SigningKey;
use crate::supervise::OwnKeys;

const PEM_END: &str = "-----END PRIVATE KEY-----";

#[derive(Subcommand)]
pub enum Key {
    /// Print the `kid` of each private key, the oldest first
    List(OnKeyFile),
    /// Add a new key. After a reload it is published at once, and signs later
    Rotate(OnKeyFile),
    /// Delete a private key. Its public half stays published
    Remove {
        /// As `steward key list` prints it
        #[arg(allow_hyphen_values = true)]
        kid: String,
        #[command(flatten)]
        on: OnKeyFile,
    },
}

#[derive(Args)]
pub struct OnKeyFile {
    #[command(flatten)]
    config: ConfigFile,
}

impl Key {
    pub fn run(self) -> Result<()> {
        match self {
            Self::List(on) => {
                for (key, _) in read_keys(&on.config.load()?)? {
                    say!("{}", key.kid());
                }
            }
            Self::Rotate(on) => {
                let (config, pem) = (on.config.load()?, SigningKey::generate_pem());
                let held = read_keys(&config)?.into_iter().map(|(_, pem)| pem);
                write_keys(&config, held.chain([pem.clone()]))?;
                let (key, path) = (SigningKey::from_pem(&pem)?, config.signing_key_path());
                say!("Added the key {} to {}.", key.kid(), path.display());
                say!(
                    "Copy that file to any other nodes, and send each node SIGHUP. The key is then"
                );
                say!("published, and signs {} seconds later.", config.signing_key_delay_seconds);
            }
            Self::Remove { kid, on } => {
                let config = on.config.load()?;
                let (removed, kept): (Vec<_>, Vec<_>) =
                    read_keys(&config)?.into_iter().partition(|(key, _)| key.kid() == kid);
                ensure!(!removed.is_empty(), "no such key; `steward key list` prints them");
                ensure!(
                    !kept.is_empty(),
                    "this is the only key; `steward key rotate` adds another"
                );
                write_keys(&config, kept.into_iter().map(|(_, pem)| pem))?;
                say!("Removed the key. A running server lets go of it at the next SIGHUP.");
            }
        }
        Ok(())
    }
}

/// Makes the first key of a server that has none.
pub fn ensure_key(config: &Config) -> Result<()> {
    if config.signing_key.is_none() {
        files::read_or_create_private(&config.signing_key_path(), SigningKey::generate_pem)?;
    }
    Ok(())
}

pub fn own_keys(config: &Config) -> Result<OwnKeys> {
    Ok(OwnKeys {
        held: read_keys(config)?.into_iter().map(|(key, _)| Arc::new(key)).collect(),
        revoked: config.revoked_keys.clone(),
        delay_seconds: config.signing_key_delay_seconds,
    })
}

/// At least one key, each with its text.
fn read_keys(config: &Config) -> Result<Vec<(SigningKey, String)>> {
    let path = config.signing_key_path();
    let (text, source) = match &config.signing_key {
        Some(text) => (text.clone(), "`signing_key`".into()),
        None => (files::read_text(&path)?, path.display().to_string()),
    };
    let keys = text
        .split_inclusive(PEM_END)
        .filter(|part| part.contains("-----BEGIN"))
        .map(|pem| Ok((SigningKey::from_pem(pem)?, format!("{}\n", pem.trim()))))
        .collect::<Result<Vec<_>>>()
        .context(source.clone())?;
    ensure!(!keys.is_empty(), "{source}: not a PEM `PRIVATE KEY`");
    Ok(keys)
}

fn write_keys(config: &Config, pems: impl Iterator<Item = String>) -> Result<()> {
    ensure!(
        config.signing_key.is_none(),
        "the keys come from `signing_key`; change them where that is set"
    );
    files::rewrite_private(&config.signing_key_path(), pems.collect::<String>().as_bytes())
}
