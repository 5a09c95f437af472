//! Interaction codes (AAuth Protocol, "Interaction Code Format").

use std::fmt;

use crate::encoding::random_bytes;

/// Crockford's base 32.
const SYMBOLS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const LENGTH: usize = 8;

/// A code in its canonical form. It has no `Debug`, which keeps it out of logs.
#[derive(Clone, PartialEq, Eq)]
pub struct InteractionCode(String);

impl InteractionCode {
    pub fn random() -> Self {
        let symbol = |byte: u8| SYMBOLS.get(usize::from(byte % 32)).copied().map(char::from);
        Self(random_bytes::<LENGTH>().into_iter().filter_map(symbol).collect())
    }

    /// Reads a code as a person types it.
    pub fn parse(typed: &str) -> Option<Self> {
        let canonical = |symbol: char| match symbol.to_ascii_uppercase() {
            'I' | 'L' => '1',
            'O' => '0',
            other => other,
        };
        let code: String =
            typed.trim().chars().filter(|symbol| *symbol != '-').map(canonical).collect();
        (code.len() == LENGTH && code.bytes().all(|byte| SYMBOLS.contains(&byte)))
            .then_some(Self(code))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for InteractionCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (head, tail) = self.0.split_at(LENGTH / 2);
        write!(f, "{head}-{tail}")
    }
}
