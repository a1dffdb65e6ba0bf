//! What the sampler's own environment and an agent's process say of where files are.

use std::path::{Path, PathBuf};

/// A variable of the sampler's own. An empty one is not set.
pub fn own_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `~` stands for the home folder, as it would in a shell.
pub fn expand_home(path: &str, user_home: &Path) -> PathBuf {
    match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
            user_home.join(rest.trim_start_matches(['/', '\\']))
        }
        _ => path.into(),
    }
}
