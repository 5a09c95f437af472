//! The gauges: open acts, and bindings that are behind.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::Supervisor;
use super::fold::Stuck;
use crate::metrics::Levels;
use crate::store::{Revision, Scope};

/// A scrape must succeed when the database hangs, which is when it is needed most.
const COUNT_WITHIN: Duration = Duration::from_secs(3);

/// By scope, revision and person. An entry counts for as long as the stuck fold is in memory.
#[derive(Default)]
pub(super) struct Behind(Mutex<HashMap<(Scope, i64, i64), Weak<Stuck>>>);

impl Behind {
    pub fn note(&self, revision: &Revision, person: i64, stuck: &Arc<Stuck>) {
        let mut all = self.0.lock();
        // Nobody need ever scrape, so the dead are also cleared before the map grows.
        if all.len() == all.capacity() {
            all.retain(|_, stuck| stuck.strong_count() > 0);
        }
        all.insert((revision.content.scope, revision.id, person), Arc::downgrade(stuck));
    }

    fn revisions(&self) -> HashSet<(Scope, i64)> {
        let mut all = self.0.lock();
        all.retain(|_, stuck| stuck.strong_count() > 0);
        all.keys().map(|(scope, revision, _)| (*scope, *revision)).collect()
    }
}

impl Supervisor {
    pub async fn levels(&self) -> Levels {
        let open = tokio::time::timeout(COUNT_WITHIN, self.store.count_open_acts()).await;
        let (behind, catalog) = (self.behind.revisions(), self.catalog.read());
        let is_bound = |(scope, revision): &(Scope, i64)| {
            catalog.bound(*scope).any(|(.., id)| id == *revision)
        };
        Levels {
            pending_acts: open.ok().and_then(Result::ok),
            bindings_behind: behind.into_iter().filter(is_bound).count() as u64,
            is_healthy: self.is_healthy(),
        }
    }
}
