//! What the commands that run a policy print.

use anyhow::Result;
use serde_json::Value;

use crate::cli::terminal::{inert, inert_lines, say};
use crate::scenario::Outcome;

/// Further lines are indented, so that a policy's text cannot pass for another row.
pub fn row(indent: &str, name: &str, text: &str) -> Result<()> {
    for (index, line) in text.lines().enumerate() {
        say!("{indent}{:<12} {}", if index == 0 { name } else { "" }, inert(line));
    }
    Ok(())
}

/// Under the names by which a scenario expects them.
pub fn outcome(indent: &str, outcome: &Outcome) -> Result<()> {
    let mut members = outcome.members();
    members.retain(|_, value| *value != false);
    let first = ["verdict", "message"].map(|name| members.remove_entry(name));
    for (name, value) in first.into_iter().flatten().chain(members) {
        row(indent, &name, &value.as_str().map_or_else(|| value.to_string(), Into::into))?;
    }
    Ok(())
}

pub fn against(name: &str, used: u64, limit: u64, unit: &str) -> Result<()> {
    let percent = 100.0 * used as f64 / limit.max(1) as f64;
    row("", name, &format!("{used} of {limit}{unit} ({percent:.2}%)"))
}

pub fn json(value: &Value) -> Result<()> {
    say!("{}", inert_lines(&serde_json::to_string_pretty(value)?));
    Ok(())
}
