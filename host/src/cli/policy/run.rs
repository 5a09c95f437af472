//! `steward policy run`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;

use super::engine::{EngineArgs, PolicyArgs};
use super::report;
use crate::clock::Clock;
use crate::limits::Limits;
use crate::scenario::{Outcome, Scenario, decide_one};

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    trial: Trial,
}

/// One act, and the policy to put it to.
#[derive(Args)]
pub struct Trial {
    /// A JSON file with the act
    act: PathBuf,
    #[command(flatten)]
    policy: PolicyArgs,
    /// The time of the act, such as 2027-01-15T08:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<jiff::Timestamp>,
    #[command(flatten)]
    engine: EngineArgs,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub struct Tried {
    pub outcome: Outcome,
    pub timings: Vec<Duration>,
    fuel: u64,
    memory_bytes: usize,
    limits: Limits,
}

impl Run {
    pub async fn run(self) -> Result<()> {
        let tried = self.trial.decide(None).await?;
        if self.trial.json {
            tried.print_json(tried.outcome.members())?;
        } else {
            report::outcome("", &tried.outcome)?;
            tried.print_usage()?;
        }
        ensure!(
            tried.outcome.fault.is_none(),
            "the policy faulted, so `on_fault` gave the verdict"
        );
        Ok(())
    }
}

impl Trial {
    pub async fn decide(&self, timed_for: Option<Duration>) -> Result<Tried> {
        let start = match self.at {
            Some(time) => time.as_second().try_into().ok().context("`--at` is before 1970")?,
            None => Clock::System.seconds(),
        };
        let mut scenario = Scenario::of_one_act(&self.act, start)?;
        scenario.policy = self.policy.binding()?;
        let (engine, _scratch) = self.engine.engine()?;
        let (story, timings) = decide_one(&scenario, &engine, timed_for).await?;
        let run = story.steps.last().and_then(|step| step.runs.first());
        let (fuel, memory_bytes) = run.map_or((0, 0), |run| (run.fuel, run.memory_bytes));
        Ok(Tried {
            outcome: Outcome::of(&story)?,
            timings,
            fuel,
            memory_bytes,
            limits: engine.limits,
        })
    }
}

impl Tried {
    pub fn print_usage(&self) -> Result<()> {
        report::against("fuel", self.fuel, self.limits.fuel, "")?;
        let (used, limit) = (self.memory_bytes as u64, self.limits.memory_bytes as u64);
        report::against("memory", used, limit, " bytes")
    }

    /// With the usage added.
    pub fn print_json(
        &self,
        members: impl IntoIterator<Item = (String, serde_json::Value)>,
    ) -> Result<()> {
        let Limits { fuel, memory_bytes, .. } = self.limits;
        let usage = [
            ("fuel".into(), json!(self.fuel)),
            ("memory_bytes".into(), json!(self.memory_bytes)),
            ("limits".into(), json!({ "fuel": fuel, "memory_bytes": memory_bytes })),
        ];
        report::json(&members.into_iter().chain(usage).collect())
    }
}
