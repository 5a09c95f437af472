//! Patterns with `*`. Text matches as written, or is unknown if some reader could take it for a match.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::truth::Truth;

/// Look-alike letters are sought only in text the size of a name, since the search is quadratic.
const MAX_NAME_BYTES: usize = 512;

pub fn matches_any(patterns: &[String], text: &str) -> Truth {
    Truth::any(patterns.iter().map(|pattern| matches(pattern, text)))
}

pub fn matches(pattern: &str, text: &str) -> Truth {
    if pattern.contains('/') && is_evasive(text) {
        return Truth::Unknown;
    }
    if glob(pattern, text) {
        // A `*` in a host must not reach into the path: `https://evil.example/.acme.example`.
        let same_origin = !pattern.contains("://") || glob(origin(pattern), origin(text));
        return if same_origin { Truth::Yes } else { Truth::Unknown };
    }
    let (pattern, text) = (fold(pattern), fold(text));
    if glob(&pattern, &text) || same_server(&pattern, &text) || looks_alike(&pattern, &text) {
        Truth::Unknown
    } else {
        Truth::No
    }
}

/// Drops case, accents, compatibility forms, spaces and all that is invisible.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        let mut folded = text.to_ascii_lowercase();
        if !folded.bytes().all(|byte| byte.is_ascii_graphic()) {
            folded.retain(|c| c.is_ascii_graphic());
        }
        return folded;
    }
    // Upper case comes first so that `ß` and `ı` meet `ss` and `i`.
    let letters = text.nfkd().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    letters.filter(|&c| is_visible(c)).collect()
}

/// Beyond ASCII only letters and digits count, less the Hangul fillers, which are blank letters.
fn is_visible(c: char) -> bool {
    c.is_ascii_graphic()
        || c.is_alphanumeric() && !is_combining_mark(c) && !matches!(c, '\u{115f}' | '\u{1160}')
}

/// A path or URL that may lead somewhere else than where it starts.
pub fn is_evasive(text: &str) -> bool {
    let dots = |segment: &str| matches!(segment.trim(), "." | "..");
    let escaped = |rest: &str| {
        let code = rest.get(..2).unwrap_or_default();
        ["2e", "2f", "5c", "25"].iter().any(|escape| code.eq_ignore_ascii_case(escape))
    };
    text.split(['/', '\\']).skip(1).any(dots)
        || text.starts_with("..")
        || text.split('%').skip(1).any(escaped)
        || text.contains("://") && origin(text).contains(['@', '\\'])
}

/// The scheme and authority of a URL; any other text whole.
pub fn origin(text: &str) -> &str {
    let Some((scheme, rest)) = text.split_once("://") else {
        return text;
    };
    let authority = rest.find(['/', '?', '#']).unwrap_or(rest.len());
    text.get(..scheme.len() + "://".len() + authority).unwrap_or(text)
}

/// A pattern that names a server may be meant for any URL at that server.
fn same_server(pattern: &str, text: &str) -> bool {
    let server = origin(pattern);
    let host = origin(text).trim_end_matches(":443").trim_end_matches('.');
    pattern.contains("://")
        && matches!(pattern.strip_prefix(server), Some("" | "/" | "/*"))
        && glob(server, host)
}

/// In a name with Latin letters, a Greek or Cyrillic one may stand for any of them.
fn looks_alike(pattern: &str, text: &str) -> bool {
    let foreign = |c: char| matches!(c, '\u{250}'..='\u{52f}');
    if text.is_ascii() || text.len() > MAX_NAME_BYTES {
        return false;
    }
    if !text.chars().any(foreign) || !text.chars().any(|c| c.is_ascii_alphabetic()) {
        return false;
    }
    let text: Vec<char> = text.chars().collect();
    // The lengths of the text's prefixes that the pattern so far can match, in order.
    let mut ends = vec![0];
    for wanted in pattern.chars() {
        let fits = |c: &char| *c == wanted || foreign(*c) && wanted.is_ascii_alphabetic();
        ends = match (wanted, ends.first()) {
            ('*', Some(&first)) => (first..=text.len()).collect(),
            _ => {
                ends.iter().filter(|&&at| text.get(at).is_some_and(fits)).map(|at| at + 1).collect()
            }
        };
    }
    ends.contains(&text.len())
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    let mut parts = middle.split('*').filter(|part| !part.is_empty());
    between
        .and_then(|text| parts.try_fold(text, |text, part| Some(text.split_once(part)?.1)))
        .is_some()
}

/// The recipients of a field such as `to`; `None` for one that is not a plain address.
pub fn recipients(field: &str) -> impl Iterator<Item = Option<String>> {
    field.split([',', ';']).map(str::trim).filter(|entry| !entry.is_empty()).map(|entry| {
        let named = entry.strip_suffix('>').and_then(|entry| entry.split_once('<'));
        let (name, address) = named.unwrap_or(("", entry));
        let (local, domain) = address.split_once('@')?;
        let made_of = |text: &str, marks: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let plain = name.chars().all(|c| c.is_alphanumeric() || " .-'\"".contains(c))
            // The colon is for agent identifiers.
            && made_of(local.strip_prefix("aauth:").unwrap_or(local), "._+-'")
            && made_of(domain, ".-")
            && !domain.ends_with('.');
        plain.then(|| [local, "@", &domain.to_ascii_lowercase()].concat())
    })
}

/// The addresses that free text mentions, folded.
pub fn mentioned_addresses(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| c.is_whitespace() || ",;:<>()[]\"`".contains(c))
        .map(|word| fold(word.trim_matches(['.', '!', '?', '\'', '*'])))
        .filter(|word| word.contains('@'))
}
