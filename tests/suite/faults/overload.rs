//! More than a server can take: bounded memory, 429 with `Retry-After`, and no crash.

use std::time::Duration;

use futures_util::future::{join_all, select_all};
use serde_json::json;
use steward::clock::Clock;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::checker::Kind;
use super::site::{Plan, STRETCH, Site};
use crate::assert_contains;
use crate::harness::{ISSUER, Postgres, Server, eventually};

const CONNECTIONS: usize = 160;
const MIB: usize = 1 << 20;

/// Both at once, since most of the time goes in waiting.
async fn on_both_stores(limits: &str, test: impl AsyncFn(&mut Site)) {
    let plan = || Plan::new(4 * STRETCH, &format!("connections = {CONNECTIONS}\n{limits}"));
    let sites = [plan().on(Postgres::start(), 1).await, plan().on_sqlite().await];
    join_all(sites.map(async |mut site| {
        site.progress(STRETCH).await;
        test(&mut site).await;
        site.pause(false);
        site.progress(STRETCH).await;
        site.check().await;
    }))
    .await;
}

/// The most that has been resident, in bytes.
fn peak_memory(server: &Server) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() * 1024
}

/// A connection on which the parts have been sent, as far as the server would take them.
async fn sent(server: &Server, parts: &[&[u8]]) -> TcpStream {
    let mut stream = TcpStream::connect(&server.process.address).await.unwrap();
    for part in parts {
        let _ = stream.write_all(part).await;
    }
    stream
}

/// All that comes until the server closes the connection, or resets it.
async fn response(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let read = tokio::time::timeout(Duration::from_secs(180), stream.read_to_end(&mut bytes));
    assert!(read.await.is_ok(), "the server keeps a slow connection");
    String::from_utf8(bytes).unwrap()
}

fn head(length: usize, fields: &str) -> Vec<u8> {
    let start = "POST /decision HTTP/1.1\r\nhost: ss.example\r\nconnection: close";
    format!("{start}\r\ncontent-length: {length}\r\n{fields}\r\n").into_bytes()
}

fn signed_fields(server: &Server, body: &[u8]) -> String {
    let now = Clock::System.seconds();
    let signed = server.ps.signer.sign_request("POST", ISSUER, "/decision", Some(body), now);
    signed.headers.0.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect()
}

#[track_caller]
fn assert_told_to_retry(response: &str) {
    assert!(response.starts_with("HTTP/1.1 429"), "{response}");
    assert_contains!(response, "retry-after: 1");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_of_unsigned_requests() {
    on_both_stores("", async |site| {
        let (server, body) = (&site.nodes[0], vec![b' '; 4 * MIB]);
        let before = peak_memory(server);
        // The signature is for another path.
        let forged = |length| {
            let head = String::from_utf8(head(length, &signed_fields(server, b"{}"))).unwrap();
            head.replacen("/decision", "/event", 1).into_bytes()
        };
        let padding = format!("padding: {}\r\n", "x".repeat(30_000));
        join_all((0..32).map(async |_| {
            for _ in 0..4 {
                for unsigned in [head(0, ""), head(0, &padding), forged(0)] {
                    let refusal = response(sent(server, &[&unsigned]).await).await;
                    assert!(refusal.starts_with("HTTP/1.1 401"), "{refusal}");
                }
                // The reset that stops these can overtake the refusal.
                for large in
                    [&head(body.len(), "")[..], &forged(body.len()), b"GET / HTTP/1.1\r\nx:"]
                {
                    let refusal = response(sent(server, &[large, &body]).await).await;
                    assert!(refusal.is_empty() || refusal.starts_with("HTTP/1.1 4"), "{refusal}");
                }
            }
        }))
        .await;
        let grown = (peak_memory(server) - before) / MIB;
        println!("1,536 MiB from strangers took {grown} MiB");
        assert!(grown < 32, "memory grew by {grown} MiB");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn slow_clients() {
    on_both_stores("", async |site| {
        site.pause(true);
        let (server, body) = (&site.nodes[0], vec![b' '; 4 * MIB]);
        let before = peak_memory(server);

        // Signed bodies that stop just short of their end: four times what fits.
        let signed = head(body.len(), &signed_fields(server, &body));
        let mut stalled = Vec::new();
        for _ in 0..64 {
            stalled.push(sent(server, &[&signed, &body[1..]]).await);
        }
        // Heads that never end, until no connection is left.
        let mut idle = Vec::new();
        for _ in 0..CONNECTIONS {
            idle.push(sent(server, &[b"POST /decision HTTP/1.1\r\nx: ", &body[..30_000]]).await);
        }
        assert_told_to_retry(&response(sent(server, &[&head(0, "")]).await).await);

        let (stalled, _) = tokio::join!(
            join_all(stalled.into_iter().map(response)),
            join_all(idle.into_iter().map(response)),
        );
        let (kept, turned_away): (Vec<_>, Vec<_>) =
            stalled.iter().partition(|response| response.contains("the body came too slowly"));
        assert!(!kept.is_empty() && !turned_away.is_empty());
        turned_away
            .iter()
            .filter(|text| !text.is_empty())
            .for_each(|text| assert_told_to_retry(text));
        let grown = (peak_memory(server) - before) / MIB;
        println!("256 MiB from slow clients took {grown} MiB");
        assert!(grown < 160, "memory grew by {grown} MiB");
        assert_eq!(site.health(0).await, 200);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn too_many_acts_for_one_person() {
    on_both_stores("acts_per_second = 5", async |site| {
        let server = &site.nodes[0];
        let person = server.person().await;
        let acts: Vec<_> = (0..60).map(|_| person.permission("Read", json!({}))).collect();
        let answers = join_all(acts.iter().map(|act| server.send(act))).await;
        let refused = answers.iter().position(|answer| answer.status() != 200).unwrap();
        assert_eq!(answers[refused].status(), 429);
        assert_eq!(answers[refused].header("retry-after"), Some("1"));
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(server.decide(&acts[refused]).await, "allow");
    })
    .await;
}

/// A request outlives its connection, so the limit on connections does not bound these.
#[tokio::test(flavor = "multi_thread")]
async fn clients_give_up_on_a_stalled_database_and_come_again() {
    on_both_stores("", async |site| {
        site.database_failed = true;
        site.pause(true);
        if site.is_sqlite() {
            let mut stall = site.connect_to_sqlite().await;
            sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut stall).await.unwrap();
            give_up_until_refused(site).await;
        } else {
            let mut stall = site.connect_to_postgres().await;
            sqlx::raw_sql("BEGIN; LOCK journal").execute(&mut stall).await.unwrap();
            give_up_until_refused(site).await;
        }
    })
    .await;
}

async fn give_up_until_refused(site: &Site) {
    let impatient = async |person: usize| {
        eventually("a refusal", async || {
            let act = site.load.act(Kind::Read, person);
            let attempt = site.load.attempt(0, &act, None);
            let answer = tokio::time::timeout(Duration::from_millis(200), attempt).await;
            answer.ok()?.filter(|answer| answer.text("detail").contains("requests under way"))
        })
        .await
    };
    let clients = (0..site.load.people.len()).map(|person| Box::pin(impatient(person)));
    let (refusal, ..) = select_all(clients).await;
    assert_eq!((refusal.status(), refusal.header("retry-after")), (429, Some("1")));
}
