//! What all requests share.

use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, Semaphore};

use super::access::Tickets;
use super::intake::{BodyMemory, Budget};
use super::keyring::Keyring;
use super::round::Round;
use crate::alerts::{Alerts, Preferences};
use crate::answers::Switchboard;
use crate::history::HistoryHandle;
use crate::hub::Hub;
use crate::settings::LiveSettings;
use crate::state::paths::Paths;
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
    pub switchboard: Switchboard,
    pub paths: Paths,
    /// Where this machine's own programs reach it.
    pub address: std::net::SocketAddr,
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
    pub(super) post_budget: Mutex<Budget>,
    pub(super) wrong_codes: Mutex<Budget>,
    pub(super) pairing_permit: Semaphore,
    pub(super) keyring: Keyring,
    pub(super) round: tokio::sync::Mutex<Round>,
    /// This is notified when a client asks the sampler to stop.
    pub stop: Notify,
}

impl Context {
    pub fn new(parts: Parts) -> Self {
        Self {
            keyring: Keyring::new(parts.paths.clone()),
            parts,
            tickets: Tickets::default(),
            client_permits: Arc::new(Semaphore::new(MAX_CLIENTS)),
            body_memory: BodyMemory::default(),
            report_permit: Semaphore::new(1),
            post_budget: Mutex::new(Budget::POSTS),
            wrong_codes: Mutex::new(Budget::WRONG_CODES),
            pairing_permit: Semaphore::new(1),
            round: tokio::sync::Mutex::default(),
            stop: Notify::new(),
        }
    }

    /// A demo leaves the state folder's switches and devices alone.
    pub(super) fn is_demo(&self) -> bool {
        self.parts.watcher.is_none()
    }

    /// What the user has been told is done must outlast a kill.
    pub(super) async fn save_board(&self) {
        if let Some(saver) = self.parts.saver.clone() {
            let _ = tokio::task::spawn_blocking(move || saver.flush()).await;
        }
    }

    /// The number of WebSocket clients that are connected.
    pub(super) fn client_count(&self) -> usize {
        MAX_CLIENTS - self.client_permits.available_permits()
    }
}
