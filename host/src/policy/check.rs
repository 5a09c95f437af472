//! A policy can only narrow: each verdict is checked against its act, and against what
//! person servers accept on the wire.

use std::collections::HashSet;

use super::remembered::USUAL_VALUES;
use super::{Act, Ask, Grant, Interlude, Terms, Verdict, cut};

pub const MAX_TEXT_BYTES: usize = 64 * 1024;
const MAX_LIST_ITEMS: usize = 128;
const MAX_OPTIONS: usize = 32;
const MAX_OPTION_VALUE_BYTES: usize = 255;
const MAX_QUEUE_BYTES: usize = 128;
const MAX_ROUND_SECONDS: u32 = 7 * 24 * 3600;

/// How many more rounds the act may have.
#[derive(Clone, Copy, Debug)]
pub struct RoundsLeft {
    pub clarifications: usize,
    pub in_all: usize,
}

/// The error says what made the verdict illegal.
pub fn check(verdict: &Verdict, act: &Act, left: RoundsLeft) -> Result<(), String> {
    match verdict {
        Verdict::Allow(grant) => check_grant(grant, act),
        Verdict::Deny { reason } => reason.iter().try_for_each(|reason| text("reason", reason)),
        Verdict::Ask(ask) => check_ask(ask, act),
        Verdict::Open(interlude) => check_interlude(interlude, left),
    }
}

fn check_grant(grant: &Grant, act: &Act) -> Result<(), String> {
    let proposal = matches!(act, Act::Proposal(_));
    let auth_token = matches!(act, Act::AuthToken(_));
    let expires = proposal || auth_token || matches!(act, Act::PersonToken { .. });
    let members = [
        ("scopes", grant.scopes.is_some(), auth_token),
        ("expires-at", grant.expires_at.is_some(), expires),
        ("description", grant.description.is_some(), proposal),
        ("tools", !grant.tools.is_empty(), proposal),
        ("resources", !grant.resources.is_empty(), proposal),
    ];
    if let Some((member, ..)) = members.iter().find(|(_, given, taken)| *given && !taken) {
        return Err(format!("the act `{}` does not take `{member}`", act.name()));
    }
    match (act, &grant.scopes) {
        (Act::Proposal(terms), _) => check_terms(grant, terms),
        (Act::AuthToken(token), Some(scopes)) => {
            subset("scope", scopes.iter(), token.scopes.iter())?;
            let bytes = scopes.iter().map(|scope| scope.len() + 1).sum();
            at_most("bytes of scopes", bytes, MAX_TEXT_BYTES)
        }
        _ => Ok(()),
    }
}

fn check_terms(grant: &Grant, proposed: &Terms) -> Result<(), String> {
    grant.description.iter().try_for_each(|description| text("description", description))?;
    for tool in &grant.tools {
        at_most("bytes in a tool's description", tool.description.len(), MAX_TEXT_BYTES)?;
    }
    let granted_tools = grant.tools.iter().map(|tool| &tool.name);
    subset("tool", granted_tools, proposed.tools.iter().map(|tool| &tool.name))?;
    subset("resource", grant.resources.iter(), proposed.resources.iter())
}

fn check_ask(ask: &Ask, act: &Act) -> Result<(), String> {
    text("summary", &ask.summary)?;
    if ask.grant.scopes.is_some() {
        return Err("an ask cannot carry scopes".into());
    }
    check_grant(&ask.grant, act)?;
    let choices = ask.choices.as_deref().unwrap_or_default();
    // "This act only" takes one place.
    distinct("choice", choices.iter().map(|choice| &choice.covers), MAX_OPTIONS - 1)?;
    for choice in choices {
        text("label", &choice.label)?;
        at_most("bytes in `covers`", choice.covers.len(), MAX_OPTION_VALUE_BYTES)?;
        if USUAL_VALUES.contains(&choice.covers.as_str()) {
            return Err(format!("`{}` is reserved for the usual choices", choice.covers));
        }
    }
    Ok(())
}

fn check_interlude(interlude: &Interlude, left: RoundsLeft) -> Result<(), String> {
    if left.in_all == 0 {
        return Err("the act has had all its rounds".into());
    }
    if !(1..=MAX_ROUND_SECONDS).contains(&interlude.seconds()) {
        return Err(format!("a round lasts from 1 to {MAX_ROUND_SECONDS} seconds"));
    }
    match interlude {
        Interlude::Clarify { .. } if left.clarifications == 0 => {
            Err("the act has had all its clarifications".into())
        }
        Interlude::Clarify { question, options, .. } => {
            text("question", question)?;
            distinct("option", options.iter(), MAX_OPTIONS)
        }
        Interlude::Review { queue, note, .. } => {
            text("queue", queue)?;
            at_most("bytes in the queue's name", queue.len(), MAX_QUEUE_BYTES)?;
            if queue.contains(char::is_control) {
                return Err("the queue's name has a control character".into());
            }
            at_most("bytes in the note", note.len(), MAX_TEXT_BYTES)
        }
        Interlude::Wait { .. } => Ok(()),
    }
}

fn text(what: &str, text: &str) -> Result<(), String> {
    if text.trim().is_empty() {
        return Err(format!("the {what} is empty"));
    }
    if text.len() > MAX_TEXT_BYTES {
        return Err(format!("the {what} is longer than {MAX_TEXT_BYTES} bytes"));
    }
    Ok(())
}

fn at_most(what: &str, count: usize, limit: usize) -> Result<(), String> {
    if count > limit { Err(format!("more than {limit} {what}")) } else { Ok(()) }
}

fn distinct<'a>(
    what: &str,
    items: impl Iterator<Item = &'a String>,
    limit: usize,
) -> Result<(), String> {
    let mut seen = HashSet::new();
    for item in items {
        text(what, item)?;
        if !seen.insert(item) {
            return Err(format!("the {what} `{}` is repeated", cut(item, 200)));
        }
        if seen.len() > limit {
            return Err(format!("more than {limit} {what}s"));
        }
    }
    Ok(())
}

fn subset<'a>(
    what: &str,
    mut granted: impl Iterator<Item = &'a String> + Clone,
    requested: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    distinct(what, granted.clone(), MAX_LIST_ITEMS)?;
    let requested: HashSet<_> = requested.collect();
    match granted.find(|item| !requested.contains(item)) {
        Some(item) => Err(format!("the {what} `{}` was not requested", cut(item, 200))),
        None => Ok(()),
    }
}
