//! Many verdicts become one: any deny; else the first round; else any ask that no remembered
//! answer settles; else an allow with the intersection of the grants.

use serde::{Deserialize, Serialize};

use super::remembered::offers;
use super::{
    Act, Answer, Basis, Grant, Interlude, MAX_TEXT_BYTES, Memory, Offer, Outcome, Request,
    Timestamp, Verdict, cut,
};

/// 9999-12-31T00:00:00Z less a day, which RFC 3339 can write in any time zone.
const LATEST_EXPIRY: Timestamp = 253_402_128_000;

/// One binding's checked verdict.
#[derive(Clone, Copy, Debug)]
pub struct Opinion<'a> {
    pub binding: &'a str,
    pub revision: i64,
    pub verdict: &'a Verdict,
    pub faulted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Combined {
    Closed(Closing),
    Open { revision: i64, interlude: Interlude },
}

/// The server's last word on an act.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Closing {
    pub ruling: Ruling,
    pub basis: Basis,
    /// The remembered answer that was used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remembered: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Allow(Grant),
    Deny {
        reason: Option<String>,
    },
    Ask {
        summary: String,
        recommendation: Option<Answer>,
        grant: Grant,
        /// Beside "this act only".
        offers: Vec<Offer>,
    },
    /// Closed without a decision: cancelled, disconnected, or answered at the person server.
    Abandoned {
        reason: String,
    },
}

impl Ruling {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Allow(_) => Outcome::Allowed,
            Self::Deny { .. } => Outcome::Denied,
            Self::Ask { .. } => Outcome::Asked,
            Self::Abandoned { .. } => Outcome::Abandoned,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Allow(_) => "allow",
            Self::Deny { .. } => "deny",
            Self::Ask { .. } => "ask",
            Self::Abandoned { .. } => "abandoned",
        }
    }

    pub fn grant(&self) -> Option<&Grant> {
        match self {
            Self::Allow(grant) | Self::Ask { grant, .. } => Some(grant),
            Self::Deny { .. } | Self::Abandoned { .. } => None,
        }
    }
}

impl Closing {
    pub fn by_host(ruling: Ruling) -> Self {
        Self { ruling, basis: Basis::Host, remembered: None }
    }

    pub fn host_denies(reason: impl Into<String>) -> Self {
        Self::by_host(Ruling::Deny { reason: Some(reason.into()) })
    }
}

pub fn combine(
    request: &Request,
    decider: Opinion,
    guardrails: &[Opinion],
    memory: &Memory,
) -> Combined {
    let all = || std::iter::once(&decider).chain(guardrails);
    // A deny that a policy meant says more than one that stands in for a fault.
    let denies = all().filter_map(|opinion| match opinion.verdict {
        Verdict::Deny { reason } => Some((opinion.faulted, reason)),
        _ => None,
    });
    if let Some((faulted, reason)) = denies.min_by_key(|(faulted, _)| *faulted) {
        let basis = if faulted { Basis::Fault } else { Basis::Policy };
        let ruling = Ruling::Deny { reason: reason.clone() };
        return Combined::Closed(Closing { ruling, basis, remembered: None });
    }

    let own_ask = match decider.verdict {
        Verdict::Ask(ask) => Some(ask),
        _ => None,
    };
    let settled =
        if decider.faulted { None } else { memory.settle(request, decider.binding, own_ask) };
    let remembered = settled.map(|remembered| remembered.id);
    if settled.is_some_and(|remembered| remembered.answer == Answer::Deny) {
        let reason = Some("The person has refused acts of this kind.".into());
        let ruling = Ruling::Deny { reason };
        return Combined::Closed(Closing { ruling, basis: Basis::Remembered, remembered });
    }

    for opinion in all() {
        if let Verdict::Open(interlude) = opinion.verdict {
            return Combined::Open { revision: opinion.revision, interlude: interlude.clone() };
        }
    }
    Combined::Closed(ask_or_allow(request, decider, guardrails, remembered))
}

fn ask_or_allow(
    request: &Request,
    decider: Opinion,
    guardrails: &[Opinion],
    remembered: Option<i64>,
) -> Closing {
    let grant = intersect(request, decider, guardrails);
    if grant.scopes.as_ref().is_some_and(Vec::is_empty) {
        return Closing::host_denies("None of the requested scopes is allowed.");
    }
    if grant.expires_at.is_some_and(|expiry| expiry <= request.now) {
        return Closing::host_denies("The time in which this could be allowed has passed.");
    }

    let unsettled = remembered.is_none().then_some(&decider).into_iter().chain(guardrails);
    let asks: Vec<_> = unsettled
        .filter_map(|opinion| match opinion.verdict {
            Verdict::Ask(ask) => Some((opinion, ask)),
            _ => None,
        })
        .collect();
    let r3_missing = matches!(&request.act, Act::AuthToken(token) if token.r3_missing);
    if asks.is_empty() && !r3_missing {
        let basis = if remembered.is_some() { Basis::Remembered } else { Basis::Policy };
        return Closing { ruling: Ruling::Allow(grant), basis, remembered };
    }
    if let Some(scopes) = &grant.scopes {
        return Closing::host_denies(narrower_request_needed(scopes));
    }

    let mut summaries: Vec<&str> = Vec::new();
    for (_, ask) in &asks {
        if !summaries.contains(&ask.summary.as_str()) {
            summaries.push(&ask.summary);
        }
    }
    if r3_missing {
        summaries.push("The resource's own account of this operation was not forwarded.");
    }
    let advised =
        |answer| asks.iter().filter(|(_, ask)| ask.recommendation == Some(answer)).count();
    let recommendation = if advised(Answer::Deny) > 0 {
        Some(Answer::Deny)
    } else {
        (advised(Answer::Allow) == asks.len() && !r3_missing).then_some(Answer::Allow)
    };
    let offers = match asks.as_slice() {
        [(only, ask)] if only.revision == decider.revision && !r3_missing => offers(ask, request),
        _ => Vec::new(),
    };
    let basis = if asks.iter().any(|(opinion, _)| opinion.faulted) {
        Basis::Fault
    } else if asks.is_empty() {
        Basis::Host
    } else {
        Basis::Policy
    };
    let summary = cut(summaries.join("\n\n").trim_start(), MAX_TEXT_BYTES).to_owned();
    Closing { ruling: Ruling::Ask { summary, recommendation, grant, offers }, basis, remembered }
}

/// The person's allow would grant every requested scope, so the agent has to ask for fewer.
fn narrower_request_needed(scopes: &[String]) -> String {
    let spans: Vec<_> =
        scopes.iter().map(|scope| format!("`{}`", scope.replace('`', "'"))).collect();
    let mut reason = "Ask again for these scopes only:".to_owned();
    for span in spans {
        if reason.len() + span.len() < MAX_TEXT_BYTES {
            reason.push(' ');
            reason.push_str(&span);
        }
    }
    reason
}

/// Text comes from the decider alone; a guardrail's grant can only take away.
fn intersect(request: &Request, decider: Opinion, guardrails: &[Opinion]) -> Grant {
    let mut grant = grant_of(decider.verdict).cloned().unwrap_or_default();
    for limit in guardrails.iter().filter_map(|guardrail| grant_of(guardrail.verdict)) {
        match (&mut grant.scopes, &limit.scopes) {
            (Some(scopes), Some(kept)) => scopes.retain(|scope| kept.contains(scope)),
            (scopes @ None, kept) => scopes.clone_from(kept),
            (Some(_), None) => {}
        }
        grant.expires_at = grant.expires_at.into_iter().chain(limit.expires_at).min();
        grant.tools.retain(|tool| limit.tools.iter().any(|kept| kept.name == tool.name));
        grant.resources.retain(|resource| limit.resources.contains(resource));
    }
    grant.expires_at = grant.expires_at.map(|expiry| expiry.min(LATEST_EXPIRY));
    if let Act::AuthToken(token) = &request.act {
        // Checked scopes are distinct and requested, so as many are all of them.
        grant.scopes.take_if(|scopes| !scopes.is_empty() && scopes.len() == token.scopes.len());
    }
    grant
}

fn grant_of(verdict: &Verdict) -> Option<&Grant> {
    match verdict {
        Verdict::Allow(grant) => Some(grant),
        Verdict::Ask(ask) => Some(&ask.grant),
        Verdict::Deny { .. } | Verdict::Open(_) => None,
    }
}
