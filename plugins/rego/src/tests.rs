use std::time::Duration;

use steward_sdk::testing::{Harness, START};
use steward_sdk::*;

use crate::Rego;

fn decide(rules: &str, request: &Request) -> Result<Decision> {
    Harness::<Rego>::new(format!("package steward\n{rules}").into())?.decide(request)
}

fn pay(amount: Value) -> Request {
    Request::permission("Pay", json!({ "amount": amount }))
}

#[test]
fn every_verdict_is_reachable() {
    let ask = Ask::new("Use `Pay`?").recommend(Answer::Deny).choice(Choice::always("pay", "Any"));
    for (value, expected) in [
        ("true", Decision::allow()),
        ("false", Decision::deny("")),
        (r#""allow""#, Decision::allow()),
        (
            r#"{"verdict": "deny", "reason": "No.", "why": "test"}"#,
            Decision::deny("No.").why("test"),
        ),
        (
            r#"{"verdict": "ask", "summary": sprintf("Use %s?", [steward.quote(input.action)]), "recommendation": "deny",
                "choices": [{"covers": "pay", "label": "Any", "reach": "always"}]}"#,
            Decision::ask(ask),
        ),
        (
            r#"{"verdict": "clarify", "question": "Why?", "options": {"a"}, "seconds": 9}"#,
            Decision::clarify(Clarify::new("Why?").options(["a"]).timeout(Duration::from_secs(9))),
        ),
        (
            r#"{"verdict": "review", "queue": "q", "note": "Look."}"#,
            Decision::review(Review::new("q", "Look.")),
        ),
        (r#"{"verdict": "wait", "seconds": 3}"#, Decision::wait(Duration::from_secs(3))),
    ] {
        assert_eq!(decide(&format!("decision := {value}"), &pay(json!(1))).unwrap(), expected);
    }
}

#[test]
fn an_undefined_decision_asks() {
    assert!(decide("decision if input.act == \"update\"", &pay(json!(1))).unwrap().is_ask());
}

#[test]
fn grants_narrow_tokens_and_missions() {
    let rule = r#"decision := {"verdict": "allow", "grant": {"scopes": ["read"], "expires_at": input.now + 60}}"#;
    let decision =
        decide(rule, &Request::auth_token("https://a.example", ["read", "write"])).unwrap();
    assert_eq!(
        decision,
        Decision::allow_with(Grant::new().scopes(["read"]).expires_at(START + 60))
    );

    let rule = r#"decision := {"verdict": "allow", "grant": {"tools": input.tools, "resources": input.resources}}"#;
    let proposal = Request::proposal("Go.", ["Search"], ["https://a.example"]);
    let Act::Proposal(terms) = &proposal.act else { panic!() };
    assert_eq!(decide(rule, &proposal).unwrap(), Decision::allow_with(Grant::as_proposed(terms)));
}

#[test]
fn errors_are_faults() {
    for (rules, cause) in [
        ("default decision := true\ndecision := false if 1 / input.parameters.amount > 1", "zero"),
        (
            "default decision := true\ndecision := false if lower(input.parameters.amount) == \"a\"",
            "expects string",
        ),
        ("default decision := true\ndecision := false if time.now_ns() > 0", "time.now_ns"),
        ("decision := true if input.action\ndecision := false if input.action", "conflict"),
        (r#"decision := {"verdict": "allow", "grant": {"scope": []}}"#, "unknown field `scope`"),
        (r#"decision := {"verdict": "allow", "scopes": []}"#, "unknown field `scopes`"),
        (r#"decision := "permit""#, "unknown variant `permit`"),
        ("decision := 1", "expected a boolean"),
    ] {
        let error = decide(rules, &pay(json!(0))).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains('\n'), "{error}");
    }
}

#[test]
fn mistakes_are_refused_when_the_policy_is_bound() {
    for (text, cause) in [
        ("package steward\n\ndecision := }", "policy:3:"),
        ("package steward\nallow := true", "`data.steward.decision`"),
    ] {
        let error = Harness::<Rego>::new(text.into()).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn options_give_the_rule_its_data_and_modules() {
    let mut policy = Harness::<Rego>::new(json!({
        "policy": "package acme\nallow { print(\"checking\"); data.lib.small(input.parameters.amount) }",
        "modules": { "lib": "package lib\nsmall(amount) { amount <= data.limit }" },
        "rule": "data.acme.allow",
        "data": { "limit": 9.5 },
        "rego_v0": true,
    }))
    .unwrap();
    assert!(policy.decide(&pay(json!(9.5))).unwrap().is_allow());
    assert!(policy.log()[0].contains("checking"));
    assert!(policy.decide(&pay(json!(9.51))).unwrap().is_ask());
}

#[test]
fn the_documented_policy_works() {
    let page = include_str!("../../../docs/cedar-and-rego.md");
    let text = page.split("```rego").nth(1).unwrap().split("```").next().unwrap();
    let mut policy = Harness::<Rego>::new(text.into()).unwrap();
    assert!(policy.decide(&pay(json!(10))).unwrap().is_allow());
    assert!(policy.decide(&pay(json!(null))).unwrap().is_deny());
    let large = pay(json!(500));
    assert_eq!(policy.decide(&large).unwrap(), Decision::clarify("What is this payment for?"));
    assert!(policy.decide(&large.clone().with_round(Round::TimedOut)).unwrap().is_deny());
    assert!(
        policy.decide(&large.with_reply("What is this payment for?", "Rent")).unwrap().is_ask()
    );
}
