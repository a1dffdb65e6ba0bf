//! Carries out what the dashboard and the command line ask for.

use std::sync::Arc;
use std::time::Duration;

use pitlane_shared::{Action, AlertSettings, Board, Command, Millis, Session, State};
use warp::http::StatusCode;

use super::caller::Caller;
use super::context::Context;
use super::orders;
use super::refusal::{Refusal, run_blocking};
use crate::state::switches;
use pitlane_core::engine::Engine;
use pitlane_core::process::Process;
use pitlane_core::text::one_line;

const LONGEST_SNOOZE_MINUTES: u32 = 7 * 24 * 60;
const LONGEST_THRESHOLD_MS: u32 = 86_400_000;
const PRIVACY_WAIT: Duration = Duration::from_secs(3);

/// Returns a sentence on what was done, which is empty if there is nothing to tell.
pub async fn run(command: Command, context: &Context) -> Result<String, Refusal> {
    match command {
        Command::Focus { id } => return focus(id, context).await,
        Command::Dismiss { id } => change_session(&id, context, Engine::dismiss).await?,
        Command::Mute { id, muted } => {
            change_session(&id, context, |engine, id, _| engine.mute(id, muted)).await?;
        }
        Command::Snooze { minutes } => {
            if minutes > LONGEST_SNOOZE_MINUTES {
                return Err(Refusal::bad_request("a snooze lasts a week at most"));
            }
            let span = Millis::from(minutes) * 60_000;
            change_alerts(context, |alerts, now| {
                alerts.snoozed_until = Some(now + span)
            })
            .await?;
        }
        Command::SetThreshold { ms } => {
            if ms > LONGEST_THRESHOLD_MS {
                return Err(Refusal::bad_request("the threshold is a day at most"));
            }
            change_alerts(context, |alerts, _| alerts.threshold_ms = ms.into()).await?;
        }
        Command::SetSwitch { switch, on } => {
            change_alerts(context, |alerts, _| alerts.set(switch, on)).await?;
        }
        Command::ClearHistory => {
            let history = context.parts.history.clone();
            run_blocking(move || history.clear()).await?;
        }
        Command::Stop => context.stop.notify_one(),
        Command::TestAlert => {
            return context
                .parts
                .alerts
                .test()
                .await
                .ok_or_else(Refusal::stopping);
        }
    }
    Ok(String::new())
}

pub async fn act(action: Action, caller: &Caller, context: &Context) -> Result<String, Refusal> {
    match action {
        Action::Restore { id } => {
            if !context
                .parts
                .hub
                .ask(|engine, now| engine.undo_dismissal(&id, now))
            {
                let message =
                    "There is nothing to undo: the session has moved on, or it was too long ago.";
                return Err(Refusal::new(StatusCode::CONFLICT, message));
            }
            save_board(context).await;
        }
        Action::SetPrivacy { on } => set_privacy(on, caller, context).await?,
        Action::Answer(answer) => {
            let device = caller.full_key("Answering")?;
            return orders::answer(&answer, &device.name, context).await;
        }
        Action::Prompt { id, text } => {
            let device = caller.full_key("Replying")?;
            return orders::prompt(&id, &text, &device.name, context).await;
        }
        Action::Interrupt { id } => {
            let device = caller.full_key("Interrupting")?;
            return orders::interrupt(&id, &device.name, context).await;
        }
        _ => return Err(Refusal::bad_request("this sampler has no such command")),
    }
    Ok(String::new())
}

async fn set_privacy(is_on: bool, caller: &Caller, context: &Context) -> Result<(), Refusal> {
    if context.is_demo() {
        context.parts.hub.ask(|engine, _| engine.set_privacy(is_on));
        return Ok(());
    }
    if !is_on && !caller.access().is_full() {
        let message = "To turn privacy off, run “pitlane privacy off” on the sampler's machine.";
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    let paths = context.parts.paths.clone();
    run_blocking(move || switches::set_privacy(&paths, is_on)).await?;
    // The history goes by the settings, which follow the switch.
    let mut settings = context.parts.settings.clone();
    let following = settings.wait_for(|settings| settings.privacy == is_on);
    let has_followed = tokio::time::timeout(PRIVACY_WAIT, following).await.is_ok();
    if !is_on && !has_followed {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            "Privacy stays on, because the settings say so.",
        ));
    }
    context.parts.hub.ask(|engine, _| engine.set_privacy(is_on));
    Ok(())
}

/// `change` returns whether the session exists.
async fn change_session(
    id: &str,
    context: &Context,
    change: impl FnOnce(&mut Engine, &str, Millis) -> bool,
) -> Result<(), Refusal> {
    let exists = context.parts.hub.ask(|engine, now| change(engine, id, now));
    if !exists {
        return Err(Refusal::no_session(id));
    }
    save_board(context).await;
    Ok(())
}

/// What the user has been told is done must outlast a kill.
async fn save_board(context: &Context) {
    if let Some(saver) = context.parts.saver.clone() {
        let _ = tokio::task::spawn_blocking(move || saver.flush()).await;
    }
}

/// Changes the alert settings that are in force, and saves them for the next run.
async fn change_alerts(
    context: &Context,
    change: impl FnOnce(&mut AlertSettings, Millis),
) -> Result<(), Refusal> {
    let chosen = context.parts.hub.ask(|engine, now| {
        let alerts = engine.alert_settings();
        change(alerts, now);
        alerts.clone()
    });
    let preferences = context.parts.preferences.clone();
    let settings = context.parts.settings.borrow().clone();
    tokio::task::spawn_blocking(move || preferences.save(&settings.notify, &chosen))
        .await
        .map_err(|_| Refusal::stopping())
}

/// The session that the user wants to go to.
struct FocusTarget {
    id: String,
    name: String,
    location: Location,
}

enum Location {
    /// The session is on this machine. Its terminal may not be known.
    Local { terminal: Option<Arc<Process>> },
    /// The session is on another machine, and the user can run `command` to get there.
    Remote { host: String, command: String },
    /// The session has no terminal, and the user can run `command` to give it one.
    Background { command: String },
}

/// Goes to the `wanted` session, or to the most urgent one if none is named.
async fn focus(wanted: Option<String>, context: &Context) -> Result<String, Refusal> {
    let FocusTarget { id, name, location } = context
        .parts
        .hub
        .ask(|engine, _| find_focus_target(engine, wanted.as_deref()))?;
    let message = match location {
        Location::Remote { host, command } => {
            format!("{name} is on {host}. To get there, run: {command}")
        }
        Location::Background { command } => {
            format!("{name} runs in the background. To get there, run: {command}")
        }
        Location::Local { terminal } => match context.parts.alerts.go_to(terminal).await {
            Ok(None) => format!("Went to {name}."),
            Ok(Some(remark)) => format!("Went to {name}, but {remark}."),
            Err(why) => {
                let message = format!("Cannot go to {name}: {why}.");
                return Err(Refusal::new(StatusCode::CONFLICT, message));
            }
        },
    };
    context.parts.hub.ask(|engine, now| engine.visit(&id, now));
    save_board(context).await;
    Ok(message)
}

fn find_focus_target(engine: &Engine, wanted: Option<&str>) -> Result<FocusTarget, Refusal> {
    let (board, _) = engine.board();
    let session = match wanted {
        Some(wanted) => find_session(&board, wanted)?,
        None => board
            .most_urgent()
            .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "no session is waiting for you"))?,
    };
    let terminal = engine.terminal(&session.id);
    let attach_command = engine.attach_command(&session.id, crate::watcher::system());
    let location = match (engine.way_to_remote(&session.id), attach_command) {
        (Some((host, command)), _) => Location::Remote { host, command },
        (None, Some(command)) if terminal.is_none() => Location::Background { command },
        (None, _) => Location::Local { terminal },
    };
    Ok(FocusTarget {
        id: session.id.clone(),
        name: session.name.clone(),
        location,
    })
}

/// `wanted` is an id, the agent's own session id, a car's number or a project's name. Only an id
/// finds a session that has ended.
fn find_session<'a>(board: &'a Board, wanted: &str) -> Result<&'a Session, Refusal> {
    if let Some(session) = board.session(wanted) {
        return Ok(session);
    }
    let matches: Vec<&Session> = board
        .sessions
        .iter()
        .filter(|session| is_called(session, wanted) && session.state != State::Ended)
        .collect();
    match matches[..] {
        [session] => Ok(session),
        [] => Err(Refusal::no_session(wanted)),
        _ => Err(Refusal::bad_request(format!(
            "several sessions are called \"{}\": use an id",
            one_line(wanted)
        ))),
    }
}

fn is_called(session: &Session, name: &str) -> bool {
    session.name == name
        || session.session_id.as_deref() == Some(name)
        || session.number.to_string() == name
}
