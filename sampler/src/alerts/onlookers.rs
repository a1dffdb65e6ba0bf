//! Counts the dashboards that their user is looking at.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Clone, Default)]
pub struct Onlookers(Arc<AtomicUsize>);

/// It is counted until it is dropped.
pub struct Onlooker(Arc<AtomicUsize>);

impl Onlookers {
    pub fn add(&self) -> Onlooker {
        self.0.fetch_add(1, Ordering::Relaxed);
        Onlooker(self.0.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 0
    }
}

impl Drop for Onlooker {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
