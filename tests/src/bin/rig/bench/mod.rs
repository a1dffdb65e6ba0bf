//! Each benchmark prints its figures. `docs/performance.md` has the latest.

mod alerts;
mod answers;
mod history;
mod hosts;
mod load;
mod page;
mod peer;
mod real;
mod sampler;

use std::time::Duration;

use self::load::Load;

type Benchmark = (&'static str, fn(&Load));

const BENCHMARKS: [Benchmark; 16] = [
    ("idle", sampler::idle),
    ("agents", sampler::ten_agents),
    ("busy", sampler::busy),
    ("crowd", sampler::crowd),
    ("clients", sampler::many_clients),
    ("start", sampler::start_on_a_huge_log),
    ("real", real::five_claudes),
    ("answer", answers::from_a_device),
    ("importing", history::latency_meanwhile),
    ("year", history::day_of_a_year),
    ("hosts", hosts::one_board),
    ("hook", alerts::hook),
    ("line", sampler::status_line),
    ("bell", alerts::bell),
    ("page", page::costs),
    ("turnover", page::turnover),
];
/// The first so many grow with the load.
const SCALING: usize = 6;

/// With no names, all of them. `tenfold` makes the load ten times the size, and `hour` keeps
/// sessions busy for that long, which is the history's slowest round.
pub fn run(arguments: &[String]) {
    let mut names: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let mut take = |word: &str| names.extract_if(.., |name| *name == word).count() > 0;
    let (scale, offered) = if take("tenfold") {
        (10, &BENCHMARKS[..SCALING])
    } else {
        (1, &BENCHMARKS[..])
    };
    let busy_window = Duration::from_secs(if take("hour") { 3600 } else { 120 });
    let known: Vec<&str> = offered.iter().map(|(name, _)| *name).collect();
    assert!(
        names.iter().all(|name| known.contains(name)),
        "the benchmarks are {}",
        known.join(", ")
    );
    let load = Load::generate(scale, busy_window);
    history::import(&load);
    offered
        .iter()
        .filter(|(name, _)| names.is_empty() || names.contains(name))
        .for_each(|(_, measure)| measure(&load));
}
