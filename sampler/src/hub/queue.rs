//! Bounded queues between threads, whose depths can be read for `/metrics`.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, TrySendError};
use std::time::Duration;

/// Says which depth a queue's items are counted in.
#[derive(Clone, Copy)]
pub enum Queue {
    Watch,
    Alerts,
    History,
    Push,
}

/// Both are in the order of `Queue`'s variants.
const NAMES: [&str; 4] = ["watch", "alerts", "history", "push"];
static DEPTHS: [AtomicI64; 4] = [const { AtomicI64::new(0) }; 4];

/// Each queue's name, and how many items wait in it.
pub fn depths() -> impl Iterator<Item = (&'static str, i64)> {
    // An item is counted after it is sent, so a quick receiver can take a depth below zero.
    let depths = DEPTHS
        .iter()
        .map(|depth| depth.load(Ordering::Relaxed).max(0));
    NAMES.into_iter().zip(depths)
}

pub struct Sender<T> {
    channel: mpsc::SyncSender<T>,
    queue: Queue,
}

pub struct Receiver<T> {
    channel: mpsc::Receiver<T>,
    queue: Queue,
}

impl Queue {
    /// Makes a queue that holds `bound` items at most.
    pub fn open<T>(self, bound: usize) -> (Sender<T>, Receiver<T>) {
        let (sender, receiver) = mpsc::sync_channel(bound);
        let sender = Sender {
            channel: sender,
            queue: self,
        };
        let receiver = Receiver {
            channel: receiver,
            queue: self,
        };
        (sender, receiver)
    }

    /// For a backlog that is kept elsewhere than in a channel.
    pub fn set_depth(self, depth: usize) {
        DEPTHS[self as usize].store(depth as i64, Ordering::Relaxed);
    }

    fn add_to_depth(self, change: i64) {
        DEPTHS[self as usize].fetch_add(change, Ordering::Relaxed);
    }
}

// A derived `Clone` would require `T: Clone`.
impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self {
            channel: self.channel.clone(),
            queue: self.queue,
        }
    }
}

impl<T> Sender<T> {
    /// Waits for room. Returns false if the receiver has gone.
    pub fn send(&self, item: T) -> bool {
        let is_sent = self.channel.send(item).is_ok();
        if is_sent {
            self.queue.add_to_depth(1);
        }
        is_sent
    }

    /// Gives the item back if there is no room, or if the receiver has gone.
    pub fn try_send(&self, item: T) -> Result<(), T> {
        match self.channel.try_send(item) {
            Ok(()) => {
                self.queue.add_to_depth(1);
                Ok(())
            }
            Err(TrySendError::Full(item) | TrySendError::Disconnected(item)) => Err(item),
        }
    }

    /// Returns false, and drops the item, if there is no room.
    pub fn offer(&self, item: T) -> bool {
        self.try_send(item).is_ok()
    }
}

impl<T> Receiver<T> {
    /// Waits up to `timeout` for an item, and then takes what is there, up to `limit` items.
    /// Returns `None` once all senders have gone.
    pub fn take(&self, timeout: Duration, limit: usize) -> Option<Vec<T>> {
        let first = match self.channel.recv_timeout(timeout) {
            Ok(item) => Some(item),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return None,
        };
        let rest = self.channel.try_iter();
        let items: Vec<T> = first.into_iter().chain(rest).take(limit).collect();
        self.queue.add_to_depth(-(items.len() as i64));
        Some(items)
    }
}
