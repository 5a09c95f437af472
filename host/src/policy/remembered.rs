//! Answers that the person gave a reach, and the later acts that they settle.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Act, Answer, Ask, Reach, Request, Timestamp, cut};
use crate::encoding::sha256_base64url;

/// The values of `apply` whose meaning the draft fixes ("Reach of an Answer").
pub(super) const USUAL_VALUES: [&str; 3] = ["once", "mission", "always"];

const DESCRIPTION_BYTES: usize = 300;

/// A choice as it was put to the person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// What comes back as `apply`: the `covers` of a policy's choice, or a usual value.
    pub value: String,
    pub label: String,
    pub reach: Reach,
}

impl Offer {
    fn is_usual(&self) -> bool {
        USUAL_VALUES.contains(&self.value.as_str())
    }

    fn covers(&self, act: &Act) -> String {
        if self.is_usual() { usual_covers(act) } else { self.value.clone() }
    }
}

/// The usual choices beside "this act only". Outside a mission, `mission` would mean the same.
pub fn usual_offers(request: &Request) -> Vec<Offer> {
    let offer =
        |value: &str, label: &str, reach| Offer { value: value.into(), label: label.into(), reach };
    let mission = offer("mission", "Every act of this kind under this mission", Reach::Mission);
    let always = offer("always", "Every act of this kind by this agent", Reach::Always);
    if request.mission.is_some() { vec![mission, always] } else { vec![always] }
}

pub(super) fn offers(ask: &Ask, request: &Request) -> Vec<Offer> {
    let Some(choices) = &ask.choices else { return usual_offers(request) };
    choices
        .iter()
        .filter(|choice| choice.reach == Reach::Always || request.mission.is_some())
        .map(|choice| Offer {
            value: choice.covers.clone(),
            label: choice.label.clone(),
            reach: choice.reach,
        })
        .collect()
}

/// "This kind of act": its type with its action, or with its resource and scopes.
fn usual_covers(act: &Act) -> String {
    let mut scopes = scopes_of(act).iter().collect::<Vec<_>>();
    scopes.sort();
    sha256_base64url(json!([act.name(), act.target(), scopes]).to_string().as_bytes())
}

fn scopes_of(act: &Act) -> &[String] {
    match act {
        Act::AuthToken(token) => &token.scopes,
        _ => &[],
    }
}

/// Who is acting. An answer given for one caller settles nothing for another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    pub agent: String,
    pub subagent: Option<String>,
    pub upstream: Option<String>,
}

impl Caller {
    pub fn of(request: &Request) -> Self {
        let identify = |member: &str, identity: fn(&Value) -> Option<String>| {
            let token = request.tokens.iter().find(|token| token.member == member)?;
            let claims = serde_json::from_str(&token.claims).unwrap_or_default();
            // A token that names nobody stands for itself alone.
            Some(identity(&claims).unwrap_or_else(|| sha256_base64url(token.claims.as_bytes())))
        };
        Self {
            agent: request.agent.clone(),
            subagent: identify("subagent_token", |claims| text_claim(claims, "sub")),
            // Person and auth tokens need not name their agent, but they are bound to its key.
            upstream: identify("upstream_token", |claims| {
                let key = || Some(sha256_base64url(claims.get("cnf")?.to_string().as_bytes()));
                text_claim(claims, "agent").or_else(key)
            }),
        }
    }
}

fn text_claim(claims: &Value, name: &str) -> Option<String> {
    Some(claims.get(name)?.as_str()?.to_owned())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remembered {
    /// The place in the person's journal of the resolution that taught it.
    pub id: i64,
    pub at: Timestamp,
    pub answer: Answer,
    pub binding: String,
    pub usual: bool,
    pub covers: String,
    /// What it covers, for the person to read.
    pub description: String,
    pub caller: Caller,
    /// None reaches every mission, and acts outside any.
    pub mission_s256: Option<String>,
}

impl Remembered {
    pub fn new(
        (id, at): (i64, Timestamp),
        answer: Answer,
        binding: &str,
        offer: &Offer,
        request: &Request,
    ) -> Self {
        let description = if offer.is_usual() {
            let act = &request.act;
            let scopes = scopes_of(act).iter().map(String::as_str);
            [act.name()].into_iter().chain(act.target()).chain(scopes).collect::<Vec<_>>().join(" ")
        } else {
            offer.label.clone()
        };
        let mission = request.mission.as_ref().filter(|_| offer.reach == Reach::Mission);
        Self {
            id,
            at,
            answer,
            binding: binding.into(),
            usual: offer.is_usual(),
            covers: offer.covers(&request.act),
            description: cut(&description, DESCRIPTION_BYTES).into(),
            caller: Caller::of(request),
            mission_s256: mission.map(|mission| mission.s256.clone()),
        }
    }
}

/// One person's remembered answers, by what they cover.
#[derive(Clone, Debug, Default)]
pub struct Memory(HashMap<String, Vec<Remembered>>);

impl Memory {
    pub fn insert(&mut self, remembered: Remembered) {
        self.0.entry(remembered.covers.clone()).or_default().push(remembered);
    }

    pub fn retain(&mut self, keep: impl Fn(&Remembered) -> bool) {
        self.0.retain(|_, answers| {
            answers.retain(&keep);
            !answers.is_empty()
        });
    }

    pub fn iter(&self) -> impl Iterator<Item = &Remembered> {
        self.0.values().flatten()
    }

    /// How many different things are covered.
    pub fn kinds(&self) -> usize {
        self.0.len()
    }

    /// Whether an earlier answer says the same, so that revoking one would not end it.
    pub fn already_holds(&self, new: &Remembered) -> bool {
        self.0.get(&new.covers).into_iter().flatten().any(|old| {
            (old.answer, old.usual, &old.binding, &old.caller, &old.mission_s256)
                == (new.answer, new.usual, &new.binding, &new.caller, &new.mission_s256)
        })
    }

    /// The answer that settles what the decider `binding` said; `ask` is its ask, if it asked.
    pub(super) fn settle(
        &self,
        request: &Request,
        binding: &str,
        ask: Option<&Ask>,
    ) -> Option<&Remembered> {
        if self.0.is_empty() {
            return None;
        }
        let caller = Caller::of(request);
        let mission = request.mission.as_ref().map(|mission| &mission.s256);
        let reaching = |covers: &str, usual: bool| {
            self.0
                .get(covers)
                .into_iter()
                .flatten()
                .filter(|remembered| {
                    remembered.usual == usual
                        && remembered.caller == caller
                        && remembered.mission_s256.as_ref().is_none_or(|own| Some(own) == mission)
                })
                .collect::<Vec<_>>()
        };
        let usual = reaching(&usual_covers(&request.act), true);
        // The person refused this kind of act itself, whatever any policy makes of it.
        if let Some(deny) = usual.iter().find(|remembered| remembered.answer == Answer::Deny) {
            return Some(deny);
        }
        let offered = match &ask?.choices {
            None => usual,
            Some(choices) => {
                choices.iter().flat_map(|choice| reaching(&choice.covers, false)).collect()
            }
        };
        offered
            .into_iter()
            .filter(|remembered| remembered.binding == binding)
            .min_by_key(|remembered| (remembered.answer == Answer::Allow, remembered.id))
    }
}
