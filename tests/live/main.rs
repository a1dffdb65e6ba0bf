//! The real agent CLIs in tmux, against a scripted model API. `cargo xtask live` runs this with only loopback.

#![cfg(target_os = "linux")]
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod agents;
mod answering;
mod cost;
mod day;
mod features;
mod limits;
mod model_api;
mod run;

use std::time::Duration;

use pitlane_shared::{AlertKind, State};
use pitlane_tests::process::{Signal, send_signal};
use pitlane_tests::wait_to_see;

use crate::agents::Agent;
use crate::run::{Options, Run, drive};

const SHORT: Duration = Duration::from_millis(1500);

/// A slow turn, a question, a tool, an approval, an interrupt, an error and a kill.
fn whole_day(run: &mut Run) {
    run.slow_turn();
    run.closing_question();
    run.tool();
    run.approval();
    run.interrupt();
    run.error();
    run.kill();
}

macro_rules! for_agent {
    ($module:ident, $agent:expr) => {
        mod $module {
            use super::*;

            #[test]
            fn short() {
                drive(
                    Options {
                        dwell: SHORT,
                        has_hooks: true,
                        ..Options::of($agent)
                    },
                    |run| {
                        run.slow_turn();
                        run.closing_question();
                        run.approval();
                        run.kill();
                    },
                );
            }

            #[test]
            fn without_hooks() {
                drive(Options::of($agent), whole_day);
            }

            #[test]
            fn with_hooks() {
                drive(
                    Options {
                        has_hooks: true,
                        ..Options::of($agent)
                    },
                    whole_day,
                );
            }
        }
    };
}

/// CI has time for one turn of each of these.
macro_rules! for_further_agent {
    ($module:ident, $agent:expr $(, $with_hooks:ident)?) => {
        mod $module {
            use super::*;

            #[test]
            fn short_turn() {
                drive(Options { dwell: SHORT, ..Options::of($agent) }, |run| {
                    run.approval();
                    run.kill();
                });
            }

            #[test]
            fn without_hooks() {
                drive(Options::of($agent), whole_day);
            }

            $(
                #[test]
                fn $with_hooks() {
                    drive(Options { has_hooks: true, ..Options::of($agent) }, whole_day);
                }
            )?
        }
    };
}

for_agent!(claude, Agent::Claude);
for_agent!(codex, Agent::Codex);
for_agent!(gemini, Agent::Gemini);
for_agent!(pi, Agent::Pi);
for_agent!(opencode, Agent::Opencode);
for_further_agent!(copilot, Agent::Copilot);
for_further_agent!(qwen, Agent::Qwen, with_hooks);
for_further_agent!(kilo, Agent::Kilo, with_hooks);
for_further_agent!(cline, Agent::Cline);
for_further_agent!(vibe, Agent::Vibe);

#[test]
fn short_day_of_claude_with_nothing_set_up() {
    drive(
        Options {
            dwell: SHORT,
            ..Options::of(Agent::Claude)
        },
        |run| {
            run.slow_turn();
            run.sampler.wait_for_board("the alert", |board| {
                board
                    .notice
                    .as_ref()
                    .is_some_and(|notice| notice.kind == AlertKind::Done)
            });
            wait_to_see("1", || {
                run.tmux
                    .run(&["display", "-p", "-t", &run.pane, "#{window_bell_flag}"])
            });
            let before = run.session();
            run.enter("/clear");
            assert_eq!(
                run.sampler
                    .wait_for_session("the new session", |session| session.session_id
                        != before.session_id)
                    .id,
                before.id
            );
            run.tool();
            run.approval();
            run.interrupt();
            run.error();
            run.enter("/exit");
            assert_eq!(
                run.expect(State::Ended).exit,
                Some(pitlane_shared::Exit::Clean)
            );
            run.sampler.wait_for_sleep();
        },
    );
}

#[test]
fn a_claude_from_before_the_registry() {
    drive(
        Options {
            is_old: true,
            dwell: SHORT,
            ..Options::of(Agent::Claude)
        },
        |run| {
            run.slow_turn();
            run.tool();
            run.interrupt();
            run.kill();
        },
    );
}

/// Outside tmux there is no title to read.
#[test]
fn approvals_end_when_their_command_starts() {
    for agent in [Agent::Codex, Agent::Gemini] {
        drive(
            Options {
                has_hooks: true,
                hides_tmux: true,
                dwell: SHORT,
                ..Options::of(agent)
            },
            |run| run.approval(),
        );
    }
}

#[test]
fn codex_s_daemon_tells_of_approvals_and_its_thread_ends_with_its_terminal() {
    drive(
        Options {
            hides_tmux: true,
            settings: "codex: {use_daemon: true}",
            dwell: SHORT,
            ..Options::of(Agent::Codex)
        },
        |run| {
            run.approval();
            let session = run.session();
            assert_ne!(session.pid, Some(run.pid), "its process is the daemon");
            assert_eq!(
                run.sampler.detail(&session.id).rate_limits[0].used_percent,
                25.0
            );
            send_signal(run.pid, Signal::TERM);
            run.sampler.wait_for_sleep();
        },
    );
}
