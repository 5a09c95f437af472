//! Holds all that clients saw against the promises, and against the database.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

/// An event, or the action of a permission.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Event,
    Read,
    Delete,
    Share,
    Mail,
    Book,
    Pay,
}

impl Kind {
    fn may_end_in(self, decision: &str) -> bool {
        match self {
            Self::Event => false,
            Self::Read | Self::Mail | Self::Book => decision == "allow",
            Self::Delete => decision == "deny",
            Self::Share => decision == "ask",
            Self::Pay => matches!(decision, "allow" | "deny"),
        }
    }
}

/// One response, whose signature has been verified.
#[derive(Clone)]
pub struct Seen {
    /// The act's `sdi`, or the event's `id`.
    pub key: String,
    pub kind: Kind,
    pub person: usize,
    pub at_pending_url: bool,
    pub sent: Instant,
    pub received: Instant,
    pub status: u16,
    pub decision: String,
    pub body: String,
    pub signature: String,
    pub location: Option<String>,
    pub has_retry_after: bool,
}

/// A journal entry: its person, its number, its key as in [`Seen`], and a step's verdict.
pub type Recorded = (i64, i64, Option<String>, Option<String>);

pub const JOURNAL: &str =
    "SELECT person, seq, COALESCE(request_id, sdi), verdict FROM journal ORDER BY person, seq";

pub struct Evidence<'a> {
    pub history: &'a [Seen],
    pub journal: &'a [Recorded],
    /// How many payments each person may make.
    pub budget: u64,
    /// Only a database that fails excuses a 500.
    pub database_failed: bool,
}

/// The cases of each broken promise.
#[derive(Default)]
pub struct Findings(pub BTreeMap<&'static str, Vec<String>>);

impl Findings {
    fn require(&mut self, holds: bool, fault: &'static str, case: impl ToString) {
        if !holds {
            self.0.entry(fault).or_default().push(case.to_string());
        }
    }

    pub fn report(&self) -> String {
        let line = |(fault, cases): (_, &Vec<String>)| {
            format!("{fault}: {} cases, such as {}\n", cases.len(), cases[0])
        };
        self.0.iter().map(line).collect()
    }
}

impl Evidence<'_> {
    pub fn check(&self) -> Findings {
        let mut findings = Findings::default();
        let (mut entries, mut heads) = (HashMap::<&str, Vec<&str>>::new(), HashMap::new());
        for (person, seq, key, verdict) in self.journal {
            let before = heads.insert(person, *seq).unwrap_or(0);
            findings.require(*seq == before + 1, "a journal has a gap", person);
            if let Some(key) = key {
                entries.entry(key).or_default().push(verdict.as_deref().unwrap_or_default());
            }
        }

        let mut stories = BTreeMap::<&str, Vec<&Seen>>::new();
        for seen in self.history {
            match (seen.status, seen.kind) {
                (429, _) => findings.require(seen.has_retry_after, "no `Retry-After`", &seen.key),
                (500, _) => findings.require(self.database_failed, "a needless 500", &seen.key),
                (200..=202, _) => stories.entry(&seen.key).or_default().push(seen),
                (status, _) => findings.require(
                    false,
                    "a valid request was refused",
                    format!("{}: {status} {}", seen.key, seen.body),
                ),
            }
        }

        // By person: the payments that were answered, and those that were allowed.
        let mut payments = BTreeMap::<usize, (u64, u64)>::new();
        for (key, story) in &stories {
            let recorded = entries.get(key).map_or(&[][..], Vec::as_slice);
            if story[0].kind == Kind::Event {
                findings.require(!recorded.is_empty(), "an acknowledged event is lost", key);
                findings.require(recorded.len() < 2, "an event is recorded twice", key);
            } else {
                check_act(key, story, recorded, &mut findings);
            }
            if story[0].kind == Kind::Pay {
                let (all, allowed) = payments.entry(story[0].person).or_default();
                *all += 1;
                *allowed += u64::from(story.iter().any(|seen| seen.decision == "allow"));
            }
        }
        for (person, (all, allowed)) in payments {
            let case = format!("person {person}: {allowed} of {all}, budget {}", self.budget);
            findings.require(allowed <= self.budget, "a budget is overspent", &case);
            findings.require(allowed >= all.min(self.budget), "a budget counts too much", &case);
        }
        findings
    }
}

fn check_act(sdi: &str, story: &[&Seen], steps: &[&str], findings: &mut Findings) {
    let (decided, deferred): (Vec<&Seen>, Vec<&Seen>) =
        story.iter().partition(|seen| seen.status == 200);
    let closings: Vec<_> =
        steps.iter().filter(|step| matches!(**step, "allow" | "deny" | "ask")).collect();
    findings.require(closings.len() < 2, "an act is decided twice in the journal", sdi);

    let urls: HashSet<_> = deferred.iter().map(|seen| &seen.location).collect();
    findings.require(urls.len() < 2, "an act has two pending URLs", sdi);
    let is_kept = deferred.is_empty() || steps.len() > closings.len();
    findings.require(is_kept, "an acknowledged pending act is lost", sdi);

    let Some(first) = decided.iter().min_by_key(|seen| seen.received) else {
        return findings.require(false, "an act was never decided", sdi);
    };
    findings.require(!closings.is_empty(), "an acknowledged decision is lost", sdi);
    let is_as_sent = closings.iter().all(|closing| **closing == first.decision);
    findings.require(is_as_sent, "the journal holds another decision", sdi);
    findings.require(first.kind.may_end_in(&first.decision), "a wrong decision", &first.body);
    let is_one = decided.iter().all(|seen| seen.body == first.body);
    findings.require(is_one, "an act has two answers", sdi);
    // A signature covers the path and body that it answers.
    let signatures: HashSet<_> =
        decided.iter().filter(|seen| !seen.at_pending_url).map(|seen| &seen.signature).collect();
    findings.require(signatures.len() < 2, "a repeat got other signed bytes", sdi);
    let stays_closed = deferred.iter().all(|seen| seen.sent < first.received);
    findings.require(stays_closed, "a decided act was open again", sdi);
}

#[test]
fn each_broken_promise_is_found() {
    let start = Instant::now();
    let seen = |second: u64, key: &str, kind, status, decision: &str| Seen {
        key: key.into(),
        kind,
        person: 0,
        at_pending_url: false,
        sent: start + Duration::from_secs(second),
        received: start + Duration::from_secs(second + 1),
        status,
        decision: decision.into(),
        body: decision.into(),
        signature: String::new(),
        location: None,
        has_retry_after: false,
    };
    let history = vec![
        seen(0, "event", Kind::Event, 201, ""),
        seen(2, "mail", Kind::Mail, 202, ""),
        seen(4, "mail", Kind::Mail, 200, "allow"),
        seen(6, "first", Kind::Pay, 200, "allow"),
        seen(8, "second", Kind::Pay, 200, "deny"),
    ];
    let entries = [
        ("event", ""),
        ("mail", "wait"),
        ("mail", "allow"),
        ("first", "allow"),
        ("second", "deny"),
    ];
    let found = |history: &[Seen], entries: &[(&str, &str)], budget| {
        let journal = entries.iter().zip(1..);
        let journal: Vec<Recorded> = journal
            .map(|((key, verdict), seq)| (0, seq, Some((*key).into()), Some((*verdict).into())))
            .collect();
        let evidence = Evidence { history, journal: &journal, budget, database_failed: false };
        evidence.check().0.into_keys().collect::<Vec<_>>().join("; ")
    };
    assert_eq!(found(&history, &entries, 1), "");
    assert_eq!(found(&history, &entries, 0), "a budget is overspent");
    assert_eq!(found(&history, &entries, 2), "a budget counts too much");
    for (index, fault) in ["event", "pending act", "decision"].into_iter().enumerate() {
        let mut entries = entries.to_vec();
        entries.remove(index);
        assert_eq!(found(&history, &entries, 1), format!("an acknowledged {fault} is lost"));
    }
    for (more, fault) in [
        (seen(10, "first", Kind::Pay, 200, "deny"), "an act has two answers"),
        (seen(10, "mail", Kind::Mail, 202, ""), "a decided act was open again"),
        (seen(10, "mail", Kind::Mail, 404, ""), "a valid request was refused"),
        (seen(10, "mail", Kind::Mail, 429, ""), "no `Retry-After`"),
        (seen(10, "mail", Kind::Mail, 500, ""), "a needless 500"),
        (Seen { location: Some("x".into()), ..history[1].clone() }, "an act has two pending URLs"),
        (Seen { signature: "x".into(), ..history[2].clone() }, "a repeat got other signed bytes"),
    ] {
        assert_eq!(found(&[&history[..], &[more]].concat(), &entries, 1), fault);
    }
}
