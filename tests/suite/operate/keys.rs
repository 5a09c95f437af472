//! Rotating the signing key.

use serde_json::{Value, json};
use steward::protocol::JWKS_PATH;
use steward::simulator::Received;

use super::{ALLOW, mode};
use crate::assert_contains;
use crate::harness::{PS, Postgres, Server, Setup, eventually, http};

async fn published(server: &Server) -> Vec<String> {
    let response = http().get(server.url(JWKS_PATH)).send().await.unwrap();
    let jwks: Value = response.json().await.unwrap();
    let kids =
        jwks["keys"].as_array().unwrap().iter().map(|key| key["kid"].as_str().unwrap().into());
    sorted(kids.collect())
}

fn sorted(mut kids: Vec<String>) -> Vec<String> {
    kids.sort();
    kids
}

fn held(server: &Server) -> Vec<String> {
    server.run(&["key", "list"]).ok().lines().map(Into::into).collect()
}

fn kid_of(received: &Received) -> String {
    let key = received.header("signature-key").unwrap();
    key.rsplit_once("kid=").unwrap().1.trim_matches('"').into()
}

/// The key that signs a new answer, which verifies under the keys that are now published.
async fn signing(server: &Server) -> String {
    let connect = steward::simulator::Actor::new("anybody").connect();
    kid_of(&server.client(PS).await.send(&connect).await.unwrap())
}

pub(super) async fn rotate(server: &mut Server) -> [String; 2] {
    server.run(&["key", "rotate"]).ok();
    server.reload().await;
    server.ps = server.client(PS).await;
    held(server).try_into().unwrap()
}

#[tokio::test]
async fn a_key_is_published_first_signs_later_and_stays_published() {
    let mut server = Setup::rules(ALLOW).start().await;
    let act = server.person().await.permission("Read", json!({}));
    let first = server.send(&act).await;
    let [old, new] = rotate(&mut server).await;
    let both = sorted(vec![old.clone(), new.clone()]);
    assert_eq!(mode(&server.path("data/signing.key")), 0o600);
    assert_eq!((published(&server).await, signing(&server).await), (both.clone(), old.clone()));
    server.restart().await;
    assert_eq!(signing(&server).await, old);

    server.setup.top += "signing_key_delay_seconds = 0";
    server.reload().await;
    assert_eq!(signing(&server).await, new);

    server.run(&["key", "remove", &old]).ok();
    assert_contains!(server.run(&["key", "remove", &new]).failed(), "this is the only key");
    server.restart().await;
    assert_eq!((published(&server).await, held(&server)), (both, vec![new]));
    let repeat = server.send(&act).await;
    assert_eq!((kid_of(&repeat), &repeat.response.body), (old, &first.response.body));
    for name in ["signature", "signature-input", "signature-key", "content-digest"] {
        assert_eq!(repeat.header(name), first.header(name));
    }
}

#[tokio::test]
async fn the_new_key_takes_over_by_the_clock() {
    let mut server = Setup::rules(ALLOW).top("signing_key_delay_seconds = 3").start().await;
    let [_, new] = rotate(&mut server).await;
    eventually("the new key", async || (signing(&server).await == new).then_some(())).await;
}

#[tokio::test]
async fn a_revoked_key_is_withdrawn_at_once_and_for_good() {
    let mut server = Setup::rules(ALLOW).start().await;
    let old = signing(&server).await;
    server.setup.top = format!("revoked_keys = ['{old}']");
    server.reload().await;
    assert_contains!(server.log(), "every signing key is revoked");
    assert_eq!(signing(&server).await, old);

    let [_, new] = rotate(&mut server).await;
    assert_eq!(
        (published(&server).await, signing(&server).await),
        (vec![new.clone()], new.clone())
    );
    server.setup.top.clear();
    server.restart().await;
    assert_eq!((published(&server).await, signing(&server).await), (vec![new.clone()], new));
}

#[tokio::test]
async fn a_damaged_key_file_leaves_the_keys_as_they_were() {
    let mut server = Setup::rules(ALLOW).start().await;
    let (kid, pem) = (signing(&server).await, server.read("data/signing.key"));
    server.write("data/signing.key", format!("{pem}{}", &pem[..40]));
    server.reload().await;
    assert_contains!(server.log(), "signing.key: not a PEM `PRIVATE KEY`");
    assert_eq!(signing(&server).await, kid);

    server.write("data/signing.key", format!("\u{feff}# ours\n{pem}\n").replace('\n', "\r\n"));
    assert_eq!(held(&server), [kid]);
}

#[tokio::test]
async fn every_node_publishes_a_key_that_only_one_holds() {
    let postgres = Postgres::shared();
    let mut nodes = postgres.nodes(Setup::rules(ALLOW), 2).await;
    let act = nodes[0].person().await.permission("Read", json!({}));
    let first = nodes[0].send(&act).await;
    let [old, new] = rotate(&mut nodes[0]).await;
    let both = sorted(vec![old.clone(), new.clone()]);
    eventually("the other node", async || (published(&nodes[1]).await == both).then_some(())).await;

    for node in &mut nodes {
        assert_eq!(signing(node).await, old);
        node.setup.top += "signing_key_delay_seconds = 0";
        node.reload().await;
    }
    assert_eq!((signing(&nodes[0]).await, signing(&nodes[1]).await), (new.clone(), old));
    nodes[1].write("data/signing.key", nodes[0].read("data/signing.key"));
    nodes[1].reload().await;
    assert_eq!(signing(&nodes[1]).await, new);
    assert_eq!(nodes[1].send(&act).await.header("signature"), first.header("signature"));
}
