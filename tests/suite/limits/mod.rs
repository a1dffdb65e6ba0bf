//! The bounds of `docs/limits.md`, tried on the built program. The rest are tried beside their
//! code.

mod commands;
mod files;
mod outlets;
mod server;

/// `text` and then spaces, `bytes` in all.
fn padded(text: impl ToString, bytes: usize) -> Vec<u8> {
    let mut padded = text.to_string().into_bytes();
    padded.resize(bytes, b' ');
    padded
}

#[cfg(target_os = "linux")]
#[test]
fn a_sampler_under_test_has_a_cap_on_its_memory() {
    let lab = pitlane_tests::lab::Lab::default();
    let sampler = lab.serve();
    let limits = lab.read(format!("/proc/{}/limits", sampler.process.pid()));
    let cap = limits.lines().find_map(|line| {
        line.strip_prefix("Max data size")?
            .split_whitespace()
            .next()
    });
    assert_eq!(
        cap.unwrap().parse(),
        Ok(512_u64 << 20),
        "run the tests with `cargo xtask test`"
    );
}
