//! Takes the user to a session's terminal.

use std::sync::Arc;

use pitlane_core::engine::Engine;
use pitlane_core::process::Process;
use pitlane_core::text::one_line;
use pitlane_host::System;
use pitlane_shared::view::naming;
use pitlane_shared::{Board, Session, State};
use warp::http::StatusCode;

use super::context::Context;
use super::refusal::Refusal;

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
pub async fn go_to(wanted: Option<&str>, context: &Context) -> Result<String, Refusal> {
    let FocusTarget { id, name, location } = context
        .parts
        .hub
        .ask(|engine, _| find_focus_target(engine, wanted, context.parts.system))?;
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
    context.save_board().await;
    Ok(message)
}

/// Goes on round those that wait. One that it cannot get to takes its turn too, so that the user hears of it.
pub async fn go_to_next(context: &Context) -> Result<String, Refusal> {
    // Held throughout, so that two quick presses of a key take effect in order.
    let mut round = context.round.lock().await;
    let (board, _) = context.parts.hub.ask(|engine, _| engine.board());
    let session = round.advance(&board).ok_or_else(nothing_waits)?;
    go_to(Some(&session.id), context).await
}

fn nothing_waits() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "no session is waiting for you")
}

fn find_focus_target(
    engine: &Engine,
    wanted: Option<&str>,
    system: &System,
) -> Result<FocusTarget, Refusal> {
    let (mut board, _) = engine.board();
    // Not every caller may read the words of a conversation, or guess at them.
    for session in &mut board.sessions {
        session.last_prompt = None;
    }
    let session = match wanted {
        Some(wanted) => find_session(&board, wanted)?,
        None => board.most_urgent().ok_or_else(nothing_waits)?,
    };
    let terminal = engine.terminal(&session.id);
    let attach_command = engine.attach_command(&session.id, system);
    let location = match (engine.way_to_remote(&session.id), attach_command) {
        (Some((host, command)), _) => Location::Remote { host, command },
        (None, Some(command)) if terminal.is_none() => Location::Background { command },
        (None, _) => Location::Local { terminal },
    };
    let is_namesake = |other: &Session| other.name == session.name && other.id != session.id;
    let name = if board.sessions.iter().any(is_namesake) {
        format!("{} #{}", session.name, session.number)
    } else {
        session.name.clone()
    };
    Ok(FocusTarget {
        id: session.id.clone(),
        name,
        location,
    })
}

fn find_session<'a>(board: &'a Board, wanted: &str) -> Result<&'a Session, Refusal> {
    let matches = naming::matches(board, wanted, |session| session.state != State::Ended);
    match matches[..] {
        [session] => Ok(session),
        [] => Err(Refusal::no_session(wanted)),
        _ => {
            let names = matches
                .iter()
                .map(|session| naming::describe(board, session));
            Err(Refusal::bad_request(format!(
                "several sessions are called \"{}\": {}",
                one_line(wanted),
                Vec::from_iter(names).join("; ")
            )))
        }
    }
}
