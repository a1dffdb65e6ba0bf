//! Notices that the service's program has been replaced, so that the new version can take over.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pitlane_host::environment;

use crate::state::program::{self, Build};

/// The service's definition names its program here. A sampler in the foreground is never restarted.
pub const PROGRAM_VARIABLE: &str = "PITLANE_SERVICE_PROGRAM";
const INTERVAL: Duration = Duration::from_secs(4);

/// Ends with the program's path once another that runs has taken its place.
pub fn replacement() -> impl Future<Output = PathBuf> {
    let path = environment::variable(PROGRAM_VARIABLE).map(PathBuf::from);
    let running = path.as_deref().and_then(Build::at);
    async move {
        let Some(path) = path else {
            return std::future::pending().await;
        };
        let mut judged = running;
        let mut last_seen = running;
        loop {
            tokio::time::sleep(INTERVAL).await;
            let seen = Build::at(&path);
            // One that is still changing is being written.
            if seen == last_seen && seen != judged {
                judged = seen;
                if runs(&path).await {
                    return path;
                }
            }
            last_seen = seen;
        }
    }
}

async fn runs(path: &Path) -> bool {
    let path = path.to_owned();
    let version = tokio::task::spawn_blocking(move || program::version_of(&path));
    matches!(version.await, Ok(Some(_)))
}
