//! Invitations, sessions, tokens, and confirming a connect.

use futures_util::future::join_all;
use serde_json::{Value, json};
use steward::signature::{Signer, SigningKey};
use steward::simulator::{Actor, Client};

use super::user::User;
use super::{Member, OTHER_PS, RULES, add_tenant, column, id, rules, start_connect};
use crate::assert_contains;
use crate::harness::{Setup, eventually, http};

#[tokio::test]
async fn an_invitation_signs_in_once_and_a_new_one_replaces_it() {
    let server = Setup::rules(RULES).start().await;
    let (operator, anonymous) = (User::operator(&server), User::anonymous(&server));
    let account =
        id(&operator.sent("POST /api/accounts", json!({ "name": "x", "role": "person" })).await);
    let (replaced, invitation) = (operator.invite(account).await, operator.invite(account).await);
    let redeem = |secret: &str| {
        anonymous.request("POST /api/session").json(&json!({ "invitation": secret }))
    };
    assert_eq!(redeem(&replaced).send().await.unwrap().status(), 401);
    assert_eq!(anonymous.with_token(&invitation).status("GET /api/me").await, 401);

    // What a form on another site can send.
    let form = anonymous.request("POST /api/session").header("content-type", "text/plain");
    assert_eq!(
        User::outcome(form.body(json!({ "invitation": invitation }).to_string())).await.0,
        400
    );

    let racing = join_all((0..8).map(|_| redeem(&invitation).send())).await;
    let won: Vec<_> =
        racing.into_iter().map(Result::unwrap).filter(|it| it.status() == 200).collect();
    assert_eq!(won.len(), 1);
    let cookie = won[0].headers()["set-cookie"].to_str().unwrap();
    for part in ["__Host-steward_session=", "HttpOnly", "SameSite=Lax", "Secure"] {
        assert_contains!(cookie, part);
    }
    assert_eq!(won[0].headers()["cache-control"], "no-store");
}

#[tokio::test]
async fn a_session_ends_on_signing_out_and_with_its_account() {
    let server = Setup::rules(RULES).start().await;
    let operator = User::operator(&server);
    let (first, other) = (operator.add("operator", None).await, operator.add("person", None).await);
    let second = operator.sign_in(&operator.invite(first.account).await).await;

    let mut borrowed = first.without("x-csrf-token");
    borrowed.headers.push(other.headers[1].clone());
    assert_eq!(borrowed.status("DELETE /api/session").await, 403);
    first.ok("DELETE /api/session").await;
    assert_eq!((first.status("GET /api/me").await, second.status("GET /api/me").await), (401, 200));

    let path = format!("/api/accounts/{}", first.account);
    operator.sent(&format!("PATCH {path}"), json!({ "role": "person" })).await;
    assert_eq!(second.status("GET /api/server").await, 403);
    let token = second.with_token(&second.issue_token("read").await);
    operator.ok(&format!("DELETE {path}/sessions")).await;
    assert_eq!((second.status("GET /api/me").await, token.status("GET /api/me").await), (401, 200));
    operator.ok(&format!("DELETE {path}")).await;
    assert_eq!(token.status("GET /api/me").await, 401);
}

#[tokio::test]
async fn a_token_is_scoped_hashed_and_revocable() {
    let server = Setup::rules(RULES).start().await;
    let user = User::operator(&server).add("operator", None).await;
    let mut secrets = vec![user.headers[0].1.split_once('=').unwrap().1.to_owned()];
    for (scope, expected) in [
        ("read", [200, 403, 403, 403]),
        ("review", [403, 200, 403, 403]),
        ("policy", [403, 403, 200, 403]),
        ("admin", [200, 200, 200, 201]),
    ] {
        secrets.push(user.issue_token(scope).await);
        let token = user.with_token(secrets.last().unwrap());
        let statuses = [
            token.status("GET /api/journal").await,
            token.status("GET /api/reviews").await,
            token.call("PUT /api/scopes/operator/bindings/policy", rules(RULES)).await.0,
            token.call("POST /api/tokens", json!({ "name": "wider", "scopes": ["admin"] })).await.0,
        ];
        assert_eq!(statuses, expected, "{scope}");
    }
    let (listed, pages) = user.all("/api/tokens", 2).await;
    assert_eq!((listed.len(), pages), (5, 3));
    let kept =
        [super::erasure::stored_text(&server).await, server.log(), json!(listed).to_string()];
    assert!(!secrets.iter().any(|secret| kept.iter().any(|text| text.contains(secret))));

    let reader = listed.iter().find(|token| token["name"] == "read").unwrap();
    user.ok(&format!("DELETE /api/tokens/{}", id(reader))).await;
    assert_eq!(user.with_token(&secrets[1]).status("GET /api/me").await, 401);
    let brief = json!({ "name": "brief", "scopes": ["read"], "expires_in_seconds": 1 });
    let brief =
        user.with_token(user.sent("POST /api/tokens", brief).await["token"].as_str().unwrap());
    eventually("the token to expire", async || {
        (brief.status("GET /api/me").await == 401).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_tenant_admin_cannot_climb_out_of_the_tenant() {
    let server = Setup::rules(RULES).start().await;
    let operator = User::operator(&server);
    let acme = add_tenant(&operator, "acme").await;
    let (admin, outsider) =
        (operator.add("tenant_admin", Some(acme)).await, operator.add("operator", None).await);
    let as_operator = json!({ "name": "x", "role": "operator" });
    assert_contains!(
        admin.refused("POST /api/accounts", as_operator.clone()).await,
        "an operator has no"
    );
    assert_contains!(
        admin.refused(&format!("PATCH /api/accounts/{}", admin.account), as_operator).await,
        "400"
    );
    assert_eq!(
        admin.status(&format!("POST /api/accounts/{}/invitations", outsider.account)).await,
        404
    );

    let staff = admin.add("person", None).await;
    assert_eq!(staff.ok("GET /api/me").await["tenant"]["id"], acme);
    let member = Member::join(&server, Some("acme")).await;
    admin.link(member.id, &staff).await;
    let shown = format!("GET /api/people/{}", member.id);
    assert_eq!(staff.status(&shown).await, 200);
    Member::join_at(&server, &server.ps, &member.actor.subject, Some("elsewhere")).await;
    assert_eq!((staff.status(&shown).await, admin.status(&shown).await), (404, 404));

    assert_contains!(
        operator.refused(&format!("DELETE /api/tenants/{acme}"), Value::Null).await,
        "409"
    );
    let changes = admin.ok("GET /api/changes").await;
    assert_eq!(
        column(&changes, "action")[..3],
        ["person.linked", "account.invited", "account.added"]
    );
    assert_eq!(changes["items"][0]["by"], format!("account:{}", admin.account));
}

#[tokio::test]
async fn confirming_links_the_pair_and_the_code_alone_does_nothing() {
    let server = Setup::rules(RULES).person_server(OTHER_PS, "name = 'Other'").start().await;
    let (operator, ps) = (User::operator(&server), server.client(OTHER_PS).await);
    let (person, thief) = (operator.add("person", None).await, operator.add("person", None).await);
    let (actor, accept) = (Actor::new("one"), json!({ "accept": true }));
    let line = format!("POST /api/connects/{}", start_connect(&ps, "one", None).await);
    assert_eq!(User::anonymous(&server).call(&line, accept.clone()).await.0, 401);
    assert_eq!(ps.send(&actor.permission("Read", json!({}))).await.unwrap().status(), 404);

    let connect = person.sent(&line, accept.clone()).await;
    assert_eq!((&connect["issuer"], &connect["name"]), (&json!(OTHER_PS), &json!("Other")));
    assert_eq!(column(&person.ok("GET /api/people").await, "id"), [connect["person"].clone()]);
    assert_eq!(ps.send(&actor.permission("Read", json!({}))).await.unwrap().status(), 200);
    assert_eq!(thief.call(&line, accept.clone()).await.0, 410);

    ps.send(&actor.disconnect()).await.unwrap();
    let line = format!("POST /api/connects/{}", start_connect(&ps, "one", None).await);
    assert_contains!(thief.refused(&line, accept.clone()).await, "linked to another account");
    person.sent(&line, accept.clone()).await;

    let acme = id(&operator
        .sent("POST /api/tenants", json!({ "issuer": OTHER_PS, "name": "acme" }))
        .await);
    let staff = operator.add("person", Some(acme)).await;
    for (subject, tenant, status) in [("two", None, 403), ("three", Some("acme"), 200)] {
        let line = format!("POST /api/connects/{}", start_connect(&ps, subject, tenant).await);
        assert_eq!(staff.call(&line, accept.clone()).await.0, status);
    }
}

#[tokio::test]
async fn wrong_codes_are_limited_for_each_client() {
    let setup = Setup::rules(RULES).top("client_address_header = 'X-Forwarded-For'");
    let server = setup.person_server(OTHER_PS, "").start().await;
    let user = User::operator(&server).add("person", None).await;
    let code = start_connect(&server.client(OTHER_PS).await, "one", None).await;
    let look_up = async |code: &str, from: &str| {
        let request = user.request(&format!("GET /api/connects/{code}"));
        User::outcome(request.header("x-forwarded-for", from)).await.0
    };
    let sources: Vec<_> = (0..14).map(|n| format!("192.0.2.{n}, 2001:db8::{n}")).collect();
    let statuses = join_all(sources.iter().map(|from| look_up("0000-0000", from))).await;
    assert!(statuses.iter().all(|status| [410, 429].contains(status)) && statuses.contains(&429));
    assert!(statuses.iter().filter(|status| **status == 410).count() >= 10);
    assert_eq!(look_up(&code, "2001:db8::ffff").await, 429);
    assert_eq!(look_up(&code, "2001:db8:0:1::1").await, 200);
}

#[tokio::test]
async fn person_servers_and_tenants_come_and_go_at_run_time() {
    let server = Setup::rules(RULES).start().await;
    let (operator, key) = (User::operator(&server), SigningKey::generate().unwrap());
    let jwks: Value = serde_json::from_str(&key.jwks()).unwrap();
    let ps = Client::discover(http(), &server.url(""), Signer::new(OTHER_PS, key)).await.unwrap();
    let connect = async |subject: &str| {
        ps.send(&Actor::new(subject).connect().with(json!({ "tenant": "acme" })))
            .await
            .unwrap()
            .status()
    };
    assert_eq!(connect("one").await, 403);
    let unusable = json!({ "issuer": OTHER_PS, "jwks": { "keys": [] } });
    assert_contains!(operator.refused("POST /api/person-servers", unusable).await, "400 `jwks`");
    operator.sent("POST /api/person-servers", json!({ "issuer": OTHER_PS, "jwks": jwks })).await;
    assert_eq!(connect("two").await, 202);
    operator
        .sent(
            "POST /api/tenants",
            json!({ "issuer": OTHER_PS, "name": "acme", "auto_connect": true }),
        )
        .await;
    assert_eq!(connect("three").await, 200);
    assert_eq!(operator.all("/api/person-servers", 1).await.0.len(), 2);
    operator.ok(&format!("DELETE /api/person-servers?issuer={OTHER_PS}")).await;
    assert_eq!(connect("four").await, 403);
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause() {
    let server = Setup::rules(RULES).start().await;
    let operator = User::operator(&server);
    let account = |members: Value| ("POST /api/accounts", members);
    for ((line, body), cause) in [
        (account(json!({ "name": "x", "role": "king" })), "role: unknown variant `king`"),
        (account(json!({ "name": "x", "role": "person", "tenat": 1 })), "unknown field `tenat`"),
        (account(json!({ "name": "a\u{0}b", "role": "person" })), "no control character"),
        (account(json!({ "name": "x", "role": "reviewer" })), "needs 1 to 64 `queues`"),
        (account(json!({ "name": "x".repeat(70_000), "role": "person" })), "larger than 65536"),
        (("GET /api/journal?verdic=deny", Value::Null), "unknown field `verdic`"),
        (("GET /api/journal?verdict=denied", Value::Null), "`verdict` is one of"),
        (("GET /api/journal?agent=%00", Value::Null), "NUL"),
        (("GET /api/journal?cursor=WyJ4Il0", Value::Null), "`cursor` is not from this list"),
        (("GET /api/people?limit=201", Value::Null), "1 to 200"),
        (("GET /api/people/me", Value::Null), "Cannot parse `me`"),
        (("GET /api/outcomes?since=0", Value::Null), "more than 1000 buckets"),
        (("GET /api/outcomes?bucket_seconds=0", Value::Null), "at least 1"),
        (("GET /api/scopes/all/bindings", Value::Null), "a scope is"),
        (("POST /api/scopes/operator/components?name=builtin:rules", Value::Null), "`builtin:`"),
    ] {
        let refusal = operator.refused(line, body).await;
        assert!(refusal.starts_with("400") && refusal.contains(cause), "{line}: {refusal}");
    }
    let person = Member::join(&server, None).await.id;
    let cursor = |at: i64| steward::encoding::base64url(json!([at, at, at]).to_string().as_bytes());
    for whom in [String::new(), format!("person={person}")] {
        for extreme in [
            format!("journal?cursor={}", cursor(i64::MIN)),
            format!("journal?cursor={}", cursor(i64::MAX)),
            format!("journal?since={}&until=0", u64::MAX),
            format!("outcomes?until={}", u64::MAX),
            format!("outcomes?since={}", u64::MAX),
        ] {
            operator.ok(&format!("GET /api/{extreme}&{whom}")).await;
        }
    }
}
