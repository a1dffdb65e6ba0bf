//! Passes values to a thread by key. A newer value for a key replaces an older one, so no more
//! values wait than there are keys.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The latest value for each key that the receiving thread has not yet taken.
pub struct LatestByKey<K, V> {
    pending: Mutex<HashMap<K, V>>,
    has_pending: Condvar,
}

impl<K: Eq + Hash, V> LatestByKey<K, V> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            pending: Mutex::default(),
            has_pending: Condvar::new(),
        })
    }

    /// Sets the value for `key`, and wakes the receiving thread.
    pub fn set(&self, key: K, value: V) {
        self.lock().insert(key, value);
        self.has_pending.notify_one();
    }

    /// Takes all pending values. If there are none it waits for one, but not past `deadline`.
    pub fn take(&self, deadline: Option<Instant>) -> HashMap<K, V> {
        let timeout = match deadline {
            Some(deadline) => deadline.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        };
        let (mut pending, _) = self
            .has_pending
            .wait_timeout_while(self.lock(), timeout, |pending| pending.is_empty())
            .unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut pending)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<K, V>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_value_for_each_key_waits() {
        let latest = LatestByKey::new();
        for number in 0..1000 {
            latest.set(number % 2, number);
        }
        assert_eq!(latest.take(None), HashMap::from([(0, 998), (1, 999)]));
        assert!(latest.take(Some(Instant::now())).is_empty());
    }
}
