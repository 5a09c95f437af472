//! The bodies that Steward sends. Person servers refuse nulls, empty strings and members of
//! another verdict, so none is written.

use serde::Serialize;
use serde_json::json;

use super::JWKS_PATH;
use crate::clock::rfc3339;
use crate::policy::{Act, Answer, Grant, Interlude, Ruling, Timestamp, Tool};

pub fn metadata(issuer: &str, name: &str) -> String {
    json!({
        "issuer": issuer,
        "name": name,
        "connect_endpoint": format!("{issuer}/connect"),
        "mission_endpoint": format!("{issuer}/mission"),
        "decision_endpoint": format!("{issuer}/decision"),
        "event_endpoint": format!("{issuer}/event"),
        "jwks_uri": format!("{issuer}{JWKS_PATH}"),
    })
    .to_string()
}

#[derive(Default, Serialize)]
struct DecisionBody<'a> {
    sdi: &'a str,
    decision: &'static str,
    #[serde(flatten)]
    granted: Option<Granted<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recommendation: Option<Answer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    apply_options: Vec<ApplyOption<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    proposed: Option<Granted<'a>>,
}

#[derive(Serialize)]
struct ApplyOption<'a> {
    value: &'a str,
    label: &'a str,
}

#[derive(Default, Serialize)]
struct Granted<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exp: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    approved_tools: Vec<Tool>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    approved_resources: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<String>,
}

impl<'a> Granted<'a> {
    fn new(grant: &'a Grant, act: &'a Act) -> Self {
        let Act::Proposal(proposed) = act else {
            let scope = grant.scopes.as_ref().map(|scopes| scopes.join(" "));
            return Self { scope, exp: grant.expires_at, ..Self::default() };
        };
        // An agent may propose a tool with no description, but an approved one must have one.
        let described = |tool: &Tool| Tool {
            name: tool.name.clone(),
            description: if tool.description.trim().is_empty() {
                &tool.name
            } else {
                &tool.description
            }
            .clone(),
        };
        Self {
            description: Some(grant.description.as_ref().unwrap_or(&proposed.description)),
            approved_tools: grant.tools.iter().map(described).collect(),
            approved_resources: &grant.resources,
            expires_at: grant.expires_at.map(rfc3339),
            ..Self::default()
        }
    }
}

pub fn decision_body(sdi: &str, act: &Act, ruling: &Ruling) -> String {
    let mut body = DecisionBody { sdi, decision: ruling.name(), ..DecisionBody::default() };
    match ruling {
        Ruling::Allow(grant) => body.granted = Some(Granted::new(grant, act)),
        Ruling::Deny { reason } => body.reason = reason.as_deref(),
        Ruling::Abandoned { reason } => {
            body.decision = "deny";
            body.reason = Some(reason);
        }
        Ruling::Ask { summary, recommendation, grant, offers } => {
            body.summary = Some(summary);
            body.recommendation = *recommendation;
            // Always written out: without options a person server may offer all three usual ones.
            body.apply_options = vec![ApplyOption { value: "once", label: "This act only" }];
            let offered =
                offers.iter().map(|offer| ApplyOption { value: &offer.value, label: &offer.label });
            body.apply_options.extend(offered);
            // Always written out too, or the person would be shown the agent's own list of tools.
            body.proposed = matches!(act, Act::Proposal(_)).then(|| Granted::new(grant, act));
        }
    }
    serde_json::to_string(&body).unwrap_or_default()
}

/// The body of a 202 for an open act.
pub fn pending_body(sdi: &str, interlude: Option<&Interlude>, seconds_left: u64) -> String {
    let mut body = json!({ "sdi": sdi, "status": "pending" });
    if let (Some(Interlude::Clarify { question, options, .. }), Some(members)) =
        (interlude, body.as_object_mut())
    {
        members.insert("decision".into(), json!("clarify"));
        members.insert("clarification".into(), json!(question));
        members.insert("timeout".into(), json!(seconds_left.max(1)));
        if !options.is_empty() {
            members.insert("options".into(), json!(options));
        }
    }
    body.to_string()
}
