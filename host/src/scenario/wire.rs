//! The bodies that a person server would send for an author's acts.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::act::{Access, Act, ActKind};
use super::keys::Object;
use crate::encoding::from_base64url;
use crate::signature::{Answered, Headers, RequestHead};
use crate::simulator::{Actor, Outgoing, token};
use crate::supervise::Verified;

pub const SUPERVISOR: &str = "https://ss.example";
pub const PERSON_SERVER: &str = "https://ps.example";

/// As it would be once its signature had been checked.
pub fn verified(Outgoing { path, body }: &Outgoing) -> Verified {
    let head = RequestHead {
        method: "POST".into(),
        origin: SUPERVISOR.into(),
        path: path.clone(),
        query: None,
        headers: Headers::default(),
    };
    let (issuer, answered) = (PERSON_SERVER.into(), Answered::of(&head));
    Verified { issuer, server_name: None, head, body: body.to_string(), answered }
}

pub fn request(actor: &Actor, act: &Act) -> Result<Outgoing> {
    let needs_mission = matches!(act.kind, ActKind::Update(_) | ActKind::Completion(_));
    ensure!(!needs_mission || actor.mission.is_some(), "`mission` is missing");
    let mut request = match &act.kind {
        ActKind::Proposal(terms) => actor.proposal("", &[], &[]).with(json!(terms)),
        ActKind::Update(description) => actor.update(description),
        ActKind::Completion(summary) => actor.completion(summary),
        ActKind::PersonToken { resource } => actor.person_token(resource),
        ActKind::AuthToken { resource, access } => auth_token(actor, resource, access),
        ActKind::Permission { action, description, parameters } => {
            actor.permission(action, json!(parameters)).with(json!({ "description": description }))
        }
        ActKind::AsSent(body) => {
            Outgoing { path: path_of(body, actor.mission.as_deref()), body: json!(body) }
                .with(json!({ "mission_s256": actor.mission }))
        }
    };
    if let Some(subagent) = &act.subagent {
        let claims = json!({ "sub": subagent, "parent_agent": actor.agent });
        request = request.with(json!({ "subagent_token": token("aa-agent+jwt", &claims) }));
    }
    for (member, added) in &act.tokens {
        let member: String = serde_json::from_value(json!(member))?;
        let mut claims = match request.body.get(&member).and_then(Value::as_str) {
            Some(jwt) => claims_of(jwt).context("a simulated token has no claims")?,
            None => Object::new(),
        };
        claims.extend(added.clone());
        request = request.with(json!({ member: token("JWT", &claims.into()) }));
    }
    for key in act.extra.keys() {
        ensure!(request.body.get(key).is_none(), "`extra` cannot replace the act's `{key}`");
    }
    Ok(request.with(json!(act.extra)))
}

pub fn path_of(body: &Object, mission: Option<&str>) -> String {
    match (body.contains_key("act"), body.contains_key("action")) {
        (true, _) => "/decision".into(),
        (false, true) => format!("/mission/{}", mission.unwrap_or_default()),
        (false, false) => "/mission".into(),
    }
}

fn auth_token(actor: &Actor, resource: &str, access: &Access) -> Outgoing {
    let claims = json!({ "scope": access.scopes.join(" "), "budget": access.budget });
    let request = match &access.r3 {
        Some(document) => actor.auth_token_with_r3(resource, claims, &json!(document)),
        None => actor.auth_token(resource, claims),
    };
    request.with(json!({ "justification": access.justification }))
}

fn claims_of(jwt: &str) -> Option<Object> {
    serde_json::from_slice(&from_base64url(jwt.split('.').nth(1)?)?).ok()
}
