//! The real agent CLIs in tmux, against a scripted model API. `cargo xtask live` runs this with
//! only loopback.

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
mod sealed;

use pitlane_shared::{AlertKind, State};
use pitlane_tests::process::{Signal, send_signal};
use pitlane_tests::wait_for;

use crate::agents::Agent;
use crate::run::{Options, Run, SHORT_DWELL, drive};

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
                let options = Options {
                    dwell: SHORT_DWELL,
                    has_hooks: true,
                    ..Options::of($agent)
                };
                drive(options, |run| {
                    run.slow_turn();
                    run.closing_question();
                    run.approval();
                    run.kill();
                });
            }

            #[test]
            fn without_hooks() {
                drive(Options::of($agent), whole_day);
            }

            #[test]
            fn with_hooks() {
                let options = Options {
                    has_hooks: true,
                    ..Options::of($agent)
                };
                drive(options, whole_day);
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
                let options = Options { dwell: SHORT_DWELL, ..Options::of($agent) };
                drive(options, |run| {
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
                    let options = Options { has_hooks: true, ..Options::of($agent) };
                    drive(options, whole_day);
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
    let options = Options {
        dwell: SHORT_DWELL,
        ..Options::of(Agent::Claude)
    };
    drive(options, |run| {
        run.slow_turn();
        run.sampler
            .wait_for_notice("the alert", |notice| notice.kind == AlertKind::Done);
        wait_for("the bell", || run.tmux.has_rung(&run.pane));
        let before = run.session();
        run.enter("/clear");
        let after = run.sampler.wait_for_session("the new session", |session| {
            session.session_id != before.session_id
        });
        assert_eq!(after.id, before.id);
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
    });
}

#[test]
fn a_claude_from_before_the_registry() {
    let options = Options {
        is_old_claude: true,
        dwell: SHORT_DWELL,
        ..Options::of(Agent::Claude)
    };
    drive(options, |run| {
        run.slow_turn();
        run.tool();
        run.interrupt();
        run.kill();
    });
}

/// Outside tmux there is no title to read.
#[test]
fn approvals_end_when_their_command_starts() {
    for agent in [Agent::Codex, Agent::Gemini] {
        let options = Options {
            has_hooks: true,
            hides_tmux: true,
            dwell: SHORT_DWELL,
            ..Options::of(agent)
        };
        drive(options, |run| run.approval());
    }
}

#[test]
fn codex_s_daemon_tells_of_approvals_and_its_thread_ends_with_its_terminal() {
    let options = Options {
        hides_tmux: true,
        settings: "codex: {use_daemon: true}",
        dwell: SHORT_DWELL,
        ..Options::of(Agent::Codex)
    };
    drive(options, |run| {
        run.approval();
        let session = run.session();
        assert_ne!(session.pid, Some(run.pid), "its process is the daemon");
        assert_eq!(
            run.sampler.detail(&session.id).rate_limits[0].used_percent,
            25.0
        );
        send_signal(run.pid, Signal::TERM);
        run.sampler.wait_for_sleep();
    });
}
