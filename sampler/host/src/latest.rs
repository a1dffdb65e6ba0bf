//! Standing orders for a thread. A newer one for a key replaces an older, so no more wait than there are keys.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub struct Orders<K, V> {
    waiting: Mutex<HashMap<K, V>>,
    has_come: Condvar,
}

impl<K: Eq + Hash, V> Orders<K, V> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            waiting: Mutex::default(),
            has_come: Condvar::new(),
        })
    }

    pub fn give(&self, key: K, order: V) {
        self.waiting
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(key, order);
        self.has_come.notify_one();
    }

    /// Waits for some, but not past `until`.
    pub fn take(&self, until: Option<Instant>) -> HashMap<K, V> {
        let patience = until.map_or(Duration::MAX, |until| {
            until.saturating_duration_since(Instant::now())
        });
        let waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self
            .has_come
            .wait_timeout_while(waiting, patience, |waiting| waiting.is_empty());
        std::mem::take(&mut waited.unwrap_or_else(PoisonError::into_inner).0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_order_for_each_key_waits() {
        let orders = Orders::new();
        (0..1000).for_each(|number| orders.give(number % 2, number));
        assert_eq!(orders.take(None), HashMap::from([(0, 998), (1, 999)]));
        assert!(orders.take(Some(Instant::now())).is_empty());
    }
}
