//! The seven events, and their replay.

use serde_json::json;

use crate::harness::Setup;
use crate::harness::puppet::{Scripted, act, ask};

#[tokio::test]
async fn every_event_is_acknowledged_with_no_body_and_observed_once() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    // An `sdi` and a mission never seen, and times long past, as in a replay.
    let issued = json!({ "sdi": "unseen", "jti": "j", "aud": "https://files.example", "exp": 2 });
    let events = [
        ("person_token.issued", issued.clone()),
        ("auth_token.issued", issued),
        ("audit.recorded", json!({ "action": "Search", "result": {}, "mission_s256": "unseen" })),
        ("interaction.requested", json!({ "type": "question", "from_a_later_draft": true })),
        ("agent.bound", json!({ "agent_iss": "https://agent.example", "agent_sub": person.agent })),
        (
            "revocation.received",
            json!({ "token_type": "any", "iss": "https://agent.example", "jti": "j", "exp": 2 }),
        ),
        (
            "decision.resolved",
            json!({ "sdi": "unseen", "answer": "abandoned", "supervisor": "unavailable" }),
        ),
    ];
    for (name, members) in &events {
        let event = person.event(name, members.clone()).with(json!({ "iat": 1.5 }));
        for _ in 0..2 {
            let received = server.send(&event).await;
            assert_eq!((received.status(), received.response.body.as_str()), (201, ""));
        }
    }
    assert_eq!(
        server.facts(&person).await,
        events.map(|(name, _)| name.trim_start_matches("decision."))
    );
}

#[tokio::test]
async fn a_replay_under_new_ids_counts_nothing_twice() {
    let mut server = Setup::puppet().start().await;
    let person = server.person().await;
    let asked = act(&person).decider(ask("May it?"));
    server.send(&asked).await;
    let (approved, under) = person.approved(&json!({ "description": "A trip." }));
    let issued = |jti| person.event("auth_token.issued", json!({ "sdi": asked.sdi(), "jti": jti }));
    let log = [
        approved,
        person.resolved(asked.sdi(), "allow", None),
        issued("first"),
        issued("second"),
        under.terminated("completed"),
    ];
    for prefix in ["live", "replay", "after-restart"] {
        if prefix == "after-restart" {
            server.restart().await;
        }
        for (index, notice) in log.iter().enumerate() {
            server.notify(&notice.clone().with(json!({ "id": format!("{prefix}-{index}") }))).await;
        }
    }
    // A second word on the same act teaches nothing.
    server.notify(&person.resolved(asked.sdi(), "deny", Some("always"))).await;
    let token = "auth_token.issued";
    assert_eq!(
        server.facts(&person).await,
        ["decided asked policy", "approved", "resolved allow", token, token, "ended completed"]
    );
    assert_eq!(server.decide(&act(&person)).await, "allow");
}
