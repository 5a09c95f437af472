//! Pruning. Time passes by moving the stored times back.

use rustix::process::Signal;
use serde_json::{Value, json};
use steward::simulator::Actor;

use super::{ALLOW, sql};
use crate::harness::{Server, Setup, eventually};

const RETENTION: &str = "[retention]\ndays = 5";

fn two_in(window: &str) -> String {
    format!(
        "{ALLOW}\n[[rule]]\naction = 'Mail'\nrate = {{ limit = 2, window = '{window}' }}\nthen = 'deny'"
    )
}

async fn age(server: &mut Server, days: u64) {
    server.process.end(Signal::TERM).await;
    let seconds = days * 24 * 3600;
    let statements = format!(
        "UPDATE journal SET at = at - {seconds}; UPDATE fold_uses SET used_at = used_at - {seconds}"
    );
    sql(server, &statements).await;
}

/// Starts the server again, and returns the entries that its pruning leaves.
async fn prune(server: &mut Server) -> Vec<i64> {
    server.process.end(Signal::TERM).await;
    let seen = server.log().len();
    server.restart().await;
    eventually("pruning", async || server.log()[seen..].contains("prun").then_some(())).await;
    assert!(!server.log().contains("pruning failed"), "{}", server.log());
    sql(server, "SELECT seq FROM journal ORDER BY seq").await
}

async fn after_days(server: &mut Server, days: u64) -> Vec<i64> {
    age(server, days).await;
    prune(server).await
}

async fn mail(server: &Server, person: &Actor) -> String {
    server.decide(&person.permission("Mail", json!({}))).await
}

#[tokio::test]
async fn only_old_entries_go_and_only_when_asked() {
    let mut server = Setup::rules(ALLOW).start().await;
    let person = server.person().await;
    // More than one slice.
    for _ in 0..270 {
        server.notify(&person.event("interaction.requested", json!({ "type": "question" }))).await;
    }
    age(&mut server, 1000).await;
    server.restart().await;
    let act = person.permission("Read", json!({}));
    let first = server.send(&act).await;
    assert_eq!(sql(&server, "SELECT COUNT(*) FROM journal").await, [272]);

    server.setup.tables += RETENTION;
    assert_eq!(after_days(&mut server, 4).await, [272]);
    assert_eq!(server.send(&act).await.header("signature"), first.header("signature"));
    assert!(after_days(&mut server, 2).await.is_empty());

    // A policy with state starts on what is left, which is nothing.
    server.write("rules.toml", two_in("30d"));
    server.reload().await;
    for expected in ["allow", "allow", "deny"] {
        assert_eq!(mail(&server, &person).await, expected);
    }
}

#[tokio::test]
async fn a_lookback_outlasts_the_retention_period() {
    let mut server =
        Setup::rules(ALLOW).guardrail("rate", &two_in("30d")).table(RETENTION).start().await;
    let person = server.person().await;
    mail(&server, &person).await;
    mail(&server, &person).await;
    assert_eq!(after_days(&mut server, 29).await, [1, 2, 3]);
    assert_eq!(mail(&server, &person).await, "deny");
    assert!(after_days(&mut server, 40).await.is_empty());
    assert_eq!(mail(&server, &person).await, "allow");
}

#[tokio::test]
async fn what_a_retained_decision_folded_stays_and_the_fold_then_moves_on() {
    let mut server = Setup::rules(&two_in("1h")).start().await;
    let person = server.person().await;
    // Enough for a checkpoint, which carries the fold over each restart.
    for _ in 0..69 {
        server.decide(&person.permission("Read", json!({}))).await;
    }
    age(&mut server, 100).await;
    server.restart().await;
    mail(&server, &person).await;

    server.setup.tables += RETENTION;
    assert_eq!(after_days(&mut server, 4).await.len(), 71);
    mail(&server, &person).await;
    assert_eq!(after_days(&mut server, 3).await, [72]);

    let replay = server.run(&["policy", "backtest", "--replay", "--json"]).ok();
    let replay: Value = serde_json::from_str(&replay).unwrap();
    assert_eq!(replay["differences"], json!([]));
    assert_eq!(
        (&replay["totals"]["acts"], &replay["totals"]["not_replayable"]),
        (&json!(1), &json!(0))
    );
}

#[tokio::test]
async fn an_active_mission_keeps_all_since_its_start() {
    let mut server = Setup::rules(ALLOW).table(RETENTION).start().await;
    let under = server.mission(&server.person().await).await;
    mail(&server, &under).await;
    assert_eq!(after_days(&mut server, 100).await, [2, 3]);
    server.notify(&under.terminated("completed")).await;
    assert_eq!(prune(&mut server).await, [4]);
}

#[tokio::test]
async fn an_open_act_stays_whole_until_its_decision_is_old() {
    let rules = format!(
        "{ALLOW}\n[[rule]]\naction = 'Wire'\nthen = 'clarify'\nmessage = 'Why?'\nseconds = 3600"
    );
    let mut server = Setup::rules(&rules).table(RETENTION).start().await;
    let act = server.person().await.permission("Wire", json!({}));
    let question = server.send(&act).await;
    assert_eq!(after_days(&mut server, 100).await, [2]);
    assert_eq!(server.ps.reply(&question, "Rent.").await.unwrap().text("decision"), "allow");
    assert_eq!(after_days(&mut server, 1).await, [2, 3]);
    assert_eq!(server.decide(&act).await, "allow");
    assert!(after_days(&mut server, 5).await.is_empty());
    assert_eq!(server.ps.poll(&question).await.unwrap().status(), 404);
}

#[tokio::test]
async fn a_replay_of_what_was_pruned_changes_nothing() {
    let mut server = Setup::rules("default = 'ask'").table(RETENTION).start().await;
    let (person, gone) = (server.person().await, Actor::new("gone"));
    let connect = gone.connect();
    server.send(&connect).await;
    server.send(&gone.disconnect()).await;
    let (approval, under) = person.approved(&json!({ "description": "A mission." }));
    let issue = || person.event("auth_token.issued", json!({ "jti": "one" }));
    let issued = issue();
    for notice in [&approval, &under.terminated("revoked"), &issued] {
        server.notify(notice).await;
    }
    assert!(after_days(&mut server, 100).await.is_empty());
    // What was pruned stays known when retention is turned off again.
    server.setup.tables = server.tables.replace(RETENTION, "");
    server.restart().await;

    server.send(&connect).await;
    assert_eq!(server.send(&gone.permission("Read", json!({}))).await.text("error"), "unknown_sub");
    assert_eq!(mail(&server, &person).await, "ask");
    server.notify(&issued).await;
    server.notify(&approval).await;
    assert_eq!(sql(&server, "SELECT COUNT(*) FROM journal").await, [1]);
    server.notify(&issue()).await;
    assert_eq!(sql(&server, "SELECT COUNT(token) FROM journal").await, [0]);
    server.notify(&approval.with(json!({ "id": "anew" }))).await;
    assert_eq!(mail(&server, &under).await, "deny");
}

#[tokio::test]
async fn a_replay_does_not_revive_a_revoked_answer() {
    let mut server = Setup::rules("default = 'ask'").table(RETENTION).start().await;
    let person = server.person().await;
    let [revoked, kept] = ["Mail", "Read"].map(|action| person.permission(action, json!({})));
    let answer = person.resolved(revoked.sdi(), "allow", Some("always"));
    server.send(&revoked).await;
    server.notify(&answer).await;
    server.send(&kept).await;
    server.notify(&person.resolved(kept.sdi(), "allow", Some("always"))).await;
    let id = sql(&server, "SELECT id FROM people").await[0];
    let path = format!("/api/people/{id}/remembered/3");
    assert_eq!(server.api("DELETE", &path, Value::Null).await.0, 204);
    assert!(after_days(&mut server, 100).await.is_empty());

    assert_eq!(server.decide(&revoked).await, "ask");
    server.notify(&answer).await;
    server.notify(&answer.with(json!({ "id": "anew" }))).await;
    assert_eq!(mail(&server, &person).await, "ask");
    assert_eq!(server.decide(&person.permission("Read", json!({}))).await, "allow");

    assert_eq!(server.api("DELETE", &format!("/api/people/{id}"), Value::Null).await.0, 204);
    assert_eq!(sql(&server, "SELECT COUNT(*) FROM tombstones").await, [0]);
}
