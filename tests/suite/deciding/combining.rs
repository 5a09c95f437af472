//! A decider and two guardrails.

use serde_json::{Value, json};
use steward::clock::Clock;
use steward::simulator::Outgoing;

use crate::harness::puppet::{
    DECIDER, Scripted, act, allow, allow_with, ask, ask_with, clarify, deny, review, trap, wait,
};
use crate::harness::{LONG_SECONDS, Server, Setup};

const FILES: &str = "https://files.example";

/// `second` is listed first, and asks the person after a fault.
async fn guarded() -> Server {
    Setup::puppet()
        .puppet_guardrail("second", "on_fault = 'ask'")
        .puppet_guardrail("first", "")
        .start()
        .await
}

fn voting(act: Outgoing, [decider, first, second]: [Value; 3]) -> Outgoing {
    act.script(DECIDER, [decider]).script("first", [first]).script("second", [second])
}

#[tokio::test]
async fn deny_beats_a_round_which_beats_an_ask_which_beats_allow() {
    let server = guarded().await;
    let person = server.person().await;
    let question = |text| clarify(text, LONG_SECONDS);
    let cases = [
        ([allow(), allow(), allow()], "decision", "allow"),
        ([allow(), allow(), ask("Second.")], "summary", "Second."),
        ([ask("Own."), ask("First."), ask("Own.")], "summary", "Own.\n\nFirst."),
        ([ask("Own."), allow(), question("Second?")], "clarification", "Second?"),
        ([allow(), question("First?"), question("Second?")], "clarification", "First?"),
        ([question("Own?"), wait(LONG_SECONDS), allow()], "clarification", "Own?"),
        ([review("queue", LONG_SECONDS), question("First?"), allow()], "clarification", ""),
        ([question("Own?"), ask("First."), deny("Second.")], "reason", "Second."),
        ([deny("Own."), allow(), allow()], "reason", "Own."),
        ([trap(), allow(), allow()], "decision", "ask"),
        ([allow(), trap(), allow()], "decision", "deny"),
        ([allow(), allow(), trap()], "decision", "ask"),
        ([allow(), trap(), deny("Meant.")], "reason", "Meant."),
    ];
    for (steps, member, expected) in cases {
        let received = server.send(&voting(act(&person), steps.clone())).await;
        assert!(received.status() <= 202);
        assert_eq!(received.text(member), expected, "{steps:?}");
    }
    for steps in [
        [ask("Own."), ask("First."), allow()],
        [allow(), ask("First."), allow()],
        [trap(), allow(), allow()],
    ] {
        let asked = server.send(&voting(act(&person), steps)).await;
        assert_eq!(
            asked.body["apply_options"],
            json!([{ "value": "once", "label": "This act only" }])
        );
    }
    let advise = |answer| ask_with(json!({ "recommendation": answer }));
    for (first, joint) in
        [(advise("Allow"), "allow"), (advise("Deny"), "deny"), (ask("Unsure."), "")]
    {
        let asked = server.send(&voting(act(&person), [advise("Allow"), first, allow()])).await;
        assert_eq!(asked.text("recommendation"), joint);
    }
}

#[tokio::test]
async fn an_allow_is_the_intersection_of_the_grants() {
    let server = guarded().await;
    let person = server.person().await;
    let token = async |steps| {
        server.send(&voting(person.auth_token(FILES, json!({ "scope": "a b c" })), steps)).await
    };
    let keep = |scopes: &[&str]| allow_with(json!({ "scopes": scopes }));
    let (until, now) =
        (|time: u64| allow_with(json!({ "expires_at": time })), Clock::System.seconds());

    assert_eq!(token([keep(&["a", "b"]), allow(), keep(&["c", "b"])]).await.text("scope"), "b");
    assert_eq!(
        token([until(now + 9000), until(now + 7000), allow()]).await.body["exp"],
        now + 7000
    );
    assert_eq!(token([keep(&["a"]), keep(&["b"]), allow()]).await.text("decision"), "deny");
    assert_eq!(token([allow(), until(now), allow()]).await.text("decision"), "deny");
    // The person's allow would grant all three.
    for steps in
        [[ask("Own."), keep(&["a", "c"]), allow()], [keep(&["a", "c"]), ask("First."), allow()]]
    {
        assert_eq!(token(steps).await.text("reason"), "Ask again for these scopes only: `a` `c`");
    }
    assert_eq!(token([ask("Own."), keep(&["c", "b", "a"]), allow()]).await.text("decision"), "ask");

    let tool = |name: &str, description: &str| json!({ "name": name, "description": description });
    let terms = |words: &str, tools: &[&str], resources: &[&str]| {
        let tools: Vec<_> = tools.iter().map(|name| tool(name, words)).collect();
        allow_with(json!({ "description": words, "tools": tools, "resources": resources }))
    };
    let steps = [terms("Own.", &["A", "B"], &[FILES]), terms("First.", &["B", "C"], &[]), allow()];
    let proposal = voting(person.proposal("A trip.", &["A", "B", "C"], &[FILES]), steps);
    assert_eq!(
        server.send(&proposal).await.body,
        json!({ "sdi": proposal.sdi(), "decision": "allow", "description": "Own.", "approved_tools": [tool("B", "Own.")] })
    );
}
