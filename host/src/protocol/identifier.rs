//! Server and agent identifiers (AAuth Protocol, "Identifiers").

use url::Url;

use super::Problem;
use crate::policy::cut;

/// Short enough for a database index.
const MAX_NAME_BYTES: usize = 512;

/// `https://` and a lowercase host. `development` also admits `http://` and a port.
pub fn check_server_identifier(identifier: &str, development: bool) -> Result<(), String> {
    let strict = identifier.strip_prefix("https://").is_some_and(is_host);
    let origin = Url::parse(identifier).is_ok_and(|url| {
        // A URL's host may hold a quote, which would end the string in a header.
        matches!(url.scheme(), "http" | "https")
            && url.domain().is_none_or(|domain| is_host(&domain.replace('_', "-")))
            && url.origin().ascii_serialization() == identifier
    });
    let shown = cut(identifier, 300);
    match (strict || (origin && development), origin) {
        (true, _) => Ok(()),
        (false, true) => Err(format!(
            "`{shown}` is not a server identifier: `http://` or a port needs `development = true`"
        )),
        (false, false) => Err(format!(
            "`{shown}` is not a server identifier: write `https://` and a lowercase host, \
             with no port, path or trailing slash"
        )),
    }
}

pub fn authority_of(identifier: &str) -> &str {
    identifier.split_once("://").map_or(identifier, |(_, authority)| authority)
}

fn is_host(host: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    host.len() <= 253 && host.split('.').all(is_label)
}

pub(super) fn check_agent(agent: &str) -> Result<(), Problem> {
    let parts = agent.strip_prefix("aauth:").and_then(|rest| rest.split_once('@'));
    let is_local = |local: &str| {
        (1..=255).contains(&local.len())
            && local.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte))
    };
    // An agent provider on a developer's machine has a port.
    let is_domain = |domain: &str| match domain.split_once(':') {
        Some((host, port)) => host == "localhost" && port.parse::<u16>().is_ok(),
        None => is_host(domain),
    };
    if parts.is_some_and(|(local, domain)| is_local(local) && is_domain(domain)) {
        Ok(())
    } else {
        Err(Problem::invalid("`agent` is not of the form `aauth:local@domain`"))
    }
}

pub fn check_name(member: &str, value: &str) -> Result<(), Problem> {
    if value.is_empty() || value.len() > MAX_NAME_BYTES || value.contains(char::is_control) {
        return Err(Problem::invalid(format!(
            "`{member}` must be 1 to {MAX_NAME_BYTES} bytes with no control character"
        )));
    }
    Ok(())
}
