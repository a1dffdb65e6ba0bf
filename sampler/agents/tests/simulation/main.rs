//! Plays random days on a fake machine, through the real tracker, engine, parsers and hook
//! dialects. The board is checked all the way against what the script knows to be true.
//!
//! `SIMULATION_DAYS=n` sets how many are played. `SIMULATION_SEED=n` plays one, and prints its
//! steps.

#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod agent;
mod check;
mod day;
mod disk;
#[path = "../common/monitor.rs"]
mod monitor;
mod records;

use self::check::Tally;
use self::day::Day;
use self::disk::Machine;

const DAYS: u64 = 2000;
/// Later days that hold a rare run of events, each of which tries a rule that the first days do
/// not.
const RARE_DAYS: [u64; 6] = [8248, 11_649, 11_977, 12_202, 12_672, 18_465];
const ANSWERED_DAYS: u64 = 500;
const THREADS: u64 = 2;

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable)
        .ok()
        .map(|text| text.parse().unwrap())
}

/// Returns what the days came to, and a line for each that went wrong.
fn play(seeds: impl Iterator<Item = u64>) -> (Tally, Vec<String>) {
    let machine = Machine::leaked();
    let mut tally = Tally::default();
    let mut failures = Vec::new();
    for seed in seeds {
        if let Err(failure) = Day::new(seed, machine, false).play(&mut tally) {
            failures.push(format!("seed {seed}: {failure}"));
        }
    }
    (tally, failures)
}

#[test]
fn each_open_request_is_on_the_board_under_its_own_command_and_no_closed_one_is() {
    if let Some(seed) = number_in("SIMULATION_SEED") {
        return Day::new(seed, Machine::leaked(), true)
            .play(&mut Tally::default())
            .unwrap();
    }
    let days = number_in("SIMULATION_DAYS").unwrap_or(DAYS);
    let threads: Vec<_> = (0..THREADS)
        .map(|first| std::thread::spawn(move || play((first..days).step_by(THREADS as usize))))
        .collect();
    let (mut tally, mut failures) = play(RARE_DAYS.into_iter());
    for thread in threads {
        let (its_tally, its_failures) = thread.join().unwrap();
        tally.add(&its_tally);
        failures.extend(its_failures);
    }
    println!("{days} days: {tally:?}");
    let first_failures = failures[..failures.len().min(20)].join("\n");
    assert!(
        failures.is_empty(),
        "{} of {days} days went wrong:\n{first_failures}",
        failures.len()
    );
    assert!(
        tally.named_requests > days,
        "the days are too quiet to show anything: {tally:?}"
    );
}

#[test]
fn an_answer_however_late_reaches_the_request_that_was_shown_and_no_other() {
    let machine = Machine::leaked();
    let mut tally = Tally::default();
    let seeds = match number_in("SIMULATION_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number_in("SIMULATION_DAYS").unwrap_or(ANSWERED_DAYS),
    };
    let is_verbose = seeds.end - seeds.start == 1;
    let play = |seed| {
        let outcome = Day::new(seed, machine, is_verbose)
            .with_lines()
            .play(&mut tally);
        outcome
            .err()
            .map(|failure| format!("seed {seed}: {failure}"))
    };
    let failures: Vec<String> = seeds.filter_map(play).collect();
    println!("{tally:?}");
    assert_eq!(failures, [""; 0]);
    assert!(
        tally.answers > 0 && tally.stale_answers > tally.answers,
        "{tally:?}"
    );
}
