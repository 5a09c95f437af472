//! What a policy answers.

use serde::{Deserialize, Serialize};

use super::{Answer, Timestamp, Tool};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grant {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    Mission,
    Always,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub covers: String,
    pub label: String,
    pub reach: Reach,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub summary: String,
    pub recommendation: Option<Answer>,
    pub grant: Grant,
    /// None offers the usual choices.
    pub choices: Option<Vec<Choice>>,
}

impl Ask {
    /// An ask in the host's own words, which offers only "this act".
    pub fn once(summary: String) -> Self {
        Self { summary, recommendation: None, grant: Grant::default(), choices: Some(Vec::new()) }
    }
}

/// A verdict that leaves the act open for one more round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interlude {
    Clarify { question: String, options: Vec<String>, timeout_seconds: u32 },
    Review { queue: String, note: String, timeout_seconds: u32 },
    Wait { seconds: u32 },
}

impl Interlude {
    pub fn seconds(&self) -> u32 {
        match *self {
            Self::Clarify { timeout_seconds, .. } | Self::Review { timeout_seconds, .. } => {
                timeout_seconds
            }
            Self::Wait { seconds } => seconds,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Clarify { .. } => "clarify",
            Self::Review { .. } => "review",
            Self::Wait { .. } => "wait",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allow(Grant),
    Deny {
        reason: Option<String>,
    },
    Ask(Ask),
    #[serde(untagged)]
    Open(Interlude),
}

impl Verdict {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Allow(_) => "allow",
            Self::Deny { .. } => "deny",
            Self::Ask(_) => "ask",
            Self::Open(interlude) => interlude.name(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub verdict: Verdict,
    pub why: Option<String>,
}

/// What `configure` made of the settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    pub prepared: Vec<u8>,
    pub lookback_seconds: Option<u64>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum OnFault {
    Ask,
    Deny,
}

impl OnFault {
    /// The cause stays in the journal: it is the policy's text, and the agent may read this.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Ask => Verdict::Ask(Ask::once(
                "A policy failed while it was deciding this act, so the decision is yours.".into(),
            )),
            Self::Deny => Verdict::Deny {
                reason: Some("A policy failed while it was deciding this act.".into()),
            },
        }
    }
}
