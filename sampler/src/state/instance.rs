//! One sampler for each state folder: its lock, its address and its token.

use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::files;
use crate::paths::{self, Paths};

/// A client that checks the lock holds it for an instant, and a sampler takes a moment to announce itself.
const LOCK_TRIES: u32 = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(15);

/// How to reach a running sampler.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Instance {
    pub pid: u32,
    pub address: SocketAddr,
    pub token: String,
}

/// Held for as long as the sampler runs. The OS lets go of it however the process ends.
pub struct Lock {
    _file: File,
    announcement: PathBuf,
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
        }
    }

    /// The sampler that runs now. A killed one leaves its address behind, and whoever has that port
    /// today must not be sent the token, so the lock decides.
    pub fn find(paths: &Paths) -> Option<Self> {
        let is_held = matches!(
            File::open(paths.state.join("sampler.lock"))
                .ok()?
                .try_lock_shared(),
            Err(TryLockError::WouldBlock)
        );
        is_held.then(|| files::load_json(&paths.state.join("sampler.json")))?
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The token rides in the fragment, which a browser sends to no server.
    pub fn link(&self) -> String {
        format!(
            "{}/#token={}",
            self.url(),
            crate::text::percent_encode(self.token.as_bytes(), b"-._~")
        )
    }
}

impl Lock {
    pub fn take(paths: &Paths) -> anyhow::Result<Self> {
        paths.create_state()?;
        let path = paths.state.join("sampler.lock");
        let file = File::options()
            .create(true)
            .append(true)
            .read(true)
            .open(&path)
            .with_context(|| format!("cannot open {}", path.display()))?;
        for _ in 0..LOCK_TRIES {
            match file.try_lock() {
                Ok(()) => {
                    let lock = Self {
                        _file: file,
                        announcement: paths.state.join("sampler.json"),
                    };
                    lock.withdraw();
                    return Ok(lock);
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| format!("cannot lock {}", path.display()));
                }
            }
        }
        match Instance::find(paths) {
            Some(first) => {
                bail!(
                    "a sampler is running already at {} (PID {}); `pitlane open` shows it",
                    first.url(),
                    first.pid
                )
            }
            None => bail!("another sampler is starting in {}", paths.state.display()),
        }
    }

    pub fn announce(&self, instance: &Instance) {
        files::save_json(&self.announcement, instance);
    }

    fn withdraw(&self) {
        // One that stays is harmless, since it counts only while the lock is held.
        let _ = std::fs::remove_file(&self.announcement);
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.withdraw();
    }
}

pub fn new_secret() -> anyhow::Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)
        .map_err(|error| anyhow::anyhow!("the OS gave no random bytes for a token: {error}"))?;
    Ok(random.map(|byte| format!("{byte:02x}")).concat())
}

/// `PITLANE_TOKEN`, or the one in the state folder, which is made the first time.
pub fn token(paths: &Paths) -> anyhow::Result<String> {
    let is_usable = |token: &str| {
        (1..=256).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic())
    };
    if let Some(token) = paths::variable("PITLANE_TOKEN") {
        ensure!(
            is_usable(token.trim()),
            "PITLANE_TOKEN must be 1 to 256 ASCII characters, with no spaces"
        );
        return Ok(token.trim().to_owned());
    }
    let path = paths.state.join("token");
    if !path.exists() {
        paths.create_state()?;
        let secret = new_secret()?;
        let created = tempfile::NamedTempFile::new_in(&paths.state).and_then(|mut file| {
            writeln!(file, "{secret}")?;
            file.as_file().sync_data()?;
            file.persist_noclobber(&path)
                .map(drop)
                .map_err(|error| error.error)
        });
        // Of two first starts at once, both use the token of the one that won.
        if let Some(error) = created
            .err()
            .filter(|error| error.kind() != ErrorKind::AlreadyExists)
        {
            return Err(error).with_context(|| format!("cannot write {}", path.display()));
        }
    }
    let text = crate::text::decode(
        &std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?,
    );
    ensure!(
        is_usable(text.trim()),
        "{} holds no usable token: delete it to get a new one",
        path.display()
    );
    Ok(text.trim().to_owned())
}
