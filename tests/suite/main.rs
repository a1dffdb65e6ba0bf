//! The built program, with real processes, sockets, terminals and a browser.

#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]
#![cfg_attr(
    any(not(target_os = "linux"), feature = "portable"),
    allow(
        unused_imports,
        dead_code,
        reason = "some serve only the tests that need Linux"
    )
)]

#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod answering_page;
#[cfg(unix)]
mod answers;
mod bad_input;
#[cfg(target_os = "linux")]
mod broker_sign_in;
#[cfg(unix)]
mod checkouts;
mod command_line;
mod cost;
#[cfg(all(unix, not(feature = "portable")))]
mod dashboard;
#[cfg(target_os = "linux")]
mod desktops;
#[cfg(target_os = "linux")]
mod excerpts;
mod faults;
mod features;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod firefox;
#[cfg(unix)]
mod guests;
mod history;
mod history_at_work;
#[cfg(all(unix, not(feature = "portable")))]
mod history_page;
mod history_store;
mod hook_posts;
mod hook_setup;
mod inspect;
mod limits;
#[cfg(target_os = "linux")]
mod machines;
#[cfg(target_os = "linux")]
mod metrics;
#[cfg(all(unix, not(feature = "portable")))]
mod odd_requests;
#[cfg(target_os = "linux")]
mod other_desktops;
#[cfg(target_os = "linux")]
mod owed_alerts;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod page_controls;
mod pairing;
mod privacy;
mod push;
mod quotas;
mod recap;
mod released;
mod restarts;
mod self_test;
mod server;
mod service;
mod sessions;
#[cfg(target_os = "linux")]
mod setup;
#[cfg(target_os = "linux")]
mod status_bars;
mod structure;
#[cfg(unix)]
mod terminal_board;
mod terminal_commands;
mod upgrades;
#[cfg(all(unix, not(feature = "portable")))]
mod waiting_list;
mod waits;
#[cfg(windows)]
mod windows;
