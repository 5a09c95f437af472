//! Somebody who calls the admin API, with a token or from a browser.

use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use super::id;
use crate::harness::{Server, http};

#[derive(Clone, Debug)]
pub struct User {
    base: String,
    pub headers: Vec<(&'static str, String)>,
    pub account: i64,
}

/// The `name=value` of each cookie that a response sets.
pub fn cookies(response: &Response) -> Vec<String> {
    let lines = response.headers().get_all("set-cookie").iter();
    lines.map(|line| line.to_str().unwrap().split(';').next().unwrap().to_owned()).collect()
}

impl User {
    pub fn anonymous(server: &Server) -> Self {
        Self { base: server.url(""), headers: Vec::new(), account: 0 }
    }

    pub fn operator(server: &Server) -> Self {
        Self::anonymous(server).with_token(server.read("data/admin.token").trim())
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { headers: vec![("authorization", format!("Bearer {token}"))], ..self.clone() }
    }

    pub fn with_cookie(&self, cookie: &str) -> Self {
        Self { headers: vec![("cookie", cookie.to_owned())], ..self.clone() }
    }

    pub fn without(&self, header: &str) -> Self {
        let mut user = self.clone();
        user.headers.retain(|(name, _)| *name != header);
        user
    }

    /// `line` is a method and a path.
    pub fn request(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let request = http().request(method.parse().unwrap(), format!("{}{path}", self.base));
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    /// A body that is not JSON comes back as a string.
    pub async fn outcome(request: RequestBuilder) -> (u16, Value) {
        let response = request.send().await.unwrap();
        let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
        (status, serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    /// A null `body` sends none.
    pub async fn call(&self, line: &str, body: Value) -> (u16, Value) {
        let request = self.request(line);
        Self::outcome(if body.is_null() { request } else { request.json(&body) }).await
    }

    pub async fn status(&self, line: &str) -> u16 {
        self.call(line, Value::Null).await.0
    }

    /// The answer to a request that must succeed.
    pub async fn sent(&self, line: &str, body: Value) -> Value {
        let (status, answer) = self.call(line, body).await;
        assert!(status < 300, "{line}: {status} {answer}");
        answer
    }

    pub async fn ok(&self, line: &str) -> Value {
        self.sent(line, Value::Null).await
    }

    /// The status and the `detail` of a request that must fail.
    pub async fn refused(&self, line: &str, body: Value) -> String {
        let (status, answer) = self.call(line, body).await;
        assert!(status >= 400, "{line}: {status} {answer}");
        format!("{status} {}", answer["detail"].as_str().unwrap())
    }

    pub async fn upload(&self, scope: &str, wasm: Vec<u8>) -> (u16, Value) {
        Self::outcome(self.request(&format!("POST /api/scopes/{scope}/components")).body(wasm))
            .await
    }

    /// The secret of a new invitation.
    pub async fn invite(&self, account: i64) -> String {
        let invitation = self.ok(&format!("POST /api/accounts/{account}/invitations")).await;
        invitation["url"].as_str().unwrap().split_once("#invitation=").unwrap().1.to_owned()
    }

    pub async fn sign_in(&self, invitation: &str) -> Self {
        let request = Self { headers: Vec::new(), ..self.clone() }.request("POST /api/session");
        let response = request.json(&json!({ "invitation": invitation })).send().await.unwrap();
        assert_eq!(response.status(), 200);
        let mut user = self.with_cookie(&cookies(&response)[0]);
        let me: Value = response.json().await.unwrap();
        user.headers.push(("x-csrf-token", me["csrf_token"].as_str().unwrap().to_owned()));
        Self { account: id(&me["account"]), ..user }
    }

    /// Adds an account, and signs in as it. A reviewer answers `legal`.
    pub async fn add(&self, role: &str, tenant: Option<i64>) -> Self {
        let queues: &[&str] = if role == "reviewer" { &["legal"] } else { &[] };
        let new = json!({ "name": format!("a {role}"), "role": role, "tenant": tenant, "queues": queues });
        let account = id(&self.sent("POST /api/accounts", new).await);
        self.sign_in(&self.invite(account).await).await
    }

    pub async fn link(&self, person: i64, to: &User) {
        self.sent(&format!("PUT /api/people/{person}/account"), json!({ "account": to.account }))
            .await;
    }

    pub async fn issue_token(&self, scope: &str) -> String {
        let issued =
            self.sent("POST /api/tokens", json!({ "name": scope, "scopes": [scope] })).await;
        issued["token"].as_str().unwrap().to_owned()
    }

    /// Every item of a list, `limit` at a time, and how many pages that took.
    pub async fn all(&self, path: &str, limit: usize) -> (Vec<Value>, usize) {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        let joint = if path.contains('?') { '&' } else { '?' };
        for pages in 1..10_000 {
            let page = self.ok(&format!("GET {path}{joint}limit={limit}&cursor={cursor}")).await;
            items.extend_from_slice(page["items"].as_array().unwrap());
            match page["next"].as_str() {
                Some(next) => cursor = next.to_owned(),
                None => return (items, pages),
            }
        }
        panic!("{path} never ends");
    }
}
