//! One program for all the inputs, since each would take a minute to link. `PITLANE_FUZZ` names one of `seeds/`.

#![no_main]

use std::sync::LazyLock;

static INPUT: LazyLock<String> =
    LazyLock::new(|| std::env::var("PITLANE_FUZZ").expect("run `cargo xtask fuzz`"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| pitlane::fuzzing::feed(&INPUT, bytes));
