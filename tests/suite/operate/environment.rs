//! Overrides and secrets from the environment, and who may read the server's files.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use steward::signature::SigningKey;

use super::{ALLOW, mode};
use crate::assert_contains;
use crate::harness::{Process, Ran, Setup, http, steward};

const SECRET: &str = "a-secret-that-is-never-printed";

async fn get(process: &Process, path: &str) -> reqwest::Response {
    let url = format!("http://{}{path}", process.address);
    http().get(url).bearer_auth(SECRET).send().await.unwrap()
}

#[tokio::test]
async fn the_environment_wins_over_the_file_and_gives_secrets() {
    let mut setup = Setup::rules(ALLOW).top("name = 'From the file'");
    setup.write_config().await;
    let pem = SigningKey::generate_pem();
    let variables = [
        // A number, for a key that takes a string.
        ("STEWARD_NAME", "2024"),
        ("STEWARD_MAX_WAIT_SECONDS", "1"),
        ("STEWARD_LOG__FORMAT", "json"),
        ("STEWARD_RETENTION__DAYS", "30"),
        ("STEWARD_PERSON_SERVER", "[{ issuer = 'https://other.example' }]"),
        ("STEWARD_ADMIN_TOKEN", SECRET),
        ("STEWARD_SIGNING_KEY", &pem),
        ("STEWARD_DATABSE_URL", SECRET),
    ];
    let mut serve = steward(setup.dir());
    let server = Process::spawn(serve.arg("serve").envs(variables), setup.dir()).await.unwrap();

    let metadata = get(&server, "/.well-known/aauth-supervisor.json").await;
    assert_eq!(metadata.json::<Value>().await.unwrap()["name"], "2024");
    let jwks: Value = get(&server, steward::protocol::JWKS_PATH).await.json().await.unwrap();
    assert_eq!(jwks["keys"], json!([SigningKey::from_pem(&pem).unwrap().public_jwk()]));
    assert!(!setup.path("data/signing.key").exists());
    assert_eq!(get(&server, "/metrics").await.status(), 200);
    let log = setup.read("log");
    assert_contains!(log, r#""variable":"STEWARD_DATABSE_URL""#);
    assert!(!log.contains(SECRET) && !log.contains("STEWARD_TEST"), "{log}");
}

#[tokio::test]
async fn a_bad_variable_is_named_and_its_value_is_not() {
    let mut setup = Setup::rules(ALLOW);
    setup.sqlite_only = true;
    setup.write_config().await;
    for (variable, value, expected) in [
        ("STEWARD_MAX_WAIT_SECONDS", SECRET, "`STEWARD_MAX_WAIT_SECONDS`: expected u64"),
        ("STEWARD_MAX_WAIT_SECONDS", "-1", "`STEWARD_MAX_WAIT_SECONDS`: expected u64"),
        ("STEWARD_LISTEN", SECRET, "`STEWARD_LISTEN`: invalid socket address"),
        ("STEWARD_LOG__FORMAT", SECRET, "`STEWARD_LOG__FORMAT`: expected `text` or `json`"),
        ("STEWARD_LOG__COLOUR", SECRET, "`STEWARD_LOG__COLOUR`: unknown field `colour`"),
        ("STEWARD_LGO__LEVEL", SECRET, "`STEWARD_LGO__LEVEL`: unknown field `lgo`"),
        ("STEWARD_TLS__KEY_FILE", SECRET, "`STEWARD_TLS__KEY_FILE`: missing field `cert_file`"),
        ("STEWARD_PERSON_SERVER__NAME", SECRET, "`person_server` is not a table"),
        ("STEWARD_POLICY__COMPONENT", &format!("builtin:{SECRET}"), "`: unknown component"),
        ("STEWARD_DATABASE_URL", "", "`STEWARD_DATABASE_URL` is empty"),
        ("STEWARD_DATABASE_URL", &format!("mysql://u:{SECRET}@db.invalid"), "`postgres://`"),
        ("STEWARD_DATABASE_URL", &format!("postgres://u:{SECRET}@[/x"), "`database_url`"),
        ("STEWARD_SIGNING_KEY", SECRET, "`signing_key`: not a PEM"),
        ("STEWARD_ADMIN_TOKEN", "short", "`admin_token` must be 24 or more"),
        ("STEWARD_RETENTION__DAYS", "1", "`retention.days` must be 2 or more"),
    ] {
        let error = Ran::of(steward(setup.dir()).arg("serve").env(variable, value)).failed();
        assert_contains!(error, expected);
        assert!(!error.contains(SECRET), "{error}");
    }
    setup.top += "max_wait_seconds = 'soon'";
    setup.write_config().await;
    let error = Ran::of(steward(setup.dir()).arg("serve").env("STEWARD_NAME", "x")).failed();
    assert_contains!(error, "steward.toml:3: invalid type");
}

#[tokio::test]
async fn secret_files_are_private_and_an_open_one_is_reported() {
    let mut server = Setup::rules(ALLOW).start().await;
    server.person().await;
    let files = server.path("data").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.is_file()).collect();
    assert!(files.len() >= 3 && files.iter().all(|path| mode(path) == 0o600), "{files:?}");
    assert!(!server.log().contains("other users"));

    std::fs::set_permissions(server.path("data/signing.key"), PermissionsExt::from_mode(0o644))
        .unwrap();
    server.restart().await;
    assert_contains!(
        server.log(),
        "signing.key` is open to other users (mode 644); run `chmod 600`"
    );
}
