//! Paired devices. Each is a file named by its key's hash, so a revocation needs no running
//! sampler.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use pitlane_agents::kit::files;
use pitlane_core::text::one_line;
use pitlane_shared::{Millis, device};
use serde::{Deserialize, Serialize};

use super::paths::{self, Paths};
use super::token;

const MAX_DEVICES: usize = 64;
const MAX_NAME_CHARS: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Device {
    #[serde(skip)]
    pub fingerprint: String,
    pub name: String,
    pub is_read_only: bool,
    pub paired_at: Millis,
    /// The fingerprint of the device that paired it.
    pub parent: Option<String>,
}

pub fn new_key() -> anyhow::Result<String> {
    Ok(format!("{}{}", device::KEY_PREFIX, token::new_secret()?))
}

/// It is stored under a name that no other has. `fingerprint` is that of its key.
pub fn add(paths: &Paths, mut device: Device) -> anyhow::Result<()> {
    let others = all(paths);
    ensure!(
        others.len() < MAX_DEVICES,
        "{MAX_DEVICES} devices are paired, which is the limit: `pitlane devices revoke` frees one"
    );
    device.name = free_name(&device.name, &others);
    files::write_atomically(
        &file_of(paths, &device.fingerprint),
        &serde_json::to_vec(&device)?,
    )
    .with_context(|| format!("cannot write in {}", paths.devices().display()))
}

fn free_name(wanted: &str, others: &[Device]) -> String {
    let short: String = one_line(wanted).chars().take(MAX_NAME_CHARS).collect();
    // A dash in front would make it a flag in `pitlane devices revoke`.
    let base = match short.trim_start_matches(['-', ' ']).trim_end() {
        "" => "device",
        name => name,
    };
    let numbered = (2..).map(|number| format!("{base}-{number}"));
    let mut names = std::iter::once(base.to_owned()).chain(numbered);
    let is_free = |name: &String| others.iter().all(|other| !other.is_called(name));
    names.find(is_free).unwrap_or_default()
}

impl Device {
    pub fn is_called(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.trim().to_lowercase()
    }
}

/// `None` if it has been revoked, or any device that it was paired through.
pub fn find(paths: &Paths, fingerprint: &str) -> Option<Device> {
    let device = read(paths, fingerprint)?;
    let mut parent = device.parent.clone();
    for _ in 0..MAX_DEVICES {
        match parent {
            Some(fingerprint) => parent = read(paths, &fingerprint)?.parent,
            None => return Some(device),
        }
    }
    None
}

/// The earliest first.
pub fn all(paths: &Paths) -> Vec<Device> {
    let mut devices: Vec<Device> = files::entries(&paths.devices())
        .filter_map(|file| find(paths, file.file_stem()?.to_str()?))
        .collect();
    devices.sort_by_key(|device| device.paired_at);
    devices
}

/// Returns it, and all that it has paired.
pub fn revoke(paths: &Paths, device: &Device) -> anyhow::Result<Vec<Device>> {
    let mut revoked = all(paths);
    paths::remove(&file_of(paths, &device.fingerprint))?;
    revoked.retain(|device| find(paths, &device.fingerprint).is_none());
    for device in &revoked {
        paths::remove(&file_of(paths, &device.fingerprint))?;
    }
    Ok(revoked)
}

fn read(paths: &Paths, fingerprint: &str) -> Option<Device> {
    Some(Device {
        fingerprint: fingerprint.to_owned(),
        ..files::load_json(&file_of(paths, fingerprint))?
    })
}

fn file_of(paths: &Paths, fingerprint: &str) -> PathBuf {
    paths.devices().join(format!("{fingerprint}.json"))
}
