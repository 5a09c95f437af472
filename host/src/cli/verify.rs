//! `steward verify`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::terminal::{inert, say};
use crate::exchange::{Finding, KeyUsed, Party, SignedExchange};
use crate::files;

#[derive(Args)]
pub struct Verify {
    /// An exchange, as `steward exchange` writes it
    file: PathBuf,
    /// The person server's JWKS, in place of the keys in the file; repeat it for more
    #[arg(long, value_name = "FILE")]
    person_server_keys: Vec<PathBuf>,
    /// The supervision server's JWKS, in place of the keys in the file; repeat it for more
    #[arg(long, value_name = "FILE")]
    supervisor_keys: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Jwks {
    keys: Vec<Value>,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        let mut exchange: SignedExchange = read_json(&self.file, "an exported exchange")?;
        ensure!(!exchange.requests.is_empty(), "not verified: its requests were removed");
        use_keys(&mut exchange.person_server, &self.person_server_keys)?;
        use_keys(&mut exchange.supervisor, &self.supervisor_keys)?;

        let findings = exchange.check();
        // The exit status is the verdict, so a reader that stops early must not turn it to success.
        let printed = self.print(&exchange, &findings);
        let failures: Vec<_> = (findings.iter())
            .filter_map(|Finding { part, outcome }| {
                outcome.as_ref().err().map(|cause| inert(&format!("{part}: {cause}")))
            })
            .collect();
        ensure!(failures.is_empty(), "not verified: {}", failures.join("; "));
        printed
    }

    fn print(&self, exchange: &SignedExchange, findings: &[Finding]) -> Result<()> {
        for Finding { part, outcome } in findings {
            let line = match outcome {
                Ok(KeyUsed { issuer, kid, thumbprint }) if kid == thumbprint => {
                    format!("ok      {part}: signed by {issuer}, key {kid}")
                }
                Ok(KeyUsed { issuer, kid, thumbprint }) => {
                    format!("ok      {part}: signed by {issuer}, key {thumbprint} (kid {kid})")
                }
                Err(cause) => format!("FAILED  {part}: {cause}"),
            };
            say!("{}", inert(&line));
        }
        if findings.iter().any(|finding| finding.outcome.is_err()) {
            return Ok(());
        }
        match &exchange.decision {
            Some(decision) => say!("\nThe decision: {}", inert(&decision.body)),
            None => say!("\nThe file holds no decision."),
        }
        if exchange.has_loose_replies() {
            say!("\nNot proved: that the agent's replies belong to this act.");
        }
        for (party, supplied, flag) in [
            (&exchange.person_server, &self.person_server_keys, "--person-server-keys"),
            (&exchange.supervisor, &self.supervisor_keys, "--supervisor-keys"),
        ] {
            if supplied.is_empty() {
                say!("\nNot proved: that these keys belong to {}.", inert(&party.issuer));
                say!(
                    "They came from the file itself. Compare the thumbprints above, or pass {flag}."
                );
            }
        }
        Ok(())
    }
}

fn use_keys(party: &mut Party, files: &[PathBuf]) -> Result<()> {
    if !files.is_empty() {
        party.keys.clear();
    }
    for file in files {
        party.keys.extend(read_json::<Jwks>(file, "a JWKS")?.keys);
    }
    Ok(())
}

fn read_json<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    serde_json::from_str(&files::read_text(path)?)
        .with_context(|| format!("`{}` is not {what}", path.display()))
}
