//! `pitlane history clear`.

use std::path::Path;

use anyhow::Context;
use pitlane_shared::Millis;

use super::policy::Policy;
use super::store::{self, erase};
use super::{clock, scan};

const DAY_MS: Millis = 86_400_000;

/// Erases the history for good.
pub fn clear(path: &Path, policy: &Policy) -> anyhow::Result<()> {
    // By a clock that is a year ahead, nothing would be read in for a year.
    let after_all_logs = scan::latest_change(&policy.folders).map(|at| at + DAY_MS);
    let cleared_at = clock::now().min(after_all_logs.unwrap_or(Millis::MAX));
    let context = || format!("cannot clear the history in {}", path.display());
    let _lock = store::lock(path).with_context(context)?;
    erase::clear(path, cleared_at).with_context(context)
}
