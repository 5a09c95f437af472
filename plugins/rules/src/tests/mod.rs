mod conditions;
mod history;
mod outcomes;
mod settings;

use steward_sdk::{Ask, Decision, Grant, Request, Value, Verdict, json, testing::Harness};

type Rules = Harness<crate::prepared::Rules>;

/// The host hands a TOML time over as text.
fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, value)| (key, to_json(value))).collect()
        }
        scalar => json!(scalar),
    }
}

fn try_rules(text: &str) -> steward_sdk::Result<Rules> {
    Harness::new(to_json(toml::from_str(text).unwrap()))
}

fn rules(text: &str) -> Rules {
    try_rules(text).unwrap()
}

fn tool(action: &str, parameters: Value) -> Request {
    Request::permission(action, parameters).in_mission("first")
}

/// Submits the act, and names the verdict.
fn verdict(rules: &mut Rules, request: &Request) -> &'static str {
    match rules.submit(request).unwrap().verdict {
        Verdict::Allow(_) => "allow",
        Verdict::Deny(_) => "deny",
        Verdict::Ask(_) => "ask",
        Verdict::Clarify(_) => "clarify",
        Verdict::Review(_) => "review",
        Verdict::Wait(_) => "wait",
        other => panic!("{other:?}"),
    }
}

fn asked(decision: Decision) -> Ask {
    match decision.verdict {
        Verdict::Ask(ask) => ask,
        other => panic!("expected an ask, got {other:?}"),
    }
}

fn granted(decision: Decision) -> Grant {
    match decision.verdict {
        Verdict::Allow(grant) => grant,
        other => panic!("expected an allow, got {other:?}"),
    }
}

fn tool_names(grant: &Grant) -> Vec<&str> {
    grant.tools.iter().map(|tool| tool.name.as_str()).collect()
}
