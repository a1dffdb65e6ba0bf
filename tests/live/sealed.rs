//! A home for the real agents, which can only be made where they have no network.

use std::ops::{Deref, DerefMut};

use pitlane_tests::lab::{Lab, fetched};
use pitlane_tests::process::{Signal, family, send_signal};

/// A lab with the real CLIs on its `PATH`. Whatever they leave running ends with it.
pub struct SealedLab(Lab);

impl SealedLab {
    pub fn new() -> Self {
        Self::with_programs_of("agents")
    }

    /// Its Claude Code is from before the registry.
    pub fn with_old_claude() -> Self {
        Self::with_programs_of("old-claude")
    }

    fn with_programs_of(npm_prefix: &str) -> Self {
        let routes = std::fs::read_to_string("/proc/net/route").unwrap();
        let is_sealed = routes.lines().count() <= 1 && std::process::id() < 100;
        assert!(
            is_sealed,
            "real agents must have no network and no neighbours: run this with `cargo xtask live`"
        );
        let mut lab = Lab::default();
        let path = format!(
            "{}:{}:/usr/bin:/bin:{}",
            fetched(npm_prefix).join("node_modules/.bin").display(),
            lab.read(fetched("node-folder")),
            fetched("vibe/bin").display()
        );
        lab.set("PATH", path);
        // Codex's daemon leaves the test's family, and this PID namespace holds nothing else.
        lab.set("PITLANE_PROCESS_ROOT", "");
        Self(lab)
    }

    /// What an agent leaves running has lost its place in the test's family, but still has the
    /// test's home.
    pub fn end_its_processes(&self) {
        let home = format!("HOME={}\0", self.home.display());
        let has_that_home = |pid: &u32| self.read(format!("/proc/{pid}/environ")).contains(&home);
        for pid in family(1).into_iter().filter(has_that_home) {
            send_signal(pid, Signal::KILL);
        }
    }
}

impl Deref for SealedLab {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.0
    }
}

impl DerefMut for SealedLab {
    fn deref_mut(&mut self) -> &mut Lab {
        &mut self.0
    }
}

impl Drop for SealedLab {
    fn drop(&mut self) {
        self.end_its_processes();
    }
}
