//! Bounded queues between threads, whose depths can be read for `/metrics`.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, TrySendError};
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Queue {
    Watch,
    Alerts,
    History,
    Push,
}

static DEPTHS: [AtomicI64; 4] = [const { AtomicI64::new(0) }; 4];

pub fn depths() -> impl Iterator<Item = (&'static str, i64)> {
    ["watch", "alerts", "history", "push"].into_iter().zip(
        DEPTHS
            .iter()
            .map(|depth| depth.load(Ordering::Relaxed).max(0)),
    )
}

pub struct Sender<T>(mpsc::SyncSender<T>, Queue);
pub struct Receiver<T>(mpsc::Receiver<T>, Queue);

impl Queue {
    pub fn open<T>(self, bound: usize) -> (Sender<T>, Receiver<T>) {
        let (sender, receiver) = mpsc::sync_channel(bound);
        (Sender(sender, self), Receiver(receiver, self))
    }

    fn count(self, has_moved: bool, by: i64) -> bool {
        DEPTHS[self as usize].fetch_add(by * i64::from(has_moved), Ordering::Relaxed);
        has_moved
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), self.1)
    }
}

impl<T> Sender<T> {
    /// Waits for room. Returns false if no one is listening.
    pub fn send(&self, item: T) -> bool {
        self.1.count(self.0.send(item).is_ok(), 1)
    }

    /// Gives the item back if there is no room.
    pub fn try_send(&self, item: T) -> Result<(), T> {
        let sent = self.0.try_send(item);
        self.1.count(sent.is_ok(), 1);
        sent.map_err(|(TrySendError::Full(item) | TrySendError::Disconnected(item))| item)
    }

    /// Returns false, and drops the item, if there is no room.
    pub fn offer(&self, item: T) -> bool {
        self.try_send(item).is_ok()
    }
}

impl<T> Receiver<T> {
    pub fn is_empty(&self) -> bool {
        DEPTHS[self.1 as usize].load(Ordering::Relaxed) <= 0
    }

    /// Waits up to `patience` for an item, and then takes what is there, `most` at most. `None` once all senders have gone.
    pub fn take(&self, patience: Duration, most: usize) -> Option<Vec<T>> {
        let first = match self.0.recv_timeout(patience) {
            Err(RecvTimeoutError::Disconnected) => return None,
            received => received.ok(),
        };
        let items: Vec<T> = first
            .into_iter()
            .chain(self.0.try_iter())
            .take(most)
            .collect();
        self.1.count(true, -(items.len() as i64));
        Some(items)
    }
}
