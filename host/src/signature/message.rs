//! HTTP messages, in the form in which they are signed and kept.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sfv::{Dictionary, Parser};

/// Field lines in order, with lowercase names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    pub fn lines(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.trim_ascii())
    }

    /// All the lines of a field, joined as RFC 9421 joins them.
    pub fn get(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut lines = self.0.iter().filter(|(own, _)| own == name);
        let first = Cow::Borrowed(lines.next()?.1.trim_ascii());
        Some(
            lines
                .fold(first, |joined, (_, line)| format!("{joined}, {}", line.trim_ascii()).into()),
        )
    }

    pub(super) fn dictionary(&self, name: &str) -> Option<Dictionary> {
        Parser::new(self.get(name)?.as_bytes()).parse().ok()
    }

    pub fn push(&mut self, name: &str, value: impl Into<String>) {
        self.0.push((name.to_owned(), value.into()));
    }
}

impl From<&http::HeaderMap> for Headers {
    fn from(map: &http::HeaderMap) -> Self {
        let line = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
            (name.as_str().to_owned(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        Self(map.iter().map(line).collect())
    }
}

/// A request without its body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestHead {
    pub method: String,
    /// The receiver's own identifier, which gives `@scheme` and `@authority`. `Host` never does.
    pub origin: String,
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    pub headers: Headers,
}

/// What a response's signature takes from the request that it answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answered {
    pub label: String,
    pub path: String,
    /// A poll has none.
    pub content_digest: Option<String>,
}

impl Answered {
    pub fn of(request: &RequestHead) -> Self {
        let wanted = request.headers.dictionary("accept-signature");
        let label = wanted.as_ref().and_then(|wanted| wanted.keys().next());
        Self {
            label: label.map_or("sig", |label| label.as_str()).to_owned(),
            path: request.path.clone(),
            content_digest: request.headers.get("content-digest").map(Cow::into_owned),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignedResponse {
    pub status: u16,
    pub headers: Headers,
    pub body: String,
}
