//! A decision, on its way out of a guest.

use super::types as wit;
use crate::policy::{Answer, Ask, Choice, Decision, Grant, Interlude, Reach, Tool, Verdict};

/// Counts the text that passes through it.
#[derive(Default)]
struct Meter {
    bytes: usize,
}

pub(super) fn decision(decision: wit::Decision) -> Result<(Decision, usize), String> {
    let mut meter = Meter::default();
    let verdict = meter.verdict(decision.verdict)?;
    let why = decision.why.map(|why| meter.text(why));
    Ok((Decision { verdict, why }, meter.bytes))
}

impl Meter {
    fn text(&mut self, text: String) -> String {
        self.bytes += text.len();
        text
    }

    fn texts(&mut self, texts: Vec<String>) -> Vec<String> {
        texts.into_iter().map(|text| self.text(text)).collect()
    }

    fn verdict(&mut self, verdict: wit::Verdict) -> Result<Verdict, String> {
        Ok(match verdict {
            wit::Verdict::Allow(grant) => Verdict::Allow(self.grant(grant)?),
            // An empty reason is no reason: turning a deny into a fault could turn it into an ask.
            wit::Verdict::Deny(reason) => Verdict::Deny {
                reason: reason
                    .map(|reason| self.text(reason))
                    .filter(|reason| !reason.trim().is_empty()),
            },
            wit::Verdict::Ask(ask) => Verdict::Ask(Ask {
                summary: self.text(ask.summary),
                recommendation: ask.recommendation.map(|answer| match answer {
                    wit::Answer::Allow => Answer::Allow,
                    wit::Answer::Deny => Answer::Deny,
                }),
                grant: self.grant(ask.grant)?,
                choices: ask
                    .choices
                    .map(|choices| choices.into_iter().map(|choice| self.choice(choice)).collect()),
            }),
            wit::Verdict::Clarify(clarify) => Verdict::Open(Interlude::Clarify {
                question: self.text(clarify.question),
                options: self.texts(clarify.options),
                timeout_seconds: clarify.timeout_seconds,
            }),
            wit::Verdict::Review(review) => Verdict::Open(Interlude::Review {
                queue: self.text(review.queue),
                note: self.text(review.note),
                timeout_seconds: review.timeout_seconds,
            }),
            wit::Verdict::WaitSeconds(seconds) => Verdict::Open(Interlude::Wait { seconds }),
            wit::Verdict::Other(_) => return Err("this server knows no `other` verdict".into()),
        })
    }

    fn choice(&mut self, choice: wit::Choice) -> Choice {
        Choice {
            covers: self.text(choice.covers),
            label: self.text(choice.label),
            reach: match choice.reach {
                wit::Reach::Mission => Reach::Mission,
                wit::Reach::Always => Reach::Always,
            },
        }
    }

    fn grant(&mut self, grant: wit::Grant) -> Result<Grant, String> {
        // It might be a restriction, which must not be dropped in silence.
        if grant.extra.is_some() {
            return Err("this server knows no `extra` in a grant".into());
        }
        Ok(Grant {
            scopes: grant.scopes.map(|scopes| self.texts(scopes)),
            expires_at: grant.expires_at,
            description: grant.description.map(|description| self.text(description)),
            tools: grant
                .tools
                .into_iter()
                .map(|tool| Tool {
                    name: self.text(tool.name),
                    description: self.text(tool.description),
                })
                .collect(),
            resources: self.texts(grant.resources),
        })
    }
}
