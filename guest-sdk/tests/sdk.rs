//! The SDK as a policy's author meets it.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may unwrap too")]

use std::time::Duration;

use serde::{Deserialize, Serialize};
use steward_sdk::testing::Harness;
use steward_sdk::*;

/// Reports its ledger's total as `why`.
#[derive(Serialize, Deserialize)]
struct Spending {
    window: Option<u64>,
}

impl Spending {
    fn ledger(&self) -> Ledger<'static> {
        Ledger::new(
            "spend",
            self.window.map_or(Span::MISSION, |seconds| Span::window(Duration::from_secs(seconds))),
        )
    }
}

impl Policy for Spending {
    fn lookback(&self) -> Option<Duration> {
        Some(self.ledger().lookback())
    }

    fn observe(&self, fact: &Fact) -> Result<()> {
        self.ledger().observe(fact, |request| match &request.act {
            Act::Permission(act) => Charge::of(
                act.parameters.get("amount").and_then(Amount::from_json),
                act.parameters.str("unit"),
                "USD",
            ),
            _ => Charge::Free,
        })
    }

    fn decide(&self, request: &Request) -> Result<Decision> {
        let total = self.ledger().total(request)?.exact();
        Ok(Decision::allow().why(total.map_or("unknown".into(), |total| total.to_string())))
    }
}

fn pay(amount: impl Into<Value>) -> Request {
    Request::permission("Pay", json!({ "amount": amount.into(), "unit": "USD" })).in_mission("m")
}

fn total(policy: &mut Harness<Spending>) -> String {
    policy.decide(&pay(0)).unwrap().why.unwrap()
}

fn total_after(facts: impl IntoIterator<Item = Fact>) -> String {
    let mut policy = Harness::new(json!({})).unwrap();
    facts.into_iter().for_each(|fact| policy.observe(fact).unwrap());
    total(&mut policy)
}

#[test]
fn a_ledger_reserves_releases_and_counts_once() {
    let act = pay(7.5);
    let outcome = |outcome| Fact::from_outcome(&act, outcome);
    let answer = |answer| Fact::from_answer(&act, answer);
    for (facts, expected) in [
        (vec![outcome(Outcome::Allowed), outcome(Outcome::Allowed)], "7.5"),
        (vec![outcome(Outcome::Denied)], "0"),
        (vec![outcome(Outcome::Asked)], "7.5"),
        (vec![outcome(Outcome::Asked), answer(Some(Answer::Allow))], "7.5"),
        (vec![outcome(Outcome::Asked), answer(Some(Answer::Allow)).truncate()], "7.5"),
        (vec![outcome(Outcome::Asked), answer(Some(Answer::Deny))], "0"),
        (vec![outcome(Outcome::Asked), answer(None)], "0"),
        (vec![outcome(Outcome::Allowed), answer(Some(Answer::Deny))], "0"),
        (vec![outcome(Outcome::Denied), answer(Some(Answer::Allow))], "7.5"),
        (vec![answer(Some(Answer::Allow)), outcome(Outcome::Abandoned)], "7.5"),
        (vec![outcome(Outcome::Allowed), Fact::mission_ended("other", "completed")], "7.5"),
        (vec![outcome(Outcome::Allowed), Fact::mission_ended("m", "completed")], "0"),
    ] {
        assert_eq!(total_after(facts.clone()), expected, "{facts:?}");
    }
}

#[test]
fn a_ledger_never_reads_the_unknown_as_zero() {
    let allowed = |request: Request| Fact::from_outcome(&request, Outcome::Allowed);
    for fact in [
        allowed(pay("7")),
        allowed(pay(-7)),
        allowed(Request::permission("Pay", json!({ "amount": 7, "unit": "EUR" })).in_mission("m")),
        allowed(pay(7)).truncate(),
        Fact::from_unseen_answer("elsewhere", Some(Answer::Allow)).in_mission("m"),
        Fact::from_event("audit.recorded", json!({ "action": "Pay" })).in_mission("m"),
        Fact::from_event("audit.recorded", json!({})).in_mission("m").truncate(),
    ] {
        assert_eq!(total_after([fact.clone()]), "unknown", "{fact:?}");
    }
    assert_eq!(
        total_after([Fact::from_unseen_answer("elsewhere", Some(Answer::Deny)).in_mission("m")]),
        "0"
    );
}

#[test]
fn an_audit_counts_unless_its_permission_did() {
    let members = json!({ "action": "Pay", "parameters": { "amount": 7, "unit": "USD" } });
    let audit = || Fact::from_event("audit.recorded", members.clone()).in_mission("m");
    let allowed = |amount: u32| Fact::from_outcome(&pay(amount), Outcome::Allowed);
    assert_eq!(total_after([audit()]), "7");
    assert_eq!(total_after([allowed(7), audit()]), "7");
    assert_eq!(total_after([allowed(1), audit()]), "7");
    assert_eq!(total_after([allowed(1), allowed(7), audit()]), "8");
    assert_eq!(total_after([allowed(7), audit(), audit()]), "14");
}

#[test]
fn a_window_slides_and_an_old_fact_does_not_empty_it() {
    let mut policy = Harness::new(json!({ "window": 60 })).unwrap();
    policy.submit(&pay(1)).unwrap();
    let mut old = pay(50);
    old.now -= 1000;
    let mut replayed = Fact::from_outcome(&old, Outcome::Allowed);
    replayed.at = old.now;
    policy.observe(replayed).unwrap();
    policy.advance(Duration::from_secs(59));
    assert_eq!(total(&mut policy), "1");
    policy.advance(Duration::from_secs(1));
    assert_eq!((total(&mut policy), policy.state_bytes()), ("0".into(), 0));
}

#[test]
fn a_busy_ledger_stays_small_and_never_undercounts() {
    const WINDOW: u64 = 640;
    let mut policy = Harness::new(json!({ "window": WINDOW })).unwrap();
    for second in 1..=2000 {
        let mut act = pay(1);
        act.now = policy.now();
        policy
            .observe(Fact::from_outcome(
                &act,
                if second % 2 == 0 { Outcome::Asked } else { Outcome::Allowed },
            ))
            .unwrap();
        let (counted, real) = (total(&mut policy).parse().unwrap(), second.min(WINDOW));
        assert!((real..=real + WINDOW / 64).contains(&counted), "{counted} at {second}");
        assert!(policy.state_bytes() < 5 * 1024);
        policy.advance(Duration::from_secs(1));
    }
}

#[test]
fn amounts_are_exact_or_rounded_up() {
    let text = |value| Amount::from_json(&value).unwrap().to_string();
    assert_eq!(text(json!(19.99)), "19.99");
    assert_eq!(text(json!(100)), "100");
    assert_eq!(text(json!(1e19)), "10000000000000000000");
    assert_eq!(text(json!(1.5e-7)), "0.00000015");
    assert_eq!(text(json!(1e-300)), "0.000000000000000001");
    assert!(Amount::from_json(&json!(1e300)).unwrap() + Amount::new(1) > Amount::new(u64::MAX));
    assert_eq!(Amount::with_decimals(2550, 2).to_string(), "25.5");
    assert!(Amount::with_decimals(1, 255) > Amount::ZERO);
}

#[test]
fn quoted_words_stay_inside_one_code_span() {
    assert_eq!(quote(""), "` `");
    assert_eq!(quote("a``b\r\n# c\u{2028}d"), "`a''b # c d`");
    assert_eq!(quote("a\u{202e}b\u{1b}"), "`a\\u{202e}b\\u{1b}`");
    assert_eq!(quote(&"é".repeat(300)), format!("`{}`", "é".repeat(300)));
    assert_eq!(quote(&"é".repeat(301)), format!("`{}…`", "é".repeat(300)));
}

#[derive(Serialize, Deserialize)]
struct Careless;

impl Policy for Careless {
    fn update(&self, _: &Request, _: &str) -> Result<Decision> {
        state::get::<u8>("count").map(|_| Decision::allow())
    }

    fn completion(&self, _: &Request, _: &str) -> Result<Decision> {
        state::set("done", &true).map(|()| Decision::allow())
    }

    fn auth_token(&self, _: &Request, _: &AuthToken) -> Result<Decision> {
        Ok(Decision::allow_with(Grant::new().scopes(["admin"])))
    }
}

#[test]
fn an_unhandled_act_asks_and_a_careless_policy_faults() {
    let mut policy = Harness::<Careless>::new(json!({})).unwrap();
    let Verdict::Ask(ask) = policy.decide(&pay(1)).unwrap().verdict else { panic!() };
    assert_eq!(ask.summary, "`aauth:assistant@agent.example` wants to use `Pay`.");
    for (request, cause) in [
        (Request::update("More."), "its `lookback` is `None`"),
        (Request::completion("Done."), "wrote state outside `observe`"),
        (Request::auth_token("https://a.example", ["read"]), "`scopes` goes beyond"),
    ] {
        assert!(policy.decide(&request).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn any_serde_type_serves_as_settings() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Loose {
        limit: Amount,
        anything: Value,
    }
    let prepared = Loose::prepare(r#"{"limit": 1.5, "anything": {"a": [1]}}"#).unwrap();
    assert_eq!(
        Loose::load(prepared).unwrap(),
        Loose { limit: Amount::with_decimals(15, 1), anything: json!({ "a": [1] }) }
    );
    assert_eq!(
        Loose::prepare(r#"{"limit": -1}"#).unwrap_err().to_string(),
        "setting `limit`: amount `-1` is negative"
    );
    assert_eq!(Loose::prepare("{}").unwrap_err().to_string(), "settings: missing field `limit`");
}

#[test]
fn claims_and_rounds_are_typed() {
    let request = pay(1)
        .with_token(
            "subagent_token",
            json!({ "sub": "aauth:a+b@x.example", "parent_agent": "aauth:a@x.example" }),
        )
        .with_token("upstream_token", json!({ "aud": ["https://r.example"], "scope": "a b" }))
        .with_reply("Why?", "Because.")
        .with_round(Round::Revised)
        .with_round(Round::Waited(3));
    assert_eq!(request.subagent().unwrap().parent_agent(), Some("aauth:a@x.example"));
    assert_eq!(request.upstream().unwrap().audience(), Some("https://r.example"));
    assert!(request.upstream().unwrap().scopes().eq(["a", "b"]));
    assert_eq!((request.reply_to("Why?"), request.waited()), (None, 3));
    let document = request.to_json().unwrap();
    assert_eq!(document["subagent"], "aauth:a+b@x.example");
    assert_eq!(document["rounds"], json!([{ "kind": "waited", "seconds": 3 }]));
}
