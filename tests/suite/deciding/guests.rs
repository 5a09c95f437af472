//! Policies that misbehave: each is refused at load, or becomes `on_fault`.

use serde_json::json;
use steward::simulator::Outgoing;

use super::wat::{ALLOW, as_component, policy};
use crate::assert_contains;
use crate::harness::puppet::{
    self, Scripted, act, allow_with, ask, ask_with, clarify, grant, review, trap, wait,
};
use crate::harness::{Server, Setup};

const FILES: &str = "https://files.example";

/// So that a busy machine cannot turn one kind of fault into another.
pub const NO_HURRY: &str = "[limits]\ncall_milliseconds = 120000";

/// The act must end in a signed ask, with this cause in the journal and none of it on the wire.
pub async fn assert_fault(server: &Server, act: &Outgoing, cause: &str) {
    let received = server.outcome(act).await;
    assert_eq!(received.text("decision"), "ask", "{cause}: {received:?}");
    assert_contains!(received.text("summary"), "A policy failed");
    assert!(!received.response.body.contains(cause));
    assert_contains!(server.last_run(act).await["fault"].as_str().unwrap(), cause);
}

#[tokio::test]
async fn a_call_that_fails_becomes_on_fault_and_the_next_act_is_served() {
    let server = Setup::puppet().table(NO_HURRY).start().await;
    let person = server.person().await;
    for (step, cause) in [
        (json!({ "spins": u64::MAX }), "fuel"),
        (json!({ "pages": 60_000 }), "memory"),
        (json!({ "recurse": true }), "stack"),
        (trap(), "unreachable"),
        (json!({ "error": "it gave up" }), "it gave up"),
        (json!({ "why_bytes": 1 << 20 }), "larger than"),
        (json!({ "why_bytes": 20 << 20 }), "too much data"),
        (json!({ "value_bytes": 1 }), "written outside `observe`"),
    ] {
        assert_fault(&server, &act(&person).decider(step), cause).await;
        assert_eq!(server.decide(&act(&person)).await, "allow");
    }

    let strict = Setup::puppet().policy("on_fault = 'deny'").start().await;
    assert_eq!(strict.decide(&act(&strict.person().await).decider(trap())).await, "deny");
}

#[tokio::test]
async fn a_verdict_that_widens_or_that_no_person_server_takes_is_a_fault() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let token = || person.auth_token(FILES, json!({ "scope": "read write" }));
    let proposal = || person.proposal("A trip.", &["Search"], &[FILES]);
    let choice =
        |covers| json!({ "choices": [{ "covers": covers, "label": "All", "reach": "Always" }] });
    let tools = json!({ "tools": [{ "name": "Delete", "description": "Deletes" }] });
    for (act, step, cause) in [
        (token(), allow_with(json!({ "scopes": ["read", "admin"] })), "`admin` was not requested"),
        (token(), allow_with(json!({ "scopes": ["read write"] })), "was not requested"),
        (token(), allow_with(json!({ "scopes": ["read", "read"] })), "is repeated"),
        (
            token(),
            ask_with(json!({ "grant": grant(json!({ "scopes": ["read"] })) })),
            "cannot carry scopes",
        ),
        (proposal(), allow_with(tools.clone()), "`Delete` was not requested"),
        (proposal(), ask_with(json!({ "grant": grant(tools) })), "`Delete` was not requested"),
        (
            proposal(),
            allow_with(json!({ "resources": ["https://bank.example"] })),
            "was not requested",
        ),
        (person.person_token(FILES), allow_with(json!({ "scopes": [] })), "does not take `scopes`"),
        (act(&person), allow_with(json!({ "expires_at": u64::MAX })), "does not take `expires-at`"),
        (act(&person), allow_with(json!({ "extra": "{}" })), "`extra`"),
        (act(&person), json!({ "verdict": { "Other": "{}" } }), "`other`"),
        (act(&person), ask(""), "the summary is empty"),
        (act(&person), ask_with(choice("always")), "reserved"),
        (act(&person), clarify("Why?", 0), "a round lasts"),
        (act(&person), wait(u32::MAX), "a round lasts"),
        (act(&person), review("a\0queue", 1), "control character"),
    ] {
        assert_fault(&server, &act.decider(step), cause).await;
    }
    assert_eq!(server.decide(&act(&person)).await, "allow");
}

#[tokio::test]
async fn a_module_that_breaks_the_interface_is_a_fault() {
    let mut server = Setup::component(&policy("", ALLOW)).table(NO_HURRY).start().await;
    let person = server.person().await;
    for (items, decide, cause) in [
        ("", "(loop (br 0)) unreachable", "fuel"),
        ("(func $again (call $again))", "(call $again) unreachable", "stack"),
        ("", "i32.const -8", "out of bounds"),
        ("", "(i32.store8 (i32.const 8) (i32.const 99)) i32.const 0", "discriminant"),
        (
            "(table $grown 0 funcref)",
            "(drop (table.grow $grown (ref.null func) (i32.const 200000))) i32.const 0",
            "table",
        ),
    ] {
        server.write("policy.wasm", policy(items, decide));
        assert_contains!(server.reload().await, "reloaded the policies");
        assert_fault(&server, &act(&person), cause).await;
    }

    // It allows only while its global and its memory are as new.
    let marks = "(if (i32.or (global.get $used) (i32.load (i32.const 512))) (then unreachable))
        (global.set $used (i32.const 1)) (i32.store (i32.const 512) (i32.const 1)) i32.const 0";
    server.write("policy.wasm", policy("(global $used (mut i32) (i32.const 0))", marks));
    server.reload().await;
    for _ in 0..3 {
        assert_eq!(server.decide(&act(&person)).await, "allow");
    }
}

#[tokio::test]
async fn a_guest_that_spins_stalls_neither_the_port_nor_events() {
    let endless = "[limits]\nfuel = 9000000000000000000\ncall_milliseconds = 3600000";
    let server = Setup::puppet().table(endless).start().await;
    let (stuck, neighbour) = (server.person().await, server.person().await);
    let spinning = act(&stuck).decider(json!({ "spins": u64::MAX }));
    let others = async {
        for _ in 0..10 {
            server.notify(&super::state::event(&neighbour)).await;
            assert_eq!(server.api("GET", "/healthz", json!(null)).await.0, 200);
        }
    };
    tokio::select! {
        biased;
        answer = server.send(&spinning) => panic!("the loop ended: {answer:?}"),
        () = others => {}
    }
}

#[tokio::test]
async fn a_wasm_file_may_be_a_component_or_a_core_module() {
    for wasm in [policy("", ALLOW), as_component(&policy("", ALLOW))] {
        let server = Setup::component(&wasm).start().await;
        assert_eq!(server.decide(&act(&server.person().await)).await, "allow");
    }
}

#[tokio::test]
async fn a_bad_component_or_bad_settings_is_refused_at_start_with_the_cause() {
    let wasi = r#"(import "wasi_snapshot_preview1" "clock_time_get" (func (param i32 i64 i32) (result i32)))"#;
    let clock = r#"(component (import "wasi:clocks/wall-clock@0.2.0" (instance (export "now" (func (result u64))))))"#;
    let whole = policy("", ALLOW);
    let components = [
        (b"default = 'allow'".to_vec(), "not WebAssembly"),
        (whole[..whole.len() / 2].to_vec(), "not a policy"),
        (wat::parse_str("(module)").unwrap(), "does not export `supervisor`"),
        (policy(wasi, ALLOW), "wasi_snapshot_preview1"),
        (wat::parse_str(clock).unwrap(), "may import only `state` and `log`"),
        (policy("(func $begin (loop (br 0))) (start $begin)", ALLOW), "fuel"),
    ];
    let components = components.map(|(wasm, cause)| (Setup::component(&wasm), cause));
    let settings = [
        (Setup::rules("default = 'maybe'"), "rules.toml: key `default`"),
        (Setup::rules("\n[[rule]\n"), "rules.toml:2"),
        (Setup::rules("").guardrail("company", "[[rule]]\nthen = 'perhaps'"), "company.toml"),
        (Setup::puppet().file("policy.toml", "colour = 'red'"), "unknown field `colour`"),
        (Setup::component(puppet::wasm()).policy("settings = 'absent.toml'"), "absent.toml"),
    ];
    for (mut setup, cause) in components.into_iter().chain(settings) {
        setup.sqlite_only = true;
        assert_contains!(setup.table(NO_HURRY).refusal().await, cause);
    }
}
