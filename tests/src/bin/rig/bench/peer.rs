//! abtop, the lightest other monitor, which is measured beside the sampler.

use std::process::Command;
use std::time::{Duration, Instant};

use pitlane_tests::lab::{Lab, fetched};
use pitlane_tests::now_ms;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::tmux::Tmux;

use super::load::wait_for_import;
use crate::meter::{Cost, Totals, figure};

const PROGRAM: &str = "abtop/bin/abtop";
/// It asks `claude` for summaries, if that is on its `PATH`.
const PATH: &str = "PATH=/usr/bin:/bin";

/// On its screen of 160x50. What the terminal costs is not counted.
pub struct Abtop<'a> {
    lab: &'a Lab,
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
        Self {
            lab,
            _tmux: tmux,
            pid,
        }
    }

    pub fn compare(&self, sampler: &Sampler, time: Duration) -> String {
        let [own, other] = self.measure(sampler, time).1;
        comparison(&own, &other)
    }

    /// The same for busy sessions, with the work on them that the history has put off.
    pub fn compare_at_work(&self, sampler: &Sampler, time: Duration) -> String {
        checkpoint(self.lab);
        let (before, [mut own, other]) = self.measure(sampler, time);
        sampler.get(&format!("/api/history?from={}", now_ms()));
        wait_for_import(sampler);
        let mut after = Totals::of(before.pid);
        after.written_bytes += checkpoint(self.lab);
        own.count(before, after, time);
        comparison(&own, &other)
    }

    /// The sampler's totals at the start, and the costs of both.
    fn measure(&self, sampler: &Sampler, time: Duration) -> (Totals, [Cost; 2]) {
        let before = [sampler.process.pid(), self.pid].map(Totals::of);
        std::thread::sleep(time);
        (before[0], before.map(|totals| Cost::since(totals, time)))
    }
}

fn comparison(own: &Cost, other: &Cost) -> String {
    let ratio = other.cpu_percent / own.cpu_percent;
    format!("{own}\n  abtop: {other}\n  CPU 1/{ratio:.1} of abtop's")
}

/// Moves what is in SQLite's log to the history's file, as the sampler would later. Returns the bytes written.
fn checkpoint(lab: &Lab) -> f64 {
    let written = || figure("thread-self", "io", "write_bytes:");
    let store = rusqlite::Connection::open(lab.path(".local/state/pitlane/history.db")).unwrap();
    let before = written();
    store.execute_batch("PRAGMA wal_checkpoint").unwrap();
    written() - before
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
