//! The bodies that a person server sends about one person and one agent.

use serde_json::{Value, json};

use crate::clock::{Clock, rfc3339};
use crate::encoding::{base64url, random_token, sha256_base64url};

const TOKEN_SECONDS: u64 = 3600;

#[derive(Clone, Debug)]
pub struct Actor {
    pub subject: String,
    pub agent: String,
    /// The `s256` of the mission that acts and events come under.
    pub mission: Option<String>,
    pub clock: Clock,
}

/// A body, and the path to POST it to.
#[derive(Clone, Debug, PartialEq)]
pub struct Outgoing {
    pub path: String,
    pub body: Value,
}

impl Outgoing {
    /// Sets each of the object's members; a null removes one.
    #[must_use]
    pub fn with(mut self, members: Value) -> Self {
        merge(&mut self.body, members);
        self
    }

    pub fn sdi(&self) -> &str {
        self.body.get("sdi").and_then(Value::as_str).unwrap_or_default()
    }
}

fn merge(object: &mut Value, members: Value) {
    if let (Some(object), Value::Object(members)) = (object.as_object_mut(), members) {
        object.extend(members);
        object.retain(|_, value| !value.is_null());
    }
}

/// A JWT that nobody signed. A supervision server only decodes the tokens forwarded to it.
pub fn token(typ: &str, claims: &Value) -> String {
    let header = json!({ "alg": "Ed25519", "typ": typ });
    [header.to_string(), claims.to_string(), "simulated".into()]
        .map(|part| base64url(part.as_bytes()))
        .join(".")
}

/// Starts with a letter, so that a command does not take it for a flag.
fn identifier() -> String {
    format!("s{}", random_token())
}

impl Actor {
    pub const DEFAULT_AGENT: &str = "aauth:assistant@agent.example";

    pub fn new(subject: &str) -> Self {
        Self {
            subject: subject.into(),
            agent: Self::DEFAULT_AGENT.into(),
            mission: None,
            clock: Clock::System,
        }
    }

    #[must_use]
    pub fn under(&self, s256: &str) -> Self {
        Self { mission: Some(s256.into()), ..self.clone() }
    }

    pub fn connect(&self) -> Outgoing {
        self.notice("/connect")
            .with(json!({ "action": "connect", "agent": null, "mission_s256": null }))
    }

    pub fn disconnect(&self) -> Outgoing {
        self.connect().with(json!({ "action": "disconnect" }))
    }

    pub fn permission(&self, action: &str, parameters: Value) -> Outgoing {
        self.act("/decision")
            .with(json!({ "act": "permission", "action": action, "parameters": parameters }))
    }

    pub fn person_token(&self, resource: &str) -> Outgoing {
        let members = json!({ "act": "person_token", "resource": resource, "agent_token": self.agent_token() });
        self.act("/decision").with(members)
    }

    /// `claims` go into the resource token, such as `scope` and `budget`.
    pub fn auth_token(&self, resource: &str, claims: Value) -> Outgoing {
        let about = json!({ "sub": self.subject, "mission_s256": self.mission });
        let mut resource_claims = self.claims(about.clone());
        merge(&mut resource_claims, json!({ "iss": resource }));
        merge(&mut resource_claims, claims);
        let mut person_claims = self.claims(about);
        merge(&mut person_claims, json!({ "aud": resource }));
        self.act("/decision").with(json!({
            "act": "auth_token",
            "agent_token": self.agent_token(),
            "resource_token": token("aa-resource+jwt", &resource_claims),
            "presented_token": token("aa-person+jwt", &person_claims),
        }))
    }

    /// An auth token request whose resource token vouches for this R3 document.
    pub fn auth_token_with_r3(
        &self,
        resource: &str,
        mut claims: Value,
        document: &Value,
    ) -> Outgoing {
        let bytes = document.to_string().into_bytes();
        let digest = sha256_base64url(&bytes);
        merge(
            &mut claims,
            json!({ "r3_uri": format!("{resource}/r3/{digest}"), "r3_s256": digest }),
        );
        self.auth_token(resource, claims).with(json!({ "r3_document": base64url(&bytes) }))
    }

    pub fn proposal(&self, description: &str, tools: &[&str], resources: &[&str]) -> Outgoing {
        let tools: Vec<_> =
            tools.iter().map(|name| json!({ "name": name, "description": name })).collect();
        self.act("/mission").with(json!({
            "agent_token": self.agent_token(),
            "description": description,
            "tools": tools,
            "resources": resources,
            "mission_s256": null,
        }))
    }

    pub fn update(&self, description: &str) -> Outgoing {
        self.act(&self.mission_path())
            .with(json!({ "action": "update", "description": description }))
    }

    pub fn completion(&self, summary: &str) -> Outgoing {
        self.act(&self.mission_path()).with(json!({ "action": "completion", "summary": summary }))
    }

    /// The report of a mission approved on `terms`, the members of an allow; and the actor under it.
    pub fn approved(&self, terms: &Value) -> (Outgoing, Self) {
        // The nonce keeps two missions on the same terms apart.
        let mut blob = json!({ "agent": self.agent, "approved_at": rfc3339(self.clock.seconds()), "nonce": random_token() });
        merge(&mut blob, terms.clone());
        merge(&mut blob, json!({ "sdi": null, "decision": null }));
        let blob = blob.to_string().into_bytes();
        let under = self.under(&sha256_base64url(&blob));
        let members = json!({ "action": "approved", "sdi": terms.get("sdi"), "s256": under.mission, "mission": base64url(&blob) });
        (under.notice(&under.mission_path()).with(members), under)
    }

    pub fn terminated(&self, reason: &str) -> Outgoing {
        self.notice(&self.mission_path()).with(json!({ "action": "terminated", "reason": reason }))
    }

    pub fn event(&self, event: &str, members: Value) -> Outgoing {
        self.notice("/event").with(json!({ "event": event })).with(members)
    }

    /// What the person answered to an ask, and how far the answer reaches.
    pub fn resolved(&self, sdi: &str, answer: &str, apply: Option<&str>) -> Outgoing {
        self.event("decision.resolved", json!({ "sdi": sdi, "answer": answer, "apply": apply }))
    }

    fn act(&self, path: &str) -> Outgoing {
        self.envelope(path).with(json!({ "sdi": identifier() }))
    }

    fn notice(&self, path: &str) -> Outgoing {
        self.envelope(path).with(json!({ "id": identifier() }))
    }

    fn envelope(&self, path: &str) -> Outgoing {
        let body = json!({ "iat": self.clock.seconds(), "sub": self.subject, "agent": self.agent });
        Outgoing { path: path.into(), body }.with(json!({ "mission_s256": self.mission }))
    }

    fn mission_path(&self) -> String {
        format!("/mission/{}", self.mission.as_deref().unwrap_or_default())
    }

    fn agent_token(&self) -> String {
        let provider = self.agent.rsplit('@').next().unwrap_or_default();
        token(
            "aa-agent+jwt",
            &self.claims(json!({ "iss": format!("https://{provider}"), "sub": self.agent })),
        )
    }

    fn claims(&self, members: Value) -> Value {
        let now = self.clock.seconds();
        let mut claims = json!({ "jti": random_token(), "iat": now, "exp": now + TOKEN_SECONDS });
        merge(&mut claims, members);
        claims
    }
}
