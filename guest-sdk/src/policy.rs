use std::time::Duration;

use crate::{
    Act, AuthToken, Decision, Fact, Permission, PersonToken, Request, Result, Settings, Terms,
    state,
};

/// A policy. The implementing type is its settings; every method is optional.
pub trait Policy: Settings {
    /// Refuses settings that parse but make no sense. It runs once, before they are bound.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// How far back [`observe`](Self::observe) needs to see when the policy is first bound.
    ///
    /// A policy that uses [`state`] must return `Some`. Active missions are always shown from
    /// their start, so `Duration::ZERO` suits state that belongs to a mission.
    fn lookback(&self) -> Option<Duration> {
        None
    }

    /// Folds a fact of the person's history into [`state`].
    ///
    /// After an error here the policy allows nothing for that person, so record what is
    /// unexpected as unknown instead of failing.
    fn observe(&self, _fact: &Fact) -> Result<()> {
        Ok(())
    }

    /// Decides any act, by calling the act's own method. Override it to treat all acts alike.
    fn decide(&self, request: &Request) -> Result<Decision> {
        match &request.act {
            Act::Proposal(terms) => self.proposal(request, terms),
            Act::Update(description) => self.update(request, description),
            Act::Completion(summary) => self.completion(request, summary),
            Act::PersonToken(act) => self.person_token(request, act),
            Act::AuthToken(act) => self.auth_token(request, act),
            Act::Permission(act) => self.permission(request, act),
            Act::Other(_) => unhandled(request),
        }
    }

    /// Decides a proposed mission. See [`Grant::as_proposed`](crate::Grant::as_proposed).
    fn proposal(&self, request: &Request, _terms: &Terms) -> Result<Decision> {
        unhandled(request)
    }

    /// Decides a change to a mission.
    fn update(&self, request: &Request, _description: &str) -> Result<Decision> {
        unhandled(request)
    }

    /// Decides whether a mission is complete.
    fn completion(&self, request: &Request, _summary: &str) -> Result<Decision> {
        unhandled(request)
    }

    /// Decides whether the agent may identify the person to a resource.
    fn person_token(&self, request: &Request, _act: &PersonToken) -> Result<Decision> {
        unhandled(request)
    }

    /// Decides whether the agent gets access to a resource.
    fn auth_token(&self, request: &Request, _act: &AuthToken) -> Result<Decision> {
        unhandled(request)
    }

    /// Decides whether the agent may use a tool.
    fn permission(&self, request: &Request, _act: &Permission) -> Result<Decision> {
        unhandled(request)
    }
}

fn unhandled(request: &Request) -> Result<Decision> {
    Ok(Decision::ask(request.summary()).why("the policy does not handle this act"))
}

/// The prepared settings, and the lookback in seconds.
pub(crate) fn configure<P: Policy>(settings: &str) -> Result<(Vec<u8>, Option<u64>)> {
    let prepared = P::prepare(settings)?;
    let policy = P::load(prepared.clone())?;
    policy.check()?;
    Ok((prepared, policy.lookback().map(|lookback| lookback.as_secs())))
}

pub(crate) fn load<P: Policy>(prepared: Vec<u8>) -> Result<P> {
    let policy = P::load(prepared)?;
    state::set_observing(policy.lookback().is_some());
    Ok(policy)
}
