//! Pitlane's own log: two files of bounded size. Nothing of a prompt, and no token, is ever logged.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

/// A full file becomes the `.old` one, and replaces the one before.
const FILE_BYTES: u64 = 1 << 20;

struct BoundedFile {
    path: PathBuf,
}

impl Write for BoundedFile {
    /// Lines are rare, so the file is opened for each. One that cannot be written is lost without a word.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self
            .path
            .metadata()
            .is_ok_and(|metadata| metadata.len() + line.len() as u64 > FILE_BYTES)
        {
            let _ = std::fs::rename(&self.path, self.path.with_extension("log.old"));
        }
        let _ = File::options()
            .create(true)
            .append(true)
            .open(&self.path)
            .and_then(|mut file| file.write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start(path: PathBuf) {
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::INFO)
        .with_target(false)
        .with_writer(Mutex::new(BoundedFile { path }))
        .init();
    let report = std::panic::take_hook();
    // With one of its threads gone the sampler would show a frozen board as the truth. A service manager restarts it.
    std::panic::set_hook(Box::new(move |panic| {
        tracing::error!(
            "a fault in Pitlane, at {}",
            panic
                .location()
                .map(ToString::to_string)
                .unwrap_or_default()
        );
        report(panic);
        std::process::exit(101);
    }));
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
        (0..50).for_each(|_| log.write_all(&[b'x'; 100_000]).unwrap());
        let sizes: Vec<u64> = crate::files::entries(folder.path())
            .map(|path| path.metadata().unwrap().len())
            .collect();
        assert_eq!(sizes, [1_000_000, 1_000_000]);
    }
}
