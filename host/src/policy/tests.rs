//! Seeded properties of checking and combining.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::protocol::decision_body;

const NOW: Timestamp = 1000;
const ASKED_FOR: [&str; 3] = ["a", "b", "c"];
const LEFT: RoundsLeft = RoundsLeft { clarifications: 1, in_all: 1 };
const CASES: usize = 10_000;

fn tool(name: String) -> Tool {
    Tool { name, description: String::new() }
}

fn any_request(random: &mut Rng) -> Request {
    let names = || ASKED_FOR.map(String::from).to_vec();
    let resource = "https://files.example".to_owned();
    let act = match random.u8(..6) {
        0 => Act::Update("More.".into()),
        1 => Act::PersonToken { resource },
        2 | 3 => {
            let tools = names().into_iter().map(tool).collect();
            Act::Proposal(Terms { description: "A trip.".into(), tools, resources: names() })
        }
        _ => Act::AuthToken(AuthToken {
            resource,
            scopes: names(),
            budget: None,
            r3: None,
            r3_missing: random.u8(..6) == 0,
            justification: None,
        }),
    };
    let person = Person {
        issuer: "ps".into(),
        subject: "sub".into(),
        tenant: None,
        attributes: EMPTY_OBJECT.into(),
    };
    let (mission, tokens, rounds, extra) = Default::default();
    Request {
        sdi: "sdi".into(),
        issued_at: NOW,
        now: NOW,
        person,
        agent: "agent".into(),
        mission,
        act,
        tokens,
        rounds,
        extra,
    }
}

/// Mostly a part of what was asked for; now and then more, or a repeat, or a blank.
fn any_names(random: &mut Rng) -> Vec<String> {
    let mut names: Vec<_> = ASKED_FOR.into_iter().filter(|_| random.u8(..4) > 0).collect();
    names.extend(random.choice(["a", "z", ""]).filter(|_| random.u8(..8) == 0));
    names.into_iter().map(String::from).collect()
}

fn any_text(random: &mut Rng) -> String {
    random.choice(["One.", "Two.", "Three.", " "]).unwrap().into()
}

fn any_grant(random: &mut Rng) -> Grant {
    let mut grant = Grant::default();
    match random.u8(..4) {
        0 => grant.scopes = Some(any_names(random)),
        1 => {
            grant.description = random.bool().then(|| any_text(random));
            grant.tools = any_names(random).into_iter().map(tool).collect();
            grant.resources = any_names(random);
        }
        _ => {}
    }
    grant.expires_at =
        random.choice([NOW, NOW + 1, NOW + 9, u64::MAX]).filter(|_| random.u8(..3) == 0);
    grant
}

fn any_verdict(random: &mut Rng) -> Verdict {
    match random.u8(..12) {
        0 => Verdict::Deny { reason: random.bool().then(|| any_text(random)) },
        1 => Verdict::Open(Interlude::Wait { seconds: random.u32(..3) }),
        2..=5 => {
            let choice =
                |covers| Choice { covers, label: "Such acts".into(), reach: Reach::Always };
            Verdict::Ask(Ask {
                summary: any_text(random),
                recommendation: random
                    .choice([None, Some(Answer::Allow), Some(Answer::Deny)])
                    .unwrap(),
                grant: any_grant(random),
                choices: random.bool().then(|| any_names(random).into_iter().map(choice).collect()),
            })
        }
        _ => Verdict::Allow(any_grant(random)),
    }
}

struct Case {
    request: Request,
    /// The decider's first, each with whether it stands in for a fault.
    verdicts: Vec<(Verdict, bool)>,
    memory: Memory,
}

impl Case {
    fn any(random: &mut Rng) -> Self {
        let (request, mut memory) = (any_request(random), Memory::default());
        for id in 0..random.i64(0..3) {
            let answer = if random.u8(..5) == 0 { Answer::Deny } else { Answer::Allow };
            let value = random.choice(["always", "a", "b"]).unwrap().into();
            let offer = Offer { value, label: "Such acts".into(), reach: Reach::Always };
            memory.insert(Remembered::new((id, NOW), answer, "binding", &offer, &request));
        }
        let mut case = Self { request, verdicts: Vec::new(), memory };
        (0..random.u8(1..4)).for_each(|_| case.add_binding(random));
        case
    }

    fn add_binding(&mut self, random: &mut Rng) {
        // Most random verdicts are illegal, and faults alone would test little.
        let tries = std::iter::repeat_with(|| any_verdict(random)).take(4);
        let legal =
            tries.into_iter().find(|verdict| check(verdict, &self.request.act, LEFT).is_ok());
        let on_fault = random.choice([OnFault::Ask, OnFault::Deny]).unwrap();
        self.verdicts.push(legal.map_or((on_fault.verdict(), true), |verdict| (verdict, false)));
    }

    /// None while a round is open.
    fn ruling(&self) -> Option<Ruling> {
        let opinions: Vec<_> = (0..)
            .zip(&self.verdicts)
            .map(|(revision, (verdict, faulted))| Opinion {
                binding: "binding",
                revision,
                verdict,
                faulted: *faulted,
            })
            .collect();
        match combine(&self.request, opinions[0], &opinions[1..], &self.memory) {
            Combined::Closed(closing) => Some(closing.ruling),
            Combined::Open { .. } => None,
        }
    }
}

/// All that a grant lets the agent have, and until when.
fn extent(grant: &Grant) -> (BTreeSet<(&'static str, &str)>, Timestamp) {
    let scopes = grant
        .scopes
        .as_ref()
        .map_or(ASKED_FOR.to_vec(), |kept| kept.iter().map(String::as_str).collect());
    let names = (scopes.into_iter().map(|scope| ("scope", scope)))
        .chain(grant.tools.iter().map(|tool| ("tool", tool.name.as_str())))
        .chain(grant.resources.iter().map(|resource| ("resource", resource.as_str())));
    (names.collect(), grant.expires_at.unwrap_or(u64::MAX))
}

#[test]
fn adding_a_guardrail_never_widens_the_outcome() {
    let (mut random, mut narrowed) = (Rng::with_seed(7), 0);
    for _ in 0..CASES {
        let mut case = Case::any(&mut random);
        let before = case.ruling();
        case.add_binding(&mut random);
        let (before, after) = match (before, case.ruling()) {
            (_, None | Some(Ruling::Deny { .. })) => continue,
            (
                Some(Ruling::Allow(before)),
                Some(Ruling::Allow(after) | Ruling::Ask { grant: after, .. }),
            ) => (before, after),
            (
                Some(Ruling::Ask { grant: before, offers: offered, .. }),
                Some(Ruling::Ask { grant: after, offers, .. }),
            ) => {
                assert!(offers.iter().all(|offer| offered.contains(offer)));
                (before, after)
            }
            widened => panic!("{widened:?} from {:?}", case.verdicts),
        };
        let ((had, until), (has, now_until)) = (extent(&before), extent(&after));
        assert!(has.is_subset(&had) && now_until <= until, "{:?}", case.verdicts);
        assert_eq!(before.description, after.description);
        narrowed += usize::from(before != after);
    }
    assert!(narrowed > 100, "{narrowed}");
}

#[test]
fn a_fault_never_allows_and_offers_nothing_to_remember() {
    let mut random = Rng::with_seed(8);
    for _ in 0..CASES {
        let mut case = Case::any(&mut random);
        let on_fault = random.choice([OnFault::Ask, OnFault::Deny]).unwrap();
        *random.choice(case.verdicts.iter_mut()).unwrap() = (on_fault.verdict(), true);
        match case.ruling() {
            Some(Ruling::Deny { .. }) => {}
            Some(Ruling::Ask { offers, .. }) => {
                assert_eq!((on_fault, offers), (OnFault::Ask, Vec::new()))
            }
            other => assert_eq!((on_fault, other), (OnFault::Ask, None)),
        }
    }
}

fn has_no_blank(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(items) => {
            let distinct: BTreeSet<_> = items.iter().map(Value::to_string).collect();
            !items.is_empty() && distinct.len() == items.len() && items.iter().all(has_no_blank)
        }
        Value::Object(members) => members.values().all(has_no_blank),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

#[test]
fn every_decision_stays_within_its_request_and_is_one_that_person_servers_take() {
    let (mut random, mut seen) = (Rng::with_seed(9), BTreeSet::new());
    for _ in 0..CASES {
        let case = Case::any(&mut random);
        let Some(ruling) = case.ruling() else { continue };
        if let Some((names, until)) = ruling.grant().map(extent) {
            assert!(until > NOW && names.iter().all(|(_, name)| ASKED_FOR.contains(name)));
        }
        let body: Value =
            serde_json::from_str(&decision_body("sdi", &case.request.act, &ruling)).unwrap();
        assert!(has_no_blank(&body), "{body}");
        let taken = match (ruling.name(), case.request.act.name()) {
            ("deny", _) => "reason",
            ("ask", "proposal") => "summary recommendation apply_options proposed",
            ("ask", _) => "summary recommendation apply_options",
            (_, "proposal") => "description approved_tools approved_resources expires_at",
            (_, "auth_token") => "scope exp",
            (_, "person_token") => "exp",
            _ => "",
        };
        for member in body.as_object().unwrap().keys() {
            assert!(
                taken.split(' ').chain(["sdi", "decision"]).any(|name| name == member),
                "{body}"
            );
            seen.insert(member.clone());
        }
    }
    assert_eq!(seen.len(), 13, "{seen:?}");
}

#[test]
fn each_list_and_name_in_a_verdict_has_its_limit() {
    let numbered = |count: usize| (0..count).map(|number| number.to_string()).collect::<Vec<_>>();
    let act = Act::Proposal(Terms { resources: numbered(200), ..Terms::default() });
    let asking = |covers: Vec<String>| {
        let choices: Vec<_> = covers
            .iter()
            .map(|covers| json!({ "covers": covers, "label": "L", "reach": "always" }))
            .collect();
        json!({ "ask": { "summary": "S", "grant": {}, "choices": choices } })
    };
    let cases: [(usize, &dyn Fn(usize) -> Value); 7] = [
        (128, &|count| json!({ "allow": { "resources": numbered(count) } })),
        (31, &|count| asking(numbered(count))),
        (255, &|bytes| asking(vec!["c".repeat(bytes)])),
        (
            32,
            &|count| json!({ "clarify": { "question": "Q", "options": numbered(count), "timeout_seconds": 1 } }),
        ),
        (
            128,
            &|bytes| json!({ "review": { "queue": "q".repeat(bytes), "note": "", "timeout_seconds": 1 } }),
        ),
        (7 * 24 * 3600, &|seconds| json!({ "wait": { "seconds": seconds } })),
        (64 << 10, &|bytes| json!({ "deny": { "reason": "r".repeat(bytes) } })),
    ];
    for (most, verdict) in cases {
        let is_legal =
            |size| check(&serde_json::from_value(verdict(size)).unwrap(), &act, LEFT).is_ok();
        assert!(is_legal(most) && !is_legal(most + 1), "{}", verdict(1));
    }
}
