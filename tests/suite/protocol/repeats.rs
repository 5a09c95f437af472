//! One answer for each `sdi`.

use futures_util::future::join_all;
use serde_json::json;
use steward::simulator::Received;

use crate::harness::puppet::{DECIDER, Scripted, act, allow, clarify, deny};
use crate::harness::{LONG_SECONDS, Setup, assert_problem};

fn signed_bytes(received: &Received) -> (Vec<Option<&str>>, &str) {
    let fields = ["signature", "signature-input", "signature-key", "content-digest"];
    (fields.map(|name| received.header(name)).into(), &received.response.body)
}

#[tokio::test]
async fn a_repeat_gets_the_same_signed_bytes_whatever_has_changed() {
    let mut server = Setup::rules("default = 'allow'").start().await;
    let under = server.mission(&server.person().await).await;
    let asked = act(&under);
    let first = server.send(&asked).await;
    assert_eq!(first.text("decision"), "allow");
    server.notify(&under.terminated("revoked")).await;
    server.write("rules.toml", "default = 'deny'");
    server.reload().await;
    // So that a new signature would have another `created`.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert_eq!(signed_bytes(&server.send(&asked).await), signed_bytes(&first));
    server.restart().await;
    assert_eq!(signed_bytes(&server.send(&asked).await), signed_bytes(&first));

    // The same JSON in other bytes has another digest, for which the body is signed anew.
    let spaced = serde_json::to_vec_pretty(&asked.body).unwrap();
    let again = server.ps.request("POST", &asked.path, Some(spaced)).await.unwrap();
    assert_eq!(again.response.body, first.response.body);
    assert_ne!(again.header("signature"), first.header("signature"));
}

#[tokio::test]
async fn another_request_under_the_same_sdi_is_refused() {
    let server = Setup::puppet().start().await;
    let (person, neighbour) = (server.person().await, server.person().await);
    for step in [allow(), deny("No."), clarify("Why?", LONG_SECONDS)] {
        let asked = act(&person).decider(step);
        let first = server.send(&asked).await;
        let same_sdi = json!({ "sdi": asked.sdi() });
        for different in [
            asked.clone().with(json!({ "action": "Delete" })),
            asked.clone().with(json!({ "iat": 1 })),
            asked.clone().with(json!({ "sub": neighbour.subject })),
            person.proposal("A trip.", &[], &[]).with(same_sdi),
        ] {
            assert_problem(&server.send(&different).await, 400, "invalid_request");
        }
        let again = server.send(&asked).await;
        assert_eq!(again.text("decision"), first.text("decision"));
        assert_eq!(again.header("location"), first.header("location"));
    }
    assert_eq!(server.facts(&neighbour).await, [""; 0]);
}

#[tokio::test]
async fn concurrent_retries_are_decided_and_recorded_once() {
    let server = Setup::puppet().table("[limits]\nacts_per_second = 0").start().await;
    let person = server.person().await;
    let asked = act(&person).script(DECIDER, [clarify("Why?", LONG_SECONDS), allow()]);
    let questions = join_all((0..12).map(|_| server.send(&asked))).await;
    assert!(
        questions
            .iter()
            .all(|one| one.pending_path().unwrap() == questions[0].pending_path().unwrap())
    );
    for reply in
        join_all(questions.iter().map(|question| server.ps.reply(question, "Because."))).await
    {
        assert_eq!(reply.unwrap().text("decision"), "allow");
    }

    let denied = act(&person).decider(deny("No."));
    let answers = join_all((0..12).map(|_| server.send(&denied))).await;
    assert!(answers.iter().all(|one| signed_bytes(one) == signed_bytes(&answers[0])));
    let event = person.event("interaction.requested", json!({ "type": "payment" }));
    join_all((0..12).map(|_| server.notify(&event))).await;
    assert_eq!(
        server.facts(&person).await,
        ["decided allowed policy", "decided denied policy", "interaction.requested"]
    );
}
