//! One sampler for each state folder: its lock, and the announcement of its address.

use std::fs::{File, TryLockError};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pitlane_agents::hooks::version_in;
use pitlane_agents::kit::files;
use pitlane_host::os;
use serde::{Deserialize, Serialize};

use super::paths::Paths;
use super::program::VERSION;
use super::token;

/// A client that checks the lock holds it for an instant, and a sampler takes a moment to announce
/// itself.
const LOCK_TRIES: u32 = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(15);
const ESCAPED_IN_LINK: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// How to reach a running sampler.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Instance {
    pub pid: u32,
    pub address: SocketAddr,
    pub token: String,
    /// The first release does not say.
    #[serde(default)]
    pub version: Option<String>,
}

/// Held for as long as the sampler runs. The OS lets go of it however the process ends.
pub struct Lock {
    file: File,
    paths: Paths,
}

impl Instance {
    pub fn new(mut address: SocketAddr, token: String) -> Self {
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        Self {
            pid: std::process::id(),
            address,
            token,
            version: Some(VERSION.into()),
        }
    }

    /// The sampler that runs now. A killed one leaves its address behind, and whoever has that port
    /// today must not be sent the token, so the lock decides.
    pub fn find(paths: &Paths) -> Option<Self> {
        let lock = File::open(paths.lock()).ok()?;
        match lock.try_lock_shared() {
            Err(TryLockError::WouldBlock) => files::load_json(&paths.announcement()),
            _ => None,
        }
    }

    pub fn is_older(&self) -> bool {
        self.version.as_deref().and_then(version_in) < version_in(VERSION)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The token rides in the fragment, which a browser sends to no server.
    pub fn link(&self) -> String {
        format!(
            "{}/#token={}",
            self.url(),
            utf8_percent_encode(&self.token, ESCAPED_IN_LINK)
        )
    }
}

impl Lock {
    pub fn take(paths: &Paths) -> anyhow::Result<Self> {
        Ok(Self {
            file: lock_file(paths)?,
            paths: paths.clone(),
        })
    }

    /// Lets commands and hooks find the sampler. Called again, it puts back whatever has been
    /// deleted, or could not be written before. Returns whether the lock itself had gone.
    pub fn announce(&mut self, instance: &Instance) -> anyhow::Result<bool> {
        let was_deleted = !self.is_in_place();
        if was_deleted {
            self.file = lock_file(&self.paths)?;
        }
        let path = self.paths.announcement();
        if !path.exists() {
            // An error's own text names a temporary file, which differs each time.
            let explain = |error: std::io::Error| {
                anyhow!(
                    "cannot write in {}: {}",
                    self.paths.state.display(),
                    error.kind()
                )
            };
            token::put_back(&self.paths, &instance.token).map_err(explain)?;
            files::write_atomically(&path, &serde_json::to_vec(instance)?).map_err(explain)?;
        }
        Ok(was_deleted)
    }

    fn is_in_place(&self) -> bool {
        os::is_file_at(&self.file, &self.paths.lock())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Otherwise the announcement may be another sampler's.
        if self.is_in_place() {
            withdraw_announcement(&self.paths);
        }
    }
}

fn lock_file(paths: &Paths) -> anyhow::Result<File> {
    paths.create_state()?;
    let path = paths.lock();
    let file = File::options()
        .create(true)
        .append(true)
        .read(true)
        .open(&path)
        .with_context(|| format!("cannot open {}", path.display()))?;
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Ok(()) => {
                withdraw_announcement(paths);
                return Ok(file);
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
            Err(TryLockError::Error(error)) => {
                return Err(error).with_context(|| format!("cannot lock {}", path.display()));
            }
        }
    }
    let Some(first) = Instance::find(paths) else {
        bail!("another sampler is starting in {}", paths.state.display());
    };
    bail!(
        "a sampler is running already at {} (PID {}); `pitlane open` shows it",
        first.url(),
        first.pid
    )
}

fn withdraw_announcement(paths: &Paths) {
    // One that stays is harmless, since it counts only while the lock is held.
    let _ = std::fs::remove_file(paths.announcement());
}
