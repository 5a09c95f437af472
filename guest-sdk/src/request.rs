use crate::{Amount, Answer, Json, Timestamp, quote};

/// One act of an agent, with all that is known about it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// Identifies the act, across its rounds and in later facts.
    pub sdi: String,
    /// When the act happened at the person server.
    pub issued_at: Timestamp,
    /// The host's time for this round: the only clock a policy has. It never goes back.
    pub now: Timestamp,
    /// For whom the agent acts.
    pub person: Person,
    /// The agent's identifier. For a sub-agent's act, it is the parent's.
    pub agent: String,
    /// The mission that the act is under.
    pub mission: Option<Mission>,
    /// What the agent wants.
    pub act: Act,
    /// The forwarded tokens.
    pub tokens: Vec<Token>,
    /// What came of this policy's earlier verdicts on this act, oldest first.
    pub rounds: Vec<Round>,
    /// Members that have no field here. They may come from the agent.
    pub extra: Json,
}

/// The person whose authority is used.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Person {
    /// Their person server.
    pub issuer: String,
    /// Their identifier there.
    pub subject: String,
    /// Their organization.
    pub tenant: Option<String>,
    /// Set by an administrator: department, time zone, spending limit.
    pub attributes: Json,
}

/// A tool that an agent names in a proposal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tool {
    /// The `action` of its permissions.
    pub name: String,
    /// The agent's account of it.
    pub description: String,
}

/// What a mission is for, and what it uses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Terms {
    /// Markdown.
    pub description: String,
    /// Proposed, or in an approved mission pre-approved.
    pub tools: Vec<Tool>,
    /// Proposed, or in an approved mission pre-approved.
    pub resources: Vec<String>,
}

/// An approved mission.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Mission {
    /// Its identifier.
    pub s256: String,
    /// The agent that it was approved for.
    pub agent: String,
    /// The `sdi` of its proposal.
    pub proposal_sdi: Option<String>,
    /// As approved.
    pub terms: Terms,
    /// When it ends by itself.
    pub expires_at: Option<Timestamp>,
    /// Accepted updates, oldest first.
    pub updates: Vec<String>,
    /// Members that have no field here.
    pub extra: Json,
}

/// What a metered token may consume: 2500 `USD` with 2 decimals is $25.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// In the smallest denomination.
    pub amount: u64,
    /// Not always money.
    pub unit: String,
    /// How many digits of `amount` follow the point.
    pub decimals: u8,
}

impl Budget {
    /// The budget as an amount of `unit`; `None` if it is in another unit.
    pub fn amount_in(&self, unit: &str) -> Option<Amount> {
        (self.unit == unit).then(|| Amount::with_decimals(self.amount, self.decimals))
    }
}

/// A request to identify the person to a resource.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PersonToken {
    /// The resource's server identifier.
    pub resource: String,
}

/// A request for access to a resource. An allow grants all of `budget` and `r3`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AuthToken {
    /// The resource's server identifier.
    pub resource: String,
    /// The requested scopes.
    pub scopes: Vec<String>,
    /// What the token may consume.
    pub budget: Option<Budget>,
    /// The resource's own account of the operation. Trust it over `justification`.
    pub r3: Option<Json>,
    /// The agent's own word.
    pub justification: Option<String>,
}

/// A request to use a tool. All of it is the agent's own word.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Permission {
    /// The tool's name.
    pub action: String,
    /// What the agent says it is doing.
    pub description: Option<String>,
    /// An object; [`Json::parse`] reads it as a type of your own.
    pub parameters: Json,
}

/// What an agent wants.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Act {
    /// To start a mission.
    Proposal(Terms),
    /// To change its mission, as described.
    Update(String),
    /// To end its mission, with this summary.
    Completion(String),
    /// To identify the person to a resource.
    PersonToken(PersonToken),
    /// To access a resource.
    AuthToken(AuthToken),
    /// To use a tool.
    Permission(Permission),
    /// Something that the protocol gained after this SDK.
    Other(Json),
}

impl Act {
    /// The protocol's name for the act, such as `auth_token`; `other` for one unknown here.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Proposal(_) => "proposal",
            Self::Update(_) => "update",
            Self::Completion(_) => "completion",
            Self::PersonToken(_) => "person_token",
            Self::AuthToken(_) => "auth_token",
            Self::Permission(_) => "permission",
            Self::Other(_) => "other",
        }
    }

    /// The tool of a permission.
    pub fn action(&self) -> Option<&str> {
        match self {
            Self::Permission(act) => Some(&act.action),
            _ => None,
        }
    }

    /// The resource of a person token or an auth token.
    pub fn resource(&self) -> Option<&str> {
        match self {
            Self::PersonToken(act) => Some(&act.resource),
            Self::AuthToken(act) => Some(&act.resource),
            _ => None,
        }
    }
}

/// A forwarded token, which the person server has verified.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Token {
    /// `agent_token`, `resource_token`, `presented_token`, `upstream_token` or `subagent_token`.
    pub member: String,
    /// All its claims; [`Json::parse`] reads them as a type of your own.
    pub claims: Json,
}

impl Token {
    /// `iss`: the agent's provider, the resource, or the server that issued the token.
    pub fn issuer(&self) -> Option<&str> {
        self.claims.str("iss")
    }

    /// `sub`: the agent in an agent token, and otherwise the person.
    pub fn subject(&self) -> Option<&str> {
        self.claims.str("sub")
    }

    /// `aud`, if it names exactly one server.
    pub fn audience(&self) -> Option<&str> {
        let audience = self.claims.get("aud")?;
        match audience.as_array().map(Vec::as_slice) {
            Some([only]) => only.as_str(),
            _ => audience.as_str(),
        }
    }

    /// `jti`.
    pub fn id(&self) -> Option<&str> {
        self.claims.str("jti")
    }

    /// `exp`.
    pub fn expires_at(&self) -> Option<Timestamp> {
        self.claims.get("exp")?.as_u64()
    }

    /// The words of `scope`.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.claims.str("scope").unwrap_or_default().split_whitespace()
    }

    /// `account`: which of the person's accounts at the resource.
    pub fn account(&self) -> Option<&str> {
        self.claims.str("account")
    }

    /// `parent_agent`, which marks a sub-agent's token.
    pub fn parent_agent(&self) -> Option<&str> {
        self.claims.str("parent_agent")
    }
}

/// What came of an earlier `clarify`, `review` or `wait`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Round {
    /// The agent answered a question.
    Clarified {
        /// As the policy put it.
        question: String,
        /// The agent's own word.
        reply: String,
    },
    /// The agent replaced its request, which voids the rounds before.
    Revised,
    /// A reviewer answered.
    Reviewed {
        /// As the policy named it.
        queue: String,
        /// Who answered.
        reviewer: String,
        /// What they said.
        answer: Answer,
        /// Their remarks.
        note: Option<String>,
    },
    /// A wait of this many seconds is over.
    Waited(u32),
    /// No reply, or no review, came in time.
    TimedOut,
    /// Something that the host gained after this SDK.
    Other(Json),
}

impl Request {
    /// The token that was forwarded as `member`, such as `resource_token`.
    pub fn token(&self, member: &str) -> Option<&Token> {
        self.tokens.iter().find(|token| token.member == member)
    }

    /// The token of the sub-agent that `agent` asks for; its subject is the sub-agent.
    pub fn subagent(&self) -> Option<&Token> {
        self.token("subagent_token")
    }

    /// The token that an upstream caller presented to `agent`, which is then an intermediary.
    pub fn upstream(&self) -> Option<&Token> {
        self.token("upstream_token")
    }

    /// The rounds that still count: those since the agent last revised its request.
    pub fn current_rounds(&self) -> &[Round] {
        self.rounds.rsplit(|round| matches!(round, Round::Revised)).next().unwrap_or_default()
    }

    /// The agent's reply to this question, if it has been asked and answered.
    pub fn reply_to(&self, asked: &str) -> Option<&str> {
        self.current_rounds().iter().rev().find_map(|round| match round {
            Round::Clarified { question, reply } if question == asked => Some(reply.as_str()),
            _ => None,
        })
    }

    /// The latest answer of a reviewer in this queue.
    pub fn review_in(&self, asked: &str) -> Option<Answer> {
        self.current_rounds().iter().rev().find_map(|round| match round {
            Round::Reviewed { queue, answer, .. } if queue == asked => Some(*answer),
            _ => None,
        })
    }

    /// How long the act has been made to wait, in seconds.
    pub fn waited(&self) -> u32 {
        self.current_rounds().iter().fold(0, |total, round| match round {
            Round::Waited(seconds) => total.saturating_add(*seconds),
            _ => total,
        })
    }

    /// Whether a question or a review went unanswered.
    pub fn timed_out(&self) -> bool {
        self.current_rounds().iter().any(|round| matches!(round, Round::TimedOut))
    }

    /// One sentence that tells the person what is asked, with the agent's words quoted.
    pub fn summary(&self) -> String {
        let wish = match &self.act {
            Act::Proposal(terms) => format!("proposes a mission: {}", quote(&terms.description)),
            Act::Update(text) => format!("wants to change its mission: {}", quote(text)),
            Act::Completion(text) => format!("says that its mission is complete: {}", quote(text)),
            Act::PersonToken(act) => format!("wants to identify you to {}", quote(&act.resource)),
            Act::AuthToken(act) if act.scopes.is_empty() => {
                format!("wants access to {}", quote(&act.resource))
            }
            Act::AuthToken(act) => {
                format!("wants {} at {}", quote(&act.scopes.join(" ")), quote(&act.resource))
            }
            Act::Permission(act) => format!("wants to use {}", quote(&act.action)),
            Act::Other(_) => "wants something that this policy does not know".into(),
        };
        format!("{} {wish}.", quote(&self.agent))
    }
}
