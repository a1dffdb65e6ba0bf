//! `cargo xtask fuzz`: cargo-fuzz on each kind of input that has seeds.

use crate::commands::{root, run, target};
use crate::tools;

pub fn each_input(seconds: &str) -> anyhow::Result<()> {
    let program = tools::cargo_install("cargo-fuzz", "cargo-fuzz")?.join("cargo-fuzz");
    let work = target().join("fuzz");
    for seeds in std::fs::read_dir(root().join("fuzz/seeds"))?.flatten() {
        let corpus = work.join("corpus").join(seeds.file_name());
        std::fs::create_dir_all(&corpus)?;
        let mut fuzz = std::process::Command::new(&program);
        // Sanitizers need a nightly compiler, and the parsers have no unsafe code for them to
        // watch.
        fuzz.args(["fuzz", "run", "--sanitizer=none", "--codegen-units=16"]);
        fuzz.args(["inputs", "--target-dir"]).arg(&work);
        fuzz.arg(&corpus).arg(seeds.path()).args([
            "--",
            "-timeout=5",
            "-rss_limit_mb=512",
            "-verbosity=0",
            "-print_final_stats=1",
        ]);
        fuzz.arg(format!("-max_total_time={seconds}"))
            .arg(format!("-artifact_prefix={}/", seeds.path().display()));
        run(fuzz.env("PITLANE_FUZZ", seeds.file_name()))?;
    }
    Ok(())
}
