//! Reading what a server answered, and what it recorded.

use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use steward::simulator::{Outgoing, Received};

use super::Server;

/// Longer than any test runs.
pub const LONG_SECONDS: u32 = 3600;

#[track_caller]
pub fn assert_problem(received: &Received, status: u16, error: &str) {
    assert_eq!((received.status(), received.text("error")), (status, error), "{received:?}");
    assert_eq!(received.header("content-type"), Some("application/problem+json"));
}

impl Server {
    /// Sends the act, and polls until there is a decision or a question.
    pub async fn outcome(&self, act: &Outgoing) -> Received {
        self.follow(self.send(act).await).await
    }

    /// Polls until there is a decision or a question.
    pub async fn follow(&self, received: Received) -> Received {
        let held = self.ps.waiting(30);
        let mut received = received;
        while received.status() == 202 && received.text("decision") != "clarify" {
            received = held.poll(&received).await.unwrap();
        }
        received
    }

    /// The admin API's account of the act.
    pub async fn explanation(&self, act: &Outgoing) -> Value {
        let (status, mut body) =
            self.api("GET", &format!("/api/decisions/{}", act.sdi()), Value::Null).await;
        assert_eq!(status, 200, "{body}");
        body["items"][0].take()
    }

    /// The decider's run in the act's latest step.
    pub async fn last_run(&self, act: &Outgoing) -> Value {
        let explanation = self.explanation(act).await;
        explanation["steps"].as_array().unwrap().last().unwrap()["runs"][0].clone()
    }

    /// Changes the database behind the server's back: to age a record, or to break a table.
    pub async fn tamper(&self, statement: &str) {
        let statement = sqlx::raw_sql(AssertSqlSafe(statement.to_owned()));
        if let Some(url) = &self.database_url {
            statement.execute(&mut PgConnection::connect(url).await.unwrap()).await.unwrap();
        } else {
            let file = self.path("data/steward.db");
            let mut database = SqliteConnection::connect(file.to_str().unwrap()).await.unwrap();
            statement.execute(&mut database).await.unwrap();
        }
    }
}
