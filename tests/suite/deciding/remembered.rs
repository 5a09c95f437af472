//! How far the person's answers reach.

use serde_json::{Value, json};
use steward::simulator::{Actor, Outgoing, token};

use crate::harness::puppet::{Scripted, act, allow, ask, ask_with, clarify, deny, grant, trap};
use crate::harness::{LONG_SECONDS, PS, Server, Setup};

const FILES: &str = "https://files.example";

fn asking(act: Outgoing) -> Outgoing {
    act.decider(ask("May it?"))
}

fn offering(act: Outgoing, covers: &[&str], reach: &str) -> Outgoing {
    let choice = |covers| json!({ "covers": covers, "label": "Such acts", "reach": reach });
    act.decider(ask_with(json!({ "choices": covers.iter().map(choice).collect::<Vec<_>>() })))
}

async fn teach(server: &Server, actor: &Actor, asked: Outgoing, answer: &str, apply: &str) {
    assert_eq!(server.decide(&asked).await, "ask");
    server.notify(&actor.resolved(asked.sdi(), answer, Some(apply))).await;
}

#[tokio::test]
async fn the_usual_choices_reach_this_act_this_mission_or_always() {
    let mut server = Setup::puppet().start().await;
    let cases = [
        ("allow", "once", ["ask", "ask", "ask"]),
        ("allow", "mission", ["allow", "ask", "ask"]),
        ("allow", "always", ["allow", "allow", "allow"]),
        ("deny", "mission", ["deny", "ask", "ask"]),
        ("allow", "never offered", ["ask", "ask", "ask"]),
        ("abandoned", "always", ["ask", "ask", "ask"]),
    ];
    let mut checks = Vec::new();
    for (answer, apply, expected) in cases {
        let person = server.person().await;
        let (trip, other) = (server.mission(&person).await, server.mission(&person).await);
        teach(&server, &trip, asking(act(&trip)), answer, apply).await;
        checks.extend([trip, other, person].into_iter().zip(expected));
    }
    let outside = server.person().await;
    teach(&server, &outside, asking(act(&outside)), "allow", "mission").await;
    checks.push((outside, "ask"));
    for restart in [false, true] {
        if restart {
            server.restart().await;
        }
        for (index, (actor, expected)) in checks.iter().enumerate() {
            assert_eq!(server.decide(&asking(act(actor))).await, *expected, "check {index}");
        }
    }
}

#[tokio::test]
async fn an_answer_covers_one_kind_of_act_by_one_caller() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let scoped = |resource, scope: &str| person.auth_token(resource, json!({ "scope": scope }));
    let through = |member: &str, claims: Value| {
        scoped(FILES, "read list").with(json!({ member: token("aa-agent+jwt", &claims) }))
    };
    let subagent = |name: &str| {
        through("subagent_token", json!({ "sub": name, "jti": steward::encoding::random_id() }))
    };
    let upstream = |key: &str| through("upstream_token", json!({ "cnf": { "jwk": key } }));
    for taught in [act(&person), scoped(FILES, "read list"), subagent("one"), upstream("one")] {
        teach(&server, &person, asking(taught), "allow", "always").await;
    }
    for same in [
        person.permission("Read", json!({ "any": 1 })),
        scoped(FILES, "list read"),
        subagent("one"),
        upstream("one"),
    ] {
        assert_eq!(server.decide(&asking(same)).await, "allow");
    }
    let other_agent = Actor { agent: "aauth:Assistant@agent.example".into(), ..person.clone() };
    for different in [
        person.permission("Write", json!({})),
        scoped(FILES, "read list write"),
        scoped("https://mail.example", "read list"),
        person.person_token(FILES),
        act(&other_agent),
        act(&server.person().await),
        subagent("other"),
        upstream("other"),
    ] {
        assert_eq!(server.decide(&asking(different.clone())).await, "ask", "{different:?}");
    }
}

#[tokio::test]
async fn a_policys_own_choice_settles_only_the_asks_that_offer_it() {
    let mut server = Setup::puppet().start().await;
    let person = server.person().await;
    let offer = |covers: &[&str]| offering(act(&person), covers, "Always");
    teach(&server, &person, offer(&["cheap"]), "allow", "always").await;
    assert_eq!(server.decide(&asking(act(&person))).await, "ask");
    teach(&server, &person, offer(&["cheap"]), "allow", "cheap").await;
    teach(&server, &person, offer(&["foreign"]), "deny", "foreign").await;
    for (later, expected) in [
        (offer(&["refundable", "cheap"]), "allow"),
        (offer(&["refundable"]), "ask"),
        (asking(act(&person)), "ask"),
        (offer(&["cheap", "foreign"]), "deny"),
        (act(&person), "allow"),
    ] {
        assert_eq!(server.decide(&later).await, expected, "{later:?}");
    }
    let outside = server.send(&offering(act(&person), &["on this trip"], "Mission")).await;
    assert_eq!(outside.body["apply_options"].as_array().unwrap().len(), 1);

    // The ask's grant is what a remembered allow grants.
    let capped = || {
        let ask = ask_with(json!({ "grant": grant(json!({ "expires_at": 4_102_444_800_u64 })) }));
        person.person_token(FILES).decider(ask)
    };
    teach(&server, &person, capped(), "allow", "always").await;
    assert_eq!(server.send(&capped()).await.body["exp"], 4_102_444_800_u64);

    let refused = || person.permission("Delete", json!({}));
    teach(&server, &person, asking(refused()), "deny", "always").await;
    server.setup.policy += "name = 'renamed'\n";
    server.reload().await;
    assert_eq!(server.decide(&offer(&["cheap"])).await, "ask");
    assert_eq!(server.decide(&refused()).await, "deny");
}

#[tokio::test]
async fn a_remembered_allow_replaces_the_deciders_own_ask_and_nothing_else() {
    let server = Setup::puppet().puppet_guardrail("guard", "").start().await;
    let person = server.person().await;
    // Neither of these offered `always`.
    teach(&server, &person, act(&person).script("guard", [ask("Guard.")]), "allow", "always").await;
    teach(&server, &person, act(&person).decider(trap()), "allow", "always").await;
    teach(&server, &person, asking(act(&person)), "allow", "always").await;
    for (decider, guard, expected) in [
        (ask("Own."), allow(), "allow"),
        (ask("Own."), ask("Guard."), "ask"),
        (ask("Own."), deny("Guard."), "deny"),
        (ask_with(json!({ "choices": [] })), allow(), "ask"),
        (trap(), allow(), "ask"),
        (deny("Own."), allow(), "deny"),
        (clarify("Why?", LONG_SECONDS), allow(), "clarify"),
    ] {
        let later = act(&person).decider(decider).script("guard", [guard]);
        assert_eq!(server.decide(&later).await, expected, "{later:?}");
    }

    // A refusal is honoured though it was not offered, and beats both kinds of allow.
    teach(&server, &person, act(&person).script("guard", [ask("Guard.")]), "deny", "always").await;
    for later in [asking(act(&person)), act(&person), act(&person).decider(clarify("Why?", 1))] {
        assert_eq!(server.decide(&later).await, "deny");
    }
}

#[tokio::test]
async fn an_answer_given_while_we_were_unavailable_is_kept_until_it_is_revoked() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let lost = act(&person).decider(clarify("Why?", LONG_SECONDS));
    server.send(&lost).await;
    let resolved = person.resolved(lost.sdi(), "allow", Some("always"));
    server.notify(&resolved.with(json!({ "supervisor": "unavailable" }))).await;
    assert_eq!(server.decide(&asking(act(&person))).await, "allow");
    assert_eq!(
        server.facts(&person).await[1..],
        ["resolved allow always", "decided allowed remembered"]
    );

    let first =
        async |path: &str| server.api("GET", path, Value::Null).await.1["items"][0]["id"].take();
    let id = first(&format!("/api/people?issuer={PS}&subject={}", person.subject)).await;
    let answers = format!("/api/people/{id}/remembered");
    let answer = format!("{answers}/{}", first(&answers).await);
    assert!(server.api("DELETE", &answer, Value::Null).await.0 < 300);
    assert_eq!(server.decide(&asking(act(&person))).await, "ask");
}
