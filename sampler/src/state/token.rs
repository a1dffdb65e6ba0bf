//! The token that clients need: `PITLANE_TOKEN`, or the one in the state folder.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, ensure};
use pitlane_core::text;
use pitlane_host::environment;

use super::paths::Paths;

const VARIABLE: &str = "PITLANE_TOKEN";
const MAX_BYTES: usize = 256;

pub fn new_secret() -> anyhow::Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)
        .map_err(|error| anyhow::anyhow!("the OS gave no random bytes for a token: {error}"))?;
    Ok(random.map(|byte| format!("{byte:02x}")).concat())
}

/// The one in the state folder is made the first time.
pub fn load(paths: &Paths) -> anyhow::Result<String> {
    if let Some(token) = environment::variable(VARIABLE) {
        ensure!(
            is_usable(token.trim()),
            "{VARIABLE} must be 1 to {MAX_BYTES} ASCII characters, with no spaces"
        );
        return Ok(token.trim().to_owned());
    }
    let path = paths.token();
    if !path.exists() {
        paths.create_state()?;
        let secret = new_secret()?;
        match create(paths, &secret) {
            Ok(()) => {}
            // The sampler writes it when there is room again.
            Err(error) if is_disk_full(&error) => return Ok(secret),
            Err(error) => {
                return Err(error).with_context(|| format!("cannot write {}", path.display()));
            }
        }
    }
    let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = text::decode(&bytes);
    ensure!(
        is_usable(text.trim()),
        "{} holds no usable token: delete it to get a new one",
        path.display()
    );
    Ok(text.trim().to_owned())
}

/// Writes the running sampler's token, unless there is a file or the token did not come from one.
pub fn put_back(paths: &Paths, token: &str) -> io::Result<()> {
    if environment::variable(VARIABLE).is_some() || paths.token().exists() {
        return Ok(());
    }
    create(paths, token)
}

fn create(paths: &Paths, token: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(&paths.state)?;
    writeln!(file, "{token}")?;
    file.as_file().sync_data()?;
    match file.persist_noclobber(paths.token()) {
        // Of two first starts at once, both use the token of the one that won.
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

fn is_usable(token: &str) -> bool {
    (1..=MAX_BYTES).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic())
}

fn is_disk_full(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
    )
}
