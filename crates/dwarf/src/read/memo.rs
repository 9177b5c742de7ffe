//! A map whose values are each computed once, and then lent for as long as the map lives.

use std::hash::Hash;
use std::sync::OnceLock;

use elsa::sync::FrozenMap;

pub struct Memo<K, V>(FrozenMap<K, Box<OnceLock<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(FrozenMap::new())
    }
}

impl<K: Eq + Hash, V> Memo<K, V> {
    /// Threads that want other keys do not wait for `compute`.
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> &V {
        self.0.get(&key).unwrap_or_else(|| self.0.insert(key, Box::default())).get_or_init(compute)
    }
}
