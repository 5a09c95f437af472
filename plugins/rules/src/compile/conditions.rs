//! Reads the conditions on one act.

use steward_sdk::{Request, Result, Value};

use super::field::{Field, Table};
use crate::check::{Check, Literals, Operand, Test};
use crate::hours::{DAY_SECONDS, Hours, Zone, time_zone};
use crate::rule::{Acts, Conditions};
use crate::view::Path;

pub const KEYS: &[&str] = &[
    "act",
    "action",
    "resource",
    "agent",
    "scope",
    "operation",
    "mission",
    "when",
    "unless",
    "hours",
    "outside_hours",
];
const TESTS: &[&str] = &[
    "is",
    "not",
    "any",
    "above",
    "at_least",
    "below",
    "at_most",
    "same_as",
    "addresses_in",
    "only_keys",
    "present",
    "if_missing",
];

pub fn conditions(table: &Table<'_>) -> Result<Conditions> {
    let patterns = |key| table.optional(key, Field::texts).map(Option::unwrap_or_default);
    let checks = |key| table.optional(key, checks).map(Option::unwrap_or_default);
    let mut conditions = Conditions {
        acts: table.optional("act", acts)?.unwrap_or(Acts::ALL),
        action: patterns("action")?,
        resource: patterns("resource")?,
        agent: patterns("agent")?,
        scope: patterns("scope")?,
        operation: patterns("operation")?,
        mission: table.optional("mission", Field::boolean)?,
        when: checks("when")?,
        unless: checks("unless")?,
        hours: table.optional("hours", hours)?,
        outside_hours: table.optional("outside_hours", hours)?,
    };
    if conditions
        .resource
        .iter()
        .any(|pattern| !pattern.contains("://") && !pattern.starts_with('*'))
    {
        return Err(table
            .error("resource", "a resource starts with its scheme, as in `https://mail.example`"));
    }
    if conditions.scope.iter().any(|pattern| pattern.contains(' ')) {
        return Err(table.error("scope", "a scope has no spaces; write several as a list"));
    }
    for (key, member) in
        [("action", "action"), ("resource", "resource"), ("scope", "scopes"), ("operation", "r3")]
    {
        if table.get(key).is_some() {
            restrict(&mut conditions.acts, acts_with(member), table, key)?;
        }
    }
    for check in &conditions.when {
        restrict(&mut conditions.acts, acts_with(&check.path.root), table, "when")?;
    }
    // An exception that an act cannot meet leaves the rule in force for it.
    for check in &conditions.unless {
        restrict(&mut conditions.acts.clone(), acts_with(&check.path.root), table, "unless")?;
    }
    Ok(conditions)
}

/// Limits a rule to the acts that a key makes sense for. A rule left with none is a mistake.
pub fn restrict(acts: &mut Acts, to: &[&str], table: &Table<'_>, key: &str) -> Result<()> {
    if !acts.any_of(to) {
        let problem =
            format_args!("applies only to {}, which the rule's other keys exclude", to.join(", "));
        return Err(table.error(key, problem));
    }
    *acts = acts.within(to);
    Ok(())
}

pub fn acts_with(member: &str) -> &'static [&'static str] {
    match member {
        "action" | "parameters" => &["permission"],
        "resource" => Acts::TOKENS,
        "scopes" | "budget" | "r3" | "justification" => &["auth_token"],
        "tools" | "resources" => &["proposal"],
        "description" => &["proposal", "update", "completion", "permission"],
        _ => &Acts::NAMES,
    }
}

fn acts(field: Field<'_>) -> Result<Acts> {
    let words: Vec<_> =
        Acts::NAMES.into_iter().filter(|&name| name != "other").map(|name| (name, name)).collect();
    Ok(Acts::of(&field.non_empty_list(|item| item.word(&words))?))
}

pub fn path(field: Field<'_>) -> Result<Path> {
    parse_path(field.value.as_str().ok_or_else(|| field.expected("a path"))?, &field)
}

fn parse_path(text: &str, field: &Field<'_>) -> Result<Path> {
    let escaped = text.replace("\\.", "\0");
    let mut parts = escaped.split('.').map(|part| part.replace('\0', "."));
    let path = Path { root: parts.next().unwrap_or_default(), keys: parts.collect() };
    let known = |name: &str, names: &[&str]| match names.contains(&name) {
        true => Ok(()),
        false => Err(field
            .error(format_args!("`{name}` in path `{text}` is not one of {}", names.join(", ")))),
    };
    known(&path.root, Request::MEMBERS)?;
    if path.keys.iter().any(|key| key.is_empty() || key.contains(['[', '*'])) {
        return Err(field.error(format_args!(
            "path `{text}` must be keys joined by dots; it passes through lists by itself"
        )));
    }
    let Some(first) = path.keys.first() else {
        return Ok(path);
    };
    match path.root.as_str() {
        "parameters" | "r3" | "extra" => {}
        "person" => known(first, &["issuer", "subject", "tenant", "attributes"])?,
        "mission" => known(
            first,
            &["s256", "agent", "description", "tools", "resources", "expires_at", "updates"],
        )?,
        "budget" => known(first, &["amount", "unit", "decimals"])?,
        "rounds" => known(
            first,
            &["kind", "question", "reply", "queue", "reviewer", "answer", "note", "seconds"],
        )?,
        "tokens" => known(
            first,
            &[
                "agent_token",
                "resource_token",
                "presented_token",
                "upstream_token",
                "subagent_token",
            ],
        )?,
        root => return Err(field.error(format_args!("`{root}` has no member `{first}`"))),
    }
    Ok(path)
}

pub fn checks(field: Field<'_>) -> Result<Vec<Check>> {
    let entries = field.entries()?;
    if entries.is_empty() {
        return Err(field.error("the table is empty"));
    }
    entries.into_iter().map(|(path, field)| check(parse_path(path, &field)?, field)).collect()
}

fn check(path: Path, field: Field<'_>) -> Result<Check> {
    let Value::Object(members) = field.value else {
        return Ok(Check {
            path,
            tests: vec![Test::Is(literals(field)?)],
            any: false,
            if_missing: None,
        });
    };
    // TOML reads an unquoted dotted key as nested tables, in which a misspelt test would be a path.
    if let Some(key) =
        members.keys().find(|key| path.keys.is_empty() && !TESTS.contains(&key.as_str()))
    {
        return Err(field.error(format_args!(
            "`{key}` is not a test; write a path in quotes, as \"{}.{key}\"",
            path.root
        )));
    }
    let table = field.table(&[TESTS])?;
    let present = table.optional("present", Field::boolean)?;
    let tests = [
        present.map(Test::Present),
        table.optional("is", literals)?.map(Test::Is),
        table.optional("any", literals)?.map(Test::Is),
        table.optional("not", literals)?.map(Test::Not),
        table.optional("above", operand)?.map(Test::Above),
        table.optional("at_least", operand)?.map(Test::AtLeast),
        table.optional("below", operand)?.map(Test::Below),
        table.optional("at_most", operand)?.map(Test::AtMost),
        table.optional("same_as", self::path)?.map(Test::SameAs),
        table.optional("addresses_in", self::path)?.map(Test::AddressesIn),
        table.optional("only_keys", Field::texts)?.map(Test::OnlyKeys),
    ];
    let tests: Vec<Test> = tests.into_iter().flatten().collect();
    let if_missing = table.optional("if_missing", Field::boolean)?;
    if tests.is_empty() {
        return Err(table.field.error("has no test"));
    }
    if present.is_some() && if_missing.is_some() || present == Some(false) && tests.len() > 1 {
        return Err(table.error("present", "contradicts the other keys here"));
    }
    let if_missing = if_missing.or(present.map(|present| !present));
    Ok(Check { path, tests, any: table.get("any").is_some(), if_missing })
}

fn literals(field: Field<'_>) -> Result<Literals> {
    let mut literals = Literals::default();
    for item in field.non_empty_list(Ok)? {
        match item.value {
            Value::String(pattern) => literals.patterns.push(pattern.clone()),
            Value::Number(number) => literals.numbers.extend(number.as_f64()),
            Value::Bool(boolean) => literals.booleans.push(*boolean),
            _ => return Err(item.expected("text, a number, true or false")),
        }
    }
    Ok(literals)
}

fn operand(field: Field<'_>) -> Result<Operand> {
    match field.value.as_f64() {
        Some(number) => Ok(Operand::Number(number)),
        None if is_path(field.value) => path(field).map(Operand::At),
        None => Err(field.expected("a number without quotes, or a path")),
    }
}

pub fn is_path(value: &Value) -> bool {
    value
        .as_str()
        .and_then(|text| text.split('.').next())
        .is_some_and(|root| Request::MEMBERS.contains(&root))
}

fn hours(field: Field<'_>) -> Result<Hours> {
    let table = field.table(&[&["days", "from", "to", "zone"]])?;
    let hours = Hours {
        days: table.optional("days", days)?.unwrap_or(0x7f),
        from: table.optional("from", time)?.unwrap_or(0),
        to: table.optional("to", time)?.unwrap_or(DAY_SECONDS),
        zone: table.required("zone", |field| match field.value.as_str() {
            Some(name) if time_zone(name).is_some() => Ok(Zone::Named(name.into())),
            _ if is_path(field.value) => path(field).map(Zone::At),
            _ => Err(field.expected("a time zone such as \"Europe/Berlin\", or a path")),
        })?,
    };
    if hours.from == hours.to {
        return Err(table.error("to", "is the same as `from`"));
    }
    Ok(hours)
}

fn days(field: Field<'_>) -> Result<u8> {
    const NAMES: [&str; 7] =
        ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let day = |text: &str| {
        let text = text.trim().to_ascii_lowercase();
        NAMES.iter().position(|name| text.len() >= 3 && name.starts_with(&text))
    };
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let (first, last) = (day(first)?, day(last)?);
        Some((first..=first + (last + 7 - first) % 7).fold(0, |set: u8, day| set | 1 << (day % 7)))
    };
    let sets = field.non_empty_list(|item| {
        item.value
            .as_str()
            .and_then(range)
            .ok_or_else(|| item.expected("a day such as \"sat\", or a range such as \"mon-fri\""))
    })?;
    Ok(sets.into_iter().fold(0, |all, set| all | set))
}

fn time(field: Field<'_>) -> Result<u32> {
    let seconds = |text: &str| {
        let parts: Option<Vec<u8>> = text.split(':').map(|part| part.parse().ok()).collect();
        let (hour, minute, second) = match *parts?.as_slice() {
            [hour, minute] => (hour, minute, 0),
            [hour, minute, second] => (hour, minute, second),
            _ => return None,
        };
        let seconds = u32::from(hour) * 3600 + u32::from(minute) * 60 + u32::from(second);
        (minute < 60 && second < 60 && seconds <= DAY_SECONDS).then_some(seconds)
    };
    field.value.as_str().and_then(seconds).ok_or_else(|| field.expected("a time such as \"17:30\""))
}
