//! abtop, the lightest other monitor, which is measured beside the sampler.

use std::process::Command;
use std::time::{Duration, Instant};

use pitlane_tests::lab::{Lab, fetched};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::tmux::Tmux;

use crate::meter::Cost;

const PROGRAM: &str = "abtop/bin/abtop";
/// It asks `claude` for summaries, if that is on its `PATH`.
const PATH: &str = "PATH=/usr/bin:/bin";

/// On its screen of 160x50. What the terminal costs is not counted.
pub struct Abtop<'a> {
    _tmux: Tmux<'a>,
    pid: u32,
}

impl<'a> Abtop<'a> {
    /// Returns once it shows a session in `project`.
    pub fn start(lab: &'a Lab, project: &str) -> Self {
        let tmux = Tmux::start(lab, "peer");
        let program = fetched(PROGRAM).display().to_string();
        let (pane, pid) = tmux.open(
            &["new-session", "-x", "160", "-y", "50"],
            "peer-s",
            &[PATH, &program],
        );
        tmux.wait_for_text(&pane, project);
        Self { _tmux: tmux, pid }
    }

    pub fn compare(&self, sampler: &Sampler, time: Duration) -> String {
        let [own, other] = Cost::over(time, [sampler.process.pid(), self.pid]);
        let ratio = other.cpu_percent / own.cpu_percent;
        format!("{own}\n  abtop: {other}\n  CPU 1/{ratio:.1} of abtop's")
    }
}

/// How long it takes to print its sessions once.
pub fn time_a_look(lab: &Lab) -> Duration {
    let mut command: Command = lab.command("env");
    command.arg(PATH).arg(fetched(PROGRAM)).arg("--json");
    let started = Instant::now();
    let output = command.output().unwrap();
    let took = started.elapsed();
    assert!(String::from_utf8_lossy(&output.stdout).contains("live-0"));
    took
}
