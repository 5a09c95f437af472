//! Sends signed requests, and verifies what comes back.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::Outgoing;
use crate::clock::Clock;
use crate::protocol::{JWKS_PATH, SUPERVISOR_DOCUMENT};
use crate::signature::{Headers, KeySet, RequestHead, SignedResponse, Signer, verify_response};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// Where the server is reached, which behind a proxy is not its issuer.
    pub base: String,
    pub issuer: String,
    pub keys: Arc<KeySet>,
    pub signer: Arc<Signer>,
    /// Sent as `Prefer: wait`.
    pub wait_seconds: Option<u64>,
}

/// A response whose signature, if it has one, is verified. A 200 or a 202 always has one.
#[derive(Clone, Debug)]
pub struct Received {
    pub response: SignedResponse,
    /// Null when the body is not JSON.
    pub body: Value,
}

impl Received {
    pub fn status(&self) -> u16 {
        self.response.status
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers.lines(name).next()
    }

    /// A member of the body, or nothing if it is not a string.
    pub fn text(&self, member: &str) -> &str {
        self.body.get(member).and_then(Value::as_str).unwrap_or_default()
    }

    /// The path in `Location`.
    pub fn pending_path(&self) -> Result<&str> {
        let location = self
            .header("location")
            .and_then(|location| location.get(location.find("/pending/")?..));
        location.with_context(|| {
            format!("the answer was not deferred: {} {}", self.status(), self.body)
        })
    }

    /// An error unless the status is 2xx.
    pub fn accepted(self) -> Result<Self> {
        ensure!(
            self.status() < 300,
            "the server answered {} `{}`: {}",
            self.status(),
            self.text("error"),
            self.text("detail")
        );
        Ok(self)
    }
}

impl Client {
    /// Reads the metadata and the keys of the server at `base`.
    pub async fn discover(http: reqwest::Client, base: &str, signer: Signer) -> Result<Self> {
        let fetch = async |path: &str| {
            let response = http.get(format!("{base}{path}")).send().await;
            let response = response.with_context(|| format!("no server answers at `{base}`"))?;
            anyhow::Ok(response.error_for_status()?.bytes().await?)
        };
        let metadata: Value =
            serde_json::from_slice(&fetch(&format!("/.well-known/{SUPERVISOR_DOCUMENT}")).await?)?;
        let issuer = metadata
            .get("issuer")
            .and_then(Value::as_str)
            .context("the metadata has no `issuer`")?;
        let keys = KeySet::parse(&fetch(JWKS_PATH).await?).map_err(anyhow::Error::msg)?;
        Ok(Self {
            base: base.into(),
            issuer: issuer.into(),
            keys: keys.into(),
            signer: signer.into(),
            wait_seconds: None,
            http,
        })
    }

    #[must_use]
    pub fn waiting(&self, seconds: u64) -> Self {
        Self { wait_seconds: Some(seconds), ..self.clone() }
    }

    pub async fn send(&self, outgoing: &Outgoing) -> Result<Received> {
        self.request("POST", &outgoing.path, Some(outgoing.body.to_string().into_bytes())).await
    }

    pub async fn poll(&self, deferred: &Received) -> Result<Received> {
        self.request("GET", deferred.pending_path()?, None).await
    }

    pub async fn cancel(&self, deferred: &Received) -> Result<Received> {
        self.request("DELETE", deferred.pending_path()?, None).await
    }

    /// Sends the agent's answer to a clarification.
    pub async fn reply(&self, deferred: &Received, text: &str) -> Result<Received> {
        let body = serde_json::json!({ "action": "clarification_response", "clarification_response": text });
        self.send(&Outgoing { path: deferred.pending_path()?.into(), body }).await
    }

    /// Polls for as long as the answer is a 202 that is not a question.
    pub async fn outcome(&self, mut received: Received) -> Result<Received> {
        while received.status() == 202 && received.text("decision") != "clarify" {
            let seconds = received.header("retry-after").and_then(|seconds| seconds.parse().ok());
            tokio::time::sleep(Duration::from_secs(seconds.context("a 202 has no `Retry-After`")?))
                .await;
            received = self.poll(&received).await?;
        }
        Ok(received)
    }

    pub async fn request(
        &self,
        method: &str,
        path: &str,
        body: Option<Vec<u8>>,
    ) -> Result<Received> {
        let head = self.signer.sign_request(
            method,
            &self.issuer,
            path,
            body.as_deref(),
            Clock::System.seconds(),
        );
        self.exchange(&head, body).await
    }

    /// Sends a request that is signed already.
    pub async fn exchange(&self, head: &RequestHead, body: Option<Vec<u8>>) -> Result<Received> {
        let mut request =
            self.http.request(head.method.parse()?, format!("{}{}", self.base, head.path));
        for (name, value) in &head.headers.0 {
            request = request.header(name, value);
        }
        if let Some(seconds) = self.wait_seconds {
            request = request.header("prefer", format!("wait={seconds}"));
        }
        let received = request.body(body.unwrap_or_default()).send().await?;
        let (status, headers) = (received.status().as_u16(), Headers::from(received.headers()));
        let response = SignedResponse { status, headers, body: received.text().await? };
        if matches!(status, 200 | 202) || response.headers.get("signature").is_some() {
            verify_response(&response, head, &self.issuer, &self.keys).map_err(|error| {
                anyhow!("the server's signature on a {status} is wrong: {error}")
            })?;
        }
        Ok(Received { body: serde_json::from_str(&response.body).unwrap_or_default(), response })
    }
}
