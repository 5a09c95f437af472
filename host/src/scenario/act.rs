//! An act as an author writes it: without identifiers, and with claims in place of tokens.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::keys::{Keys, Object};
use super::wire;
use crate::policy::{Budget, Terms, Tool};
use crate::protocol::Submission;

#[derive(Clone)]
pub struct Act {
    pub kind: ActKind,
    pub origin: Origin,
    pub subagent: Option<String>,
    /// Claims to add to each forwarded token, by its member's name.
    pub tokens: BTreeMap<TokenMember, Object>,
    pub extra: Object,
}

/// Who acts, and under which of the scenario's missions.
#[derive(Clone, Default)]
pub struct Origin {
    pub agent: Option<String>,
    /// On a proposal, the name that the mission gets.
    pub mission: Option<String>,
}

#[derive(Clone)]
pub enum ActKind {
    Proposal(Terms),
    Update(String),
    Completion(String),
    PersonToken {
        resource: String,
    },
    AuthToken {
        resource: String,
        access: Access,
    },
    Permission {
        action: String,
        description: Option<String>,
        parameters: Option<Object>,
    },
    /// A body as a person server sent it.
    AsSent(Object),
}

/// The part of an auth token request that an agent can revise.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    pub scopes: Vec<String>,
    pub budget: Option<Budget>,
    pub r3: Option<Object>,
    pub justification: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TokenMember {
    #[serde(rename = "agent_token")]
    Agent,
    #[serde(rename = "resource_token")]
    Resource,
    #[serde(rename = "presented_token")]
    Presented,
    #[serde(rename = "upstream_token")]
    Upstream,
    #[serde(rename = "subagent_token")]
    Subagent,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a tool's name, or its `name` and `description`")]
enum WrittenTool {
    Named(String),
    Described(Tool),
}

impl Act {
    /// The act in a person server's own body, and whose it is.
    pub fn as_sent(body: Object) -> Result<(Self, String)> {
        let path = wire::path_of(&body, body.get("mission_s256").and_then(Value::as_str));
        let sent = Submission::parse(&path, &serde_json::to_vec(&body)?)?;
        let origin = Origin { agent: Some(sent.agent), mission: sent.mission_s256 };
        let (subagent, tokens, extra) = Default::default();
        Ok((Self { kind: ActKind::AsSent(body), origin, subagent, tokens, extra }, sent.subject))
    }

    pub fn read(keys: &mut Keys) -> Result<Self> {
        let kind = match keys.required::<String>("act")?.as_str() {
            "proposal" => ActKind::Proposal(terms(keys)?),
            "update" => ActKind::Update(keys.required("description")?),
            "completion" => ActKind::Completion(keys.required("summary")?),
            "person_token" => ActKind::PersonToken { resource: keys.required("resource")? },
            "auth_token" => ActKind::AuthToken {
                resource: keys.required("resource")?,
                access: Access {
                    scopes: keys.or_default("scopes")?,
                    budget: keys.optional("budget")?,
                    r3: keys.optional("r3")?,
                    justification: keys.optional("justification")?,
                },
            },
            "permission" => ActKind::Permission {
                action: keys.required("action")?,
                description: keys.optional("description")?,
                parameters: keys.optional("parameters")?,
            },
            _ => bail!(
                "`act` must be proposal, update, completion, person_token, auth_token or permission"
            ),
        };
        Ok(Self {
            kind,
            origin: Origin::read(keys)?,
            subagent: keys.optional("subagent")?,
            tokens: keys.or_default("tokens")?,
            extra: keys.or_default("extra")?,
        })
    }
}

impl Origin {
    pub fn read(keys: &mut Keys) -> Result<Self> {
        Ok(Self { agent: keys.optional("agent")?, mission: keys.optional("mission")? })
    }
}

pub fn terms(keys: &mut Keys) -> Result<Terms> {
    let tool = |tool| match tool {
        WrittenTool::Named(name) => Tool { description: name.clone(), name },
        WrittenTool::Described(tool) => tool,
    };
    Ok(Terms {
        description: keys.optional("description")?.unwrap_or_else(|| "A mission.".into()),
        tools: keys.or_default::<Vec<_>>("tools")?.into_iter().map(tool).collect(),
        resources: keys.or_default("resources")?,
    })
}
