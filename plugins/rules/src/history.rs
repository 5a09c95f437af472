//! Conditions on what went before: budgets, rates and sequences.

use serde::{Deserialize, Serialize};
use steward_sdk::{Act, Amount, Charge, Fact, FactKind, Ledger, Request, Result, Span, state};

use crate::prepared::digest;
use crate::rule::{Acts, Conditions, Rule};
use crate::truth::Truth;
use crate::view::{Leaf, Path, View};

const ONE: Charge = Charge::Known(Amount::new(1));
const SEEN_TOKENS: &str = "seen-tokens";
/// A token is issued moments after its decision, so few are outstanding.
const MAX_SEEN_TOKENS: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Tally {
    /// Names the tally's ledger.
    pub id: String,
    pub span: Span,
    pub kind: Kind,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    /// Holds when the act would take the sum past the limit.
    Budget { limit: Limit, unit: String, amount: Option<Path>, unit_from: Option<Path> },
    /// Holds when the act would take the count past the limit.
    Rate(Limit),
    /// Holds when an act like this went before.
    After(Box<Conditions>),
}

#[derive(Serialize, Deserialize)]
pub enum Limit {
    Fixed(Amount),
    At(Path),
}

impl Tally {
    fn ledger(&self) -> Ledger<'_> {
        Ledger::new(&self.id, self.span)
    }

    pub fn holds(&self, view: &View<'_>) -> Result<Truth> {
        let total = self.ledger().total(view.request)?;
        let (charge, limit) = match &self.kind {
            Kind::Budget { limit, .. } | Kind::Rate(limit) => (
                self.cost(view),
                match limit {
                    Limit::Fixed(limit) => Some(*limit),
                    Limit::At(path) => view.single(path).and_then(Amount::from_json),
                },
            ),
            Kind::After(_) => (Charge::Known(Amount::ZERO), Some(Amount::ZERO)),
        };
        Ok(match (charge, limit) {
            (Charge::Known(amount), Some(limit)) if total.known + amount > limit => Truth::Yes,
            (Charge::Known(_), Some(_)) if total.exact().is_some() => Truth::No,
            (Charge::Known(_), Some(_)) if !total.unknown => Truth::Unseen,
            _ => Truth::Unknown,
        })
    }

    fn cost(&self, view: &View<'_>) -> Charge {
        let Kind::Budget { unit, amount, unit_from, .. } = &self.kind else {
            return ONE;
        };
        let Some(amount) = amount else {
            let Act::AuthToken(token) = &view.request.act else {
                return Charge::Unknown;
            };
            return token.budget.as_ref().and_then(|budget| budget.amount_in(unit)).into();
        };
        let in_unit =
            |leaf: &Leaf<'_>| matches!(leaf, Leaf::Value(value) if value.as_str() == Some(unit));
        if unit_from.as_ref().is_some_and(|path| !view.leaves(path).iter().all(in_unit)) {
            return Charge::Unknown;
        }
        let add = |sum: Amount, leaf| match leaf {
            Leaf::Value(value) => Some(sum + Amount::from_json(value)?),
            Leaf::Missing | Leaf::Unreadable => None,
        };
        view.leaves(amount).into_iter().try_fold(Amount::ZERO, add).into()
    }

    /// What a past act adds. One that may have matched is counted.
    fn charge(&self, rule: &Rule, view: &View<'_>) -> Charge {
        match (self.step().unwrap_or(&rule.conditions).hold(view), &self.kind) {
            (Truth::No, _) => Charge::Free,
            (Truth::Unknown, Kind::After(_)) => Charge::Unknown,
            _ => self.cost(view),
        }
    }

    pub fn step(&self) -> Option<&Conditions> {
        match &self.kind {
            Kind::After(step) => Some(step),
            Kind::Budget { .. } | Kind::Rate(_) => None,
        }
    }

    fn watches_tokens(&self) -> bool {
        self.step().is_some_and(|step| step.acts.any_of(Acts::TOKENS))
    }
}

pub fn observe(rules: &[Rule], fact: &Fact) -> Result<()> {
    let tallies =
        || rules.iter().flat_map(|rule| rule.tallies.iter().map(move |tally| (rule, tally)));
    let is_event = fact.event().is_some();
    let (audited, narrowed) = (fact.audited(), as_granted(fact));
    let request = narrowed.as_ref().or(requested(fact)).or(audited.as_ref());
    let view = request.map(|request| View::new(request, fact.truncated || is_event));
    for (rule, tally) in tallies() {
        let charge =
            |_: &Request| view.as_ref().map_or(Charge::Unknown, |view| tally.charge(rule, view));
        tally.ledger().observe(fact, charge)?;
    }

    // A token can be issued without a decision here: during an outage, or before a replay.
    if tallies().any(|(_, tally)| tally.watches_tokens()) && is_unseen_token(fact)? {
        let issued = fact.issued();
        for (rule, tally) in tallies().filter(|(_, tally)| tally.watches_tokens()) {
            match &issued {
                Some(request) => {
                    tally.ledger().record(fact, tally.charge(rule, &View::new(request, true)))?
                }
                None => tally.ledger().record_unseen(fact)?,
            }
        }
    }
    Ok(())
}

fn requested(fact: &Fact) -> Option<&Request> {
    match &fact.kind {
        FactKind::Decided(decided) => Some(&decided.request),
        FactKind::Resolved(resolved) => resolved.request.as_ref(),
        _ => None,
    }
}

/// A token whose scopes were narrowed did only what was granted.
fn as_granted(fact: &Fact) -> Option<Request> {
    let FactKind::Decided(decided) = &fact.kind else {
        return None;
    };
    let scopes = decided.grant.scopes.clone()?;
    let mut request = decided.request.clone();
    if let Act::AuthToken(token) = &mut request.act {
        token.scopes = scopes;
    }
    Some(request)
}

/// Remembers the token requests that were seen whole, since their events say less about them.
fn is_unseen_token(fact: &Fact) -> Result<bool> {
    let seen = || state::get::<Vec<u64>>(SEEN_TOKENS).map(Option::unwrap_or_default);
    if matches!(fact.event(), Some("person_token.issued" | "auth_token.issued")) {
        let sdi = fact.extra.str("sdi").unwrap_or_default();
        return Ok(!seen()?.contains(&digest(sdi.as_bytes())));
    }
    let went_ahead = match &fact.kind {
        FactKind::Decided(decided) => decided.outcome == steward_sdk::Outcome::Allowed,
        FactKind::Resolved(resolved) => resolved.answer == Some(steward_sdk::Answer::Allow),
        _ => false,
    };
    if let Some(request) =
        requested(fact).filter(|request| went_ahead && request.act.resource().is_some())
    {
        let mut seen = seen()?;
        seen.insert(0, digest(request.sdi.as_bytes()));
        seen.truncate(MAX_SEEN_TOKENS);
        state::set(SEEN_TOKENS, &seen)?;
    }
    Ok(false)
}
