//! `steward policy test`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::Value;

use super::engine::{EngineArgs, PolicyArgs};
use super::report;
use crate::cli::terminal::{inert, inert_lines, say};
use crate::scenario::{Difference, Engine, Failure, Scenario, play};

#[derive(Args)]
pub struct Test {
    /// Scenario files, or directories of them
    #[arg(default_value = "scenarios")]
    paths: Vec<PathBuf>,
    #[command(flatten, next_help_heading = "In place of each scenario's [policy]")]
    policy: PolicyArgs,
    #[command(flatten, next_help_heading = None)]
    engine: EngineArgs,
}

/// The number of steps, if all went as expected.
type Played = Result<Result<usize, Failure>>;

impl Test {
    pub async fn run(self) -> Result<()> {
        let mut files = Vec::new();
        for path in &self.paths {
            files.extend(scenarios_at(path)?);
        }
        let (engine, _scratch) = self.engine.engine()?;
        let (mut failed, mut printed) = (0, Ok(()));
        for file in &files {
            let played = self.play(file, &engine).await;
            failed += usize::from(!matches!(played, Ok(Ok(_))));
            // The exit status tells of every scenario, even if the reader has gone.
            printed = printed.and_then(|()| print(file, played));
        }
        ensure!(failed == 0, "{failed} of {} scenarios failed", files.len());
        printed?;
        say!("{} passed", files.len());
        Ok(())
    }

    async fn play(&self, file: &Path, engine: &Engine) -> Played {
        let mut scenario = Scenario::load(file)?;
        self.policy.apply_to(&mut scenario.policy);
        Ok(play(&scenario, engine).await?.map_or(Ok(scenario.step_count()), Err))
    }
}

/// Subdirectories are left alone, so that settings can be kept in one.
fn scenarios_at(path: &Path) -> Result<Vec<PathBuf>> {
    ensure!(path.exists(), "there is no `{}`; name a scenario file or a directory", path.display());
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in path.read_dir().with_context(|| format!("cannot read `{}`", path.display()))? {
        let name = entry?.file_name();
        let spelt = name.to_string_lossy().to_ascii_lowercase();
        if spelt.ends_with(".toml") && !spelt.starts_with('.') {
            files.push(path.join(name));
        }
    }
    ensure!(!files.is_empty(), "`{}` has no .toml files", path.display());
    files.sort();
    Ok(files)
}

fn print(file: &Path, played: Played) -> Result<()> {
    let name = inert(&file.display().to_string());
    let Failure { place, differences, actual } = match played {
        Ok(Ok(steps)) => {
            say!("ok    {name} ({steps} step{})", if steps == 1 { "" } else { "s" });
            return Ok(());
        }
        Ok(Err(failure)) => failure,
        Err(error) => {
            say!("FAIL  {name}\n      {}", inert_lines(&format!("{error:#}")));
            return Ok(());
        }
    };
    say!("FAIL  {}", inert(&place));
    let shown =
        |value: Value| if value.is_null() { "none".into() } else { inert(&value.to_string()) };
    for Difference { key, expected, actual } in differences {
        say!("      {key}: expected {}, got {}", shown(expected), shown(actual));
    }
    say!();
    report::outcome("      ", &actual)?;
    say!();
    Ok(())
}
