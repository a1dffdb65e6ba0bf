//! One-time codes. Each is a file named by its hash, so making one takes the right to write in the
//! state folder, and reading there gives none away.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use pitlane_agents::kit::files;
use pitlane_shared::{Millis, device};
use serde::{Deserialize, Serialize};

use super::paths::Paths;
use super::token;

pub const LIFETIME_MINUTES: Millis = 5;
/// 128 bits.
const CODE_DIGITS: usize = 32;
const MAX_UNUSED: usize = 64;

/// What a code can be exchanged for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Grant {
    /// For a link on a command line, which other users can see.
    Token,
    /// A full key that the sampler keeps only in memory.
    Command,
    Device {
        is_read_only: bool,
        /// The fingerprint of the device that made the code.
        parent: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
struct Unused {
    grant: Grant,
    made_at: Millis,
}

pub fn make(paths: &Paths, grant: Grant, now: Millis) -> anyhow::Result<String> {
    paths.create_state()?;
    let mut unused = 0;
    for file in files::entries(&paths.codes()).filter(|file| file.extension().is_some()) {
        match read(&file, now) {
            Some(_) => unused += 1,
            None => _ = std::fs::remove_file(file),
        }
    }
    ensure!(
        unused < MAX_UNUSED,
        "{MAX_UNUSED} codes are unused, which is the limit: each lasts {LIFETIME_MINUTES} minutes"
    );
    let mut code = token::new_secret()?;
    code.truncate(CODE_DIGITS);
    let json = serde_json::to_vec(&Unused {
        grant,
        made_at: now,
    })?;
    files::write_atomically(&file_of(paths, &code), &json)
        .with_context(|| format!("cannot write in {}", paths.codes().display()))?;
    Ok(code)
}

/// `None` for a code that is wrong, used or too old. Of two that offer it at once, one gets it.
pub fn spend(paths: &Paths, code: &str, now: Millis) -> Option<Grant> {
    let file = file_of(paths, code.trim());
    let grant = read(&file, now);
    std::fs::remove_file(file).ok()?;
    grant
}

fn read(file: &Path, now: Millis) -> Option<Grant> {
    let Unused { grant, made_at } = files::load_json(file)?;
    // Setting the clock back must not make a code last.
    (now.abs_diff(made_at) < LIFETIME_MINUTES.unsigned_abs() * 60_000).then_some(grant)
}

fn file_of(paths: &Paths, code: &str) -> PathBuf {
    paths.codes().join(device::fingerprint(code) + ".json")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once_and_for_five_minutes() {
        let folder = tempfile::tempdir().unwrap();
        let state = folder.path().to_owned();
        let paths = Paths {
            home: state.clone(),
            config: state.clone(),
            state,
        };
        let [fresh, stale] = [0, 0].map(|now| make(&paths, Grant::Token, now).unwrap());
        assert_eq!(spend(&paths, &fresh, 299_999), Some(Grant::Token));
        assert_eq!(spend(&paths, &fresh, 299_999), None);
        assert_eq!(spend(&paths, &stale, 300_000), None);

        let made_at = |now| {
            (0..70)
                .filter_map(|_| make(&paths, Grant::Token, now).ok())
                .count()
        };
        assert_eq!([made_at(0), made_at(300_000)], [64, 64]);
    }
}
