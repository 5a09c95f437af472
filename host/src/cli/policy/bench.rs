//! `steward policy bench`

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::report;
use super::run::Trial;

#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    trial: Trial,
    /// How long to go on calling the policy
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u64).range(..=3600))]
    seconds: u64,
}

impl Bench {
    pub async fn run(self) -> Result<()> {
        let mut tried = self.trial.decide(Some(Duration::from_secs(self.seconds))).await?;
        tried.timings.sort_unstable();
        let (calls, verdict) = (tried.timings.len(), json!(tried.outcome.verdict));
        let times = [("fastest", 0), ("median", 50), ("p99", 99)].map(|(name, percent)| {
            let time = tried.timings.get(calls * percent / 100).copied().unwrap_or_default();
            (name, time.as_nanos() as f64 / 1000.0)
        });
        if self.trial.json {
            let times = times.map(|(name, time)| (format!("{name}_microseconds"), json!(time)));
            let rest = [("verdict".into(), verdict), ("calls".into(), json!(calls))];
            return tried.print_json(times.into_iter().chain(rest));
        }
        report::row("", "verdict", verdict.as_str().unwrap_or_default())?;
        report::row("", "calls", &format!("{calls}, each in a fresh instance"))?;
        for (name, time) in times {
            report::row("", name, &format!("{time:.1} µs"))?;
        }
        tried.print_usage()
    }
}
