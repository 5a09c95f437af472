//! HTTP Message Signatures (RFC 9421) under the `jwks_uri` Signature-Key scheme. Pure.

mod base;
mod error;
mod keys;
mod message;
mod sign;
mod verify;

pub use error::{SignatureCode, SignatureError};
pub use keys::{KeySet, SigningKey, thumbprint};
pub use message::{Answered, Headers, RequestHead, SignedResponse};
pub use sign::Signer;
pub use verify::{Claim, check_digest, request_claims, response_claims, verify_response};

#[cfg(test)]
mod tests;
