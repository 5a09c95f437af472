//! Public keys: ours, and those that person servers have signed with. No private key is stored.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Store;
use super::database::{Row, sql};
use crate::encoding::sha256_base64url;
use crate::policy::Timestamp;

pub struct PublishedKey {
    pub kid: String,
    pub jwk: Value,
    pub published_at: Timestamp,
}

impl Store {
    /// `held` is each key's `kid` and JWK. An error, and no change, if none of them would stand.
    pub async fn publish_keys(
        &self,
        held: &[(&str, Value)],
        revoked: &[String],
        now: Timestamp,
    ) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        let mut some_key_stands = false;
        for (kid, jwk) in held {
            let publish = sql!(
                "INSERT INTO signing_keys (kid, published_at, revoked, jwk) VALUES ($1, $2, FALSE, $3)
                 ON CONFLICT (kid) DO UPDATE SET jwk = excluded.jwk RETURNING revoked",
                *kid, now, serde_json::to_vec(jwk)?,
            );
            let was_revoked: bool = transaction.one(publish, |row| row.get("revoked")).await?;
            some_key_stands |= !was_revoked && !revoked.iter().any(|listed| listed == kid);
        }
        ensure!(
            some_key_stands,
            "every signing key is revoked; `steward key rotate` adds a new one"
        );
        for kid in revoked {
            let revoke = sql!("UPDATE signing_keys SET revoked = TRUE WHERE kid = $1", kid);
            // Anything but a `kid` might be a key pasted by mistake, so it is not quoted.
            ensure!(
                transaction.execute(revoke).await? > 0,
                "`revoked_keys` lists a `kid` that this server never published"
            );
        }
        transaction.commit().await
    }

    /// Those that are not revoked, the oldest first.
    pub async fn published_keys(&self) -> Result<Vec<PublishedKey>> {
        let query = sql!("SELECT * FROM signing_keys WHERE NOT revoked ORDER BY published_at, kid");
        let read = |row: &Row| {
            Ok(PublishedKey {
                kid: row.get("kid")?,
                jwk: row.json("jwk")?,
                published_at: row.unsigned("published_at")?,
            })
        };
        self.reader.all(query, read).await
    }

    pub async fn keep_server_key(&self, issuer: &str, kid: &str, jwk: &Value) -> Result<()> {
        let jwk = serde_json::to_vec(jwk)?;
        let query = sql!(
            "INSERT INTO server_keys (issuer, kid_digest, jwk_digest, jwk) VALUES ($1, $2, $3, $4)
             ON CONFLICT DO NOTHING",
            issuer,
            sha256_base64url(kid.as_bytes()),
            sha256_base64url(&jwk),
            jwk,
        );
        self.writer.execute(query).await.map(drop)
    }

    /// A person server may have given one `kid` to several keys in turn.
    pub async fn server_keys(&self, issuer: &str, kid: &str) -> Result<Vec<Value>> {
        let query = sql!(
            "SELECT jwk FROM server_keys WHERE issuer = $1 AND kid_digest = $2",
            issuer,
            sha256_base64url(kid.as_bytes()),
        );
        self.reader.all(query, |row| row.json("jwk")).await
    }
}
