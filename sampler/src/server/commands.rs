//! Carries out what the dashboard and the command line ask for.

use pitlane_shared::{Command, Millis, State};
use warp::http::StatusCode;

use super::{Context, Refusal, blocking};
use crate::engine::Engine;
use crate::text::one_line;

const LONGEST_SNOOZE_MINUTES: u32 = 7 * 24 * 60;
const LONGEST_THRESHOLD_MS: u32 = 86_400_000;

/// Returns a sentence on what was done.
pub async fn run(command: Command, context: &Context) -> Result<String, Refusal> {
    match command {
        Command::Focus { id } => return focus(id, context).await,
        Command::Dismiss { id } => on_session(&id, context, Engine::dismiss)?,
        Command::Mute { id, muted } => {
            on_session(&id, context, |engine, id, _| engine.mute(id, muted))?
        }
        Command::Snooze {
            minutes: 0..=LONGEST_SNOOZE_MINUTES,
        }
        | Command::SetThreshold {
            ms: 0..=LONGEST_THRESHOLD_MS,
        }
        | Command::SetSwitch { .. } => {
            let chosen = context.hub.ask(|engine, now| {
                let alerts = engine.alerts();
                match command {
                    Command::Snooze { minutes } => {
                        alerts.snoozed_until = Some(now + Millis::from(minutes) * 60_000)
                    }
                    Command::SetThreshold { ms } => alerts.threshold_ms = ms.into(),
                    Command::SetSwitch { switch, on } => alerts.set(switch, on),
                    _ => {}
                }
                alerts.clone()
            });
            let (preferences, settings) = (
                context.preferences.clone(),
                context.settings.borrow().clone(),
            );
            tokio::task::spawn_blocking(move || preferences.save(&settings.notify, &chosen))
                .await
                .map_err(|_| Refusal::stopping())?;
        }
        Command::Snooze { .. } => return Err(Refusal::bad("a snooze lasts a week at most")),
        Command::SetThreshold { .. } => return Err(Refusal::bad("the threshold is a day at most")),
        Command::ClearHistory => {
            let history = context.history.clone();
            blocking(move || history.clear()).await?;
        }
        Command::Stop => context.stop.notify_one(),
        Command::TestAlert => return context.alerts.test().await.ok_or_else(Refusal::stopping),
    }
    Ok(String::new())
}

fn on_session(
    id: &str,
    context: &Context,
    act: impl FnOnce(&mut Engine, &str, Millis) -> bool,
) -> Result<(), Refusal> {
    context
        .hub
        .ask(|engine, now| act(engine, id, now))
        .then_some(())
        .ok_or_else(|| no_session(id))
}

pub fn no_session(id: &str) -> Refusal {
    Refusal(
        StatusCode::NOT_FOUND,
        format!("there is no session \"{}\"", one_line(id)),
    )
}

/// `wanted` is an id, the agent's own session id, a car's number or a project's name.
async fn focus(wanted: Option<String>, context: &Context) -> Result<String, Refusal> {
    let find = |engine: &mut Engine, _| {
        let (board, _) = engine.board();
        let session = match wanted {
            None => board.most_urgent().ok_or(Refusal(
                StatusCode::NOT_FOUND,
                "no session is waiting for you".into(),
            ))?,
            Some(wanted) => {
                let answers_to = |session: &&pitlane_shared::Session| {
                    let is_called = session.name == wanted
                        || session.session_id.as_ref() == Some(&wanted)
                        || session.number.to_string() == wanted;
                    is_called && session.state != State::Ended
                };
                let matches: Vec<_> = board.session(&wanted).map_or_else(
                    || board.sessions.iter().filter(answers_to).collect(),
                    |session| vec![session],
                );
                match matches[..] {
                    [session] => session,
                    [] => return Err(no_session(&wanted)),
                    _ => {
                        return Err(Refusal::bad(format!(
                            "several sessions are called \"{}\": use an id",
                            one_line(&wanted)
                        )));
                    }
                }
            }
        };
        Ok((
            session.id.clone(),
            session.name.clone(),
            engine.terminal(&session.id),
            engine.way_to_remote(&session.id),
        ))
    };
    let (id, name, terminal, remote) = context.hub.ask(find)?;
    if let Some((host, command)) = remote {
        context.hub.ask(|engine, _| engine.visit(&id));
        return Ok(format!("{name} is on {host}. To get there, run: {command}"));
    }
    let remark = context
        .alerts
        .go_to(terminal)
        .await
        .map_err(|why| Refusal(StatusCode::CONFLICT, format!("Cannot go to {name}: {why}.")))?;
    context.hub.ask(|engine, _| engine.visit(&id));
    Ok(remark.map_or_else(
        || format!("Went to {name}."),
        |remark| format!("Went to {name}, but {remark}."),
    ))
}
