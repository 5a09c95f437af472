use crate::{Act, Answer, Grant, Json, Mission, Permission, Person, Request, Timestamp};

/// Something that happened to the person, shown to [`Policy::observe`](crate::Policy::observe).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fact {
    /// When it happened at the person server. It may be old, and earlier than the last fact's.
    pub at: Timestamp,
    /// The agent concerned.
    pub agent: String,
    /// The mission concerned.
    pub mission_s256: Option<String>,
    /// What happened.
    pub kind: FactKind,
    /// The original was too large to show, so its free text and JSON members are empty.
    /// What is missing is unknown, not absent.
    pub truncated: bool,
    /// An event's members, and others that have no field here.
    pub extra: Json,
}

/// What happened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum FactKind {
    /// The server closed an act.
    Decided(Decided),
    /// The person answered, which supersedes any `Decided` with the same `sdi`.
    Resolved(Resolved),
    /// A mission began.
    MissionApproved(Mission),
    /// A mission ended, for this reason.
    MissionEnded(String),
    /// Any other event, by its protocol name, such as `audit.recorded`.
    Event(String),
}

/// The server's final word on an act, whichever binding gave it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Decided {
    /// The act.
    pub request: Request,
    /// How it ended.
    pub outcome: Outcome,
    /// What that rested on.
    pub basis: Basis,
    /// The terms of an allow.
    pub grant: Grant,
}

/// How an act ended at the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It went ahead.
    Allowed,
    /// It was refused.
    Denied,
    /// It went to the person, who may yet allow it.
    Asked,
    /// It was withdrawn.
    Abandoned,
}

/// What an outcome rested on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Basis {
    /// A policy's verdict.
    Policy,
    /// An answer that the person gave earlier.
    Remembered,
    /// A policy's failure.
    Fault,
    /// The server's own rules, such as an ended mission.
    Host,
}

/// The person's answer to an act.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resolved {
    /// Identifies the act.
    pub sdi: String,
    /// `None` for an act that never reached this server.
    pub request: Option<Request>,
    /// `None` when the act was abandoned.
    pub answer: Option<Answer>,
    /// The `covers` of the choice taken.
    pub chosen: Option<String>,
    /// The person's reason.
    pub reason: Option<String>,
}

impl Fact {
    /// The protocol name of an [`Event`](FactKind::Event).
    pub fn event(&self) -> Option<&str> {
        match &self.kind {
            FactKind::Event(name) => Some(name),
            _ => None,
        }
    }

    /// The use of a tool that an `audit.recorded` event reports, as if it had been requested.
    ///
    /// This is all that a policy sees of pre-approved tools. The request has no `sdi`, person or
    /// tokens, and of its mission only the `s256`.
    pub fn audited(&self) -> Option<Request> {
        self.event().filter(|&name| name == "audit.recorded")?;
        Some(self.request_for(Act::Permission(Permission {
            action: self.extra.str("action")?.into(),
            description: self.extra.str("description").map(Into::into),
            parameters: self.extra.get("parameters").cloned().map(Json::from).unwrap_or_default(),
        })))
    }

    /// The token that a `person_token.issued` or `auth_token.issued` event reports, as if it had
    /// been requested. Of the act it has only the resource and the scopes.
    pub fn issued(&self) -> Option<Request> {
        let resource = || {
            let token = crate::Token { member: String::new(), claims: self.extra.clone() };
            token.audience().map(String::from)
        };
        let scopes = || self.extra.str("scope").unwrap_or_default().split_whitespace();
        let act = match self.event()? {
            "person_token.issued" => Act::PersonToken(crate::PersonToken { resource: resource()? }),
            "auth_token.issued" => Act::AuthToken(crate::AuthToken {
                resource: resource()?,
                scopes: scopes().map(Into::into).collect(),
                ..Default::default()
            }),
            _ => return None,
        };
        let sdi = self.extra.str("sdi").unwrap_or_default().into();
        Some(Request { sdi, ..self.request_for(act) })
    }

    fn request_for(&self, act: Act) -> Request {
        Request {
            sdi: String::new(),
            issued_at: self.at,
            now: self.at,
            person: Person::default(),
            agent: self.agent.clone(),
            mission: self.mission_s256.clone().map(|s256| Mission { s256, ..Mission::default() }),
            act,
            tokens: Vec::new(),
            rounds: Vec::new(),
            extra: Json::default(),
        }
    }
}
