//! What this process has done, for Prometheus. Every label has a fixed set of values, and a
//! decision only adds to atomics that were looked up beforehand.

mod instruments;

use std::sync::LazyLock;
use std::time::Duration;

pub use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::journal::{Step, StepResult};
use crate::policy::Basis;
use instruments::{Counters, Histogram};

const ACTS: &[&str] =
    &["permission", "auth_token", "person_token", "proposal", "update", "completion"];
const VERDICTS: &[&str] = &["allow", "deny", "ask", "abandoned"];
const BASES: &[&str] = &["policy", "remembered", "fault", "host"];
const DEFERRALS: &[&str] = &["clarify", "review", "wait", "catch_up"];
const ROLES: &[&str] = &["decider", "guardrail"];
const REFUSALS: &[&str] = &["400", "401", "403", "404", "408", "410", "429", "500"];

const SECONDS: &[f64] =
    &[0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
const FUEL: &[f64] = &[1e4, 3e4, 1e5, 3e5, 1e6, 3e6, 1e7, 3e7, 1e8, 2e8];

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    registry: Registry,
    decisions: Counters<3>,
    deferrals: Counters<2>,
    faults: Counters<1>,
    refusals: Counters<1>,
    latency: Histogram,
    fuel: Histogram,
    commits: Histogram,
    pub pruned_entries: Counter,
}

/// What is measured at the moment of a scrape.
pub struct Levels {
    /// None while the database cannot be read.
    pub pending_acts: Option<u64>,
    pub bindings_behind: u64,
    pub is_healthy: bool,
}

/// What is counted of a step. It is taken before the commit, and counted after it.
#[derive(Clone, Copy)]
pub struct Outcome {
    verdict: &'static str,
    basis: Option<Basis>,
    decider_faulted: bool,
    guardrail_faults: usize,
    /// None when no policy ran.
    fuel: Option<u64>,
}

impl Outcome {
    pub fn of(step: &Step) -> Self {
        let mut faulted = step.runs.iter().map(|run| run.fault.is_some());
        Self {
            verdict: step.result.name(),
            basis: match &step.result {
                StepResult::Closed(closing) => Some(closing.basis),
                StepResult::Open(_) => None,
            },
            decider_faulted: faulted.next().unwrap_or(false),
            guardrail_faults: faulted.filter(|faulted| *faulted).count(),
            fuel: step.runs.iter().map(|run| run.fuel).max(),
        }
    }
}

impl Metrics {
    fn new() -> Self {
        let (mut registry, pruned_entries) = (Registry::with_prefix("steward"), Counter::default());
        registry.register(
            "pruned_entries",
            "Entries that retention deleted",
            pruned_entries.clone(),
        );
        Self {
            decisions: Counters::new(
                &mut registry,
                ("decisions", "Acts that were closed"),
                [("act", ACTS), ("verdict", VERDICTS), ("basis", BASES)],
            ),
            deferrals: Counters::new(
                &mut registry,
                ("deferrals", "Times that an act was left open"),
                [("act", ACTS), ("reason", DEFERRALS)],
            ),
            faults: Counters::new(
                &mut registry,
                ("faults", "Runs of a policy that faulted"),
                [("role", ROLES)],
            ),
            refusals: Counters::new(
                &mut registry,
                ("errors", "Error responses on the person servers' routes"),
                [("status", REFUSALS)],
            ),
            latency: Histogram::new(
                &mut registry,
                ("decision_duration_seconds", "From a verified request to its recorded answer"),
                SECONDS,
            ),
            fuel: Histogram::new(
                &mut registry,
                ("decision_fuel", "Fuel used by the costliest policy that ran on an act"),
                FUEL,
            ),
            commits: Histogram::new(
                &mut registry,
                ("commit_duration_seconds", "One durable write, which many acts may share"),
                SECONDS,
            ),
            pruned_entries,
            registry,
        }
    }

    pub fn note_step(&self, act: &str, outcome: Outcome, took: Duration) {
        let basis = outcome.basis.map(|basis| match basis {
            Basis::Policy => "policy",
            Basis::Remembered => "remembered",
            Basis::Fault => "fault",
            Basis::Host => "host",
        });
        match basis {
            Some(basis) => self.decisions.count([act, outcome.verdict, basis]),
            None => self.deferrals.count([act, outcome.verdict]),
        }
        if outcome.decider_faulted {
            self.faults.count(["decider"]);
        }
        for _ in 0..outcome.guardrail_faults {
            self.faults.count(["guardrail"]);
        }
        if let Some(fuel) = outcome.fuel {
            self.fuel.observe(fuel as f64);
        }
        self.latency.observe(took.as_secs_f64());
    }

    pub fn note_response(&self, status: http::StatusCode) {
        if !status.is_success() {
            self.refusals.count([status.as_str()]);
        }
    }

    pub fn note_commit(&self, took: Duration) {
        self.commits.observe(took.as_secs_f64());
    }

    /// In Prometheus's text format.
    pub fn render(&self, levels: &Levels) -> Result<String, std::fmt::Error> {
        let Levels { pending_acts, bindings_behind, is_healthy } = *levels;
        let (mut gauges, mut text) = (Registry::with_prefix("steward"), String::new());
        for (name, help, value) in [
            ("pending_acts", "Open acts, on all nodes together", pending_acts),
            ("bindings_behind", "Bindings whose `observe` has faulted", Some(bindings_behind)),
            (
                "database_up",
                "1 while the database can be read and written",
                Some(is_healthy.into()),
            ),
        ] {
            if let Some(value) = value {
                gauges.register(name, help, ConstGauge::new(value.cast_signed()));
            }
        }
        encode(&mut text, &self.registry)?;
        encode(&mut text, &gauges)?;
        Ok(text)
    }
}
