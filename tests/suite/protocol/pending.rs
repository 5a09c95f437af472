//! Deferral, polling and clarification.

use futures_util::future::select_all;
use serde_json::{Value, json};
use steward::simulator::{Outgoing, Received};

use crate::harness::puppet::{
    DECIDER, Scripted, act, allow, allow_with, clarify, echo, echoed, wait,
};
use crate::harness::{ISSUER, LONG_SECONDS, Setup, assert_problem, eventually};

const FILES: &str = "https://files.example";

/// The `updated_request` that puts the tokens of `new` in place of the pending ones.
pub fn update(deferred: &Received, new: &Outgoing) -> Outgoing {
    let path = deferred.pending_path().unwrap().into();
    Outgoing { path, body: json!({ "action": "updated_request" }) }.with(json!({
        "resource_token": new.body["resource_token"],
        "presented_token": new.body["presented_token"],
        "justification": new.body.get("justification"),
    }))
}

#[tokio::test]
async fn a_deferred_act_is_polled_until_its_decision() {
    let server = Setup::puppet().top("max_wait_seconds = 1").start().await;
    let person = server.person().await;
    let open = act(&person).decider(wait(LONG_SECONDS));
    let deferred = server.send(&open).await;
    // `max_wait_seconds` ends a hold that would outlast the test.
    let held = server.ps.waiting(LONG_SECONDS.into()).poll(&deferred).await.unwrap();
    for answer in [&deferred, &server.ps.poll(&deferred).await.unwrap(), &held] {
        assert_eq!(
            (answer.status(), &answer.body),
            (202, &json!({ "sdi": open.sdi(), "status": "pending" }))
        );
        assert_eq!(answer.header("location"), deferred.header("location"));
        assert_eq!(answer.header("cache-control"), Some("no-store"));
        assert_eq!(answer.header("aauth-requirement"), None);
    }
    assert_eq!(
        [deferred.header("retry-after"), held.header("retry-after")],
        [Some("5"), Some("0")]
    );
    let id =
        deferred.header("location").unwrap().strip_prefix(&format!("{ISSUER}/pending/")).unwrap();
    assert!(id.len() >= 22, "fewer than 128 bits: {id}");

    let short = act(&person).script(DECIDER, [wait(1), allow()]);
    let deferred = server.send(&short).await;
    assert_eq!(deferred.status(), 202);
    let decided = server.follow(deferred).await;
    assert_eq!(decided.body, json!({ "sdi": short.sdi(), "decision": "allow" }));
    assert!(!decided.header("signature-input").unwrap().contains(r#""content-digest";req"#));
}

#[tokio::test]
async fn a_held_request_ends_when_there_is_something_to_say() {
    let server = Setup::puppet().top("max_wait_seconds = 3600").start().await;
    let person = server.person().await;
    // Any of these would time out, were it held to the end.
    let patient = server.ps.waiting(LONG_SECONDS.into());
    let send = async |act: &Outgoing| patient.send(act).await.unwrap();
    assert_eq!(
        send(&act(&person).script(DECIDER, [wait(1), allow()])).await.text("decision"),
        "allow"
    );
    let question = clarify("Why?", LONG_SECONDS);
    assert_eq!(send(&act(&person).decider(question.clone())).await.text("decision"), "clarify");
    let questioned =
        send(&act(&person).script(DECIDER, [wait(1), question, wait(1), allow()])).await;
    assert_eq!(patient.poll(&questioned).await.unwrap().text("decision"), "clarify");
    assert_eq!(patient.reply(&questioned, "Because.").await.unwrap().text("decision"), "allow");

    // Of two at once, the repeat is not held; the first is, until the repeat's URL cancels it.
    let open = act(&person).decider(wait(LONG_SECONDS));
    let (repeat, first) = {
        let (repeat, _, mut rest) = select_all([(); 2].map(|()| Box::pin(send(&open)))).await;
        (repeat, rest.remove(0))
    };
    assert_eq!(server.ps.cancel(&repeat).await.unwrap().status(), 200);
    assert_eq!(first.await.text("decision"), "deny");
}

#[tokio::test]
async fn the_agent_is_questioned_and_replies() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let mut first = clarify("Refundable?", LONG_SECONDS);
    first["verdict"]["Clarify"]["options"] = json!(["Yes", "No"]);
    let asked = act(&person).script(DECIDER, [first, clarify("Until when?", LONG_SECONDS), echo()]);
    let question = server.send(&asked).await;
    assert_eq!(question.status(), 202);
    assert_eq!(
        question.body,
        json!({
            "sdi": asked.sdi(),
            "status": "pending",
            "decision": "clarify",
            "clarification": "Refundable?",
            "options": ["Yes", "No"],
            "timeout": question.body["timeout"],
        })
    );
    assert!((3400..=3600).contains(&question.body["timeout"].as_u64().unwrap()));
    assert_eq!(question.header("aauth-requirement"), Some("requirement=clarification"));
    assert_eq!(question.header("retry-after"), Some("0"));

    let path: String = question.pending_path().unwrap().into();
    let update = update(&question, &person.auth_token(FILES, json!({}))).body;
    for body in [
        json!({}),
        json!({ "action": "shrug" }),
        json!({ "action": "clarification_response" }),
        update,
    ] {
        assert_problem(
            &server.send(&Outgoing { path: path.clone(), body }).await,
            400,
            "invalid_request",
        );
    }
    let second = server.ps.reply(&question, "Yes").await.unwrap();
    assert_eq!((second.text("clarification"), second.body.get("options")), ("Until when?", None));
    assert_eq!(second.header("location"), question.header("location"));
    let decided = server.ps.reply(&second, "Friday").await.unwrap();
    assert_eq!(
        echoed(&decided)["request"]["rounds"],
        json!([
            { "Clarified": { "question": "Refundable?", "reply": "Yes" } },
            { "Clarified": { "question": "Until when?", "reply": "Friday" } },
        ])
    );
    assert_eq!(server.ps.reply(&second, "Friday").await.unwrap().body, decided.body);
}

#[tokio::test]
async fn an_updated_request_replaces_the_pending_one() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let for_scope = |scope: &str| person.auth_token(FILES, json!({ "scope": scope }));
    let question = || clarify("Why so much?", LONG_SECONDS);
    let wide = for_scope("read write").with(json!({ "justification": "All of it." }));
    let wide = wide.script(DECIDER, [question(), echo()]);
    let deferred = server.send(&wide).await;
    let elsewhere = server.mission(&person).await.auth_token(FILES, json!({}));
    assert_problem(&server.send(&update(&deferred, &elsewhere)).await, 400, "invalid_request");

    let narrow = update(&deferred, &for_scope("read"));
    let decided = server.send(&narrow).await;
    let request = echoed(&decided)["request"].take();
    assert_eq!(request["rounds"], json!(["Revised"]));
    assert_eq!(request["act"]["AuthToken"]["scopes"], json!(["read"]));
    assert_eq!(request["act"]["AuthToken"]["justification"], Value::Null);
    // A person server may retry the update, the first request, or that request as updated.
    let as_updated = wide.clone().with(narrow.body.clone()).with(json!({ "action": null }));
    for retry in [&narrow, &wide, &as_updated] {
        assert_eq!(server.send(retry).await.body, decided.body);
    }

    // A verdict is checked against the request as updated.
    let write = allow_with(json!({ "scopes": ["write"] }));
    let deferred = server.send(&for_scope("read write").script(DECIDER, [question(), write])).await;
    assert_eq!(server.decide(&update(&deferred, &for_scope("read"))).await, "ask");

    let deferred = server.send(&for_scope("read").script(DECIDER, [question(), allow()])).await;
    assert_eq!(server.ps.reply(&deferred, "Because.").await.unwrap().text("decision"), "allow");
    assert_problem(
        &server.send(&update(&deferred, &for_scope("admin"))).await,
        400,
        "invalid_request",
    );
}

#[tokio::test]
async fn silence_ends_in_a_signed_decision_which_a_late_reply_does_not_change() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let deferred = server.send(&act(&person).script(DECIDER, [clarify("Why?", 1), echo()])).await;
    let decided = eventually("the timeout", async || {
        Some(server.ps.poll(&deferred).await.unwrap()).filter(|polled| polled.status() != 202)
    })
    .await;
    assert_eq!(echoed(&decided)["request"]["rounds"], json!(["TimedOut"]));
    assert_eq!(server.ps.reply(&deferred, "Sorry.").await.unwrap().body, decided.body);
}

#[tokio::test]
async fn a_cancelled_or_resolved_act_is_gone_and_its_repeat_is_denied() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let open = || act(&person).decider(clarify("Why?", LONG_SECONDS));
    let (cancelled, resolved) = (open(), open());
    let urls = [server.send(&cancelled).await, server.send(&resolved).await];
    let answer = server.ps.cancel(&urls[0]).await.unwrap();
    assert_eq!((answer.status(), answer.body), (200, json!({ "status": "cancelled" })));
    server.notify(&person.resolved(resolved.sdi(), "allow", None)).await;
    for (act, url) in [&cancelled, &resolved].into_iter().zip(&urls) {
        for gone in [
            server.ps.poll(url).await,
            server.ps.cancel(url).await,
            server.ps.reply(url, "Hi.").await,
        ] {
            assert_problem(&gone.unwrap(), 410, "invalid_code");
        }
        assert_eq!(server.decide(act).await, "deny");
    }
    let abandoned = "decided abandoned host";
    assert_eq!(server.facts(&person).await, [abandoned, abandoned, "resolved allow"]);

    // Cancelling what is decided ends the URL, and the decision stands.
    let decided = act(&person).script(DECIDER, [clarify("Why?", LONG_SECONDS), allow()]);
    let url = server.send(&decided).await;
    server.ps.reply(&url, "Because.").await.unwrap();
    assert_eq!(server.ps.cancel(&url).await.unwrap().status(), 200);
    assert_problem(&server.ps.poll(&url).await.unwrap(), 410, "invalid_code");
    assert_eq!(server.decide(&decided).await, "allow");
}

#[tokio::test]
async fn a_decision_waits_a_day_to_be_collected_and_is_then_repeated_for_ten_minutes() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let acts = [(); 2].map(|()| act(&person).script(DECIDER, [wait(1), allow()]));
    let (collected, forgotten) = (server.send(&acts[0]).await, server.send(&acts[1]).await);
    for act in &acts {
        eventually("the wait", async || (server.send(act).await.status() == 200).then_some(()))
            .await;
    }
    let status = async |deferred| server.ps.poll(deferred).await.unwrap().status();
    server.tamper("UPDATE journal SET at = at - 86000").await;
    assert_eq!(status(&collected).await, 200);
    server.tamper("UPDATE journal SET at = at - 401; UPDATE pending SET delivered_at = delivered_at - 400").await;
    assert_eq!([status(&collected).await, status(&forgotten).await], [200, 410]);
    server.tamper("UPDATE pending SET delivered_at = delivered_at - 201").await;
    assert_eq!(status(&collected).await, 410);
    for act in &acts {
        assert_eq!(server.decide(act).await, "allow");
    }
}
