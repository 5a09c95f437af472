//! Other people's implementations of RFC 9421, so that our signer is not our verifier's only witness.

use std::process::Command;

use serde_json::Value;

use crate::harness::{Ran, Setup};

const PERSON_SERVER: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/interop/person-server.js");

#[tokio::test]
async fn the_drafts_own_library_is_understood_and_another_verifies_our_answers() {
    let rules =
        "default = 'allow'\n[[rule]]\naction = 'Book'\nthen = 'clarify'\nmessage = 'Refundable?'";
    let listed = "[[person_server]]\nissuer = 'https://node.example'\nconnect = 'auto'\njwks_file = 'node.jwks.json'";
    let setup = Setup::rules(rules).table(listed);
    let node = |dir: &std::path::Path, arguments: &[&str]| {
        Ran::of(Command::new("node").arg(PERSON_SERVER).args(arguments).current_dir(dir)).ok()
    };
    node(setup.dir(), &["keys"]);
    let server = setup.start().await;
    let played: Value =
        serde_json::from_str(&node(server.dir(), &["play", &server.url("")])).unwrap();
    let expected = [
        "200 connected",
        "200 allow",
        "202 clarify",
        "202 clarify",
        "200 allow",
        "202 clarify",
        "200 cancelled",
        "410 invalid_code",
        "404 unknown_sub",
    ];
    for algorithm in ["Ed25519", "ES256"] {
        assert_eq!(played[algorithm].as_array().unwrap(), &expected, "{algorithm}");
    }
}
