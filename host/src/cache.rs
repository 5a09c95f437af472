//! A shared cache that drops what was used least lately, to stay within a weight in bytes.

use std::borrow::Borrow;
use std::hash::Hash;

use lru::LruCache;
use parking_lot::Mutex;

pub struct Cache<K, V> {
    capacity: usize,
    inner: Mutex<Inner<K, V>>,
}

struct Inner<K, V> {
    entries: LruCache<K, (V, usize)>,
    weight: usize,
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, inner: Mutex::new(Inner { entries: LruCache::unbounded(), weight: 0 }) }
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
        V: Clone,
    {
        self.inner.lock().entries.get(key).map(|(value, _)| value.clone())
    }

    /// The newest entry always stays, even if it alone is too heavy.
    pub fn insert(&self, key: K, value: V, weight: usize) {
        // Declared first, so that they are dropped after the lock is released.
        let mut evicted = Vec::new();
        let mut inner = self.inner.lock();
        evicted.extend(inner.entries.put(key, (value, weight)));
        inner.weight = inner.weight + weight - evicted.first().map_or(0, |(_, old)| *old);
        while inner.weight > self.capacity && inner.entries.len() > 1 {
            let Some((_, entry)) = inner.entries.pop_lru() else { break };
            inner.weight -= entry.1;
            evicted.push(entry);
        }
    }

    pub fn remove<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let mut inner = self.inner.lock();
        let (value, weight) = inner.entries.pop(key)?;
        inner.weight -= weight;
        Some(value)
    }

    pub fn retain(&self, keep: impl Fn(&V) -> bool)
    where
        K: Clone,
    {
        let unwanted: Vec<K> = (self.inner.lock().entries.iter())
            .filter(|(_, (value, _))| !keep(value))
            .map(|(key, _)| key.clone())
            .collect();
        unwanted.iter().for_each(|key| drop(self.remove(key)));
    }

    #[cfg(test)]
    fn weight(&self) -> usize {
        self.inner.lock().weight
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_lately_used_goes_first() {
        let cache = Cache::new(10);
        cache.insert("a", 1, 4);
        cache.insert("b", 2, 4);
        cache.insert("a", 3, 5);
        assert_eq!(cache.get("b"), Some(2));
        cache.insert("c", 4, 4);
        assert_eq!((cache.get("a"), cache.get("b"), cache.weight()), (None, Some(2), 8));
        cache.insert("d", 5, 11);
        assert_eq!((cache.get("d"), cache.weight()), (Some(5), 11));
    }
}
