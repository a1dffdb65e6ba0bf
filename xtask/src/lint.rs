//! `cargo xtask lint`, for every platform from any one.

use crate::commands::{cargo, run, target};
use crate::toolchain::WASM;
use crate::tools;

/// Set when this program is called in the place of an archiver.
pub const AS_ARCHIVER: &str = "XTASK_AS_ARCHIVER";

pub fn all() -> anyhow::Result<()> {
    const STRICT: [&str; 3] = ["--", "--deny", "warnings"];
    run(&mut cargo(&[
        "fmt",
        "--all",
        "--check",
        "--",
        "fuzz/inputs.rs",
    ]))?;
    run(cargo(&["clippy", "--locked", "--workspace", "--all-targets"]).args(STRICT))?;
    run(cargo(&["clippy", "--locked", "--workspace", "--test", "live"]).args(STRICT))?;
    let portable = ["--package", "pitlane-host", "--features", "portable"];
    run(cargo(&["clippy", "--locked"]).args(portable).args(STRICT))?;
    // The other crates have no code of their own for any platform.
    let native: &[&str] = &[
        "--package",
        "pitlane",
        "--package",
        "pitlane-host",
        "--package",
        "pitlane-tests",
    ];
    for (packages, platform) in [
        (&["--package", "pitlane-web"][..], WASM),
        // The static build has its own allocator.
        (&["--package", "pitlane-host"], "x86_64-unknown-linux-musl"),
        (native, "aarch64-apple-darwin"),
        (native, "x86_64-pc-windows-msvc"),
    ] {
        let mut clippy = tools::toolchain_for(platform)?.cargo()?;
        clippy
            .args([
                "clippy",
                "--locked",
                "--all-targets",
                "--target",
                platform,
                "--target-dir",
            ])
            .arg(target())
            .args(packages);
        // Nothing is linked, so the C of SQLite and ring need not be compiled, and no cross
        // compiler is needed.
        let variable = |tool: &str| format!("{tool}_{}", platform.replace('-', "_"));
        clippy
            .env(variable("CC"), "true")
            .env(variable("AR"), std::env::current_exe()?)
            .env(AS_ARCHIVER, "1");
        run(clippy.args(STRICT))?;
    }
    check_plugins()?;
    run(tools::actionlint()?.args([".github/workflows/ci.yml", ".github/workflows/release.yml"]))
}

/// Type-checks each plugin for answers as it is installed, with `line.js` before it, and npm's
/// launcher.
fn check_plugins() -> anyhow::Result<()> {
    // A plugin that several agents share is installed with this before it.
    const FORK_S_NAME: &str = "const AGENT = \"\";\n";
    let agents = std::path::Path::new("sampler/agents/src");
    let line = std::fs::read_to_string(agents.join("answering/line.js"))?;
    let folder = target().join("plugins");
    std::fs::create_dir_all(&folder)?;
    let mut tsc = tools::tsc()?;
    tsc.args([
        "--noEmit",
        "--checkJs",
        "--strict",
        "--skipLibCheck",
        "--module",
        "nodenext",
    ]);
    for agent in std::fs::read_dir(agents)?.flatten() {
        if let Ok(source) = std::fs::read_to_string(agent.path().join("answers.js")) {
            let plugin = folder.join(agent.file_name()).with_extension("mjs");
            let meter = std::fs::read_to_string(agent.path().join("meter.js")).unwrap_or_default();
            std::fs::write(
                &plugin,
                [line.as_str(), FORK_S_NAME, &meter, &source].concat(),
            )?;
            tsc.arg(&plugin);
            if let Ok(end) = std::fs::read_to_string(agent.path().join("meter_alone.js")) {
                let alone = plugin.with_extension("meter.mjs");
                std::fs::write(&alone, meter + &end)?;
                tsc.arg(alone);
            }
        }
    }
    run(tsc.arg("xtask/packaging/launcher.mjs"))
}

/// For MSVC, build scripts insist that their archive exists, though nothing reads it.
pub fn make_empty_archive(arguments: &[String]) -> anyhow::Result<()> {
    let archives = arguments
        .iter()
        .map(|word| word.trim_start_matches("-out:"))
        .filter(|word| word.ends_with(".a"));
    for archive in archives {
        std::fs::write(archive, "")?;
    }
    Ok(())
}
