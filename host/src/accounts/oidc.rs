//! Signing in through an OpenID provider: the authorization code flow, with PKCE.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use url::form_urlencoded::byte_serialize;

use crate::config::Oidc;
use crate::discovery::Egress;
use crate::encoding::{from_base64url, random_token, sha256_base64url};
use crate::policy::{Timestamp, cut};

const MAX_NAME_BYTES: usize = 200;

/// One sign-in under way. The browser keeps it in a cookie, so any node can finish it.
#[derive(Serialize, Deserialize)]
pub struct Flow {
    pub state: String,
    nonce: String,
    verifier: String,
    pub return_to: String,
    pub invitation: Option<String>,
}

pub struct Identity {
    /// Of the issuer and the subject.
    pub digest: String,
    pub name: String,
}

#[derive(Deserialize)]
pub struct Metadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
}

pub struct Provider<'a> {
    pub config: &'a Oidc,
    pub egress: &'a Egress,
    pub redirect_uri: String,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    sub: String,
    aud: Value,
    azp: Option<String>,
    exp: f64,
    nonce: String,
    name: Option<String>,
    email: Option<String>,
}

impl Flow {
    pub fn new(return_to: String, invitation: Option<String>) -> Self {
        // RFC 7636 wants at least 43 characters.
        let verifier = random_token() + &random_token();
        Self { state: random_token(), nonce: random_token(), verifier, return_to, invitation }
    }
}

impl Provider<'_> {
    pub async fn discover(&self) -> Result<Metadata> {
        let issuer = &self.config.issuer;
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let fetched = self.egress.get(&url).await.context("cannot fetch its metadata")?;
        let metadata: Metadata = serde_json::from_slice(&fetched.body).context("its metadata")?;
        ensure!(metadata.issuer == *issuer, "its metadata names another issuer");
        Ok(metadata)
    }

    pub fn authorization_url(&self, metadata: &Metadata, flow: &Flow) -> Result<String> {
        let parameters = [
            ("response_type", "code"),
            ("scope", "openid profile email"),
            ("client_id", &self.config.client_id),
            ("redirect_uri", &self.redirect_uri),
            ("state", &flow.state),
            ("nonce", &flow.nonce),
            ("code_challenge", &sha256_base64url(flow.verifier.as_bytes())),
            ("code_challenge_method", "S256"),
        ];
        let url = Url::parse_with_params(&metadata.authorization_endpoint, parameters)?;
        ensure!(
            matches!(url.scheme(), "https" | "http"),
            "its `authorization_endpoint` is not a web address"
        );
        Ok(url.into())
    }

    /// The ID token comes straight from the provider over TLS, which stands in for checking its
    /// signature (OpenID Connect Core, "ID Token Validation").
    pub async fn redeem(
        &self,
        metadata: &Metadata,
        flow: &Flow,
        code: &str,
        now: Timestamp,
    ) -> Result<Identity> {
        let Oidc { client_id, client_secret, .. } = self.config;
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect_uri),
            ("code_verifier", &flow.verifier),
        ];
        let mut request = self.egress.request(http::Method::POST, &metadata.token_endpoint)?;
        let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        match client_secret {
            Some(secret) => request = request.basic_auth(encoded(client_id), Some(encoded(secret))),
            None => form.push(("client_id", client_id)),
        }
        let fetched = self.egress.send(request.form(&form)).await?;
        let body: Value = serde_json::from_slice(&fetched.body).unwrap_or_default();
        let text = |member| body.get(member).and_then(Value::as_str);
        let error = cut(text("error").unwrap_or_default(), 100);
        ensure!(fetched.status == 200, "it answered {} {error}", fetched.status);
        identify(self.config, flow, text("id_token").context("it sent no ID token")?, now)
    }
}

fn identify(config: &Oidc, flow: &Flow, id_token: &str, now: Timestamp) -> Result<Identity> {
    let payload = id_token.split('.').nth(1).and_then(from_base64url);
    let claims: Claims = serde_json::from_slice(&payload.context("its ID token is not a JWT")?)
        .context("its ID token")?;
    let client = &config.client_id;
    ensure!(claims.iss == config.issuer, "its ID token names another issuer");
    ensure!(
        (claims.aud == json!(client) || claims.aud == json!([client]))
            && claims.azp.is_none_or(|party| party == *client),
        "its ID token is for another client"
    );
    ensure!(claims.exp > now as f64, "its ID token has expired");
    ensure!(claims.nonce == flow.nonce, "its ID token is for another sign-in");
    ensure!(!claims.sub.is_empty(), "its ID token names nobody");
    let digest = sha256_base64url(json!([claims.iss, claims.sub]).to_string().as_bytes());
    let name = claims.name.into_iter().chain(claims.email).find(|name| !name.is_empty());
    let name = cut(&name.unwrap_or(claims.sub), MAX_NAME_BYTES).replace(char::is_control, " ");
    Ok(Identity { digest, name })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoding::base64url;

    #[test]
    fn each_claim_of_an_id_token_is_checked() {
        let config: Oidc =
            toml::from_str("issuer = 'https://id.example'\nclient_id = 'us'").unwrap();
        let flow = Flow::new("/".into(), None);
        let with = |member: &str, value: Value| {
            let mut claims = json!({
                "iss": config.issuer, "sub": "one", "aud": "us", "exp": 101, "nonce": flow.nonce,
            });
            claims[member] = value;
            let token = format!("e30.{}.", base64url(claims.to_string().as_bytes()));
            identify(&config, &flow, &token, 100).map(|identity| identity.name)
        };
        assert_eq!(with("aud", json!(["us"])).unwrap(), "one");
        assert_eq!(with("name", json!("A\u{0}B")).unwrap(), "A B");
        for (member, value, cause) in [
            ("iss", json!("https://other.example"), "another issuer"),
            ("aud", json!("them"), "another client"),
            ("aud", json!(["us", "them"]), "another client"),
            ("azp", json!("them"), "another client"),
            ("exp", json!(100), "expired"),
            ("nonce", json!("other"), "another sign-in"),
            ("sub", json!(""), "nobody"),
        ] {
            assert!(with(member, value).unwrap_err().to_string().contains(cause), "{member}");
        }
    }
}
