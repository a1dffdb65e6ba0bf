//! `pitlane doctor --self-test`: a stand-in agent works, waits and exits on this very machine.
//! The report holds no path or name of the user's.

mod fixture;
pub mod stand_in;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::Context;
use pitlane_core::alerts::rules::Visibility;
use pitlane_core::text::printable;
use pitlane_host::desktop::{self, LocalMachine, Machine, Terminal};
use pitlane_host::{environment, os};
use pitlane_shared::{Command, MascotState, Pace, Session, State, words};

use self::fixture::Fixture;
use super::output::say;
use crate::state::paths::Paths;
use crate::state::program::VERSION;

/// How a step went, unless it failed.
enum Finding {
    Works,
    /// It falls short here, and this says how.
    Limit(String),
}

type Step = fn(&mut Fixture) -> anyhow::Result<Finding>;

const STEPS: [(&str, Step); 10] = [
    ("finds the session", finds_the_session),
    ("sees it work", sees_it_work),
    ("sees its connection", sees_its_connection),
    ("sees its reply stream", sees_its_reply_stream),
    (
        "tells whether its terminal is in front",
        tells_what_is_in_front,
    ),
    ("sees it wait", sees_it_wait),
    ("shows a notification", shows_a_notification),
    ("goes to its terminal", goes_to_its_terminal),
    ("takes the alert back", takes_the_alert_back),
    ("sees it exit, and sleeps", sees_it_exit),
];

pub fn run(paths: &Paths) -> anyhow::Result<ExitCode> {
    say!("Pitlane {VERSION} self-test on {}", os::description())?;
    let mut fixture = Fixture::start(paths).context("the test's own sampler did not start")?;
    let process = LocalMachine.describe(fixture.pid());
    let terminal = process.as_ref().and_then(desktop::describe_terminal);
    say!("Terminal: {}", terminal.as_deref().unwrap_or("none"))?;
    say!(
        "Desktop: {}\n",
        desktop::abilities(&environment::variable, &LocalMachine)
    )?;

    let mut failures = 0;
    for (title, step) in STEPS {
        let started = Instant::now();
        // A limit is no excuse for a sampler that has gone.
        let finding =
            step(&mut fixture).and_then(|finding| fixture.client.board().map(|_| finding));
        fixture::ensure_not_interrupted()?;
        let line = match finding {
            Ok(Finding::Works) => format!("ok      {title} ({} ms)", started.elapsed().as_millis()),
            Ok(Finding::Limit(limit)) => format!("limit   {title}: {limit}"),
            Err(error) => {
                failures += 1;
                format!("FAILED  {title}: {error:#}")
            }
        };
        say!(
            "  {}",
            printable(&line.replace(&*paths.home.to_string_lossy(), "~"))
        )?;
    }
    say!("\n{} failed.", words::count(failures, "step"))?;
    Ok(if failures == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Waits until the stand-in's session `is_so`.
fn wait_for_session(
    fixture: &Fixture,
    is_so: impl Fn(&Session) -> bool,
) -> anyhow::Result<Finding> {
    fixture.wait_for(|board| board.sessions.iter().any(&is_so).then_some(Finding::Works))
}

fn finds_the_session(fixture: &mut Fixture) -> anyhow::Result<Finding> {
    wait_for_session(fixture, |session| session.pid == Some(fixture.pid()))
}

fn sees_it_work(fixture: &mut Fixture) -> anyhow::Result<Finding> {
    fixture.set_state(State::Thinking)?;
    wait_for_session(fixture, |session| session.state == State::Thinking)
}

fn sees_its_connection(fixture: &mut Fixture) -> anyhow::Result<Finding> {
    fixture.connect()?;
    wait_for_session(fixture, |session| session.is_churning)
}

fn sees_its_reply_stream(fixture: &mut Fixture) -> anyhow::Result<Finding> {
    fixture.stream()?;
    let is_streaming =
        |session: &Session| fixture.stream().is_ok() && session.pace == Some(Pace::Streaming);
    let limit = "no byte counts came, so a reply's pace and a stall do not show";
    Ok(wait_for_session(fixture, is_streaming).unwrap_or(Finding::Limit(limit.into())))
}

fn tells_what_is_in_front(fixture: &mut Fixture) -> anyhow::Result<Finding> {
    let process = LocalMachine
        .describe(fixture.pid())
        .context("it cannot be read")?;
    let desk = Terminal::of(&process, &LocalMachine)?.desk()?;
    Ok(match desk.visibility {
        Visibility::Unknown => {
            Finding::Limit("not here, so alerts come even while you watch".into())
        }
        _ => Finding::Works,
    })
}

fn sees_it_wait(fixture: &mut Fixture) -> anyhow::Result<Finding> {
    fixture.set_state(State::NeedsYou)?;
    wait_for_session(fixture, |session| session.state == State::NeedsYou)
}

fn shows_a_notification(fixture: &mut Fixture) -> anyhow::Result<Finding> {
    let is_confirmed = fixture.wait_for(|board| Some(board.notices.first()?.reached_desktop))?;
    if is_confirmed {
        return Ok(Finding::Works);
    }
    // A test alert's answer says why.
    let why = fixture.client.command(&Command::TestAlert)?;
    Ok(Finding::Limit(format!(
        "the alert was given, and nothing confirms a notification. {why}"
    )))
}

fn goes_to_its_terminal(fixture: &mut Fixture) -> anyhow::Result<Finding> {
    Ok(match fixture.client.command(&Command::Focus { id: None }) {
        Ok(message) if message.ends_with("self-test.") => Finding::Works,
        Ok(message) => Finding::Limit(without_advice(&message)),
        Err(error) => Finding::Limit(without_advice(&format!("{error:#}"))),
    })
}

/// Advice is a command in backticks, which can name the user's own tmux session.
fn without_advice(message: &str) -> String {
    message
        .split_once("; `")
        .map_or(message, |(cause, _)| cause)
        .to_owned()
}

fn takes_the_alert_back(fixture: &mut Fixture) -> anyhow::Result<Finding> {
    fixture.set_state(State::Idle)?;
    fixture.wait_for(|board| {
        let is_waiting = board
            .notices
            .iter()
            .any(|notice| notice.kind == pitlane_shared::AlertKind::NeedsYou);
        (!is_waiting).then_some(Finding::Works)
    })
}

fn sees_it_exit(fixture: &mut Fixture) -> anyhow::Result<Finding> {
    fixture.kill()?;
    fixture
        .wait_for(|board| (board.mascot.state == MascotState::Sleeping).then_some(Finding::Works))
}
