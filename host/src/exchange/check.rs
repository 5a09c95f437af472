//! Checking each message of an exchange, and that they belong together.

use serde::Deserialize;
use serde_json::Value;

use super::{Party, SignedDecision, SignedExchange, SignedRequest};
use crate::signature::{
    Claim, Headers, KeySet, SignatureCode, SignatureError, check_digest, request_claims,
    response_claims, thumbprint,
};

pub struct Finding {
    /// Such as "request 1" or "the decision".
    pub part: String,
    /// The key that it verifies under, or what is wrong with it.
    pub outcome: Result<KeyUsed, String>,
}

pub struct KeyUsed {
    pub issuer: String,
    pub kid: String,
    /// RFC 7638. Unlike a `kid`, it cannot be given to another key.
    pub thumbprint: String,
}

impl SignedExchange {
    /// A finding for each message, under the keys that the two parties hold here.
    pub fn check(&self) -> Vec<Finding> {
        let mut findings: Vec<_> = (self.requests.iter().zip(1..))
            .map(|(request, number)| Finding {
                part: format!("request {number}"),
                outcome: self.check_request(request),
            })
            .collect();
        let decision = self.decision.as_ref().map(|decision| Finding {
            part: "the decision".into(),
            outcome: self.check_decision(decision, &findings),
        });
        findings.extend(decision);
        findings
    }

    /// A reply names no `sdi`, so only a decision signed for its URL ties it to the act.
    pub fn has_loose_replies(&self) -> bool {
        let answered =
            self.decision.as_ref().and_then(|decision| self.requests.get(decision.answers));
        self.requests.iter().any(SignedRequest::is_at_pending_url)
            && !answered.is_some_and(SignedRequest::is_at_pending_url)
    }

    fn check_request(&self, request: &SignedRequest) -> Result<KeyUsed, String> {
        let (head, has_body) = (request.head(&self.supervisor.issuer), request.method == "POST");
        let mut claims = request_claims(&head, has_body, None).map_err(malformed)?;
        claims.retain(|claim| claim.check_signed_as_person_server().is_ok());
        let signed = "its method, address, signed headers or signature";
        let key = self.person_server.key_of(&claims, &format!("{signed} were altered"))?;
        if has_body {
            check_body(&head.headers, &request.body)?;
        } else if !request.body.is_empty() {
            return Err("a body was added to it".into());
        }
        if !request.is_at_pending_url() {
            self.check_sdi(&request.body)?;
        } else if (self.requests.iter().find(|other| other.is_at_pending_url()))
            .is_some_and(|first| first.path != request.path)
        {
            return Err("it was sent to the pending URL of another act".into());
        }
        Ok(key)
    }

    fn check_decision(
        &self,
        decision: &SignedDecision,
        requests: &[Finding],
    ) -> Result<KeyUsed, String> {
        let answered = self.requests.iter().zip(requests).nth(decision.answers);
        let (request, finding) = answered.ok_or("the request that it answers was removed")?;
        if self
            .requests
            .first()
            .is_some_and(|first| first.is_at_pending_url() || first.path == "/event")
        {
            return Err("the act's own request was removed".into());
        }
        let response = decision.response();
        let claims = response_claims(&response, &request.head(&self.supervisor.issuer));
        let altered = match finding.outcome {
            Ok(_) => "its status, signed headers or signature were altered, or it answers another request".into(),
            Err(_) => format!("it does not verify for {} as that now stands", finding.part),
        };
        let key = self.supervisor.key_of(&claims.map_err(malformed)?, &altered)?;
        check_body(&response.headers, &response.body)?;
        self.check_sdi(&response.body).map(|()| key)
    }

    fn check_sdi(&self, body: &str) -> Result<(), String> {
        #[derive(Deserialize)]
        struct Named {
            sdi: String,
        }
        match serde_json::from_str::<Named>(body) {
            Ok(Named { sdi }) if sdi == self.sdi => Ok(()),
            _ => Err("it is about another `sdi` than the file names".into()),
        }
    }
}

impl SignedRequest {
    fn is_at_pending_url(&self) -> bool {
        self.path.starts_with("/pending/")
    }
}

impl Party {
    /// The key under which one of the claims verifies. `altered` says what a wrong signature means.
    fn key_of(&self, claims: &[Claim], altered: &str) -> Result<KeyUsed, String> {
        let issuer = &self.issuer;
        let mut failure = format!("it is not signed by `{issuer}`");
        for claim in claims.iter().filter(|claim| claim.issuer == *issuer) {
            let kid = claim.kid();
            failure = format!("there is no key `{kid}` of `{issuer}` to check it with");
            // One at a time, since several keys may have had this `kid`.
            for jwk in self.keys.iter().filter(|jwk| jwk.get("kid") == Some(&Value::from(kid))) {
                failure = match claim.verify(&KeySet::of([jwk])) {
                    Ok(()) => {
                        let (issuer, kid) = (issuer.clone(), kid.to_owned());
                        return Ok(KeyUsed { issuer, kid, thumbprint: thumbprint(jwk) });
                    }
                    Err(error) if error.code == SignatureCode::InvalidSignature => altered.into(),
                    Err(error) => format!("the key `{kid}` cannot be used: {error}"),
                };
            }
        }
        Err(failure)
    }
}

fn check_body(headers: &Headers, body: &str) -> Result<(), String> {
    check_digest(headers, body.as_bytes()).map_err(|_| "its body was altered".into())
}

fn malformed(error: SignatureError) -> String {
    format!("its signed headers were altered: {error}")
}
