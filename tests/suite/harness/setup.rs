//! The files of a server that has yet to start.

use std::path::{Path, PathBuf};

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use steward::encoding::random_id;
use steward::signature::{Signer, SigningKey};
use tempfile::TempDir;

use super::{ISSUER, PS, Ran, Server, run};

pub struct Setup {
    dir: TempDir,
    /// Keys above the first table of `steward.toml`.
    pub top: String,
    /// The keys of `[policy]`.
    pub policy: String,
    /// The tables after it.
    pub tables: String,
    /// None for SQLite, or until the suite's PostgreSQL has made it a database.
    pub database_url: Option<String>,
    /// Keeps to SQLite, whichever store the suite runs on.
    pub sqlite_only: bool,
}

impl Setup {
    /// Decided by `builtin:rules` with these settings.
    pub fn rules(rules: &str) -> Self {
        Self::new("component = 'builtin:rules'\nsettings = 'rules.toml'\n")
            .file("rules.toml", rules)
    }

    pub fn component(wasm: &[u8]) -> Self {
        Self::new("component = 'policy.wasm'\n").file("policy.wasm", wasm)
    }

    fn new(policy: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        share_compiled_code(&dir.path().join("data"));
        let setup = Self {
            dir,
            top: String::new(),
            policy: policy.into(),
            tables: String::new(),
            database_url: None,
            sqlite_only: false,
        };
        setup.person_server(PS, "connect = 'auto'")
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub fn top(mut self, keys: &str) -> Self {
        self.top += &format!("{keys}\n");
        self
    }

    pub fn policy(mut self, keys: &str) -> Self {
        self.policy += &format!("{keys}\n");
        self
    }

    pub fn table(mut self, table: &str) -> Self {
        self.tables += &format!("{table}\n");
        self
    }

    pub fn guardrail(self, name: &str, rules: &str) -> Self {
        let table = format!(
            "[[guardrail]]\nname = '{name}'\ncomponent = 'builtin:rules'\nsettings = '{name}.toml'"
        );
        self.file(&format!("{name}.toml"), rules).table(&table)
    }

    /// Lists a person server with a pinned key, which [`Setup::signer`] signs with.
    pub fn person_server(self, issuer: &str, keys: &str) -> Self {
        let (name, pem) = (file_stem(issuer), SigningKey::generate_pem());
        self.file(&format!("{name}.json"), SigningKey::from_pem(&pem).unwrap().jwks())
            .file(&format!("{name}.key"), pem)
            .table(&format!(
                "[[person_server]]\nissuer = '{issuer}'\njwks_file = '{name}.json'\n{keys}"
            ))
    }

    pub fn key(&self, issuer: &str) -> SigningKey {
        SigningKey::from_pem(&self.read(&format!("{}.key", file_stem(issuer)))).unwrap()
    }

    pub fn signer(&self, issuer: &str) -> Signer {
        Signer::new(issuer, self.key(issuer))
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Runs `steward` in the server's directory.
    pub fn run(&self, arguments: &[&str]) -> Ran {
        run(self.dir(), arguments)
    }

    /// Another node of the same issuer, with the same files, signing key and database.
    pub fn another_node(&self) -> Self {
        let dir = tempfile::tempdir().unwrap();
        share_compiled_code(&dir.path().join("data"));
        for file in std::fs::read_dir(self.dir()).unwrap().map(Result::unwrap) {
            if file.file_type().unwrap().is_file() && file.file_name() != "log" {
                std::fs::copy(file.path(), dir.path().join(file.file_name())).unwrap();
            }
        }
        std::fs::copy(self.path("data/signing.key"), dir.path().join("data/signing.key")).unwrap();
        let Self { top, policy, tables, database_url, .. } = self;
        assert!(database_url.is_some(), "nodes share a PostgreSQL database");
        Self {
            dir,
            top: top.clone(),
            policy: policy.clone(),
            tables: tables.clone(),
            database_url: database_url.clone(),
            sqlite_only: false,
        }
    }

    /// Writes `steward.toml`. `top` may set `issuer` and `listen` itself.
    pub async fn write_config(&mut self) {
        if let (None, false, Ok(server)) =
            (&self.database_url, self.sqlite_only, std::env::var("STEWARD_TEST_POSTGRES"))
        {
            self.database_url = Some(create_database(&server).await);
        }
        let Self { top, policy, tables, .. } = &*self;
        let defaults = [
            ("issuer", Some(ISSUER)),
            ("listen", Some("127.0.0.1:0")),
            ("database_url", self.database_url.as_deref()),
        ];
        let unset =
            defaults.into_iter().filter(|(key, _)| !top.lines().any(|line| line.starts_with(key)));
        let defaults: String =
            unset.filter_map(|(key, value)| Some(format!("{key} = '{}'\n", value?))).collect();
        self.write("steward.toml", format!("{defaults}{top}\n[policy]\n{policy}\n{tables}"));
    }

    pub async fn start(self) -> Server {
        Server::start(self).await.unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// What a server that must not start says.
    pub async fn refusal(self) -> String {
        Server::start(self).await.err().unwrap_or_else(|| panic!("the server started"))
    }
}

fn file_stem(issuer: &str) -> String {
    issuer.replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

/// Compiling `rules` for each test would take most of the suite's time.
pub fn share_compiled_code(data_dir: &Path) {
    let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("code");
    std::fs::create_dir_all(&shared).unwrap();
    steward::files::create_private_dir(data_dir).unwrap();
    std::os::unix::fs::symlink(shared, data_dir.join("code")).unwrap();
}

/// A new, empty database on `server`, and its URL.
pub async fn create_database(server: &str) -> String {
    let name = format!("test_{}", random_id());
    let mut connection = PgConnection::connect(server).await.unwrap();
    sqlx::query(AssertSqlSafe(format!("CREATE DATABASE {name}")))
        .execute(&mut connection)
        .await
        .unwrap();
    let mut url = url::Url::parse(server).unwrap();
    url.set_path(&name);
    url.into()
}
