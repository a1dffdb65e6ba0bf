//! What all requests share.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, Semaphore};

use super::access::Tickets;
use super::intake::{BodyMemory, PostBudget};
use crate::alerts::{Alerts, Preferences};
use crate::history::HistoryHandle;
use crate::hub::Hub;
use crate::settings::LiveSettings;
use crate::state::saver::Saver;
use crate::watcher::Watcher;
use pitlane_host::System;

/// Further WebSocket clients are refused.
pub const MAX_CLIENTS: usize = 256;

/// The parts of the sampler that requests need.
pub struct Parts {
    pub hub: Hub,
    pub system: &'static System,
    /// This is `None` in a demo, which watches nothing.
    pub watcher: Option<Watcher>,
    /// So is this.
    pub saver: Option<Saver>,
    pub alerts: Alerts,
    pub history: HistoryHandle,
    pub preferences: Preferences,
    /// A demo has none, and leaves the real one alone.
    pub privacy_switch: Option<PathBuf>,
    pub settings: LiveSettings,
    pub token: String,
}

pub struct Context {
    pub(super) parts: Parts,
    pub(super) tickets: Tickets,
    /// Each WebSocket client holds a permit while it is connected.
    pub(super) client_permits: Arc<Semaphore>,
    pub(super) body_memory: BodyMemory,
    /// Reports on history are made one at a time.
    pub(super) report_permit: Semaphore,
    pub(super) post_budget: Mutex<PostBudget>,
    /// This is notified when a client asks the sampler to stop.
    pub stop: Notify,
}

impl Context {
    pub fn new(parts: Parts) -> Self {
        Self {
            parts,
            tickets: Tickets::default(),
            client_permits: Arc::new(Semaphore::new(MAX_CLIENTS)),
            body_memory: BodyMemory::default(),
            report_permit: Semaphore::new(1),
            post_budget: Mutex::default(),
            stop: Notify::new(),
        }
    }

    /// The number of WebSocket clients that are connected.
    pub(super) fn client_count(&self) -> usize {
        MAX_CLIENTS - self.client_permits.available_permits()
    }
}
