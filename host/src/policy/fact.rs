//! What a policy is told of the past.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Act, Answer, EMPTY_OBJECT, Grant, Json, Mission, Request, Terms, Timestamp, cut};

/// What a truncated fact keeps of a name, and how many scopes.
const KEPT_NAME_BYTES: usize = 1024;
const KEPT_SCOPES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Allowed,
    Denied,
    Asked,
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Policy,
    Remembered,
    Fault,
    Host,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fact {
    pub at: Timestamp,
    pub agent: String,
    pub mission_s256: Option<String>,
    pub kind: FactKind,
    pub truncated: bool,
    pub extra: Json,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FactKind {
    Decided {
        request: Request,
        outcome: Outcome,
        basis: Basis,
        grant: Grant,
    },
    Resolved {
        sdi: String,
        request: Option<Request>,
        answer: Option<Answer>,
        chosen: Option<String>,
        reason: Option<String>,
    },
    MissionApproved(Arc<Mission>),
    MissionEnded {
        reason: String,
    },
    Event(&'static str),
}

impl Fact {
    /// Empties all that can be large. Names stay, so that a policy still knows what happened.
    pub fn truncate(&mut self) {
        self.truncated = true;
        self.extra = EMPTY_OBJECT.into();
        match &mut self.kind {
            FactKind::Decided { request, .. } => truncate_request(request),
            FactKind::Resolved { request, reason, .. } => {
                *reason = None;
                request.iter_mut().for_each(truncate_request);
            }
            FactKind::MissionApproved(mission) => truncate_mission(mission),
            FactKind::MissionEnded { reason } => shorten(reason),
            FactKind::Event(_) => {}
        }
    }
}

fn truncate_request(request: &mut Request) {
    request.extra = EMPTY_OBJECT.into();
    request.rounds.clear();
    request.mission.iter_mut().for_each(truncate_mission);
    for token in &mut request.tokens {
        token.claims = EMPTY_OBJECT.into();
    }
    match &mut request.act {
        Act::Proposal(terms) => *terms = Terms::default(),
        Act::Update(text) | Act::Completion(text) => text.clear(),
        Act::PersonToken { resource } => shorten(resource),
        Act::AuthToken(token) => {
            shorten(&mut token.resource);
            token.scopes.truncate(KEPT_SCOPES);
            token.scopes.iter_mut().for_each(shorten);
            token.budget.iter_mut().for_each(|budget| shorten(&mut budget.unit));
            token.r3 = token.r3.take().map(|_| EMPTY_OBJECT.into());
            token.justification = None;
        }
        Act::Permission { action, description, parameters } => {
            shorten(action);
            *description = None;
            *parameters = EMPTY_OBJECT.into();
        }
    }
}

fn truncate_mission(mission: &mut Arc<Mission>) {
    let mission = Arc::make_mut(mission);
    shorten(&mut mission.agent);
    mission.terms = Terms::default();
    mission.updates.clear();
    mission.extra = EMPTY_OBJECT.into();
}

fn shorten(name: &mut String) {
    name.truncate(cut(name, KEPT_NAME_BYTES).len());
}
