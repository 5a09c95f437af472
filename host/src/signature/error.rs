//! Why a signature was refused, as `Signature-Error` says it.

use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignatureCode {
    InvalidSignature,
    InvalidInput { required: &'static [&'static str] },
    ClockSkew,
    UnsupportedScheme,
    IssuerMissing,
    IssuerMismatch,
    UnknownKey,
    InvalidKey,
    UnsupportedAlgorithm,
}

impl SignatureCode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidSignature => "invalid_signature",
            Self::InvalidInput { .. } => "invalid_input",
            Self::ClockSkew => "clock_skew",
            Self::UnsupportedScheme => "unsupported_scheme",
            Self::IssuerMissing => "issuer_missing",
            Self::IssuerMismatch => "issuer_mismatch",
            Self::UnknownKey => "unknown_key",
            Self::InvalidKey => "invalid_key",
            Self::UnsupportedAlgorithm => "unsupported_algorithm",
        }
    }

    pub fn because(self, detail: impl Into<String>) -> SignatureError {
        SignatureError { code: self, detail: detail.into() }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{detail}")]
pub struct SignatureError {
    pub code: SignatureCode,
    pub detail: String,
}

pub(super) fn invalid(detail: impl Into<String>) -> SignatureError {
    SignatureCode::InvalidSignature.because(detail)
}

impl SignatureError {
    /// `Signature-Error`, and the header that says what would work where there is one.
    pub fn headers(&self) -> Vec<(&'static str, String)> {
        let mut error = format!("error={}", self.code.as_str());
        if let SignatureCode::InvalidInput { required } = self.code {
            error.push_str(&format!(", required_input=(\"{}\")", required.join("\" \"")));
        }
        let advice = match self.code {
            SignatureCode::UnsupportedScheme => Some(("accept-signature-scheme", "jwks_uri")),
            SignatureCode::UnsupportedAlgorithm => Some(("accept-signature-alg", "Ed25519, ES256")),
            _ => None,
        };
        let advice = advice.map(|(name, value)| (name, value.to_owned()));
        std::iter::once(("signature-error", error)).chain(advice).collect()
    }

    pub fn body(&self) -> String {
        let code = self.code.as_str();
        json!({
            "type": format!("urn:ietf:params:sig-error:{code}"),
            "error": code,
            "status": 401,
            "detail": self.detail,
        })
        .to_string()
    }
}
