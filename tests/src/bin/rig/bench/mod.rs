//! Each benchmark prints its figures. `docs/performance.md` has the latest.

mod alerts;
mod load;
mod meter;
mod page;
mod sampler;

use self::load::Load;

type Benchmark = (&'static str, fn(&Load));

const BENCHMARKS: [Benchmark; 7] = [
    ("idle", sampler::idle),
    ("agents", sampler::five_agents),
    ("busy", sampler::busy),
    ("start", sampler::start_on_a_huge_log),
    ("hook", alerts::hook),
    ("bell", alerts::bell),
    ("page", page::costs),
];

/// With no names, all of them.
pub fn run(names: &[String]) {
    let known = BENCHMARKS.map(|(name, _)| name);
    assert!(names.iter().all(|name| known.contains(&name.as_str())), "the benchmarks are {}", known.join(", "));
    let load = Load::generate();
    sampler::import(&load);
    for (name, measure) in BENCHMARKS {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            measure(&load);
        }
    }
}
