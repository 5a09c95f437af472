//! A policy that does what the message's `puppet` member tells it to, legal or not. It uses the
//! raw interface, since the SDK would keep it from misbehaving.
//!
//! `puppet` maps the `name` in a binding's settings to its steps, one for each round so far.

use std::collections::BTreeMap;
use std::hint::black_box;

use bindings::exports::steward::policy::supervisor::Guest;
use bindings::steward::policy::types::{
    Act, Decision, Fact, FactKind, Grant, Request, Setup, Verdict,
};
use bindings::steward::policy::{log, state};
use serde::Deserialize;
use serde_json::{Value, json};

#[allow(unsafe_code, clippy::all, clippy::restriction, reason = "generated code")]
mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        world: "policy",
        additional_derives: [serde::Serialize, serde::Deserialize],
    });

    #[cfg(target_arch = "wasm32")]
    use crate::Puppet;
    #[cfg(target_arch = "wasm32")]
    export!(Puppet with_types_in self);
}

const KEPT_FACTS: usize = 16;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    name: String,
    lookback: Option<u64>,
    /// Pads what `configure` returns to this size.
    prepared_bytes: usize,
}

#[derive(Default, Deserialize)]
struct Extra {
    #[serde(default)]
    puppet: BTreeMap<String, Vec<Step>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    /// Without one it allows all that was asked for.
    verdict: Option<Verdict>,
    /// Denies, with the request and the state as the reason.
    echo: bool,
    why_bytes: usize,
    log_bytes: usize,
    /// Replaces the state with one value of this size, under the empty key.
    value_bytes: Option<usize>,
    /// Grows the memory to this size.
    pages: usize,
    spins: u64,
    recurse: bool,
    trap: bool,
    error: Option<String>,
}

pub struct Puppet;

impl Guest for Puppet {
    fn configure(settings: String) -> Result<Setup, String> {
        let Settings { name, lookback, prepared_bytes } = parse(settings.as_bytes())?;
        let mut prepared = name.into_bytes();
        prepared.resize(prepared.len().max(prepared_bytes), 0);
        Ok(Setup { prepared, lookback_seconds: lookback })
    }

    fn decide(prepared: Vec<u8>, request: Request) -> Result<Decision, String> {
        let mut step = step(&prepared, &request.extra, request.rounds.len())?;
        let verdict = if step.echo {
            let (count, facts) = history()?;
            let seen = json!({ "request": request, "count": count, "facts": facts });
            Verdict::Deny(Some(seen.to_string()))
        } else {
            step.verdict.take().unwrap_or_else(|| allow_all(request.act))
        };
        let why = (step.why_bytes > 0).then(|| "w".repeat(step.why_bytes));
        step.misbehave()?;
        Ok(Decision { verdict, why })
    }

    fn observe(prepared: Vec<u8>, fact: Fact) -> Result<(), String> {
        let step = step(&prepared, &fact.extra, 0)?;
        let (count, mut facts) = history()?;
        facts.push(summary(&fact));
        facts.drain(..facts.len().saturating_sub(KEPT_FACTS));
        state::set("history", json!([count + 1, facts]).to_string().as_bytes(), None);
        step.misbehave()
    }
}

fn parse<T: for<'a> Deserialize<'a>>(json: &[u8]) -> Result<T, String> {
    serde_json::from_slice(json).map_err(|error| error.to_string())
}

/// The last step stands for all later rounds.
fn step(prepared: &[u8], extra: &str, round: usize) -> Result<Step, String> {
    let name = prepared.split(|byte| *byte == 0).next().unwrap_or_default();
    let mut scripts = parse::<Extra>(extra.as_bytes())?.puppet;
    let steps = scripts.remove(&*String::from_utf8_lossy(name)).unwrap_or_default();
    Ok(steps.into_iter().take(round + 1).next_back().unwrap_or_default())
}

/// How many facts were observed, and the latest of them.
fn history() -> Result<(u64, Vec<String>), String> {
    state::get("history").map_or(Ok((0, Vec::new())), |bytes| parse(&bytes))
}

fn summary(fact: &Fact) -> String {
    let words = match &fact.kind {
        FactKind::Decided(decided) => json!(["decided", decided.outcome, decided.basis]),
        FactKind::Resolved(resolved) => json!(["resolved", resolved.answer, resolved.chosen]),
        FactKind::MissionApproved(_) => json!(["approved"]),
        FactKind::MissionEnded(ended) => json!(["ended", ended.reason]),
        FactKind::Event(name) => json!([name]),
    };
    let words = words.as_array().into_iter().flatten().filter_map(Value::as_str);
    words.chain(fact.truncated.then_some("truncated")).collect::<Vec<_>>().join(" ").to_lowercase()
}

fn allow_all(act: Act) -> Verdict {
    let (tools, resources) = match act {
        Act::Proposal(terms) => (terms.tools, terms.resources),
        _ => Default::default(),
    };
    let (scopes, expires_at, description, extra) = Default::default();
    Verdict::Allow(Grant { scopes, expires_at, description, tools, resources, extra })
}

impl Step {
    fn misbehave(&self) -> Result<(), String> {
        if self.log_bytes > 0 {
            log::write(&"l".repeat(self.log_bytes));
        }
        if let Some(bytes) = self.value_bytes {
            state::delete("history");
            state::set("", &vec![0; bytes], None);
        }
        #[cfg(target_arch = "wasm32")]
        {
            use std::arch::wasm32::{memory_grow, memory_size};
            memory_grow::<0>(self.pages.saturating_sub(memory_size::<0>()));
        }
        black_box(self.pages);
        (0..self.spins).for_each(|spin| _ = black_box(spin));
        if self.recurse {
            descend(0);
        }
        if self.trap {
            std::process::abort();
        }
        self.error.clone().map_or(Ok(()), Err)
    }
}

fn descend(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(descend(depth + 1)) + 1 }
}
