//! `steward policy backtest`, and the promise that every decision can be run again.

use std::process::Stdio;

use serde_json::{Value, json};
use steward::simulator::{Actor, Outgoing};

use crate::assert_contains;
use crate::harness::{PS, Server, Setup, eventually, steward};

const ASK_TO_SEND: &str = "default = 'ask'\n[[rule]]\naction = 'Read'\nthen = 'allow'\n[[rule]]\naction = 'Delete'\nthen = 'deny'";

/// Every kind of round and of state, with limits that a random history soon reaches.
fn stateful(budget: u32) -> String {
    format!(
        "default = 'ask'
        [[rule]]\naction = ['Read', 'Pay', 'Book', 'Sign', 'Post']\nthen = 'allow'
        [[rule]]\naction = 'Pay'\nthen = 'ask'
        budget = {{ limit = {budget}, unit = 'USD', amount = 'parameters.amount', window = '1d' }}
        [[rule]]\naction = 'Book'\nthen = 'deny'
        budget = {{ limit = 150, unit = 'USD', amount = 'parameters.amount', per = 'mission' }}
        [[rule]]\naction = 'Book'\nthen = 'clarify'\nmessage = 'Why?'
        [[rule]]\naction = 'Sign'\nthen = 'review'\nqueue = 'legal'
        [[rule]]\naction = 'Post'\nthen = 'wait'\nseconds = 1"
    )
}

fn backtest(server: &Server, arguments: &[&str]) -> Value {
    serde_json::from_str(&server.run(&[&["policy", "backtest", "--json"], arguments].concat()).ok())
        .unwrap()
}

async fn person_id(server: &Server, person: &Actor) -> Value {
    let path = format!("/api/people?issuer={PS}&subject={}", person.subject);
    server.api("GET", &path, Value::Null).await.1["items"][0]["id"].clone()
}

/// Sends the act, and plays the agent and the person at random.
async fn play(server: &Server, random: &mut fastrand::Rng, actor: &Actor, act: &Outgoing) {
    let mut answer = server.send(act).await;
    if answer.status() == 202 {
        answer = match (answer.text("decision"), random.u8(..5)) {
            (_, 0) => server.ps.cancel(&answer).await.unwrap(),
            ("clarify", 1..4) => server.ps.reply(&answer, "For the trip.").await.unwrap(),
            _ => return,
        };
    }
    if answer.text("decision") == "ask" {
        let said = random.choice(["allow", "allow", "deny", "abandoned"]).unwrap();
        let apply = random.choice(["once", "once", "once", "mission", "always"]);
        server.notify(&actor.resolved(act.sdi(), said, apply)).await;
    }
}

async fn disturb(server: &Server, random: &mut fastrand::Rng, actor: &mut Actor) {
    match random.u8(..4) {
        0 => {
            if actor.mission.is_some() {
                server.notify(&actor.terminated("completed")).await;
            }
            *actor = server.mission(actor).await;
        }
        1 => {
            let path = format!("/api/people/{}/remembered", person_id(server, actor).await);
            for answer in server.api("GET", &path, Value::Null).await.1["items"].as_array().unwrap()
            {
                server.api("DELETE", &format!("{path}/{}", answer["id"]), Value::Null).await;
            }
        }
        2 => {
            for review in
                server.api("GET", "/api/reviews?queue=legal", Value::Null).await.1["items"]
                    .as_array()
                    .unwrap()
            {
                let path = format!("/api/reviews/{}", review["id"].as_str().unwrap());
                server
                    .api("POST", &path, json!({ "answer": random.choice(["allow", "deny"]) }))
                    .await;
            }
        }
        _ if actor.mission.is_some() => {
            play(server, random, actor, &actor.update("One more city.")).await
        }
        _ => {}
    }
}

#[tokio::test]
async fn a_long_random_history_comes_out_the_same() {
    let rate = "default = 'allow'\n[[rule]]\naction = 'Read'\nrate = { limit = 12, window = '1h' }\nthen = 'deny'";
    let mut server = Setup::rules(&stateful(300)).guardrail("rate", rate).start().await;
    let mut people = [server.person().await, server.person().await, server.person().await];
    let mut random = fastrand::Rng::with_seed(4);
    let mut rebound = Vec::new();
    for turn in 1..=600 {
        let actor = &mut people[random.usize(..3)];
        match turn {
            150 | 450 => server.restart().await,
            200 | 350 => {
                server.write("rules.toml", stateful(if turn == 200 { 3000 } else { 300 }));
                server.reload().await;
                rebound.push(server.api("GET", "/api/scopes/operator/bindings", Value::Null).await.1["items"][0]["id"].clone());
            }
            _ if random.u8(..5) == 0 => disturb(&server, &mut random, actor).await,
            _ => {
                let action =
                    random.choice(["Read", "Pay", "Pay", "Book", "Sign", "Post", "Send"]).unwrap();
                let act = actor.permission(action, json!({ "amount": random.u32(1..80) }));
                play(&server, &mut random, actor, &act).await;
            }
        }
    }

    let replayed = backtest(&server, &["--replay"]);
    assert_eq!(replayed["differences"], json!([]));
    assert_eq!(replayed["totals"]["not_replayable"], 0);
    assert!(replayed["totals"]["acts"].as_u64() > Some(300), "{replayed}");
    assert!(replayed["totals"]["asks"].as_u64() > Some(20), "{replayed}");

    // The live policy differs only where another decided. So does a copy that has to fold anew.
    server.write("copy.toml", stateful(300) + "\n[[rule]]\naction = 'Unused'\nthen = 'deny'");
    for settings in ["rules.toml", "copy.toml"] {
        let live = backtest(&server, &["--settings", settings, "--listed", "1000"]);
        let differences = live["differences"].as_array().unwrap();
        assert!(!differences.is_empty());
        for difference in differences {
            // A round that another revision opened is asked again in service, and not in a backtest.
            let is_round =
                ["clarify", "review", "wait"].iter().any(|round| difference["recorded"] == *round);
            assert!(
                difference["recorded_revision"] == rebound[0]
                    || (settings == "copy.toml" && is_round),
                "{settings}: {difference}"
            );
        }
    }
    let guardrail = backtest(&server, &["--settings", "rate.toml", "--name", "rate"]);
    assert_eq!(guardrail["differences"], json!([]));
}

#[tokio::test]
async fn newly_allowed_acts_come_first_and_nothing_changes() {
    let server = Setup::rules(ASK_TO_SEND).start().await;
    let person = server.person().await;
    let acts = ["Read", "Send", "Send", "Delete", "Print"]
        .map(|action| person.permission(action, json!({})));
    for act in &acts {
        server.decide(act).await;
    }
    server.notify(&person.resolved(acts[2].sdi(), "deny", None)).await;
    let stored = async || {
        let revisions = server.api("GET", "/api/scopes/operator/revisions", Value::Null).await;
        (revisions, server.api("GET", "/api/journal", Value::Null).await)
    };
    let before = stored().await;

    server.write("new.toml", "default = 'ask'\n[[rule]]\naction = 'Send'\nthen = 'allow'\n[[rule]]\naction = 'Read'\nthen = 'deny'");
    let report = backtest(&server, &["--settings", "new.toml"]);
    let listed: Vec<_> = report["differences"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| (found["change"].as_str().unwrap(), found["sdi"].as_str().unwrap()))
        .collect();
    let expected =
        [("newly_allowed", 2), ("newly_allowed", 1), ("newly_denied", 0), ("newly_asked", 3)];
    assert_eq!(listed, expected.map(|(change, index)| (change, acts[index].sdi())));
    let text = server.run(&["policy", "backtest", "--settings", "new.toml", "--listed", "1"]).ok();
    for part in
        ["Newly allowed (2)", "and 1 more", "spared: 2 of 3", "although the person refused: 1"]
    {
        assert_contains!(text, part);
    }
    let future = backtest(&server, &["--settings", "new.toml", "--since", "2200-01-01T00:00:00Z"]);
    assert_eq!(future["totals"]["acts"], 0);
    let negative = server.run(&["policy", "backtest", "--replay", "--since", "7d ago"]);
    assert_contains!(negative.failed(), "an age such as");
    let beside = backtest(
        &server,
        &["--settings", "new.toml", "--name", "extra", "--guardrail", "--since", "1d"],
    );
    assert_eq!(
        (&beside["totals"]["newly_allowed"], &beside["totals"]["newly_denied"]),
        (&json!(0), &json!(1))
    );

    server.write("bad.toml", "default = 'maybe'");
    assert_contains!(
        server.run(&["policy", "backtest", "--settings", "bad.toml"]).failed(),
        "key `default`"
    );
    assert_eq!(stored().await, before);
}

#[tokio::test]
async fn a_shadow_follows_live_traffic_with_its_state() {
    let server = Setup::rules(ASK_TO_SEND).start().await;
    let person = server.person().await;
    server.decide(&person.permission("Read", json!({}))).await;
    server.write("new.toml", format!("{ASK_TO_SEND}\n[[rule]]\naction = 'Read'\nrate = {{ limit = 2, window = '1h' }}\nthen = 'deny'"));
    let output = std::fs::File::create(server.path("shadow")).unwrap();
    let mut shadow = steward(server.dir());
    let mut shadow = shadow
        .args(["policy", "backtest", "--settings", "new.toml", "--follow"])
        .stdout(output)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let printed = async |part: &str| {
        eventually(part, async || Some(server.read("shadow")).filter(|text| text.contains(part)))
            .await
    };
    assert_contains!(printed("Following").await, "Would differ: 0.");

    let [second, third, fourth] = [(); 3].map(|()| person.permission("Read", json!({})));
    for act in [&second, &third] {
        assert_eq!(server.decide(act).await, "allow");
    }
    printed(third.sdi()).await;
    server.decide(&fourth).await;
    let text = printed(fourth.sdi()).await;
    assert_eq!(text.matches("Newly denied").count(), 2, "{text}");
    drop(server);
    assert!(!shadow.wait().unwrap().success());
}
