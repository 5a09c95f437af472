//! Several nodes of one issuer on one PostgreSQL, with no stickiness.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;
use steward::simulator::{Actor, Outgoing, Received};

use crate::assert_contains;
use crate::harness::{Postgres, Server, Setup, create_database, eventually};

const RULES: &str = "
    default = 'allow'
    rule = [
      { action = 'Share', then = 'ask' },
      { action = 'Mail', then = 'wait', seconds = 1 },
      { action = 'Book', then = 'clarify', message = 'Why?', seconds = 3600 },
      { action = 'Sign', then = 'review', queue = 'legal' },
      { action = 'Pay', then = 'deny', budget = { limit = 500, unit = 'USD', amount = 'parameters.amount', window = '1d' } },
    ]";

struct Cluster {
    nodes: Vec<Server>,
    person: Actor,
    _postgres: Arc<Postgres>,
}

fn setup() -> Setup {
    let limits = "[limits]\nacts_per_second = 0\ncall_milliseconds = 120000";
    Setup::rules(RULES).top("max_wait_seconds = 120").table(limits)
}

impl Cluster {
    /// Every node has the person in memory, where it can go stale.
    async fn start() -> Self {
        let postgres = Postgres::shared();
        let nodes = postgres.nodes(setup(), 3).await;
        let cluster = Self { person: nodes[0].person().await, nodes, _postgres: postgres };
        cluster.all_decide("Read", "allow").await;
        cluster
    }

    fn act(&self, action: &str) -> Outgoing {
        self.person.permission(action, json!({ "amount": 10 }))
    }

    async fn all_decide(&self, action: &str, decision: &str) {
        for node in &self.nodes {
            assert_eq!(node.decide(&self.act(action)).await, decision);
        }
    }

    /// Sends them all at once, to each node in turn.
    async fn race(&self, requests: &[Outgoing]) -> Vec<Received> {
        let answered = async |(request, node): (&Outgoing, &Server)| {
            let attempt = async || Some(node.send(request).await).filter(|it| it.status() != 429);
            eventually("an answer", attempt).await
        };
        join_all(requests.iter().zip(self.nodes.iter().cycle()).map(answered)).await
    }
}

#[tokio::test]
async fn an_act_outlives_the_node_that_left_it_open() {
    let mut cluster = Cluster::start().await;
    let (mail, book) = (cluster.act("Mail"), cluster.act("Book"));
    let question = cluster.nodes[0].send(&book).await;
    let waiting = cluster.nodes[0].send(&mail).await;
    assert_eq!((question.text("decision"), waiting.status()), ("clarify", 202));
    cluster.nodes[0].process.end(Signal::KILL).await;
    let [_, second, third] = &cluster.nodes[..] else { panic!() };

    assert_eq!(second.ps.outcome(waiting).await.unwrap().text("decision"), "allow");
    assert_eq!(third.decide(&mail).await, "allow");
    assert_eq!(second.ps.poll(&question).await.unwrap().text("decision"), "clarify");
    assert_eq!(third.ps.reply(&question, "Because.").await.unwrap().text("decision"), "allow");
    assert_eq!(second.ps.poll(&question).await.unwrap().text("decision"), "allow");
}

#[tokio::test]
async fn a_review_on_one_node_answers_a_request_held_on_another() {
    let cluster = Cluster::start().await;
    let [first, second, third] = &cluster.nodes[..] else { panic!() };
    let (patient, act) = (first.ps.waiting(120), cluster.act("Sign"));
    let review = async {
        let id = eventually("a review", async || {
            let (_, page) =
                second.api("GET", "/api/reviews?queue=legal&wait=30", json!(null)).await;
            page["items"][0]["id"].as_str().map(str::to_owned)
        })
        .await;
        let (path, answer) = (format!("/api/reviews/{id}"), json!({ "answer": "allow" }));
        let both = [second, third].map(|node| node.api("POST", &path, answer.clone()));
        let mut statuses: Vec<_> = join_all(both).await.iter().map(|(status, _)| *status).collect();
        statuses.sort_unstable();
        assert!(statuses[0] < 300 && statuses[1] == 409, "{statuses:?}");
    };
    let (held, ()) = tokio::join!(patient.send(&act), review);
    assert_eq!(held.unwrap().text("decision"), "allow");
}

#[tokio::test]
async fn a_reply_and_a_cancellation_on_two_nodes_close_an_act_once() {
    let cluster = Cluster::start().await;
    let [first, second, third] = &cluster.nodes[..] else { panic!() };
    for _ in 0..10 {
        let act = cluster.act("Book");
        let question = first.send(&act).await;
        let (replied, cancelled) =
            tokio::join!(second.ps.reply(&question, "Because."), third.ps.cancel(&question));
        assert_eq!(cancelled.unwrap().status(), 200);
        let (replied, repeats) = (replied.unwrap(), cluster.race(&vec![act; 3]).await);
        let expected = if replied.status() == 410 { "deny" } else { "allow" };
        assert!(repeats.iter().all(|repeat| repeat.text("decision") == expected), "{repeats:?}");
    }
}

#[tokio::test]
async fn a_binding_change_holds_on_every_node_for_the_next_decision() {
    let mut cluster = Cluster::start().await;
    // People whom only one node has served, so that nothing but the binding is stale there.
    let mut people = Vec::new();
    for node in &cluster.nodes {
        people.push(node.person().await);
    }
    // With the nodes' signals cut, they have only the commit to tell them.
    let url = cluster.nodes[0].database_url.clone().unwrap();
    let database = sqlx::PgPool::connect(&url).await.unwrap();
    let deafen = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                  WHERE datname = current_database() AND query LIKE 'LISTEN%'";
    for (round, decision) in ["deny", "ask", "allow"].repeat(2).into_iter().enumerate() {
        let changed = &mut cluster.nodes[round % 3];
        changed.write("rules.toml", format!("default = '{decision}'"));
        sqlx::raw_sql(deafen).execute(&database).await.unwrap();
        assert_contains!(changed.reload().await, "reloaded the policies");
        for (node, person) in cluster.nodes.iter().zip(&people) {
            assert_eq!(node.decide(&person.permission("Read", json!({}))).await, decision);
        }
    }
}

#[tokio::test]
async fn an_answer_is_remembered_and_revoked_on_every_node() {
    let cluster = Cluster::start().await;
    let [first, second, third] = &cluster.nodes[..] else { panic!() };
    let act = cluster.act("Share");
    assert_eq!(first.decide(&act).await, "ask");
    second.notify(&cluster.person.resolved(act.sdi(), "allow", Some("always"))).await;
    cluster.all_decide("Share", "allow").await;

    let (_, people) = first.api("GET", "/api/people", json!(null)).await;
    let path = format!("/api/people/{}/remembered", people["items"][0]["id"]);
    let (_, answers) = first.api("GET", &path, json!(null)).await;
    let path = format!("{path}/{}", answers["items"][0]["id"]);
    let (status, body) = first.api("DELETE", &path, json!(null)).await;
    assert!(status < 300, "{status} {body}");
    // It decided last, so the answer is in its memory.
    assert_eq!(third.decide(&cluster.act("Share")).await, "ask");
    cluster.all_decide("Share", "ask").await;
}

#[tokio::test]
async fn connections_and_missions_hold_on_every_node() {
    let mut cluster = Cluster::start().await;
    let alone = cluster.person.clone();
    cluster.person = cluster.nodes[1].mission(&alone).await;
    cluster.all_decide("Read", "allow").await;
    cluster.nodes[0].notify(&cluster.person.terminated("revoked")).await;
    cluster.all_decide("Read", "deny").await;

    cluster.person = alone;
    assert_eq!(cluster.nodes[1].send(&cluster.person.disconnect()).await.status(), 200);
    for node in &cluster.nodes {
        assert_eq!(node.send(&cluster.act("Read")).await.text("error"), "unknown_sub");
    }
    assert_eq!(cluster.nodes[2].send(&cluster.person.connect()).await.status(), 200);
    cluster.all_decide("Read", "allow").await;
}

#[tokio::test]
async fn a_node_serves_a_component_that_it_has_never_seen() {
    let mut cluster = Cluster::start().await;
    for node in &cluster.nodes {
        std::fs::remove_file(node.path("data/code")).unwrap();
        std::fs::create_dir(node.path("data/code")).unwrap();
    }
    // An empty custom section makes it another component.
    let wasm = [&include_bytes!("../../host/assets/rules.wasm")[..], b"\0\x02\x01x"].concat();
    let first = &mut cluster.nodes[0];
    first.write("new.wasm", wasm);
    first.write("rules.toml", "default = 'deny'");
    first.setup.policy = "component = 'new.wasm'\nsettings = 'rules.toml'".into();
    assert_contains!(first.reload().await, "reloaded the policies");
    for node in &mut cluster.nodes[..2] {
        node.process.end(Signal::KILL).await;
    }

    let last = &cluster.nodes[2];
    let answer = last.ps.outcome(last.send(&cluster.act("Read")).await).await.unwrap();
    assert_eq!(answer.text("decision"), "deny");
    assert_eq!(std::fs::read_dir(last.path("data/code")).unwrap().count(), 1);
    assert_eq!(last.decide(&cluster.act("Read")).await, "deny");
}

#[tokio::test]
async fn one_sdi_raced_over_the_nodes_has_one_answer() {
    let cluster = Cluster::start().await;
    // The budget has room for five of these. One that counted twice would leave less.
    for decision in ["allow", "allow", "allow", "allow", "allow", "deny"] {
        let payment = cluster.person.permission("Pay", json!({ "amount": 100 }));
        let answers = cluster.race(&vec![payment; 9]).await;
        let distinct = |of: fn(&Received) -> Option<&str>| answers.iter().map(of).collect();
        let signatures: HashSet<_> = distinct(|answer| answer.header("signature"));
        assert_eq!(signatures.len(), 1);
        assert_eq!(distinct(|answer| Some(answer.text("decision"))), [Some(decision)].into());
    }
    let questions = cluster.race(&vec![cluster.act("Book"); 9]).await;
    let urls: HashSet<_> = questions.iter().map(|it| it.pending_path().unwrap()).collect();
    assert_eq!(urls.len(), 1);
}

#[tokio::test]
async fn one_sdi_raced_for_several_people_goes_to_one_of_them() {
    let cluster = Cluster::start().await;
    let mut acts = Vec::new();
    for node in cluster.nodes.iter().cycle().take(9) {
        acts.push(node.person().await.permission("Read", json!({})).with(json!({ "sdi": "one" })));
    }
    let mut statuses: Vec<_> = cluster.race(&acts).await.iter().map(Received::status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 400, 400, 400, 400, 400, 400, 400, 400]);
}

#[tokio::test]
async fn three_nodes_race_200_payments_against_one_budget() {
    let cluster = Cluster::start().await;
    let payments: Vec<_> = (0..200).map(|_| cluster.act("Pay")).collect();
    let mut decisions = Vec::new();
    for answer in cluster.race(&payments).await {
        let decided = cluster.nodes[0].ps.outcome(answer).await.unwrap();
        decisions.push(decided.text("decision").to_owned());
    }
    let count = |decision: &str| decisions.iter().filter(|it| *it == decision).count();
    assert_eq!((count("allow"), count("deny")), (50, 150));
}

#[tokio::test]
async fn nodes_that_start_together_make_one_schema_and_one_revision() {
    let postgres = Postgres::shared();
    let (mut first, url) = (setup(), create_database(&postgres.url).await);
    first.write("data/signing.key", steward::signature::SigningKey::generate_pem());
    first.database_url = Some(url.clone());
    let nodes =
        join_all([first.another_node(), first.another_node(), first].map(Setup::start)).await;
    let person = nodes[1].person().await;
    assert_eq!(nodes[2].decide(&person.permission("Read", json!({}))).await, "allow");
    let database = sqlx::PgPool::connect(&url).await.unwrap();
    let revisions = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM revisions");
    assert_eq!(revisions.fetch_one(&database).await.unwrap(), 1);
}

#[tokio::test]
async fn the_database_s_own_defaults_weaken_nothing() {
    let postgres = Postgres::shared();
    let url = create_database(&postgres.url).await;
    let database = sqlx::PgPool::connect(&url).await.unwrap();
    let name = url.rsplit('/').next().unwrap();
    let careless = format!(
        "ALTER DATABASE {name} SET default_transaction_isolation = serializable;
         ALTER DATABASE {name} SET synchronous_commit = off"
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(careless)).execute(&database).await.unwrap();
    let mut setup = setup();
    setup.database_url = Some(url);
    let nodes = postgres.nodes(setup, 3).await;
    let refuse_unless_durable =
        "ALTER TABLE journal ADD CHECK (current_setting('synchronous_commit') = 'on')";
    sqlx::raw_sql(refuse_unless_durable).execute(&database).await.unwrap();

    let cluster = Cluster { person: nodes[0].person().await, nodes, _postgres: postgres };
    let acts: Vec<_> = (0..30).map(|_| cluster.act("Read")).collect();
    let answers = cluster.race(&acts).await;
    assert!(answers.iter().all(|answer| answer.status() == 200), "{answers:?}");
}
