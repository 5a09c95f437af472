//! From the matching rules to one verdict.

use std::time::Duration;

use steward_sdk::{Act, Answer, Ask, Choice, Clarify, Decision, Request, Result, Review, Round};

use crate::prepared::Rules;
use crate::rule::{Names, Rule, Then};
use crate::truth::Truth;
use crate::view::View;
use crate::{check, refine};

const DEFAULT_QUESTION: &str = "Why is this needed?";
const UNSEEN: &str = "Something was approved while the supervision server was out of reach, \
    so its limits cannot be checked.";
/// Keeps joined messages readable, and under the host's limit for text.
const MAX_MESSAGES: usize = 8;

/// A rule that matches, or may.
pub struct Match {
    pub rule: Rule,
    pub truth: Truth,
}

impl Match {
    /// An act that nobody here saw is no ground for a refusal: the person knows what they approved.
    fn then(&self) -> Then {
        match (self.rule.then, self.truth) {
            (Then::Deny, Truth::Unseen) => Then::Ask,
            (then, _) => then,
        }
    }
}

pub fn decide(rules: &Rules, request: &Request) -> Result<Decision> {
    let view = View::new(request, false);
    let mut matches = Vec::new();
    for rule in rules.candidates(Names::of(request))? {
        let mut truth = rule.conditions.hold(&view);
        for tally in &rule.tallies {
            if truth != Truth::No {
                truth = truth.min(tally.holds(&view)?);
            }
        }
        if truth != Truth::No {
            matches.push(Match { rule, truth });
        }
    }
    let those = |then: Then| matches.iter().filter(move |found| found.then() == then);

    if let Some(found) = those(Then::Deny).min_by_key(|found| found.truth != Truth::Yes) {
        return Ok(Decision::deny(found.rule.message.clone().unwrap_or_default()).why(why([found])));
    }
    let round = failed_round(request)
        .or_else(|| clarify(those(Then::Clarify), request))
        .or_else(|| review(those(Then::Review).collect(), request))
        .or_else(|| wait(those(Then::Wait), request));
    if let Some(decision) = round {
        return Ok(decision);
    }

    let asking: Vec<&Match> = those(Then::Ask).collect();
    if !asking.is_empty() {
        let grant = refine::terms(rules, &matches, request)?;
        return Ok(Decision::ask(ask(&asking, &view).grant(grant)).why(why(asking)));
    }
    // Rules cannot have been written for an act that the protocol gained later.
    let known = !matches!(request.act, Act::Other(_));
    let allowing: Vec<&Match> =
        those(Then::Allow).filter(|found| known && found.truth == Truth::Yes).collect();
    if !allowing.is_empty() {
        return Ok(refine::allow(rules, &matches, request)?.why(why(allowing)));
    }

    let decision = match rules.header.default {
        Then::Deny => Decision::deny(""),
        Then::Allow if known => refine::allow(rules, &matches, request)?,
        _ => Decision::ask(
            Ask::new(request.summary()).grant(refine::terms(rules, &matches, request)?),
        ),
    };
    Ok(decision.why(match those(Then::Allow).next() {
        Some(_) => format!("the default; {}", why(those(Then::Allow))),
        None => "the default".into(),
    }))
}

fn why<'a>(matches: impl IntoIterator<Item = &'a Match>) -> String {
    let reasons = matches.into_iter().take(MAX_MESSAGES).map(|found| {
        let doubt = match found.truth {
            Truth::Unknown => " matches in part or cannot be evaluated",
            Truth::Unseen => " depends on an act that this server did not see",
            Truth::Yes | Truth::No => "",
        };
        ["rule `", &found.rule.name, "`", doubt].concat()
    });
    reasons.collect::<Vec<_>>().join("; ")
}

/// Denies whether or not the rule that opened the round still matches, so stalling gains nothing.
fn failed_round(request: &Request) -> Option<Decision> {
    request.current_rounds().iter().find_map(|round| match round {
        Round::TimedOut => Some(Decision::deny("No answer came in time.").why("a round timed out")),
        Round::Reviewed { queue, answer: Answer::Deny, .. } => Some(
            Decision::deny("A reviewer refused this.").why(format!("refused in queue `{queue}`")),
        ),
        _ => None,
    })
}

/// A round belongs to the rules that ask its question.
fn clarify<'a>(
    mut matches: impl Iterator<Item = &'a Match>,
    request: &Request,
) -> Option<Decision> {
    let question = |found: &'a Match| found.rule.message.as_deref().unwrap_or(DEFAULT_QUESTION);
    let found = matches.find(|found| request.reply_to(question(found)).is_none())?;
    let clarify = Clarify::new(question(found)).options(&found.rule.options).timeout(period(found));
    Some(Decision::clarify(clarify).why(why([found])))
}

/// A queue's rounds belong to its matching rules in order. The one rule of a queue that may vary
/// with time comes last, so its coming or going hands no approval to another rule.
fn review(mut matches: Vec<&Match>, request: &Request) -> Option<Decision> {
    matches.sort_by_key(|found| found.rule.varies_with_time());
    let mut approvals: Vec<&String> = request
        .current_rounds()
        .iter()
        .filter_map(|round| match round {
            Round::Reviewed { queue, answer: Answer::Allow, .. } => Some(queue),
            _ => None,
        })
        .collect();
    let found = matches.into_iter().find(|found| {
        let approval = approvals.iter().position(|queue| **queue == found.rule.queue);
        approval.map(|index| approvals.swap_remove(index)).is_none()
    })?;
    let note = found.rule.message.clone().unwrap_or_else(|| request.summary());
    Some(
        Decision::review(Review::new(&found.rule.queue, note).timeout(period(found)))
            .why(why([found])),
    )
}

/// Waits overlap: all are over once the act has waited as long as the longest.
fn wait<'a>(matches: impl Iterator<Item = &'a Match>, request: &Request) -> Option<Decision> {
    let found = matches.max_by_key(|found| found.rule.seconds)?;
    let left = found.rule.seconds.saturating_sub(request.waited());
    (left > 0).then(|| Decision::wait(Duration::from_secs(left.into())).why(why([found])))
}

fn period(found: &Match) -> Duration {
    Duration::from_secs(found.rule.seconds.into())
}

fn ask(asking: &[&Match], view: &View<'_>) -> Ask {
    let mut messages = Vec::new();
    for found in asking {
        let message =
            if found.truth == Truth::Unseen { Some(UNSEEN) } else { found.rule.message.as_deref() };
        messages.extend(message.filter(|message| !messages.contains(message)));
    }
    messages.truncate(MAX_MESSAGES);
    let mut ask =
        Ask::new(if messages.is_empty() { view.request.summary() } else { messages.join("\n\n") });

    let advice = |found: &&Match| {
        found.rule.recommend_allow.filter(|&allow| !allow || found.truth == Truth::Yes)
    };
    if asking.iter().any(|found| advice(found) == Some(false)) {
        ask = ask.recommend(Answer::Deny);
    } else if asking.iter().all(|found| advice(found) == Some(true)) {
        ask = ask.recommend(Answer::Allow);
    }

    // A remembered choice settles the whole ask, so every rule that asks must stand behind it.
    ask.choices =
        asking.iter().filter_map(|found| choices(found, view)).reduce(|mut common, offered| {
            common.retain(|choice| offered.contains(choice));
            common
        });
    ask
}

/// `None` leaves the usual choices. They cover a whole action or resource, so an "always" for a
/// small payment would also settle a rule that asks about large ones.
fn choices(found: &Match, view: &View<'_>) -> Option<Vec<Choice>> {
    let Some(choices) = &found.rule.choices else {
        return found.rule.reads_details().then(Vec::new);
    };
    let offered = choices
        .iter()
        .filter(|choice| found.truth.and(|| check::all(&choice.when, view)) == Truth::Yes);
    Some(
        offered
            .map(|choice| match choice.always {
                true => Choice::always(&choice.covers, &choice.label),
                false => Choice::for_mission(&choice.covers, &choice.label),
            })
            .collect(),
    )
}
