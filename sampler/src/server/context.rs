//! What all requests share.

use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, Semaphore};

use super::access::Tickets;
use super::intake::{BODIES_AT_ONCE, PostBudget};
use crate::alerts::{Alerts, Preferences};
use crate::history::HistoryHandle;
use crate::hub::Hub;
use crate::settings::LiveSettings;
use crate::watch::Watch;

/// Further WebSocket clients are refused.
pub const MAX_CLIENTS: usize = 256;

pub struct Context {
    pub(super) hub: Hub,
    /// This is `None` in a demo, which watches nothing.
    pub(super) watch: Option<Watch>,
    pub(super) alerts: Alerts,
    pub(super) history: HistoryHandle,
    pub(super) preferences: Preferences,
    pub(super) settings: LiveSettings,
    pub(super) token: String,
    pub(super) tickets: Tickets,
    /// Each WebSocket client holds a permit while it is connected.
    pub(super) client_permits: Arc<Semaphore>,
    /// A request takes a permit before it reads its body.
    pub(super) body_permits: Semaphore,
    /// Reports on history are made one at a time.
    pub(super) report_permit: Semaphore,
    pub(super) post_budget: Mutex<PostBudget>,
    /// This is notified when a client asks the sampler to stop.
    pub stop: Notify,
}

impl Context {
    pub fn new(
        hub: Hub,
        watch: Option<Watch>,
        alerts: Alerts,
        history: HistoryHandle,
        preferences: Preferences,
        settings: LiveSettings,
        token: String,
    ) -> Self {
        Self {
            hub,
            watch,
            alerts,
            history,
            preferences,
            settings,
            token,
            tickets: Tickets::default(),
            client_permits: Arc::new(Semaphore::new(MAX_CLIENTS)),
            body_permits: Semaphore::new(BODIES_AT_ONCE),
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
