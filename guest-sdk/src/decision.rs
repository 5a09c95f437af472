use std::time::Duration;

use crate::{Terms, Timestamp, Tool};

/// A policy's verdict on an act, and its reason for the journal.
///
/// ```
/// use std::time::Duration;
/// use steward_sdk::{Answer, Ask, Choice, Clarify, Decision, Grant};
///
/// Decision::allow_with(Grant::new().scopes(["calendar.read"])).why("read-only hours");
/// Decision::clarify(Clarify::new("Which fare?").timeout(Duration::from_mins(5)));
/// Decision::ask(
///     Ask::new("A refundable fare of $900.")
///         .recommend(Answer::Allow)
///         .choice(Choice::for_mission("refundable", "Any refundable fare on this trip")),
/// );
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decision {
    /// What happens to the act.
    pub verdict: Verdict,
    /// Goes to the journal, and never to the agent.
    pub why: Option<String>,
}

/// What happens to an act.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It goes ahead on these terms.
    Allow(Grant),
    /// It is refused, with a reason that the agent may see.
    Deny(Option<String>),
    /// It is put to the person.
    Ask(Ask),
    /// The agent is questioned, and the policy runs again.
    Clarify(Clarify),
    /// A reviewer is asked, and the policy runs again.
    Review(Review),
    /// The policy runs again after this many seconds.
    Wait(u32),
}

impl From<Verdict> for Decision {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, why: None }
    }
}

impl Decision {
    /// Allows the act. On a proposal, this approves no tool or resource in advance.
    pub fn allow() -> Self {
        Self::allow_with(Grant::new())
    }

    /// Allows the act on these terms.
    pub fn allow_with(grant: Grant) -> Self {
        Verdict::Allow(grant).into()
    }

    /// Denies the act. The agent may see the reason; an empty one gives none.
    pub fn deny(reason: impl Into<String>) -> Self {
        Verdict::Deny(Some(reason.into()).filter(|reason| !reason.is_empty())).into()
    }

    /// Puts the act to the person, given a summary or an [`Ask`].
    pub fn ask(ask: impl Into<Ask>) -> Self {
        Verdict::Ask(ask.into()).into()
    }

    /// Questions the agent, given a question or a [`Clarify`]. The outcome is the next round.
    pub fn clarify(clarify: impl Into<Clarify>) -> Self {
        Verdict::Clarify(clarify.into()).into()
    }

    /// Puts the act to a reviewer. The outcome is the next round.
    pub fn review(review: Review) -> Self {
        Verdict::Review(review).into()
    }

    /// Holds the act for a cooling-off period of at most 7 days, then decides again.
    pub fn wait(period: Duration) -> Self {
        Verdict::Wait(seconds(period)).into()
    }

    /// Adds the reason for the journal.
    #[must_use]
    pub fn why(self, why: impl Into<String>) -> Self {
        Self { why: Some(why.into()), ..self }
    }

    /// Whether the verdict is an allow.
    pub fn is_allow(&self) -> bool {
        matches!(self.verdict, Verdict::Allow(_))
    }

    /// Whether the verdict is a deny.
    pub fn is_deny(&self) -> bool {
        matches!(self.verdict, Verdict::Deny(_))
    }

    /// Whether the verdict is an ask.
    pub fn is_ask(&self) -> bool {
        matches!(self.verdict, Verdict::Ask(_))
    }
}

/// The answer of a person or a reviewer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Yes.
    Allow,
    /// No.
    Deny,
}

/// The terms of an allow. They can only narrow; one that the act does not take is a fault.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Grant {
    /// For an auth token. `None` leaves the requested scopes.
    pub scopes: Option<Vec<String>>,
    /// Of a token, or of a proposed mission.
    pub expires_at: Option<Timestamp>,
    /// For a proposal. `None` leaves the proposed description.
    pub description: Option<String>,
    /// Pre-approved for a mission: their use is never put to a policy again.
    pub tools: Vec<Tool>,
    /// Pre-approved for a mission.
    pub resources: Vec<String>,
}

impl Grant {
    /// The act as requested; for a proposal, with nothing approved in advance.
    pub fn new() -> Self {
        Self::default()
    }

    /// A proposal with all its tools and resources approved in advance.
    ///
    /// A mission gets only what every binding grants, so this is how a guardrail stands aside.
    /// Leave out any tool whose use the policy needs to see.
    pub fn as_proposed(terms: &Terms) -> Self {
        Self::new().tools(&terms.tools).resources(&terms.resources)
    }

    /// Grants only these of the requested scopes. None at all is a deny.
    pub fn scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scopes: Some(distinct(scopes)), ..self }
    }

    /// Ends the token or the mission no later than this.
    pub fn expires_at(self, expires_at: Timestamp) -> Self {
        Self { expires_at: Some(expires_at), ..self }
    }

    /// Replaces the mission's description.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// Pre-approves these of the proposed tools.
    pub fn tools<'a>(mut self, tools: impl IntoIterator<Item = &'a Tool>) -> Self {
        for tool in tools {
            if !self.tools.iter().any(|granted| granted.name == tool.name) {
                self.tools.push(tool.clone());
            }
        }
        self
    }

    /// Pre-approves these of the proposed resources.
    pub fn resources(self, resources: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { resources: distinct(resources), ..self }
    }
}

/// How far a remembered answer carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// Until the mission ends.
    Mission,
    /// Until the person revokes it.
    Always,
}

/// An answer that the person can give once for many acts.
///
/// Once chosen it settles this policy's later asks that offer the same `covers`, so offer it only
/// for acts that its label describes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// Identifies the choice: at most 200 bytes, and not `once`, `mission` or `always`.
    pub covers: String,
    /// What the person reads.
    pub label: String,
    /// How far it carries.
    pub reach: Reach,
}

impl Choice {
    /// A choice that lasts until the mission ends.
    pub fn for_mission(covers: impl Into<String>, label: impl Into<String>) -> Self {
        Self { covers: covers.into(), label: label.into(), reach: Reach::Mission }
    }

    /// A choice that lasts until the person revokes it.
    pub fn always(covers: impl Into<String>, label: impl Into<String>) -> Self {
        Self { covers: covers.into(), label: label.into(), reach: Reach::Always }
    }
}

/// A question for the person.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Ask {
    /// Markdown. Pass the agent's words through [`quote`](crate::quote()).
    pub summary: String,
    /// What the policy would answer.
    pub recommendation: Option<Answer>,
    /// Proposed to the person, and granted when a remembered answer allows the act.
    pub grant: Grant,
    /// `None` offers the usual choices; an empty list, only "this act".
    pub choices: Option<Vec<Choice>>,
}

impl Ask {
    /// An ask with the usual choices: this act, this mission, always.
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), recommendation: None, grant: Grant::new(), choices: None }
    }

    /// Tells the person what the policy would answer.
    pub fn recommend(self, answer: Answer) -> Self {
        Self { recommendation: Some(answer), ..self }
    }

    /// Proposes terms. They cannot narrow scopes.
    pub fn grant(self, grant: Grant) -> Self {
        Self { grant, ..self }
    }

    /// Offers a choice, in place of the usual ones.
    pub fn choice(mut self, choice: Choice) -> Self {
        self.choices.get_or_insert_default().push(choice);
        self
    }

    /// Offers only "this act", so that no remembered answer settles the ask.
    pub fn only_once(self) -> Self {
        Self { choices: Some(Vec::new()), ..self }
    }
}

impl<T: Into<String>> From<T> for Ask {
    fn from(summary: T) -> Self {
        Self::new(summary)
    }
}

/// A question for the agent. An act gets at most five.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Clarify {
    /// Markdown.
    pub question: String,
    /// Suggested replies, which the agent is not held to.
    pub options: Vec<String>,
    /// How long the agent has to reply.
    pub timeout_seconds: u32,
}

impl Clarify {
    /// A question with two minutes to reply.
    pub fn new(question: impl Into<String>) -> Self {
        Self { question: question.into(), options: Vec::new(), timeout_seconds: 120 }
    }

    /// Suggests up to 32 replies.
    pub fn options(self, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { options: distinct(options), ..self }
    }

    /// Sets the time to reply: at most 7 days.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout_seconds: seconds(timeout), ..self }
    }
}

impl<T: Into<String>> From<T> for Clarify {
    fn from(question: T) -> Self {
        Self::new(question)
    }
}

/// A question for a reviewer: a person or a program that answers a named queue.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Review {
    /// At most 128 bytes.
    pub queue: String,
    /// What the reviewer reads.
    pub note: String,
    /// How long the reviewer has to answer.
    pub timeout_seconds: u32,
}

impl Review {
    /// A review with an hour to answer.
    pub fn new(queue: impl Into<String>, note: impl Into<String>) -> Self {
        Self { queue: queue.into(), note: note.into(), timeout_seconds: 3600 }
    }

    /// Sets the time to answer: at most 7 days.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout_seconds: seconds(timeout), ..self }
    }
}

fn seconds(period: Duration) -> u32 {
    let whole = period.as_secs().saturating_add(u64::from(period.subsec_nanos() > 0));
    whole.try_into().unwrap_or(u32::MAX)
}

/// The host treats a repeat as a fault, and an agent can put one in its request.
fn distinct(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let mut kept = Vec::new();
    for item in items.into_iter().map(Into::into) {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
