//! The built program, with real processes, sockets, terminals and a browser.

#![cfg(unix)]
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod answering_page;
mod answers;
mod bad_input;
#[cfg(target_os = "linux")]
mod broker_sign_in;
mod checkouts;
mod command_line;
mod dashboard;
#[cfg(target_os = "linux")]
mod desktops;
#[cfg(target_os = "linux")]
mod excerpts;
mod faults;
mod features;
mod firefox;
mod history;
mod hook_posts;
mod hook_setup;
mod inspect;
mod limits;
#[cfg(target_os = "linux")]
mod machines;
#[cfg(target_os = "linux")]
mod metrics;
#[cfg(target_os = "linux")]
mod owed_alerts;
#[cfg(target_os = "linux")]
mod page_controls;
mod pairing;
mod push;
mod recap;
mod released;
mod restarts;
mod server;
mod service;
mod sessions;
mod structure;
mod waiting_list;
mod waits;
