//! Mistreats a sampler round after round. After each, its board must equal that of a sampler that has
//! only just started, and in the end its memory, descriptors and threads must be flat.

mod faults;
mod recordings;

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use pitlane_shared::{Board, History, State};
use pitlane_tests::claude::Claude;
use pitlane_tests::lab::Lab;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::socket::Mirror;
use pitlane_tests::wait_until;

use crate::meter::{figure, private_mib, resident_mib};

const SESSIONS: usize = 20;
const STATE: &str = ".local/state/pitlane";
/// What the last rounds may have over the first: private and resident MiB, descriptors and threads.
const ALLOWANCE: [f64; 4] = [2.0, 2.0, 4.0, 2.0];

struct Soak {
    sampler: Sampler,
    sessions: Vec<Claude>,
    deaf_clients: Vec<Mirror>,
    rng: fastrand::Rng,
    has_come_and_gone: u64,
    lab: Lab,
}

pub fn run(minutes: u32) {
    let mut lab = Lab::default();
    lab.run(
        lab.command("mount")
            .args(["-t", "tmpfs", "-o", "size=256m", "small"])
            .arg(lab.folder(STATE)),
    )
    .succeeded();
    // Neither ever answers.
    let _bus = UnixListener::bind(lab.path("bus")).unwrap();
    let webhook = TcpListener::bind("127.0.0.1:0").unwrap();
    lab.set(
        "DBUS_SESSION_BUS_ADDRESS",
        format!("unix:path={}", lab.path("bus").display()),
    );
    lab.configure(format!(
        "notify: {{threshold_ms: 0}}\npush: {{webhook_url: 'http://{}'}}",
        webhook.local_addr().unwrap()
    ));
    lab.turn_answering_on();
    let sessions = (0..SESSIONS)
        .map(|number| lab.claude(&format!("app-{}", number % 8)))
        .collect();
    let mut soak = Soak {
        sampler: lab.serve(),
        sessions,
        deaf_clients: Vec::new(),
        rng: fastrand::Rng::with_seed(1),
        has_come_and_gone: 0,
        lab,
    };

    let started = Instant::now();
    let length = Duration::from_secs(60) * minutes;
    let mut uses = Vec::new();
    let mut counts = BTreeMap::new();
    for (name, fault) in faults::ALL
        .iter()
        .cycle()
        .take_while(|_| started.elapsed() < length)
    {
        // Flatness is that of one process, so the kills come in the first quarter.
        if *name == "kill" && started.elapsed() > length / 4 {
            continue;
        }
        fault(&mut soak);
        soak.check_against_a_fresh_read(name);
        *counts.entry(*name).or_insert(0) += 1;
        uses.extend((started.elapsed() > length / 3).then(|| soak.resources()));
    }
    println!(
        "{} sessions came and went; the board was right after each of {counts:?}",
        soak.has_come_and_gone
    );
    check_flat(&uses);
    let history: History =
        serde_json::from_str(&soak.lab.cli(&["history", "--json"]).succeeded()).unwrap();
    assert!(
        history.total.turns > 0
            && !soak
                .lab
                .read(format!("{STATE}/pitlane.log"))
                .contains("damaged")
    );
    soak.lab
        .run(soak.lab.command("umount").args(["-l", STATE]))
        .succeeded();
}

fn check_flat(uses: &[[f64; 4]]) {
    let quarter = uses.len() / 4;
    assert!(quarter > 0, "that was too short to show a trend");
    for (place, name) in ["private MiB", "resident MiB", "descriptors", "threads"]
        .into_iter()
        .enumerate()
    {
        let median = |uses: &[[f64; 4]]| {
            let mut figures: Vec<f64> = uses.iter().map(|figures| figures[place]).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        let early = median(&uses[..quarter]);
        let late = median(&uses[uses.len() - quarter..]);
        let course: Vec<String> = uses
            .chunks(quarter.div_ceil(2))
            .map(|part| format!("{:.1}", median(part)))
            .collect();
        println!(
            "{name}: {early:.1} early, {late:.1} late, by way of {}",
            course.join(" ")
        );
        assert!(late <= early + ALLOWANCE[place], "{name} have grown");
    }
}

/// What does not depend on when a sampler started.
fn essence(board: Board) -> Vec<String> {
    let with_process = board
        .sessions
        .into_iter()
        .filter(|session| session.state != State::Ended && session.pid.is_some());
    let mut sessions: Vec<String> = with_process
        .map(|car| {
            let totals = (
                car.context_tokens,
                car.tool_calls,
                car.output_tokens,
                car.skipped_lines,
            );
            format!(
                "{:?}",
                (car.pid, car.session_id, car.state, car.current_tool, totals)
            )
        })
        .collect();
    sessions.sort();
    sessions
}

impl Soak {
    fn check_against_a_fresh_read(&self, fault: &str) {
        let state = tempfile::tempdir_in(&self.lab.home).unwrap();
        let fresh = self.lab.serve_afresh(state.path(), &self.sampler.token);
        wait_until(
            &format!("the boards to agree after the fault \"{fault}\""),
            || {
                let soaked = essence(self.sampler.board());
                let fresh = essence(fresh.board());
                let only_in = |one: &[String], other: &[String]| {
                    one.iter()
                        .filter(|car| !other.contains(car))
                        .cloned()
                        .collect::<Vec<_>>()
                };
                if soaked == fresh && soaked.len() == SESSIONS {
                    Ok(())
                } else {
                    Err((
                        soaked.len(),
                        only_in(&soaked, &fresh),
                        only_in(&fresh, &soaked),
                    ))
                }
            },
        );
    }

    fn resources(&self) -> [f64; 4] {
        let pid = self.sampler.process.pid();
        let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd"))
            .unwrap()
            .count();
        [
            private_mib(pid),
            resident_mib(pid),
            descriptors as f64,
            figure(pid, "status", "Threads:"),
        ]
    }
}
