//! Seeded damage, for testing the parsers.

use fastrand::Rng;
use serde_json::{Value, json};

/// What JSON, structured fields and identifiers give a meaning to.
const FRAGMENTS: [&str; 24] = [
    "\"",
    "\\",
    ",",
    ":",
    ";",
    "=",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    " ",
    ".",
    "-",
    "@",
    "/",
    "\0",
    "é",
    "😀",
    "null",
    "1e999",
    "\\ud800",
    "999999999999999",
];

/// One to three changes to the bytes.
pub fn mutate(random: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..=3) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..16));
        let next = bytes.len().min(start + 1);
        let (end, new) = match random.u8(..5) {
            0 => (end, Vec::new()),
            1 => (start, bytes[start..end].to_vec()),
            2 => (next, vec![random.u8(..)]),
            3 => (next, vec![random.alphanumeric() as u8]),
            _ => (start, random.choice(FRAGMENTS).unwrap().into()),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

pub fn mutate_text(random: &mut Rng, original: &str) -> String {
    String::from_utf8_lossy(&mutate(random, original.as_bytes())).into_owned()
}

/// Changes one value somewhere within, and leaves well-formed JSON.
pub fn mutate_json(random: &mut Rng, value: &mut Value) {
    let inner = match value {
        Value::Object(members) => random.choice(members.values_mut()),
        Value::Array(items) => random.choice(items.iter_mut()),
        _ => None,
    };
    if let Some(inner) = inner.filter(|_| random.u8(..8) > 0) {
        return mutate_json(random, inner);
    }
    let odd = [
        json!(null),
        json!(""),
        json!(-1),
        json!(1e300),
        json!([[]]),
        json!({}),
        json!("é".repeat(400)),
    ];
    *value = match value.as_str() {
        Some(text) if random.bool() => mutate_text(random, text).into(),
        _ => random.choice(odd).unwrap(),
    };
}
