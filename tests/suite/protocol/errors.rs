//! The draft's table of errors. Those of a flow are tested with it.

use serde_json::{Value, json};
use steward::signature::{Signer, SigningKey};
use steward::simulator::{Actor, Client};

use crate::assert_contains;
use crate::harness::puppet::{Scripted, act, wait};
use crate::harness::{LONG_SECONDS, Setup, assert_problem, http};

const FILES: &str = "https://files.example";

#[tokio::test]
async fn a_malformed_body_is_a_signed_400_that_names_its_fault() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let under = server.mission(&person).await;
    let (asked, token) = (act(&person), person.auth_token(FILES, json!({})));
    let proposal = person.proposal("A trip.", &[], &[]);
    let (approved, event) = (person.approved(&json!({})).0, person.resolved("sdi", "allow", None));
    let cases = [
        (&asked, "sdi", Value::Null),
        (&asked, "sdi", json!("")),
        (&asked, "sub", json!("a\0b")),
        (&asked, "iat", json!("today")),
        (&asked, "agent", json!("assistant@agent.example")),
        (&asked, "act", json!("dance")),
        (&asked, "action", Value::Null),
        (&asked, "parameters", json!([])),
        (&person.person_token(FILES), "resource", Value::Null),
        (&token, "agent_token", Value::Null),
        (&token, "presented_token", Value::Null),
        (&token, "resource_token", json!("not.a-jwt")),
        (&proposal, "description", json!(" ")),
        (&proposal, "tools", json!(["WebSearch"])),
        (&proposal, "action", json!("update")),
        (&under.update("More."), "action", Value::Null),
        (&under.update("More."), "action", json!("pause")),
        (&under.update("More."), "mission_s256", json!("another")),
        (&under.completion("Done."), "summary", Value::Null),
        (&approved, "mission", json!("e30")),
        (&approved, "s256", json!("another")),
        (&event, "event", json!("sun.rose")),
        (&event, "answer", json!("perhaps")),
        (&event, "id", Value::Null),
        (&person.connect(), "action", json!("reconnect")),
        (&person.connect(), "sub", Value::Null),
    ];
    for (good, member, value) in cases {
        let refused = server.send(&good.clone().with(json!({ member: value }))).await;
        assert_problem(&refused, 400, "invalid_request");
        assert_contains!(refused.text("detail"), format!("`{member}`"));
        assert!(refused.header("signature").is_some());
    }
    let overdrawn = json!({ "budget": { "amount": -1, "unit": "USD", "decimals": 2 } });
    assert_problem(
        &server.send(&person.auth_token(FILES, overdrawn)).await,
        400,
        "invalid_request",
    );
    for path in ["/connect", "/mission", "/mission/s256", "/decision", "/event"] {
        for body in [&b""[..], b"[]", b"{", b"{}", b"{\"sub\":\"\xff\"}"] {
            let refused = server.ps.request("POST", path, Some(body.into())).await.unwrap();
            assert_problem(&refused, 400, "invalid_request");
        }
    }
    // No refusal used up an identifier.
    assert_eq!(server.decide(&asked).await, "allow");
    server.notify(&event).await;
    assert_eq!(
        server.facts(&person).await,
        ["approved", "decided allowed policy", "resolved allow"]
    );
}

#[tokio::test]
async fn strangers_learn_nothing_of_pending_urls() {
    let server = Setup::puppet().person_server("https://other.example", "").start().await;
    let signer = Signer::new("https://unlisted.invalid", SigningKey::generate().unwrap());
    let unlisted = Client::discover(http(), &server.url(""), signer).await.unwrap();
    let person = server.person().await;
    for outgoing in [person.connect(), act(&person), person.resolved("sdi", "allow", None)] {
        let refused = unlisted.send(&outgoing).await.unwrap();
        assert_problem(&refused, 403, "unsupported_iss");
        assert_eq!(refused.header("signature-error"), None);
    }

    let deferred = server.send(&act(&person).decider(wait(LONG_SECONDS))).await;
    let unknown = server.ps.request("GET", "/pending/unknown", None).await.unwrap();
    assert_problem(&unknown, 404, "unknown_pending");
    for stranger in [unlisted, server.client("https://other.example").await] {
        let (poll, cancel) = (stranger.poll(&deferred).await, stranger.cancel(&deferred).await);
        for refused in [poll, cancel, stranger.reply(&deferred, "Mine.").await] {
            let refused = refused.unwrap();
            assert_eq!((refused.status(), &refused.body), (404, &unknown.body));
        }
    }
    let unsigned = http().get(server.url(deferred.pending_path().unwrap())).send().await.unwrap();
    assert_eq!(unsigned.status(), 401);
    assert_eq!(server.ps.poll(&deferred).await.unwrap().status(), 202);
}

#[tokio::test]
async fn a_person_past_their_rate_is_told_when_to_retry() {
    let limits = "[limits]\nacts_per_second = 1\nevents_per_second = 1";
    let server = Setup::puppet().table(limits).start().await;
    let event =
        |person: &Actor| person.event("interaction.requested", json!({ "type": "payment" }));
    for (make, status) in [(&act as &dyn Fn(&Actor) -> _, 200), (&event, 201)] {
        let person = server.person().await;
        let burst: Vec<_> = (0..20).map(|_| make(&person)).collect();
        let answers =
            futures_util::future::join_all(burst.iter().map(|one| server.send(one))).await;
        assert!(answers.iter().any(|answer| answer.status() == status));
        let limited = answers.iter().rposition(|answer| answer.status() != status).unwrap();
        assert_problem(&answers[limited], 429, "rate_limited");
        assert_eq!(server.send(&make(&server.person().await)).await.status(), status);

        let seconds = answers[limited].header("retry-after").unwrap().parse().unwrap();
        tokio::time::sleep(std::time::Duration::from_secs(seconds)).await;
        assert_eq!(server.send(&burst[limited]).await.status(), status);
    }
}

#[tokio::test]
async fn an_act_that_cannot_be_recorded_is_not_answered() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let (asked, event) = (act(&person), person.resolved("sdi", "allow", None));
    server.tamper("ALTER TABLE journal RENAME TO mislaid").await;
    for outgoing in [&asked, &event, &person.disconnect()] {
        let failed = server.send(outgoing).await;
        assert_problem(&failed, 500, "server_error");
        assert!(!failed.text("detail").contains("journal"));
    }
    server.tamper("ALTER TABLE mislaid RENAME TO journal").await;
    assert_eq!(server.decide(&asked).await, "allow");
    server.notify(&event).await;
    assert_eq!(server.facts(&person).await, ["decided allowed policy", "resolved allow"]);
}
