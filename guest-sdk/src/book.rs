//! The stored form of a ledger: bounded, and never less than what was really spent.

use serde::{Deserialize, Serialize};

use crate::{Amount, Timestamp, Total};

/// How many closed and open acts are kept one by one. Older ones are merged into slices of time.
const MAX_CLOSED: usize = 32;
const MAX_OPEN: usize = 64;
/// A merged act leaves the window late by at most this fraction of it.
const SLICES: u64 = 64;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// Put to the person.
    Open,
    Allowed,
    /// Answered by the person, which no later fact changes.
    Resolved,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    /// A digest of the `sdi`; `None` for what an event reported.
    pub act: Option<u64>,
    /// A digest of the action, until an audit record has been paired with this entry.
    pub unaudited: Option<u64>,
    pub at: Timestamp,
    pub stage: Stage,
    pub cost: Cost,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub known: Amount,
    pub unknown: bool,
    pub unseen: bool,
}

impl Cost {
    fn plus(self, other: Self) -> Self {
        Self {
            known: self.known + other.known,
            unknown: self.unknown || other.unknown,
            unseen: self.unseen || other.unseen,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Book {
    pub entries: Vec<Entry>,
    /// By the end of their slice.
    merged: Vec<(Timestamp, Cost)>,
    /// Of the mission, which not every fact states.
    pub expires_at: Option<Timestamp>,
}

impl Book {
    fn costs(&self) -> impl Iterator<Item = (Timestamp, Cost)> {
        self.entries.iter().map(|entry| (entry.at, entry.cost)).chain(self.merged.iter().copied())
    }

    pub fn total(&self, now: Timestamp, window: Option<u64>) -> Total {
        let current = self.costs().filter(|&(at, _)| is_current(at, now, window));
        let Cost { known, unknown, unseen } =
            current.fold(Cost::default(), |sum, (_, cost)| sum.plus(cost));
        Total { known, unknown, unseen }
    }

    pub fn latest(&self) -> Option<Timestamp> {
        self.costs().map(|(at, _)| at).max()
    }

    /// Counts an audit record, unless it reports a permission that is already counted.
    pub fn audit(&mut self, action: u64, at: Timestamp, cost: Cost) {
        let requested = self
            .entries
            .iter_mut()
            .filter(|entry| entry.unaudited == Some(action))
            .min_by_key(|entry| entry.cost != cost);
        match requested {
            Some(entry) => {
                entry.unaudited = None;
                entry.stage = Stage::Resolved;
                entry.cost.known = entry.cost.known.max(cost.known);
            }
            None => self.add(at, cost),
        }
    }

    pub fn add(&mut self, at: Timestamp, cost: Cost) {
        self.entries.push(Entry { act: None, unaudited: None, at, stage: Stage::Resolved, cost });
    }

    /// Drops what has left the window by `now`, and merges what is past the bounds.
    pub fn tidy(&mut self, now: Timestamp, window: Option<u64>) {
        self.entries.retain(|entry| is_current(entry.at, now, window));
        self.merged.retain(|&(at, _)| is_current(at, now, window));
        for (open, most) in [(true, MAX_OPEN), (false, MAX_CLOSED)] {
            let alike = |entry: &Entry| (entry.stage == Stage::Open) == open;
            if self.entries.iter().filter(|entry| alike(entry)).count() > most
                && let Some(oldest) = self.entries.iter().position(alike)
            {
                let entry = self.entries.remove(oldest);
                self.merge(&entry, window);
            }
        }
    }

    fn merge(&mut self, entry: &Entry, window: Option<u64>) {
        let end = window.map_or(0, |window| {
            let slice = window.div_ceil(SLICES).max(1);
            entry.at.div_ceil(slice).saturating_mul(slice)
        });
        match self.merged.iter_mut().find(|(at, _)| *at == end) {
            Some((_, cost)) => *cost = cost.plus(entry.cost),
            None => self.merged.push((end, entry.cost)),
        }
    }
}

fn is_current(at: Timestamp, now: Timestamp, window: Option<u64>) -> bool {
    window.is_none_or(|window| at.saturating_add(window) > now)
}

/// FNV-1a. It keeps entries small; an `sdi` is the person server's choice, not the agent's.
pub(crate) fn digest(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
