//! What an agent answers to a clarification.

use super::members::missing;
use super::submission::{claims_of, decode_token};
use super::{ActSource, Members, Problem};
use crate::encoding::{from_base64url, sha256_base64url};
use crate::policy::Act;

#[derive(Clone, Debug, PartialEq)]
pub enum AgentReply {
    Response(String),
    /// The body, whose members replace the request's.
    UpdatedRequest(Vec<u8>),
}

impl AgentReply {
    pub fn parse(body: &[u8]) -> Result<Self, Problem> {
        let mut members = Members::parse(body, "the body")?;
        match members.required::<String>("action")?.as_str() {
            "clarification_response" => {
                members.required("clarification_response").map(Self::Response)
            }
            "updated_request" => {
                match ["resource_token", "presented_token"]
                    .into_iter()
                    .find(|name| !members.has(name))
                {
                    Some(absent) => Err(missing(absent)),
                    None => Ok(Self::UpdatedRequest(body.to_vec())),
                }
            }
            other => Err(Problem::unknown("action", other)),
        }
    }
}

impl ActSource {
    /// This request as an `updated_request` leaves it.
    pub fn updated_by(&self, update: &[u8]) -> Result<Self, Problem> {
        let before = self.parse()?;
        if !matches!(before.act, Act::AuthToken(_)) {
            return Err(Problem::invalid("only an auth token request can be updated"));
        }
        let update = Members::parse(update, "the body")?;
        let mut members = Members::parse(self.body.as_bytes(), "the request")?;
        for name in ["resource_token", "presented_token", "justification"] {
            members.copy_from(&update, name);
        }
        if update.has("r3_document") || !vouches_for_r3(&members)? {
            members.copy_from(&update, "r3_document");
        }
        let updated = Self { path: self.path.clone(), body: members.rest() };
        if updated.parse()?.mission_s256 != before.mission_s256 {
            return Err(Problem::invalid("an updated request cannot change its mission"));
        }
        Ok(updated)
    }
}

/// Whether the new resource token names the R3 document that came with the old one.
fn vouches_for_r3(members: &Members) -> Result<bool, Problem> {
    let jwt: String = members.peek("resource_token").unwrap_or_default();
    let named: Option<String> = claims_of(&decode_token("resource_token", &jwt)?)?.peek("r3_s256");
    let document = members.peek::<String>("r3_document").and_then(|text| from_base64url(&text));
    Ok(named == document.map(|bytes| sha256_base64url(&bytes)))
}
