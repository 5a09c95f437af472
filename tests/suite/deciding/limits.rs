//! Each limit, just inside and just outside. Where it is quick, at its default.

use serde_json::{Value, json};
use steward::clock::Clock;
use steward::simulator::Outgoing;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::guests::{NO_HURRY, assert_fault};
use super::state::event;
use super::wat::{ALLOW, padded, policy};
use crate::assert_contains;
use crate::harness::puppet::{DECIDER, Scripted, act, allow, ask, clarify, settings, wait};
use crate::harness::{ISSUER, LONG_SECONDS, Setup, eventually};
use crate::protocol::pending::update;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Padded to exactly this size with a member that nobody reads.
fn of_size(outgoing: Outgoing, bytes: usize) -> Outgoing {
    let bare = outgoing.with(json!({ "padding": "" }));
    let padding = "p".repeat(bytes - bare.body.to_string().len());
    bare.with(json!({ "padding": padding }))
}

#[tokio::test]
async fn a_request_body_has_4_mib_of_which_a_policy_is_shown_512_kib() {
    let server = Setup::puppet().table(NO_HURRY).start().await;
    let person = server.person().await;
    assert_eq!(server.decide(&of_size(act(&person), 512 * KIB)).await, "allow");
    for bytes in [512 * KIB + 1, 4 * MIB] {
        assert_contains!(
            server.send(&of_size(act(&person), bytes)).await.text("reason"),
            "too large"
        );
    }
    server.notify(&of_size(event(&person), 512 * KIB)).await;
    server.notify(&of_size(event(&person), 512 * KIB + 1)).await;
    let (denied, event) = ("decided denied host truncated", "interaction.requested");
    assert_eq!(
        server.facts(&person).await,
        ["decided allowed policy", denied, denied, event, &format!("{event} truncated")]
    );

    // The mission and the rounds count too.
    let (report, under) = person.approved(&json!({ "description": "d".repeat(300 * KIB) }));
    server.notify(&report).await;
    assert_eq!(server.decide(&of_size(act(&under), 200 * KIB)).await, "allow");
    assert_eq!(server.decide(&of_size(act(&under), 220 * KIB)).await, "deny");
    let deferred =
        server.send(&act(&under).script(DECIDER, [clarify("Why?", LONG_SECONDS), allow()])).await;
    assert_eq!(
        server.ps.reply(&deferred, &"r".repeat(220 * KIB)).await.unwrap().text("decision"),
        "deny"
    );

    // Announced, it is refused unread; in chunks, at the byte too many.
    let body = of_size(act(&person), 4 * MIB + 1).body.to_string();
    let head = server.ps.signer.sign_request(
        "POST",
        ISSUER,
        "/decision",
        Some(body.as_bytes()),
        Clock::System.seconds(),
    );
    let fields: String =
        head.headers.0.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let announced = format!("content-length: {}\r\n\r\n", body.len());
    let chunked = format!("transfer-encoding: chunked\r\n\r\n{:x}\r\n{body}", body.len());
    for rest in [announced, chunked] {
        let mut stream = TcpStream::connect(&server.process.address).await.unwrap();
        let request = format!(
            "POST /decision HTTP/1.1\r\nhost: ss.example\r\nconnection: close\r\n{fields}{rest}"
        );
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        assert_contains!(answer, "HTTP/1.1 400");
        assert_contains!(answer, r#""invalid_request""#);
        assert_contains!(answer, "larger than 4194304 bytes");
    }
}

#[tokio::test]
async fn one_call_has_its_memory_its_result_its_state_and_its_log() {
    let server = Setup::puppet().table(NO_HURRY).start().await;
    let person = server.person().await;
    let doing = |step: Value| act(&person).decider(step);
    for (member, most, cause) in [
        ("pages", 1024, "67108864 bytes of memory"),
        ("why_bytes", 256 * KIB, "larger than 262144"),
    ] {
        assert_eq!(server.decide(&doing(json!({ member: most }))).await, "allow");
        assert_fault(&server, &doing(json!({ member: most + 1 })), cause).await;
    }
    for bytes in [4 * KIB, 4 * KIB + 1] {
        let logging = doing(json!({ "log_bytes": bytes }));
        assert_eq!(server.decide(&logging).await, "allow");
        assert_eq!(server.last_run(&logging).await["log"], "l".repeat(4 * KIB));
    }

    // Text on the wire has 64 KiB.
    assert_eq!(
        server.send(&doing(ask(&"s".repeat(64 * KIB)))).await.text("summary").len(),
        64 * KIB
    );
    assert_fault(&server, &doing(ask(&"s".repeat(64 * KIB + 1))), "longer than 65536").await;
    for (bytes, expected) in [(64 * KIB, "allow"), (64 * KIB + 1, "deny")] {
        assert_eq!(server.decide(&person.proposal(&"d".repeat(bytes), &[], &[])).await, expected);
    }

    // An entry costs 16 bytes beside its key and value.
    let storing = async |bytes: usize| {
        let person = server.person().await;
        server.notify(&event(&person).decider(json!({ "value_bytes": bytes - 16 }))).await;
        act(&person)
    };
    assert_eq!(server.decide(&storing(256 * KIB).await).await, "allow");
    assert_fault(&server, &storing(256 * KIB + 1).await, "state is larger than 262144").await;
}

#[tokio::test]
async fn fuel_and_memory_are_counted_over_the_whole_call() {
    // Each turn of the loop costs 5 fuel.
    let spin = |turns: u32| {
        let body = format!(
            "(local $left i32) (local.set $left (i32.const {turns}))
            (loop (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1))))) {ALLOW}"
        );
        policy("", &body)
    };
    // The exported memory has one page.
    let second_memory = |pages: u32| {
        policy(
            "(memory $second 0)",
            &format!("(drop (memory.grow $second (i32.const {pages}))) {ALLOW}"),
        )
    };
    let mut server = Setup::component(&policy("", ALLOW)).table(NO_HURRY).start().await;
    let person = server.person().await;
    for (inside, outside, cause) in [
        (spin(39_990_000), spin(40_010_000), "all its 200000000 fuel"),
        (second_memory(1023), second_memory(1024), "67108864 bytes of memory"),
    ] {
        server.write("policy.wasm", inside);
        assert_contains!(server.reload().await, "reloaded the policies");
        assert_eq!(server.decide(&act(&person)).await, "allow", "{cause}");
        server.write("policy.wasm", outside);
        server.reload().await;
        assert_fault(&server, &act(&person), cause).await;
    }
}

#[tokio::test]
async fn a_call_with_fuel_to_spare_has_one_second() {
    let server = Setup::puppet().table("[limits]\nfuel = 9000000000000000000").start().await;
    let (person, began) = (server.person().await, std::time::Instant::now());
    assert_fault(&server, &act(&person).decider(json!({ "spins": u64::MAX })), "more than 1000 ms")
        .await;
    assert!(began.elapsed().as_secs() >= 1);
    assert_eq!(server.decide(&act(&person).decider(json!({ "spins": 100_000 }))).await, "allow");
}

#[tokio::test]
async fn a_component_has_32_mib_and_prepared_settings_4() {
    let mut server = Setup::puppet().table(NO_HURRY).start().await;
    for (bytes, outcome) in
        [(4 * MIB, "reloaded the policies"), (4 * MIB + 1, "larger than 4194304")]
    {
        server.write("policy.toml", format!("{}\nprepared_bytes = {bytes}", settings(DECIDER)));
        assert_contains!(server.reload().await, outcome);
        assert_eq!(server.decide(&act(&server.person().await)).await, "allow");
    }
    for (bytes, outcome) in
        [(32 * MIB, "reloaded the policies"), (32 * MIB + 1, "larger than 33554432")]
    {
        server.write("policy.wasm", padded(policy("", ALLOW), bytes));
        assert_contains!(server.reload().await, outcome);
    }
}

#[tokio::test]
async fn compiling_has_its_time_and_its_memory() {
    for (limit, cause) in [
        ("compile_seconds = 0", "compiling took more than 0 s"),
        ("compile_memory_bytes = 1000000", "of memory"),
    ] {
        let setup = Setup::component(&padded(policy("", ALLOW), 4 * MIB));
        assert_contains!(setup.table(&format!("[limits]\n{limit}")).refusal().await, cause);
    }
}

#[tokio::test]
async fn an_act_has_5_clarifications_and_20_rounds() {
    let server = Setup::puppet().start().await;
    let person = server.person().await;
    let token = || person.auth_token("https://files.example", json!({}));
    let question = || clarify("Why?", LONG_SECONDS);
    for (questions, expected) in [(5, "allow"), (6, "ask")] {
        let steps = (0..questions).map(|_| question()).chain([allow()]);
        let mut answer = server.send(&token().script(DECIDER, steps)).await;
        for _ in 0..5 {
            assert_eq!(answer.text("decision"), "clarify");
            answer = server.ps.reply(&answer, "Because.").await.unwrap();
        }
        assert_eq!(answer.text("decision"), expected);
    }

    // Revising voids the rounds, but buys no more of them.
    for (step, rounds) in [(question(), 5), (wait(LONG_SECONDS), 20)] {
        let asked = token().decider(step);
        let deferred = server.send(&asked).await;
        for _ in 1..rounds {
            assert_eq!(server.send(&update(&deferred, &token())).await.status(), 202);
        }
        assert_eq!(server.decide(&update(&deferred, &token())).await, "ask");
        assert_fault(&server, &asked, "has had all its").await;
    }
}

#[tokio::test]
async fn a_connection_past_the_limit_is_told_to_retry() {
    let server = Setup::puppet().table("[limits]\nconnections = 8").start().await;
    let becomes = async |status: u16| {
        let health =
            async || (server.api("GET", "/healthz", Value::Null).await.0 == status).then_some(());
        eventually("the count of connections to tell", health).await;
    };
    let mut idle = Vec::new();
    for _ in 0..8 {
        idle.push(TcpStream::connect(&server.process.address).await.unwrap());
    }
    becomes(429).await;
    idle.pop();
    becomes(200).await;
}
