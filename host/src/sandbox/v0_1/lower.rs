//! Requests and facts, on their way into a guest.

use super::types as wit;
use crate::policy::{
    Act, Answer, Basis, Fact, FactKind, Grant, Mission, Outcome, Request, Round, Terms, Tool,
    rounds_shown_to,
};

pub(super) fn request(request: &Request, owns: &dyn Fn(i64) -> bool) -> wit::Request {
    let person = request.person.clone();
    wit::Request {
        sdi: request.sdi.clone(),
        issued_at: request.issued_at,
        now: request.now,
        person: wit::Person {
            issuer: person.issuer,
            subject: person.subject,
            tenant: person.tenant,
            attributes: person.attributes,
        },
        agent: request.agent.clone(),
        mission: request.mission.as_deref().map(mission),
        act: act(&request.act),
        tokens: request
            .tokens
            .iter()
            .map(|token| wit::Token { member: token.member.into(), claims: token.claims.clone() })
            .collect(),
        rounds: rounds_shown_to(&request.rounds, owns).cloned().map(round).collect(),
        extra: request.extra.clone(),
    }
}

pub(super) fn fact(fact: &Fact, owns: &dyn Fn(i64) -> bool) -> wit::Fact {
    let kind = match &fact.kind {
        FactKind::Decided { request: decided, outcome, basis, grant: granted } => {
            wit::FactKind::Decided(wit::Decided {
                request: request(decided, owns),
                outcome: match outcome {
                    Outcome::Allowed => wit::Outcome::Allowed,
                    Outcome::Denied => wit::Outcome::Denied,
                    Outcome::Asked => wit::Outcome::Asked,
                    Outcome::Abandoned => wit::Outcome::Abandoned,
                },
                basis: match basis {
                    Basis::Policy => wit::Basis::Policy,
                    Basis::Remembered => wit::Basis::Remembered,
                    Basis::Fault => wit::Basis::Fault,
                    Basis::Host => wit::Basis::Host,
                },
                grant: grant(granted),
            })
        }
        FactKind::Resolved { sdi, request: resolved, answer: given, chosen, reason } => {
            wit::FactKind::Resolved(wit::Resolved {
                sdi: sdi.clone(),
                request: resolved.as_ref().map(|resolved| request(resolved, owns)),
                answer: given.map(answer),
                chosen: chosen.clone(),
                reason: reason.clone(),
            })
        }
        FactKind::MissionApproved(approved) => wit::FactKind::MissionApproved(mission(approved)),
        FactKind::MissionEnded { reason } => {
            wit::FactKind::MissionEnded(wit::MissionEnded { reason: reason.clone() })
        }
        FactKind::Event(name) => wit::FactKind::Event((*name).into()),
    };
    wit::Fact {
        at: fact.at,
        agent: fact.agent.clone(),
        mission_s256: fact.mission_s256.clone(),
        kind,
        truncated: fact.truncated,
        extra: fact.extra.clone(),
    }
}

fn act(act: &Act) -> wit::Act {
    match act.clone() {
        Act::Proposal(proposed) => wit::Act::Proposal(terms(&proposed)),
        Act::Update(description) => wit::Act::Update(description),
        Act::Completion(summary) => wit::Act::Completion(summary),
        Act::PersonToken { resource } => wit::Act::PersonToken(wit::PersonToken { resource }),
        Act::AuthToken(token) => wit::Act::AuthToken(wit::AuthToken {
            resource: token.resource,
            scopes: token.scopes,
            budget: token.budget.map(|budget| wit::Budget {
                amount: budget.amount,
                unit: budget.unit,
                decimals: budget.decimals,
            }),
            r3: token.r3,
            justification: token.justification,
        }),
        Act::Permission { action, description, parameters } => {
            wit::Act::Permission(wit::Permission { action, description, parameters })
        }
    }
}

fn mission(mission: &Mission) -> wit::Mission {
    wit::Mission {
        s256: mission.s256.clone(),
        agent: mission.agent.clone(),
        proposal_sdi: mission.proposal_sdi.clone(),
        terms: terms(&mission.terms),
        expires_at: mission.expires_at,
        updates: mission.updates.clone(),
        extra: mission.extra.clone(),
    }
}

fn terms(terms: &Terms) -> wit::Terms {
    wit::Terms {
        description: terms.description.clone(),
        tools: tools(&terms.tools),
        resources: terms.resources.clone(),
    }
}

fn tools(tools: &[Tool]) -> Vec<wit::Tool> {
    tools
        .iter()
        .cloned()
        .map(|Tool { name, description }| wit::Tool { name, description })
        .collect()
}

fn grant(grant: &Grant) -> wit::Grant {
    wit::Grant {
        scopes: grant.scopes.clone(),
        expires_at: grant.expires_at,
        description: grant.description.clone(),
        tools: tools(&grant.tools),
        resources: grant.resources.clone(),
        extra: None,
    }
}

fn round(round: Round) -> wit::Round {
    match round {
        Round::Clarified { question, reply } => {
            wit::Round::Clarified(wit::Clarified { question, reply })
        }
        Round::Revised => wit::Round::Revised,
        Round::Reviewed { queue, reviewer, answer: given, note } => {
            wit::Round::Reviewed(wit::Reviewed { queue, reviewer, answer: answer(given), note })
        }
        Round::Waited(seconds) => wit::Round::Waited(seconds),
        Round::TimedOut => wit::Round::TimedOut,
    }
}

fn answer(answer: Answer) -> wit::Answer {
    match answer {
        Answer::Allow => wit::Answer::Allow,
        Answer::Deny => wit::Answer::Deny,
    }
}
