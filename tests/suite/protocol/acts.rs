//! The published documents, and decisions on tokens and permissions.

use serde_json::{Value, json};
use steward::clock::Clock;
use steward::encoding::base64url;
use steward::simulator::token;

use crate::assert_contains;
use crate::harness::puppet::{Scripted, act, allow_with, ask, ask_with, deny};
use crate::harness::{ISSUER, PS, Setup, assert_problem, http};

const CALENDAR: &str = "https://calendar.example";

#[tokio::test]
async fn the_metadata_names_every_endpoint_and_a_fully_specified_key() {
    let server = Setup::puppet().top("name = 'Acme supervision'").start().await;
    let get = async |path: &str| {
        let response = http().get(server.url(path)).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "application/json");
        response.json::<Value>().await.unwrap()
    };
    let metadata = get("/.well-known/aauth-supervisor.json").await;
    assert_eq!(
        (&metadata["issuer"], &metadata["name"]),
        (&json!(ISSUER), &json!("Acme supervision"))
    );
    for endpoint in ["connect", "mission", "decision", "event"] {
        assert_eq!(metadata[format!("{endpoint}_endpoint")], format!("{ISSUER}/{endpoint}"));
    }
    let jwks = get(metadata["jwks_uri"].as_str().unwrap().strip_prefix(ISSUER).unwrap()).await;
    let key = &jwks["keys"][0];
    assert_eq!([&key["kty"], &key["crv"], &key["alg"]], ["OKP", "Ed25519", "Ed25519"]);
    assert!(key.get("d").is_none());
    assert_eq!(get("/healthz").await["status"], "ok");

    let decision = server.send(&act(&server.person().await)).await;
    let kid = key["kid"].as_str().unwrap();
    assert_eq!(
        decision.header("signature-key").unwrap(),
        format!(r#"sig=jwks_uri;id="{ISSUER}";dwk="aauth-supervisor.json";kid="{kid}""#)
    );
    let (covered, parameters) =
        decision.header("signature-input").unwrap().split_once(')').unwrap();
    assert_eq!(
        covered,
        r#"sig=("@status" "content-type" "content-digest" "content-digest";req "@authority";req "@path";req "signature-key""#
    );
    assert!(parameters.ends_with(&format!(r#";keyid="{kid}""#)) && !parameters.contains(";alg="));
}

#[tokio::test]
async fn a_decision_has_the_members_of_its_verdict_and_no_others() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let exp = Clock::System.seconds() + 3600;
    let auth_token = || person.auth_token(CALENDAR, json!({ "scope": "read write" }));
    let once = json!({ "value": "once", "label": "This act only" });
    let choice = json!({ "covers": "cheap", "label": "Anything cheap", "reach": "Always" });
    let cases = [
        (act(&person), json!({ "decision": "allow" })),
        (act(&person).decider(deny("No.")), json!({ "decision": "deny", "reason": "No." })),
        (act(&person).decider(deny(" ")), json!({ "decision": "deny" })),
        (
            person.person_token(CALENDAR).decider(allow_with(json!({ "expires_at": exp }))),
            json!({ "decision": "allow", "exp": exp }),
        ),
        (auth_token(), json!({ "decision": "allow" })),
        (
            auth_token().decider(allow_with(json!({ "scopes": ["read"], "expires_at": exp }))),
            json!({ "decision": "allow", "scope": "read", "exp": exp }),
        ),
        (
            act(&person).decider(ask_with(json!({ "recommendation": "Deny", "choices": [] }))),
            json!({ "decision": "ask", "summary": "May it?", "recommendation": "deny", "apply_options": [once] }),
        ),
        (
            act(&person).decider(ask_with(json!({ "choices": [choice] }))),
            json!({
                "decision": "ask",
                "summary": "May it?",
                "apply_options": [once, { "value": "cheap", "label": "Anything cheap" }],
            }),
        ),
    ];
    for (act, mut expected) in cases {
        expected["sdi"] = act.sdi().into();
        let received = server.send(&act).await;
        assert_eq!((received.status(), &received.body), (200, &expected));
        assert_eq!(received.header("content-type"), Some("application/json"));
    }
}

#[tokio::test]
async fn a_policy_is_shown_the_act_its_person_and_its_decoded_tokens() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let budget = json!({ "amount": 2500, "unit": "USD", "decimals": 2 });
    let document =
        json!({ "vocabulary": "urn:aauth:vocabulary:mcp", "operations": [{ "tool": "pay" }] });
    // Long expired, as after an outage.
    let claims = json!({ "scope": "read  write read", "budget": budget, "exp": 1, "aud": [PS] });
    let asked = person.auth_token_with_r3(CALENDAR, claims, &document).with(json!({
        "iat": 1_000.5,
        "justification": "To find a free week.",
        "subagent_token": token("aa-agent+jwt", &json!({ "sub": "aauth:assistant+a@agent.example" })),
        "from_a_later_draft": 7,
    }));
    let request = server.shown(asked.clone()).await["request"].take();
    assert_eq!(
        request["act"]["AuthToken"],
        json!({
            "resource": CALENDAR,
            "scopes": ["read", "write"],
            "budget": budget,
            "r3": document.to_string(),
            "justification": "To find a free week.",
        })
    );
    assert_eq!((&request["sdi"], &request["issued_at"]), (&asked.body["sdi"], &json!(1000)));
    assert_eq!(
        [&request["person"]["issuer"], &request["person"]["subject"]],
        [PS, &person.subject]
    );
    let members: Vec<_> =
        request["tokens"].as_array().unwrap().iter().map(|token| &token["member"]).collect();
    assert_eq!(members, ["resource_token", "presented_token", "subagent_token", "agent_token"]);
    assert_contains!(request["extra"].as_str().unwrap(), r#""from_a_later_draft":7"#);

    let odd = person.permission("Send\0'; --", json!({ "to": "\u{0}😀" }));
    let request = server.shown(odd.with(json!({ "description": "<b>" }))).await["request"].take();
    assert_eq!(
        request["act"]["Permission"],
        json!({ "action": "Send\0'; --", "description": "<b>", "parameters": r#"{"to":"\u0000😀"}"# })
    );
}

#[tokio::test]
async fn an_r3_document_counts_only_when_the_resource_token_vouches_for_it() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let vouched = || person.auth_token_with_r3(CALENDAR, json!({}), &json!({ "operations": [] }));
    let forged = json!({ "r3_document": base64url(br#"{"operations":[1]}"#) });
    assert_eq!(server.decide(&vouched()).await, "allow");
    assert_problem(&server.send(&vouched().with(forged.clone())).await, 400, "invalid_request");
    let unnamed = server.shown(person.auth_token(CALENDAR, json!({})).with(forged)).await;
    assert_eq!(unnamed["request"]["act"]["AuthToken"]["r3"], Value::Null);

    let missing = || vouched().with(json!({ "r3_document": null }));
    for act in [missing(), missing().decider(ask("May it?"))] {
        let asked = server.send(&act).await;
        assert_contains!(asked.text("summary"), "was not forwarded");
        assert_eq!(asked.body["apply_options"].as_array().unwrap().len(), 1);
    }
    assert_eq!(server.decide(&missing().decider(deny("No."))).await, "deny");
}

/// The agent writes `parameters`, so none may put a binding behind and the person in its place.
#[tokio::test]
async fn parameters_that_a_policy_cannot_read_are_not_allowed_and_harm_no_later_act() {
    let rules = "default = 'allow'\n[[rule]]\naction = 'Pay'\nthen = 'deny'\n\
        budget = { limit = 10, unit = 'USD', amount = 'parameters.amount', window = '1d' }";
    let server = Setup::rules(rules).start().await;
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    for value in [deep.as_str(), "1e999", r#""\ud800""#] {
        let person = server.person().await;
        let under = server.mission(&person).await;
        let post = async |outgoing: steward::simulator::Outgoing| {
            let body = outgoing.body.to_string().replace(r#""VALUE""#, value);
            server.ps.request("POST", &outgoing.path, Some(body.into())).await.unwrap()
        };
        let parameters = json!({ "amount": 99, "note": "VALUE" });
        let answer = post(person.permission("Pay", parameters.clone())).await;
        assert_eq!(answer.text("decision"), "deny", "{answer:?}");
        let audit =
            under.event("audit.recorded", json!({ "action": "Pay", "parameters": parameters }));
        assert_eq!(post(audit).await.status(), 201);
        assert_eq!(server.decide(&act(&person)).await, "allow");
    }
}
