//! A home with a month of old logs, on a machine with many other processes.

use std::process::Stdio;
use std::time::{Duration, SystemTime};

use pitlane_tests::claude::{Claude, Transcript, user};
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::process::Running;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::socket::Mirror;
use pitlane_tests::{PATIENCE, now_ms, timestamp};

const OLD_LOGS: usize = 2000;
pub const OLD_BYTES: usize = 1_000_000_000;
const BYSTANDERS: usize = 300;
const OUTPUT: &str =
    "let value = self.read(\"src/main.rs\")?;\n\tif naïve { return error } // the test → 42\n";

pub struct Load {
    pub lab: Lab,
    /// How many times the usual size.
    pub scale: usize,
    /// For how long busy sessions are measured.
    pub busy_window: Duration,
    _bystanders: Vec<Running>,
}

impl Load {
    pub fn generate(scale: usize, busy_window: Duration) -> Self {
        let lab = Lab::default();
        let mut rng = fastrand::Rng::with_seed(1);
        for number in 0..OLD_LOGS * scale {
            let log = lab.transcript(&format!("old-{}", number % (80 * scale)));
            let age = Duration::from_secs(rng.u64(86_400..30 * 86_400));
            fill(
                &log,
                OLD_BYTES / OLD_LOGS,
                now_ms() - age.as_millis() as i64,
                &mut rng,
            );
            std::fs::File::options()
                .append(true)
                .open(&log.path)
                .unwrap()
                .set_modified(SystemTime::now() - age)
                .unwrap();
        }
        let bystanders = (0..BYSTANDERS)
            .map(|_| Running::quietly(lab.command("cat").stdin(Stdio::piped())))
            .collect();
        // Or the disk would be busy with these while the sampler is measured.
        rustix::fs::sync();
        Self {
            lab,
            scale,
            busy_window,
            _bystanders: bystanders,
        }
    }

    /// Each has 100 KB of log, and is at its prompt.
    pub fn sessions(&self, count: usize) -> Vec<Claude> {
        let start = |number: usize| {
            let claude = self.lab.claude(&format!("live-{number}"));
            fill(
                &claude.log,
                100_000,
                now_ms(),
                &mut fastrand::Rng::with_seed(number as u64),
            );
            claude
        };
        (0..count).map(start).collect()
    }

    /// Once it has read in the history, and shows so many sessions.
    pub fn serve(&self, sessions: usize) -> Sampler {
        // Or the last case's sessions would come back as crashed. The first case has no such file.
        let _ = std::fs::remove_file(self.lab.path(".local/state/pitlane/board.json"));
        let sampler = self.lab.serve();
        wait_for_import(&sampler);
        sampler.wait_for_board("the sessions", |board| board.sessions.len() == sessions);
        sampler
    }
}

/// However long it takes, as long as it moves.
pub fn wait_for_import(sampler: &Sampler) {
    let mut mirror = Mirror::of(sampler);
    while mirror.board.importing {
        mirror.step(PATIENCE).expect("the import has stopped");
    }
}

/// Whole turns of eight tool calls, a second a line, up to about `until`. The context ends at 50,000 tokens.
pub fn fill(log: &Transcript, bytes: usize, until: i64, rng: &mut fastrand::Rng) {
    let mut text = String::new();
    let mut written = 0;
    while written < bytes {
        let mut records = vec![user("a prompt".into())];
        for _ in 0..8 {
            records.push(log.call_record("Bash", "cargo test", 40_000));
            // Mostly short, and now and then tens of kilobytes.
            records.push(log.result_record(&OUTPUT.repeat(2.0_f64.powf(rng.f64() * 9.0) as usize)));
        }
        records.push(log.answer_record(50_000));
        for record in records {
            let ago = (bytes.saturating_sub(written + text.len()) / 3).min(3_600_000);
            text += &log.dated_line(record, &timestamp(until - 1000 - ago as i64));
        }
        written += text.len();
        append(&log.path, std::mem::take(&mut text));
    }
}
