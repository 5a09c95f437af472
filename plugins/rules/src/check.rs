//! The entries of `when` and `unless`.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use steward_sdk::Value;

use crate::pattern::{self, fold};
use crate::truth::Truth;
use crate::view::{Leaf, Path, View};

/// From here on, a double no longer tells neighbouring integers apart.
const MAX_EXACT: f64 = 9_007_199_254_740_992.0;

#[derive(Serialize, Deserialize)]
pub struct Check {
    pub path: Path,
    pub tests: Vec<Test>,
    /// One item of a list is enough.
    pub any: bool,
    /// The result where there is no value; unknown if `None`.
    pub if_missing: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub enum Test {
    Present(bool),
    Is(Literals),
    Not(Literals),
    Above(Operand),
    AtLeast(Operand),
    Below(Operand),
    AtMost(Operand),
    SameAs(Path),
    AddressesIn(Path),
    OnlyKeys(Vec<String>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Literals {
    pub patterns: Vec<String>,
    pub numbers: Vec<f64>,
    pub booleans: Vec<bool>,
}

#[derive(Serialize, Deserialize)]
pub enum Operand {
    Number(f64),
    At(Path),
}

pub fn all(checks: &[Check], view: &View<'_>) -> Truth {
    Truth::all(checks.iter().map(|check| check.holds(view)))
}

impl Check {
    fn holds(&self, view: &View<'_>) -> Truth {
        let items = view.leaves(&self.path).into_iter().map(|leaf| match leaf {
            Leaf::Value(value) => Truth::all(self.tests.iter().map(|test| test.holds(value, view))),
            Leaf::Missing => self.if_missing.into(),
            Leaf::Unreadable => Truth::Unknown,
        });
        if self.any { Truth::any(items) } else { Truth::unanimous(items) }
    }
}

impl Test {
    fn holds(&self, value: &Value, view: &View<'_>) -> Truth {
        let compared = |operand: &Operand, accept: fn(Ordering) -> bool| {
            let bound = match operand {
                Operand::Number(number) => Some(*number),
                Operand::At(path) => view.single(path).and_then(Value::as_f64),
            };
            value.as_f64().zip(bound).and_then(|(a, b)| compare(a, b)).map(accept).into()
        };
        match self {
            Self::Present(wanted) => (*wanted).into(),
            Self::Is(literals) => literals.include(value),
            Self::Not(literals) => !literals.include(value),
            Self::Above(operand) => compared(operand, Ordering::is_gt),
            Self::AtLeast(operand) => compared(operand, Ordering::is_ge),
            Self::Below(operand) => compared(operand, Ordering::is_lt),
            Self::AtMost(operand) => compared(operand, Ordering::is_le),
            Self::SameAs(path) => {
                Truth::any(view.leaves(path).into_iter().map(|leaf| match leaf {
                    Leaf::Value(other) => same(value, other),
                    Leaf::Missing | Leaf::Unreadable => Truth::Unknown,
                }))
            }
            Self::AddressesIn(path) => addresses_in(value, &view.leaves(path)),
            Self::OnlyKeys(keys) => {
                value.as_object().map(|members| members.keys().all(|key| keys.contains(key))).into()
            }
        }
    }
}

impl Literals {
    fn include(&self, value: &Value) -> Truth {
        match value {
            Value::String(text) if self.patterns.iter().any(|pattern| pattern.contains('@')) => {
                // Otherwise `*@acme.example` would match `eve@evil.example, bob@acme.example`.
                Truth::unanimous(pattern::recipients(text).map(|address| {
                    address.map_or(Truth::Unknown, |address| {
                        pattern::matches_any(&self.patterns, &address)
                    })
                }))
            }
            Value::String(text) if !self.patterns.is_empty() => {
                pattern::matches_any(&self.patterns, text)
            }
            Value::Number(number) if !self.numbers.is_empty() => {
                Truth::any(self.numbers.iter().map(|&b| {
                    number.as_f64().and_then(|a| compare(a, b)).map(Ordering::is_eq).into()
                }))
            }
            Value::Bool(boolean) if !self.booleans.is_empty() => {
                self.booleans.contains(boolean).into()
            }
            _ => Truth::Unknown,
        }
    }
}

fn compare(a: f64, b: f64) -> Option<Ordering> {
    a.partial_cmp(&b).filter(|order| order.is_ne() || a.abs() < MAX_EXACT)
}

fn same(a: &Value, b: &Value) -> Truth {
    match (a, b) {
        _ if a == b => Truth::Yes,
        (Value::String(a), Value::String(b)) if fold(a) != fold(b) => Truth::No,
        (Value::Number(a), Value::Number(b)) => {
            a.as_f64().zip(b.as_f64()).and_then(|(a, b)| compare(a, b)).map(Ordering::is_eq).into()
        }
        (Value::Bool(_), Value::Bool(_)) => Truth::No,
        _ => Truth::Unknown,
    }
}

fn addresses_in(text: &Value, leaves: &[Leaf<'_>]) -> Truth {
    let Some(text) = text.as_str() else {
        return Truth::Unknown;
    };
    let mut listed = std::collections::BTreeSet::new();
    let mut unlisted = Truth::No;
    for leaf in leaves {
        match leaf {
            Leaf::Value(Value::String(field)) => listed.extend(pattern::mentioned_addresses(field)),
            _ => unlisted = Truth::Unknown,
        }
    }
    let all_listed = pattern::mentioned_addresses(text).all(|address| listed.contains(&address));
    if all_listed { Truth::Yes } else { unlisted }
}
