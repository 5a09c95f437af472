//! Exporting a person, and erasing one.

use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use steward::encoding::random_token;

use super::user::User;
use super::{Member, OTHER_PS, RULES, column, id, marked_wasm, start_connect};
use crate::harness::{Postgres, Server, Setup};

/// All that the database holds: SQLite's files, or each row in PostgreSQL.
pub async fn stored_text(server: &Server) -> String {
    let mut bytes = Vec::new();
    if let Some(url) = &server.database_url {
        let mut connection = PgConnection::connect(url).await.unwrap();
        sqlx::raw_sql("SET bytea_output = 'escape'").execute(&mut connection).await.unwrap();
        let tables = "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = 'public'";
        for table in
            sqlx::query_scalar::<_, String>(tables).fetch_all(&mut connection).await.unwrap()
        {
            let rows = AssertSqlSafe(format!("SELECT CAST(whole AS TEXT) FROM {table} AS whole"));
            let rows: Vec<String> =
                sqlx::query_scalar(rows).fetch_all(&mut connection).await.unwrap();
            bytes.extend(rows.concat().bytes());
        }
    } else {
        for file in ["data/steward.db", "data/steward.db-wal"] {
            bytes.extend(std::fs::read(server.path(file)).unwrap());
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[tokio::test]
async fn the_export_has_everything_and_erasure_leaves_nothing() {
    let setup = Setup::rules(RULES).person_server(OTHER_PS, "");
    let mut server = setup.table("[limits]\ncall_milliseconds = 120000").start().await;
    let bystander = server.person().await;
    let listed = server.ps.clone();
    server.ps = server.client(OTHER_PS).await;
    let (operator, mark) = (User::operator(&server), format!("m{}", random_token()));
    let account =
        id(&operator.sent("POST /api/accounts", json!({ "name": mark, "role": "person" })).await);
    let own = operator.sign_in(&operator.invite(account).await).await;
    own.sent("POST /api/tokens", json!({ "name": mark, "scopes": ["read"] })).await;
    let code = start_connect(&server.ps, &mark, None).await;
    own.sent(&format!("POST /api/connects/{code}"), json!({ "accept": true })).await;
    let member = Member::join_at(&server, &server.ps, &mark, None).await;
    let (person, scope) = (format!("/api/people/{}", member.id), format!("person:{}", member.id));

    operator.sent(&format!("PUT {person}/attributes"), json!({ "mark": mark })).await;
    let digest = own.upload(&scope, marked_wasm(&mark)).await.1["digest"].clone();
    let candidate = json!({ "component": digest, "settings_toml": format!("# {mark}\n{RULES}") });
    own.sent(&format!("PUT /api/scopes/{scope}/bindings/{mark}"), candidate).await;
    server.notify(&member.actor.approved(&json!({ "description": mark })).0).await;
    let sdi = member.answer(&server, &format!("Share{mark}"), "allow", "always").await;
    let deferred = server.send(&member.actor.permission("Sign", json!({ "mark": mark }))).await;

    let export = own.ok(&format!("GET {person}/export")).await;
    let lines: Vec<Value> =
        export.as_str().unwrap().lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let mut kinds: Vec<_> =
        lines.iter().map(|line| line.as_object().unwrap().keys().next().unwrap()).collect();
    assert_eq!(
        own.ok(&format!("GET {person}")).await["entries"],
        kinds.iter().filter(|it| **it == "entry").count()
    );
    kinds.dedup();
    assert_eq!(kinds, ["person", "account", "remembered", "mission", "revision", "entry", "end"]);
    assert!(stored_text(&server).await.contains(&mark));

    own.ok(&format!("DELETE {person}")).await;
    assert_eq!(server.send(&member.actor.disconnect()).await.status(), 200);
    let stored = stored_text(&server).await;
    for trace in [&mark, &sdi, digest.as_str().unwrap()] {
        assert!(!stored.contains(trace), "`{trace}` is still stored");
    }
    assert_eq!(own.status("GET /api/me").await, 401);
    assert_eq!(server.ps.poll(&deferred).await.unwrap().status(), 404);
    assert_eq!(
        server.send(&member.actor.permission("Read", json!({}))).await.text("error"),
        "unknown_sub"
    );
    assert_eq!(
        column(&operator.ok("GET /api/changes").await, "action"),
        ["person.erased", "configuration.applied"]
    );
    assert_eq!(listed.send(&bystander.permission("Read", json!({}))).await.unwrap().status(), 200);
}

#[tokio::test]
async fn an_export_shows_a_tenant_admin_no_account_from_outside_the_tenant() {
    let server = Setup::rules(RULES).person_server(OTHER_PS, "").start().await;
    let operator = User::operator(&server);
    let tenant = json!({ "issuer": OTHER_PS, "name": "acme" });
    let tenant = id(&operator.sent("POST /api/tenants", tenant).await);
    let code = start_connect(&server.client(OTHER_PS).await, "member", Some("acme")).await;
    let outsider = operator.add("person", None).await;
    let connect =
        outsider.sent(&format!("POST /api/connects/{code}"), json!({ "accept": true })).await;

    let export = format!("GET /api/people/{}/export", connect["person"]);
    let admin = operator.add("tenant_admin", Some(tenant)).await;
    for (caller, sees_it) in [(&operator, true), (&outsider, true), (&admin, false)] {
        let lines = caller.ok(&export).await;
        assert_eq!(lines.as_str().unwrap().contains("\n{\"account\":"), sees_it, "{lines}");
    }
}

#[tokio::test]
async fn erasure_holds_on_a_node_that_has_the_person_in_memory() {
    let postgres = Postgres::shared();
    let nodes =
        postgres.nodes(Setup::rules(RULES).table("[limits]\ncall_milliseconds = 120000"), 2).await;
    let (eraser, holder) = (User::operator(&nodes[0]), &nodes[1]);
    let member = Member::join(holder, None).await;
    member.answer(holder, "Share", "allow", "always").await;
    let settled = member.actor.permission("Share", json!({}));
    assert_eq!(holder.decide(&settled).await, "allow");

    eraser.ok(&format!("DELETE /api/people/{}", member.id)).await;
    for act in [settled, member.actor.permission("Share", json!({}))] {
        assert_eq!(holder.send(&act).await.text("error"), "unknown_sub");
    }
    assert!(!stored_text(holder).await.contains(&member.actor.subject));
    let again = Member::join_at(holder, &holder.ps, &member.actor.subject, None).await;
    assert_ne!(again.id, member.id);
    assert_eq!(again.decide(holder, "Share").await, "ask");
}
