//! A lock for each key, which exists only while somebody holds it or waits for it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

pub struct KeyedLock<K>(Mutex<HashMap<K, Queue>>);

#[derive(Default)]
struct Queue {
    lock: Arc<tokio::sync::Mutex<()>>,
    members: usize,
}

pub struct KeyGuard<'a, K: Hash + Eq> {
    locks: &'a KeyedLock<K>,
    key: K,
    held: Option<OwnedMutexGuard<()>>,
}

impl<K> Default for KeyedLock<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq + Clone> KeyedLock<K> {
    /// Waiters are served in the order in which they came.
    pub async fn lock(&self, key: K) -> KeyGuard<'_, K> {
        let lock = {
            let mut queues = self.0.lock();
            let queue = queues.entry(key.clone()).or_default();
            queue.members += 1;
            Arc::clone(&queue.lock)
        };
        // Made before the wait, so that a cancelled waiter leaves the queue too.
        let mut guard = KeyGuard { locks: self, key, held: None };
        guard.held = Some(lock.lock_owned().await);
        guard
    }

    /// How many hold the key or wait for it.
    pub fn queued(&self, key: &K) -> usize {
        self.0.lock().get(key).map_or(0, |queue| queue.members)
    }
}

impl<K: Hash + Eq> KeyGuard<'_, K> {
    pub fn key(&self) -> &K {
        &self.key
    }
}

impl<K: Hash + Eq> Drop for KeyGuard<'_, K> {
    fn drop(&mut self) {
        self.held = None;
        let mut queues = self.locks.0.lock();
        if let Some(queue) = queues.get_mut(&self.key) {
            queue.members -= 1;
            if queue.members == 0 {
                queues.remove(&self.key);
            }
        }
    }
}
