//! One `[[step]]` of a scenario.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::act::{Access, Act, Origin, terms};
use super::file::Binding;
use super::keys::{Keys, Object};
use super::outcome::{Expected, Outcome};
use super::period::{Jump, Period};
use crate::policy::{Answer, Terms};

/// The key that says what a step does. A step has one, or else only `expect`.
const KINDS: [&str; 13] = [
    "act",
    "reply",
    "revise",
    "cancel",
    "review",
    "answer",
    "advance",
    "event",
    "start_mission",
    "end_mission",
    "attributes",
    "restart",
    "bind",
];

pub struct Step {
    pub action: Action,
    /// The `id` of the act that the step is about, if that is not the latest.
    pub to: Option<String>,
    pub expected: Option<Outcome>,
}

pub enum Action {
    Act { id: Option<String>, act: Box<Act> },
    Reply(String),
    Revise(Access),
    Cancel,
    Review { answer: Answer, reviewer: String, note: Option<String> },
    Answer { answer: PersonAnswer, apply: Option<String> },
    Advance(Jump),
    Event { name: String, origin: Origin, members: Object },
    StartMission { name: String, agent: Option<String>, terms: Terms, lifetime: Option<Period> },
    EndMission { name: String, reason: String },
    SetAttributes(Object),
    Restart,
    Bind(Binding),
    Look,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PersonAnswer {
    Allow,
    Deny,
    Abandoned,
}

impl Step {
    pub fn read(keys: &mut Keys) -> Result<Self> {
        let action = Action::read(keys)?;
        let follows_an_act = matches!(
            action,
            Action::Reply(_)
                | Action::Revise(_)
                | Action::Cancel
                | Action::Review { .. }
                | Action::Advance(_)
                | Action::Look
        );
        let mut step = Self { action, to: None, expected: None };
        if follows_an_act || matches!(step.action, Action::Answer { .. }) {
            step.to = keys.optional("to")?;
        }
        if follows_an_act || matches!(step.action, Action::Act { .. }) {
            step.expected = keys.optional("expect")?.map(|Expected(outcome)| outcome);
        }
        Ok(step)
    }
}

impl Action {
    fn read(keys: &mut Keys) -> Result<Self> {
        let kinds: Vec<_> = KINDS.into_iter().filter(|kind| keys.has(kind)).collect();
        let kind = match kinds[..] {
            [kind] => kind,
            [] if keys.has("expect") && !keys.has("action") => return Ok(Self::Look),
            [] => bail!("a step needs one of `{}`", KINDS.join("`, `")),
            _ => bail!("`{}` need a `[[step]]` each", kinds.join("` and `")),
        };
        Ok(match kind {
            "act" => Self::Act { act: Box::new(Act::read(keys)?), id: keys.optional("id")? },
            "reply" => Self::Reply(keys.required(kind)?),
            "revise" => Self::Revise(keys.required(kind)?),
            "review" => Self::Review {
                answer: keys.optional(kind)?.unwrap_or(Answer::Deny),
                reviewer: keys.optional("reviewer")?.unwrap_or_else(|| "reviewer".into()),
                note: keys.optional("note")?,
            },
            "answer" => Self::Answer {
                answer: keys.optional(kind)?.unwrap_or(PersonAnswer::Deny),
                apply: keys.optional("apply")?,
            },
            "advance" => Self::Advance(keys.optional(kind)?.unwrap_or(Jump::By(Period(0)))),
            "event" => Self::Event {
                name: keys.required(kind)?,
                origin: Origin::read(keys)?,
                members: keys.or_default("members")?,
            },
            "start_mission" => Self::StartMission {
                name: keys.required(kind)?,
                agent: keys.optional("agent")?,
                terms: terms(keys)?,
                lifetime: keys.optional("lifetime")?,
            },
            "end_mission" => Self::EndMission {
                name: keys.required(kind)?,
                reason: keys.optional("reason")?.unwrap_or_else(|| "completed".into()),
            },
            "attributes" => Self::SetAttributes(keys.required(kind)?),
            "bind" => Self::Bind(keys.required(kind)?),
            _ => {
                ensure!(keys.required::<bool>(kind)?, "`{kind}` can only be `true`");
                if kind == "cancel" { Self::Cancel } else { Self::Restart }
            }
        })
    }
}
