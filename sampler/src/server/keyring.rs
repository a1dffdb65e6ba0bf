//! The keys that this sampler takes.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pitlane_shared::device;

use super::caller::{Caller, KeyHolder};
use crate::state::devices;
use crate::state::paths::Paths;

/// When more commands pair, the oldest one's key stops working.
const MAX_COMMAND_KEYS: usize = 64;
const REVOCATION_CHECK: Duration = Duration::from_millis(500);

pub struct Keyring {
    paths: Paths,
    /// Their fingerprints, the newest first.
    command_keys: Mutex<VecDeque<String>>,
}

impl Keyring {
    pub fn new(paths: Paths) -> Self {
        Self {
            paths,
            command_keys: Mutex::default(),
        }
    }

    pub fn holder_of(&self, key: &str) -> Option<KeyHolder> {
        let fingerprint = device::fingerprint(key);
        if self.command_keys().contains(&fingerprint) {
            return Some(KeyHolder {
                name: "command line".into(),
                is_read_only: false,
                fingerprint: None,
            });
        }
        let device = devices::find(&self.paths, &fingerprint)?;
        Some(KeyHolder {
            name: device.name,
            is_read_only: device.is_read_only,
            fingerprint: Some(fingerprint),
        })
    }

    pub fn add_command_key(&self, key: &str) {
        let mut keys = self.command_keys();
        keys.push_front(device::fingerprint(key));
        keys.truncate(MAX_COMMAND_KEYS);
    }

    /// Never ends for the token, or for a command's key.
    pub async fn until_revoked(&self, caller: &Caller) {
        let Caller::Device(KeyHolder {
            fingerprint: Some(fingerprint),
            ..
        }) = caller
        else {
            return std::future::pending().await;
        };
        while devices::find(&self.paths, fingerprint).is_some() {
            tokio::time::sleep(REVOCATION_CHECK).await;
        }
    }

    fn command_keys(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.command_keys
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
