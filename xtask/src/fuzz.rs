//! `cargo xtask fuzz`: cargo-fuzz on each kind of input that has seeds.

use crate::{root, run as run_command, target, tools};

pub fn run(seconds: &str) -> anyhow::Result<()> {
    let (program, work) = (
        tools::cargo_install("cargo-fuzz", "cargo-fuzz")?.join("cargo-fuzz"),
        target().join("fuzz"),
    );
    for seeds in std::fs::read_dir(root().join("fuzz/seeds"))?.flatten() {
        let corpus = work.join("corpus").join(seeds.file_name());
        std::fs::create_dir_all(&corpus)?;
        let mut fuzz = std::process::Command::new(&program);
        // Sanitizers need a nightly compiler, and the parsers have no unsafe code for them to watch.
        fuzz.args([
            "fuzz",
            "run",
            "--sanitizer=none",
            "--codegen-units=16",
            "inputs",
            "--target-dir",
        ])
        .arg(&work);
        fuzz.arg(&corpus).arg(seeds.path()).args([
            "--",
            "-timeout=5",
            "-rss_limit_mb=512",
            "-verbosity=0",
            "-print_final_stats=1",
        ]);
        fuzz.arg(format!("-max_total_time={seconds}"))
            .arg(format!("-artifact_prefix={}/", seeds.path().display()));
        run_command(fuzz.env("PITLANE_FUZZ", seeds.file_name()))?;
    }
    Ok(())
}
