//! Pitlane's own log: two files of bounded size. Nothing of a prompt, and no token, is ever logged.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

/// A full file becomes the `.old` one, and replaces the one before.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Rust itself exits with this code when the main thread panics.
const PANIC_EXIT_CODE: i32 = 101;

/// Starts logging to `path`, and makes a panic in any thread end the program.
pub fn start(path: PathBuf) {
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::INFO)
        .with_target(false)
        .with_writer(Mutex::new(BoundedFile { path }))
        .init();
    exit_on_panic();
}

/// With one of its threads gone, the sampler would show a frozen board as if it were current. So it
/// exits, and a service manager restarts it.
fn exit_on_panic() {
    let previous_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let location = panic.location().map(ToString::to_string);
        tracing::error!("a fault in Pitlane, at {}", location.unwrap_or_default());
        previous_hook(panic);
        std::process::exit(PANIC_EXIT_CODE);
    }));
}

struct BoundedFile {
    path: PathBuf,
}

impl BoundedFile {
    fn is_too_full_for(&self, line: &[u8]) -> bool {
        let metadata = self.path.metadata();
        metadata.is_ok_and(|metadata| metadata.len() + line.len() as u64 > MAX_FILE_BYTES)
    }

    /// Lines are rare, so the file is opened for each.
    fn append(&self, line: &[u8]) -> io::Result<()> {
        let mut file = File::options().create(true).append(true).open(&self.path)?;
        file.write_all(line)
    }
}

impl Write for BoundedFile {
    /// This never fails: a line that cannot be written is lost, and nothing reports that.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.is_too_full_for(line) {
            let _ = std::fs::rename(&self.path, self.path.with_extension("log.old"));
        }
        let _ = self.append(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_never_takes_more_than_two_files() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = BoundedFile {
            path: folder.path().join("pitlane.log"),
        };
        for _ in 0..50 {
            log.write_all(&[b'x'; 100_000]).unwrap();
        }
        let sizes: Vec<u64> = pitlane_agents::kit::files::entries(folder.path())
            .map(|path| path.metadata().unwrap().len())
            .collect();
        assert_eq!(sizes, [1_000_000, 1_000_000]);
    }
}
