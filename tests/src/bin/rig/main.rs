//! The benchmarks, the soak and the README's pictures. `cargo xtask` runs it, sealed and with release builds.

#![cfg_attr(
    unix,
    expect(clippy::unwrap_used, reason = "in a test rig, a panic is the report")
)]

#[cfg(unix)]
#[path = "../../../live/agents.rs"]
#[expect(dead_code, reason = "the live tests use the rest")]
mod agents;
#[cfg(unix)]
mod bench;
#[cfg(unix)]
mod meter;
#[cfg(unix)]
#[path = "../../../live/model_api.rs"]
#[expect(dead_code, reason = "the live tests use the rest")]
mod model_api;
#[cfg(unix)]
mod pictures;
#[cfg(unix)]
mod soak;

#[cfg(unix)]
fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first() {
        Some((chore, _)) if chore == "pictures" => pictures::make(),
        Some((chore, names)) if chore == "bench" => bench::run(names),
        Some((chore, minutes)) if chore == "soak" => soak::run(
            minutes
                .first()
                .map_or(Ok(30), |text| text.parse())
                .expect("whole minutes"),
        ),
        _ => panic!("run this through `cargo xtask`"),
    }
}

#[cfg(not(unix))]
fn main() {
    panic!("this needs Linux");
}
