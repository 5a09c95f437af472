//! A request as JSON, for policies that hand it to an interpreter.

use serde_json::{Map, Value};

use crate::{Act, Answer, Error, Json, Mission, Request, Result, Round, Tool};

impl Request {
    /// The members that [`to_json`](Self::to_json) may have.
    pub const MEMBERS: &[&str] = &[
        "sdi",
        "issued_at",
        "now",
        "act",
        "agent",
        "subagent",
        "person",
        "mission",
        "action",
        "resource",
        "description",
        "parameters",
        "scopes",
        "budget",
        "r3",
        "justification",
        "tools",
        "resources",
        "tokens",
        "rounds",
        "extra",
    ];

    /// The request as one flat JSON object. What the act does not have is left out.
    pub fn to_json(&self) -> Result<Value> {
        let mut members = Map::new();
        for &name in Self::MEMBERS {
            if let Some(value) = self.member(name)? {
                members.insert(name.into(), value);
            }
        }
        Ok(members.into())
    }

    /// One member of [`to_json`](Self::to_json), without the cost of the others.
    pub fn member(&self, name: &str) -> Result<Option<Value>> {
        Ok(match (name, &self.act) {
            ("sdi", _) => text(&self.sdi),
            ("issued_at", _) => Some(self.issued_at.into()),
            ("now", _) => Some(self.now.into()),
            ("act", act) => text(act.name()),
            ("agent", _) => text(&self.agent),
            ("subagent", _) => self.subagent().and_then(|token| token.subject()).and_then(text),
            ("person", _) => object([
                ("issuer", text(&self.person.issuer)),
                ("subject", text(&self.person.subject)),
                ("tenant", self.person.tenant.as_deref().and_then(text)),
                ("attributes", Some(self.person.attributes.parse()?)),
            ]),
            ("mission", _) => self.mission.as_ref().and_then(mission),
            ("action", act) => act.action().and_then(text),
            ("resource", act) => act.resource().and_then(text),
            ("description", Act::Proposal(terms)) => text(&terms.description),
            ("description", Act::Update(words) | Act::Completion(words)) => text(words),
            ("description", Act::Permission(act)) => act.description.as_deref().and_then(text),
            ("parameters", Act::Permission(act)) => Some(act.parameters.parse()?),
            ("scopes", Act::AuthToken(act)) => Some(act.scopes.clone().into()),
            ("budget", Act::AuthToken(act)) => act.budget.as_ref().and_then(|budget| {
                object([
                    ("amount", Some(budget.amount.into())),
                    ("unit", text(&budget.unit)),
                    ("decimals", Some(budget.decimals.into())),
                ])
            }),
            ("r3", Act::AuthToken(act)) => act.r3.as_ref().map(Json::parse).transpose()?,
            ("justification", Act::AuthToken(act)) => act.justification.as_deref().and_then(text),
            ("tools", Act::Proposal(terms)) => names(&terms.tools),
            ("resources", Act::Proposal(terms)) => Some(terms.resources.clone().into()),
            ("tokens", _) => Some(Value::Object(
                self.tokens
                    .iter()
                    .map(|token| Ok((token.member.clone(), token.claims.parse()?)))
                    .collect::<Result<_, Error>>()?,
            )),
            ("rounds", _) => Some(self.current_rounds().iter().filter_map(round).collect()),
            ("extra", _) => Some(self.extra.parse()?),
            _ => None,
        })
    }
}

fn text(text: &str) -> Option<Value> {
    Some(text.into())
}

fn names(tools: &[Tool]) -> Option<Value> {
    Some(tools.iter().map(|tool| tool.name.as_str()).collect())
}

fn object<const N: usize>(members: [(&str, Option<Value>); N]) -> Option<Value> {
    let present = members.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
    Some(Value::Object(present.collect()))
}

fn mission(mission: &Mission) -> Option<Value> {
    object([
        ("s256", text(&mission.s256)),
        ("agent", text(&mission.agent)),
        ("description", text(&mission.terms.description)),
        ("tools", names(&mission.terms.tools)),
        ("resources", Some(mission.terms.resources.clone().into())),
        ("expires_at", mission.expires_at.map(Value::from)),
        ("updates", Some(mission.updates.clone().into())),
    ])
}

fn round(round: &Round) -> Option<Value> {
    match round {
        Round::Clarified { question, reply } => object([
            ("kind", text("clarified")),
            ("question", text(question)),
            ("reply", text(reply)),
        ]),
        Round::Reviewed { queue, reviewer, answer, note } => object([
            ("kind", text("reviewed")),
            ("queue", text(queue)),
            ("reviewer", text(reviewer)),
            ("answer", text(if *answer == Answer::Allow { "allow" } else { "deny" })),
            ("note", note.as_deref().and_then(text)),
        ]),
        Round::Waited(seconds) => {
            object([("kind", text("waited")), ("seconds", Some((*seconds).into()))])
        }
        Round::TimedOut => object([("kind", text("timed_out"))]),
        Round::Revised | Round::Other(_) => None,
    }
}
