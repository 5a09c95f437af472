//! A mission from its proposal to its end.

use serde_json::json;

use crate::harness::puppet::{Scripted, act, allow_with, ask, ask_with, deny, grant, wait};
use crate::harness::{Setup, assert_problem};

const FLIGHTS: &str = "https://flights.example";

#[tokio::test]
async fn a_proposal_is_refined_approved_updated_and_completed() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let propose =
        || person.proposal("A trip.", &["Search", "Book"], &[FLIGHTS, "https://hotels.example"]);
    let tools = json!([{ "name": "Search", "description": "Read only" }]);
    let refined = json!({ "description": "A cheap trip.", "tools": tools, "resources": [FLIGHTS], "expires_at": 4_102_444_800_u64 });
    let mut terms = json!({
        "description": "A cheap trip.",
        "approved_tools": tools,
        "approved_resources": [FLIGHTS],
        "expires_at": "2100-01-01T00:00:00Z",
    });
    let asked =
        server.send(&propose().decider(ask_with(json!({ "grant": grant(refined.clone()) })))).await;
    assert_eq!(asked.body["proposed"], terms);
    let unrefined = server.send(&propose().decider(ask("May it?"))).await;
    assert_eq!(unrefined.body["proposed"], json!({ "description": "A trip." }));

    let proposal = propose().decider(allow_with(refined));
    (terms["sdi"], terms["decision"]) = (proposal.sdi().into(), "allow".into());
    assert_eq!(server.send(&proposal).await.body, terms);
    let (report, under) = person.approved(&terms);
    server.notify(&report).await;

    assert_eq!(server.decide(&under.update("Allowed.")).await, "allow");
    assert_eq!(server.decide(&under.update("Denied.").decider(deny("No."))).await, "deny");
    for (text, answer) in [("Accepted.", "allow"), ("Refused.", "deny"), ("Ignored.", "abandoned")]
    {
        let update = under.update(text).decider(ask("May it?"));
        assert_eq!(server.decide(&update).await, "ask");
        server.notify(&under.resolved(update.sdi(), answer, None)).await;
    }
    // Our allow never arrived, and the person said no.
    let lost = under.update("Lost.");
    server.send(&lost).await;
    server
        .notify(
            &under.resolved(lost.sdi(), "deny", None).with(json!({ "supervisor": "unavailable" })),
        )
        .await;
    let mission = server.shown(act(&under)).await["request"]["mission"].take();
    assert_eq!(mission["updates"], json!(["Allowed.", "Accepted."]));
    assert_eq!(
        mission["terms"],
        json!({ "description": "A cheap trip.", "tools": tools, "resources": [FLIGHTS] })
    );
    assert_eq!(
        (&mission["proposal_sdi"], &mission["expires_at"]),
        (&terms["sdi"], &json!(4_102_444_800_u64))
    );

    let completion = under.completion("Booked.");
    assert_eq!(
        server.send(&completion).await.body,
        json!({ "sdi": completion.sdi(), "decision": "allow" })
    );
    server.notify(&under.terminated("completed")).await;
    assert_eq!(server.facts(&person).await.last().unwrap(), "ended completed");
}

#[tokio::test]
async fn an_unknown_mission_is_replayed_and_the_act_sent_again() {
    let server = Setup::puppet().start().await;
    let (person, neighbour) = (server.person().await, server.person().await);
    let (report, under) = person.approved(&json!({ "description": "A trip." }));
    let by_token_alone = under.auth_token(FLIGHTS, json!({})).with(json!({ "mission_s256": null }));
    let acts = [act(&under), under.update("More."), under.completion("Done."), by_token_alone];
    for act in &acts {
        assert_problem(&server.send(act).await, 404, "unknown_mission");
    }
    server.notify(&report.with(json!({ "mission_s256": null, "iat": 1 }))).await;
    for act in &acts {
        assert_eq!(server.decide(act).await, "allow");
    }
    let borrowed = neighbour.under(under.mission.as_ref().unwrap());
    assert_problem(&server.send(&act(&borrowed)).await, 404, "unknown_mission");
}

#[tokio::test]
async fn an_act_under_an_ended_or_expired_mission_is_denied_without_a_policy() {
    let mut server = Setup::puppet().start().await;
    let person = server.person().await;
    let (report, ended) = person.approved(&json!({}));
    server.notify(&report).await;
    server.notify(&ended.terminated("a reason from a later draft")).await;
    let (late_report, ended_first) = person.approved(&json!({}));
    server.notify(&ended_first.terminated("revoked")).await;
    let (expired_report, expired) =
        person.approved(&json!({ "expires_at": "2020-01-01T09:00:00+09:00" }));
    server.restart().await;
    for report in [report.with(json!({ "id": "replayed" })), late_report, expired_report] {
        server.notify(&report).await;
    }
    for (under, reason) in [(ended, "ended"), (ended_first, "ended"), (expired, "expired")] {
        let by_token_alone =
            under.auth_token(FLIGHTS, json!({})).with(json!({ "mission_s256": null }));
        for act in [act(&under).decider(wait(1)), under.update("More."), by_token_alone] {
            assert_eq!(
                server.send(&act).await.text("reason"),
                format!("The mission has {reason}.")
            );
        }
    }
}
