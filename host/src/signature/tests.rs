use fastrand::Rng;
use serde_json::Value;

use super::*;
use crate::mutation::{mutate, mutate_json, mutate_text};
use crate::protocol::JSON;

const PS: &str = "https://ps.example";
const SS: &str = "https://ss.example";
const NOW: u64 = 1_800_000_000;
const BODY: &[u8] = br#"{"sdi":"d-1","act":"permission"}"#;

/// The same key in every run, so that a seed gives the same cases.
fn signer(issuer: &str) -> Signer {
    let document = format!("MC4CAQAwBQYDK2VwBCIE{}", "IAAA".repeat(11));
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{document}\n-----END PRIVATE KEY-----\n");
    Signer::new(issuer, SigningKey::from_pem(&pem).unwrap())
}

fn keys() -> KeySet {
    KeySet::parse(signer(PS).key().jwks().as_bytes()).unwrap()
}

fn request() -> RequestHead {
    signer(PS).sign_request("POST", SS, "/decision", Some(BODY), NOW)
}

fn verify(head: &RequestHead, body: &[u8], keys: &KeySet, now: u64) -> Result<(), SignatureError> {
    request_claims(head, true, Some(now))?[0].verify(keys)?;
    check_digest(&head.headers, body)
}

/// What is left of each field when the spellings that RFC 9421 treats alike are made the same.
fn meaning(headers: &Headers) -> Vec<String> {
    let of_label =
        |name| format!("{:?}", headers.dictionary(name).map(|members| members.get("sig").cloned()));
    let signature =
        headers.dictionary("signature").and_then(|members| match members.get("sig")? {
            sfv::ListEntry::Item(item) => Some(item.bare_item.clone()),
            sfv::ListEntry::InnerList(_) => None,
        });
    let covered = ["signature-key", "content-type", "content-digest"]
        .map(|name| format!("{:?}", headers.get(name)));
    [of_label("signature-input"), format!("{signature:?}")].into_iter().chain(covered).collect()
}

fn damage_a_field(random: &mut Rng, headers: &mut Headers) {
    let (_, value) = random.choice(headers.0.iter_mut()).unwrap();
    *value = mutate_text(random, value);
}

#[test]
fn created_may_be_a_minute_either_side_of_now() {
    let code_at = |now| verify(&request(), BODY, &keys(), now).err().map(|error| error.code);
    assert_eq!([code_at(NOW - 60), code_at(NOW + 60)], [None, None]);
    assert_eq!(code_at(NOW - 61), Some(SignatureCode::ClockSkew));
    assert_eq!(code_at(NOW + 61), Some(SignatureCode::InvalidSignature));
}

#[test]
fn a_request_without_a_body_covers_four_components_and_cannot_be_given_one() {
    let poll = signer(PS).sign_request("GET", SS, "/pending/id", None, NOW);
    assert_eq!(request_claims(&poll, false, Some(NOW)).unwrap()[0].verify(&keys()), Ok(()));
    assert_eq!(request_claims(&poll, true, Some(NOW)).unwrap_err().code.as_str(), "invalid_input");
}

#[test]
fn one_member_of_a_field_does_not_cover_the_field() {
    for partial in [r#""content-digest";key="sha-256""#, r#""content-digest";req"#] {
        let mut head = request();
        head.headers.0[0].1 = head.headers.0[0].1.replace(r#""content-digest""#, partial);
        assert_eq!(
            request_claims(&head, true, Some(NOW)).unwrap_err().code.as_str(),
            "invalid_input"
        );
    }
}

#[test]
fn a_component_is_taken_in_the_form_that_its_parameters_name() {
    let mut head = RequestHead { query: Some("a=1".into()), ..request() };
    head.headers.push("x", "a=1,   b=(c  d)");
    head.headers.push("x", " e ");
    for (component, value) in [
        (r#""x""#, "a=1,   b=(c  d), e"),
        (r#""x";sf"#, "a=1, b=(c d), e"),
        (r#""x";key="b""#, "(c d)"),
        (r#""x";bs"#, ":YT0xLCAgIGI9KGMgIGQp:, :ZQ==:"),
        (r#""@scheme""#, "https"),
        (r#""@query""#, "?a=1"),
        (r#""@request-target""#, "/decision?a=1"),
        (r#""@target-uri""#, "https://ss.example/decision?a=1"),
    ] {
        let input = format!("({component})");
        let list: sfv::List = sfv::Parser::new(&input).parse().unwrap();
        let sfv::ListEntry::InnerList(covered) = &list[0] else { panic!() };
        let base = base::Subject { request: &head, response: None }.base(&list[0], covered);
        assert_eq!(base.unwrap(), format!("{component}: {value}\n\"@signature-params\": {input}"));
    }
}

#[test]
fn a_stored_request_keeps_what_was_signed_and_verifies_at_any_age() {
    let mut head = request();
    head.headers.push("authorization", "Basic of-a-proxy");
    request_claims(&head, true, Some(NOW)).unwrap()[0].keep_signed(&mut head.headers);
    assert_eq!(head, request());
    assert_eq!(request_claims(&head, true, None).unwrap()[0].verify(&keys()), Ok(()));
}

#[test]
fn no_request_verifies_once_its_meaning_has_changed() {
    let (mut random, keys, original) = (Rng::with_seed(4), keys(), request());
    let mut reached_the_key = 0;
    for _ in 0..6000 {
        let (mut head, mut body) = (original.clone(), BODY.to_vec());
        match random.u8(..12) {
            0 => head.method = mutate_text(&mut random, &head.method),
            1 => head.path = mutate_text(&mut random, &head.path),
            2 => head.origin = format!("https://{}", mutate_text(&mut random, "ss.example")),
            3 => body = mutate(&mut random, BODY),
            _ => damage_a_field(&mut random, &mut head.headers),
        }
        match verify(&head, &body, &keys, NOW) {
            Ok(()) => {
                assert_eq!((meaning(&head.headers), &body[..]), (meaning(&original.headers), BODY));
                assert_eq!(RequestHead { headers: original.headers.clone(), ..head }, original);
            }
            Err(error) => reached_the_key += usize::from(error.detail.contains("does not verify")),
        }
    }
    assert!(reached_the_key > 1000, "{reached_the_key}");
}

#[test]
fn a_response_is_bound_to_its_signer_its_content_and_its_request() {
    let (mut random, keys, request) = (Rng::with_seed(5), keys(), request());
    let original = signer(SS).sign_response(
        200,
        JSON,
        r#"{"decision":"deny"}"#.into(),
        &Answered::of(&request),
        NOW,
    );
    assert_eq!(verify_response(&original, &request, SS, &keys), Ok(()));
    assert!(verify_response(&original, &request, "https://other.example", &keys).is_err());
    for (origin, path, body) in
        [(PS, "/decision", BODY), (SS, "/mission", BODY), (SS, "/decision", b"{}")]
    {
        let other = signer(PS).sign_request("POST", origin, path, Some(body), NOW);
        assert!(verify_response(&original, &other, SS, &keys).is_err());
    }
    for _ in 0..2000 {
        let mut response = original.clone();
        match random.u8(..6) {
            0 => response.status = random.u16(100..600),
            1 => response.body = mutate_text(&mut random, &response.body),
            _ => damage_a_field(&mut random, &mut response.headers),
        }
        if verify_response(&response, &request, SS, &keys).is_ok() {
            assert_eq!(meaning(&response.headers), meaning(&original.headers));
            assert_eq!((response.status, &response.body), (200, &original.body));
        }
    }
}

#[test]
fn a_damaged_jwks_verifies_only_while_it_holds_the_key() {
    let (mut random, request, jwk) = (Rng::with_seed(6), request(), signer(PS).key().public_jwk());
    for _ in 0..3000 {
        let mut jwks = serde_json::json!({ "keys": [jwk] });
        let damaged = if random.bool() {
            mutate(&mut random, jwks.to_string().as_bytes())
        } else {
            mutate_json(&mut random, &mut jwks);
            jwks.to_string().into()
        };
        if KeySet::parse(&damaged).is_ok_and(|keys| verify(&request, BODY, &keys, NOW).is_ok()) {
            let left: Value = serde_json::from_slice(&damaged).unwrap();
            for member in ["kty", "crv", "alg", "kid", "x"] {
                let text = |jwk: &Value| {
                    jwk[member].as_str().map(|text| text.trim_end_matches('=').to_owned())
                };
                assert!(left["keys"].as_array().unwrap().iter().any(|key| text(key) == text(&jwk)));
            }
        }
    }
}
