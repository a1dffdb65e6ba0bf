//! Paired devices, and how one knows its sampler.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Tells a device's key from the token.
pub const KEY_PREFIX: &str = "pitlane-key-";

/// What `GET /api/access` returns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Access {
    /// `None` for the token.
    pub device: Option<String>,
    pub is_read_only: bool,
}

impl Access {
    /// Whether it may answer, prompt, interrupt, pair and turn privacy off.
    pub fn is_full(&self) -> bool {
        self.device.is_some() && !self.is_read_only
    }
}

/// What `POST /api/invitation` returns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Invitation {
    pub link: String,
    pub code: String,
    /// The rows of the link's QR code, with `#` for a dark square and a space for a light one.
    pub qr: Vec<String>,
    /// What to do, if no other device could use the link.
    pub advice: Option<String>,
}

/// SHA-256 in hexadecimal. It is all that is stored of a key or a code.
pub fn fingerprint(secret: &str) -> String {
    let digest = Sha256::digest(secret);
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Names a key in `GET /api/proof`, and gives away neither the key nor its fingerprint.
pub fn key_id(key_fingerprint: &str) -> String {
    fingerprint(&format!("id {key_fingerprint}"))
}

/// Only who knows a key's fingerprint can give this, so a page asks for it before it sends its key.
pub fn proof(key_fingerprint: &str, challenge: &str) -> String {
    fingerprint(&format!("proof {challenge} {key_fingerprint}"))
}
