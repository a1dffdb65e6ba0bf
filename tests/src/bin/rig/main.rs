//! The benchmarks and the README's pictures. `cargo xtask` runs it, sealed and with release builds.

#![cfg_attr(unix, expect(clippy::unwrap_used, reason = "in a test rig, a panic is the report"))]

#[cfg(unix)]
mod bench;
#[cfg(unix)]
mod pictures;

#[cfg(unix)]
fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first() {
        Some((chore, _)) if chore == "pictures" => pictures::make(),
        Some((chore, names)) if chore == "bench" => bench::run(names),
        _ => panic!("run `cargo xtask bench` or `cargo xtask pictures`"),
    }
}

#[cfg(not(unix))]
fn main() {
    panic!("this needs Linux");
}
