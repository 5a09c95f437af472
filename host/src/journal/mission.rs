//! A mission through its life, so that it can be shown as it stood at any entry.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::policy::{Mission, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MissionRecord {
    pub s256: String,
    /// The entry that first named it.
    pub seq: i64,
    /// As approved. None if its end was reported first.
    pub approved: Option<Arc<Mission>>,
    pub updates: Vec<Update>,
    /// The reason it ended.
    pub ended: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Update {
    pub sdi: String,
    pub description: String,
    pub accepted_seq: i64,
    /// Set when our allow came too late and the person then refused it.
    pub withdrawn_seq: Option<i64>,
}

impl MissionRecord {
    pub fn new(s256: &str, seq: i64, approved: Option<Arc<Mission>>) -> Self {
        Self { s256: s256.to_owned(), seq, approved, updates: Vec::new(), ended: None }
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        self.approved.as_ref()?.expires_at
    }

    /// The mission with the updates that stood just before the entry `seq`.
    pub fn as_of(&self, seq: i64) -> Option<Arc<Mission>> {
        let mut mission = Arc::clone(self.approved.as_ref()?);
        for update in &self.updates {
            if update.accepted_seq < seq && update.withdrawn_seq.is_none_or(|at| at >= seq) {
                Arc::make_mut(&mut mission).updates.push(update.description.clone());
            }
        }
        Some(mission)
    }

    /// The record after the last word on an update, if that changes it.
    pub fn with_update(
        &self,
        sdi: &str,
        description: &str,
        accepted: bool,
        seq: i64,
    ) -> Option<Self> {
        let mut changed = self.clone();
        match (changed.updates.iter_mut().find(|update| update.sdi == sdi), accepted) {
            (None, true) => changed.updates.push(Update {
                sdi: sdi.to_owned(),
                description: description.to_owned(),
                accepted_seq: seq,
                withdrawn_seq: None,
            }),
            (Some(update), false) => update.withdrawn_seq = Some(seq),
            (None, false) | (Some(_), true) => return None,
        }
        Some(changed)
    }

    pub fn size(&self) -> usize {
        let updates: usize = self.updates.iter().map(|update| update.description.len()).sum();
        updates + self.approved.as_ref().map_or(0, |mission| mission.size())
    }
}
