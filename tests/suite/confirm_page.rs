//! The confirmation page as the protocol sees it, and the headers of the console's files.
//! `tests/console` drives both in a browser.

use reqwest::header::HeaderMap;
use serde_json::json;
use steward::simulator::{Actor, Client, Received};

use crate::assert_contains;
use crate::harness::{Server, Setup, http};

const ASKING: &str = "https://asking.example";

struct Page {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Page {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

#[derive(Default)]
struct Browser {
    cookie: String,
    address: &'static str,
}

impl Browser {
    async fn get(&mut self, server: &Server, path: &str, query: &[(&str, &str)]) -> Page {
        let request = http().get(server.url(path)).query(query).header("cookie", &self.cookie);
        let response = request.header("x-forwarded-for", self.address).send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let page = Page { status, headers, text: response.text().await.unwrap() };
        if let Some((cookie, _)) = page.header("set-cookie").split_once(';') {
            self.cookie = cookie.into();
        }
        page
    }

    async fn open(&mut self, server: &Server, code: &str) -> Page {
        self.get(server, "/confirm", &[("code", code)]).await
    }
}

async fn start() -> (Server, Client) {
    let server = Setup::rules("default = 'allow'")
        .top("client_address_header = 'x-forwarded-for'")
        .person_server(ASKING, r#"name = "<b>Asking</b> \u202e{code}""#)
        .start()
        .await;
    let mut ps = server.client(ASKING).await;
    ps.wait_seconds = None;
    (server, ps)
}

async fn connect(ps: &Client, subject: &str) -> (Received, String) {
    let deferred = ps.send(&Actor::new(subject).connect()).await.unwrap();
    let requirement = deferred.header("aauth-requirement").unwrap();
    assert_contains!(requirement, r#"url="https://ss.example/confirm""#);
    let code = requirement.split("code=\"").nth(1).unwrap().split('"').next().unwrap().to_owned();
    (deferred, code)
}

async fn answer(server: &Server, code: &str, accept: bool) {
    let path = format!("/api/connects/{code}");
    assert_eq!(server.api("POST", &path, json!({ "accept": accept })).await.0, 200);
}

#[tokio::test]
async fn the_page_shows_who_asks_and_the_code_alone_never_connects() {
    let ((server, ps), mut browser) = (start().await, Browser::default());
    let (deferred, code) = connect(&ps, "one").await;
    http().head(server.url(&format!("/confirm?code={code}"))).send().await.unwrap();
    assert_eq!(ps.poll(&deferred).await.unwrap().text("status"), "pending");

    let as_typed = code.to_lowercase().replace('-', "").replace('1', "l").replace('0', "o");
    let page = browser.open(&server, &as_typed).await;
    assert_eq!((page.status, page.header("cache-control")), (200, "no-store"));
    assert_contains!(page.text, ASKING);
    assert_contains!(page.text, r"&lt;b&gt;Asking&lt;/b&gt; \u202e{code}");
    assert_contains!(page.text, format!("steward confirm {code}"));
    assert_contains!(page.header("set-cookie"), "HttpOnly; SameSite=Lax; Secure");

    let unsigned = http().post(server.url(&format!("/api/connects/{code}")));
    let unsigned = unsigned.header("cookie", &browser.cookie).json(&json!({ "accept": true }));
    assert_eq!(unsigned.send().await.unwrap().status(), 401);
    assert_eq!(ps.poll(&deferred).await.unwrap().text("status"), "interacting");

    answer(&server, &code, true).await;
    assert_eq!(ps.poll(&deferred).await.unwrap().status(), 200);
    assert_contains!(browser.open(&server, &code).await.text, "<h1>Connected</h1>");
}

#[tokio::test]
async fn a_code_belongs_to_the_first_browser_and_fails_when_others_keep_trying_it() {
    let ((server, ps), mut first) = (start().await, Browser::default());
    let ((deferred, code), (_, second_code)) =
        (connect(&ps, "one").await, connect(&ps, "two").await);
    for code in [&code, &second_code, &code, &second_code] {
        assert_eq!(first.open(&server, code).await.status, 200);
    }
    let mut other = Browser { cookie: "__Host-steward_visits=guess".into(), address: "192.0.2.1" };
    for _ in 0..5 {
        assert_eq!(ps.poll(&deferred).await.unwrap().status(), 202);
        let page = other.open(&server, &code).await;
        assert_eq!(page.status, 410);
        assert_contains!(page.text, "invalid_code");
        assert!(!page.text.contains(ASKING));
    }
    assert_eq!(ps.poll(&deferred).await.unwrap().text("error"), "invalid_code");
    assert_eq!(first.open(&server, &code).await.status, 410);
}

#[tokio::test]
async fn a_code_confirmed_elsewhere_is_used_up() {
    let (server, ps) = start().await;
    let (_, code) = connect(&ps, "one").await;
    server.run(&["confirm", &code]).ok();
    assert_eq!(Browser::default().open(&server, &code).await.status, 410);
}

#[tokio::test]
async fn guesses_are_limited_for_each_client() {
    let (server, ps) = start().await;
    let (_, code) = connect(&ps, "one").await;
    let mut guesser = Browser { address: "192.0.2.1", ..Browser::default() };
    for guess in 0..10 {
        assert_eq!(guesser.open(&server, &format!("0000-000{guess}")).await.status, 410);
    }
    let refused = guesser.open(&server, &code).await;
    assert_eq!(refused.status, 429);
    assert!(refused.header("retry-after").parse::<u32>().unwrap() > 0);
    let mut person = Browser { address: "192.0.2.2", ..Browser::default() };
    assert_eq!(person.open(&server, &code).await.status, 200);
}

#[tokio::test]
async fn a_callback_is_followed_when_done_and_only_to_the_person_server() {
    let ((server, ps), mut browser) = (start().await, Browser::default());
    let callback = "https://asking.example/done?state=1";
    for (subject, accept, added) in [
        ("accepted", Some(true), ""),
        ("refused", Some(false), "&error=access_denied"),
        ("cancelled", None, "&error=interaction_expired"),
    ] {
        let (deferred, code) = connect(&ps, subject).await;
        let query = [("code", code.as_str()), ("callback", callback)];
        let question = browser.get(&server, "/confirm", &query).await;
        assert_contains!(question.text, "done?state=1&amp;error=user_abandoned");
        match accept {
            Some(accept) => answer(&server, &code, accept).await,
            None => drop(ps.cancel(&deferred).await.unwrap()),
        }
        let done = browser.get(&server, "/confirm", &query).await;
        assert_eq!((done.status, done.header("location")), (303, &*format!("{callback}{added}")));
    }

    let (_, code) = connect(&ps, "elsewhere").await;
    browser.open(&server, &code).await;
    answer(&server, &code, true).await;
    for foreign in [
        "https://ps.example/",
        "http://asking.example/",
        "https://asking.example:8443/",
        "https://asking.example.other.example/",
        "https://asking.example@other.example/",
        "https://user@asking.example/",
        "blob:https://asking.example/1",
        "//asking.example/",
        "javascript:alert(1)",
    ] {
        let page =
            browser.get(&server, "/confirm", &[("code", &code), ("callback", foreign)]).await;
        assert_eq!((page.status, page.header("location")), (200, ""), "{foreign}");
        assert_contains!(page.text, "<h1>Connected</h1>");
    }
}

#[tokio::test]
async fn pages_come_with_a_strict_policy_and_files_are_revalidated() {
    let ((server, _), mut browser) = (start().await, Browser::default());
    assert_eq!(browser.get(&server, "/", &[]).await.header("location"), "/console/");
    for (path, kind) in
        [("/console/", "html"), ("/confirm", "html"), ("/console/main.js", "javascript")]
    {
        let page = browser.get(&server, path, &[]).await;
        assert_eq!((page.status, page.header("x-content-type-options")), (200, "nosniff"));
        assert_contains!(page.header("content-type"), kind);
        for directive in ["default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'"] {
            assert_contains!(page.header("content-security-policy"), directive);
        }
    }
    let script = browser.get(&server, "/console/main.js", &[]).await;
    let again = http().get(server.url("/console/main.js"));
    assert_eq!(
        again.header("if-none-match", script.header("etag")).send().await.unwrap().status(),
        304
    );
    assert_eq!(browser.get(&server, "/console/..%2Fsteward.toml", &[]).await.status, 404);
}
