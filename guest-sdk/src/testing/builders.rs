use std::sync::atomic::{AtomicU64, Ordering};

use super::{AGENT, START};
use crate::*;

/// Builders for tests. Each request gets an `sdi` of its own.
impl Request {
    fn of(act: Act) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self {
            sdi: format!("sdi-{}", NEXT.fetch_add(1, Ordering::Relaxed)),
            issued_at: START,
            now: START,
            person: Person {
                issuer: "https://ps.example".into(),
                subject: "person-1".into(),
                ..Person::default()
            },
            agent: AGENT.into(),
            mission: None,
            act,
            tokens: Vec::new(),
            rounds: Vec::new(),
            extra: Json::default(),
        }
    }

    /// A proposal of a mission.
    pub fn proposal<'a>(
        description: &str,
        tools: impl IntoIterator<Item = &'a str>,
        resources: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let tool = |name: &str| Tool { name: name.into(), description: format!("Runs {name}.") };
        Self::of(Act::Proposal(Terms {
            description: description.into(),
            tools: tools.into_iter().map(tool).collect(),
            resources: resources.into_iter().map(Into::into).collect(),
        }))
    }

    /// An update of a mission.
    pub fn update(description: &str) -> Self {
        Self::of(Act::Update(description.into()))
    }

    /// A completion of a mission.
    pub fn completion(summary: &str) -> Self {
        Self::of(Act::Completion(summary.into()))
    }

    /// A request for a person token.
    pub fn person_token(resource: &str) -> Self {
        Self::of(Act::PersonToken(PersonToken { resource: resource.into() }))
    }

    /// A request for an auth token.
    pub fn auth_token<'a>(resource: &str, scopes: impl IntoIterator<Item = &'a str>) -> Self {
        Self::of(Act::AuthToken(AuthToken {
            resource: resource.into(),
            scopes: scopes.into_iter().map(Into::into).collect(),
            ..AuthToken::default()
        }))
    }

    /// A request to use a tool.
    pub fn permission(action: &str, parameters: Value) -> Self {
        Self::of(Act::Permission(Permission {
            action: action.into(),
            description: None,
            parameters: parameters.into(),
        }))
    }

    /// Puts the act under the mission with this identifier.
    #[must_use]
    pub fn in_mission(self, s256: &str) -> Self {
        let mission =
            Mission { s256: s256.into(), agent: self.agent.clone(), ..Mission::default() };
        Self { mission: Some(mission), ..self }
    }

    /// Makes it another agent's act.
    #[must_use]
    pub fn by_agent(self, agent: &str) -> Self {
        Self { agent: agent.into(), ..self }
    }

    /// Sets the person's attributes.
    #[must_use]
    pub fn with_attributes(mut self, attributes: Value) -> Self {
        self.person.attributes = attributes.into();
        self
    }

    /// Forwards a token as `member`, such as `subagent_token`.
    #[must_use]
    pub fn with_token(mut self, member: &str, claims: Value) -> Self {
        self.tokens.push(Token { member: member.into(), claims: claims.into() });
        self
    }

    /// Appends a round.
    #[must_use]
    pub fn with_round(mut self, round: Round) -> Self {
        self.rounds.push(round);
        self
    }

    /// Appends the agent's reply to a question.
    #[must_use]
    pub fn with_reply(self, question: &str, reply: &str) -> Self {
        self.with_round(Round::Clarified { question: question.into(), reply: reply.into() })
    }

    /// Appends a reviewer's answer.
    #[must_use]
    pub fn with_review(self, queue: &str, answer: Answer) -> Self {
        let (queue, reviewer) = (queue.into(), "reviewer-1".into());
        self.with_round(Round::Reviewed { queue, reviewer, answer, note: None })
    }

    /// Meters an auth token. Panics on another act.
    #[must_use]
    pub fn with_budget(self, amount: u64, unit: &str, decimals: u8) -> Self {
        self.edit_token(|token| token.budget = Some(Budget { amount, unit: unit.into(), decimals }))
    }

    /// Gives an auth token its R3 document. Panics on another act.
    #[must_use]
    pub fn with_r3(self, document: Value) -> Self {
        self.edit_token(|token| token.r3 = Some(document.into()))
    }

    /// Gives an auth token the agent's justification. Panics on another act.
    #[must_use]
    pub fn with_justification(self, justification: &str) -> Self {
        self.edit_token(|token| token.justification = Some(justification.into()))
    }

    #[expect(clippy::panic, reason = "a test that builds an impossible act should fail")]
    fn edit_token(mut self, edit: impl FnOnce(&mut AuthToken)) -> Self {
        match &mut self.act {
            Act::AuthToken(token) => edit(token),
            act => panic!("a `{}` act is not an auth token", act.name()),
        }
        self
    }
}

/// Builders for tests. Unless `at` is set, a fact happens when the harness observes it.
impl Fact {
    fn of(kind: FactKind, request: Option<&Request>) -> Self {
        Self {
            at: 0,
            agent: request.map_or(AGENT, |request| &request.agent).into(),
            mission_s256: request.and_then(|request| Some(request.mission.as_ref()?.s256.clone())),
            kind,
            truncated: false,
            extra: Json::default(),
        }
    }

    /// The server's outcome of an act.
    pub fn from_outcome(request: &Request, outcome: Outcome) -> Self {
        let decided = Decided {
            request: request.clone(),
            outcome,
            basis: Basis::Policy,
            grant: Grant::new(),
        };
        Self::of(FactKind::Decided(decided), Some(request))
    }

    /// The person's answer to an act; `None` abandons it.
    pub fn from_answer(request: &Request, answer: Option<Answer>) -> Self {
        let (sdi, seen) = (request.sdi.clone(), Some(request.clone()));
        let resolved = Resolved { sdi, request: seen, answer, chosen: None, reason: None };
        Self::of(FactKind::Resolved(resolved), Some(request))
    }

    /// The person's answer to an act that never reached the server.
    pub fn from_unseen_answer(sdi: &str, answer: Option<Answer>) -> Self {
        let resolved =
            Resolved { sdi: sdi.into(), request: None, answer, chosen: None, reason: None };
        Self::of(FactKind::Resolved(resolved), None)
    }

    /// An event, such as `audit.recorded`, with its members.
    pub fn from_event(name: &str, members: Value) -> Self {
        Self { extra: members.into(), ..Self::of(FactKind::Event(name.into()), None) }
    }

    /// The start of a mission.
    pub fn mission_approved(mission: Mission) -> Self {
        let s256 = mission.s256.clone();
        Self::of(FactKind::MissionApproved(mission), None).in_mission(&s256)
    }

    /// The end of a mission.
    pub fn mission_ended(s256: &str, reason: &str) -> Self {
        Self::of(FactKind::MissionEnded(reason.into()), None).in_mission(s256)
    }

    /// Puts the fact under the mission with this identifier.
    #[must_use]
    pub fn in_mission(self, s256: &str) -> Self {
        Self { mission_s256: Some(s256.into()), ..self }
    }

    /// Empties what the server empties in a fact that is too large.
    #[must_use]
    pub fn truncate(mut self) -> Self {
        let request = match &mut self.kind {
            FactKind::Decided(decided) => Some(&mut decided.request),
            FactKind::Resolved(resolved) => resolved.request.as_mut(),
            _ => None,
        };
        if let Some(request) = request {
            request.tokens.iter_mut().for_each(|token| token.claims = Json::default());
            match &mut request.act {
                Act::Permission(act) => act.parameters = Json::default(),
                Act::AuthToken(act) => act.r3 = act.r3.as_ref().map(|_| Json::default()),
                _ => {}
            }
        }
        Self { truncated: true, extra: Json::default(), ..self }
    }

    pub(super) fn with_grant(mut self, grant: Grant) -> Self {
        if let FactKind::Decided(decided) = &mut self.kind {
            decided.grant = grant;
        }
        self
    }
}
