//! Runs Rego as a Steward policy. `docs/cedar-and-rego.md` is the reference.

#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeMap;

use regorus::Engine;
use serde::{Deserialize, Serialize};
use steward_sdk::{Decision, Error, Policy, Request, Result, Settings, Value, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    policy: String,
    #[serde(default)]
    modules: BTreeMap<String, String>,
    rule: Option<String>,
    data: Option<Value>,
    #[serde(default)]
    rego_v0: bool,
}

#[derive(Serialize, Deserialize)]
struct Program {
    /// Names and texts.
    modules: Vec<(String, String)>,
    rule: String,
    data: Option<String>,
    rego_v0: bool,
}

struct Rego(Program);

impl Program {
    fn engine(&self) -> Result<Engine> {
        let mut engine = Engine::new();
        engine.set_rego_v0(self.rego_v0);
        // Otherwise a failing built-in is undefined, and the rule that denies is skipped.
        engine.set_strict_builtin_errors(true);
        engine.set_gather_prints(true);
        for (name, text) in &self.modules {
            engine.add_policy(name.clone(), text.clone()).map_err(one_line)?;
        }
        if let Some(data) = &self.data {
            engine.add_data_json(data).map_err(one_line)?;
        }
        Ok(engine)
    }
}

impl Settings for Rego {
    fn prepare(json: &str) -> Result<Vec<u8>> {
        let options: Options = serde_json::from_value(match serde_json::from_str(json)? {
            Value::String(policy) => json!({ "policy": policy }),
            options => options,
        })?;
        let modules = [("policy".into(), options.policy)].into_iter().chain(options.modules);
        let program = Program {
            modules: modules
                .map(|(name, text)| (name, text.trim_start_matches('\u{feff}').into()))
                .collect(),
            rule: options.rule.unwrap_or_else(|| "data.steward.decision".into()),
            data: options.data.map(|data| data.to_string()),
            rego_v0: options.rego_v0,
        };
        program.engine()?.compile_with_entrypoint(&program.rule.as_str().into()).map_err(
            |error| {
                Error::new(format_args!("cannot evaluate `{}`: {}", program.rule, one_line(error)))
            },
        )?;
        Ok(postcard::to_allocvec(&program)?)
    }

    fn load(prepared: Vec<u8>) -> Result<Self> {
        Ok(Self(postcard::from_bytes(&prepared)?))
    }
}

impl Policy for Rego {
    fn decide(&self, request: &Request) -> Result<Decision> {
        let Self(program) = self;
        let mut engine = program.engine()?;
        engine.add_extension("steward.quote".into(), 1, Box::new(quote)).map_err(one_line)?;
        engine.set_input(serde_json::from_value(request.to_json()?)?);
        let result = engine.eval_rule(program.rule.clone());
        engine.take_prints().map_err(one_line)?.iter().for_each(steward_sdk::log);
        match result.map_err(one_line)? {
            regorus::Value::Undefined => {
                Ok(Decision::ask(request.summary()).why("the rule is undefined"))
            }
            value => verdict::decision(serde_json::to_value(&value)?, request).map_err(|error| {
                Error::new(format_args!("`{}` is not a decision: {error}", program.rule))
            }),
        }
    }
}

fn quote<E>(arguments: Vec<regorus::Value>) -> Result<regorus::Value, E> {
    let words = |value: &regorus::Value| match value {
        regorus::Value::String(text) => text.to_string(),
        other => other.to_string(),
    };
    Ok(steward_sdk::quote(&arguments.iter().map(words).collect::<String>()).into())
}

/// Regorus draws the source under its errors; the place and the cause are enough.
fn one_line(error: impl std::fmt::Display) -> Error {
    let text = format!("{error:#}");
    let is_drawing = |line: &str| {
        line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').starts_with('|')
    };
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_drawing(line));
    let lines: Vec<&str> =
        lines.map(|line| line.trim_start_matches("--> ").trim_start_matches("error: ")).collect();
    Error::new(lines.join(": "))
}

steward_sdk::export_policy!(Rego);
