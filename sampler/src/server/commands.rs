//! Carries out what the dashboard and the command line ask for.

use std::time::Duration;

use pitlane_shared::{Action, AlertSettings, Command, Millis};
use warp::http::StatusCode;

use super::caller::Caller;
use super::context::Context;
use super::refusal::{Refusal, run_blocking};
use super::{focus, orders};
use crate::state::switches;
use pitlane_core::engine::Engine;

const LONGEST_SNOOZE_MINUTES: u32 = 7 * 24 * 60;
const LONGEST_THRESHOLD_MS: u32 = 86_400_000;
const PRIVACY_WAIT: Duration = Duration::from_secs(3);

/// Returns a sentence on what was done, which is empty if there is nothing to tell.
pub async fn run(command: Command, context: &Context) -> Result<String, Refusal> {
    match command {
        Command::Focus { id } => return focus::go_to(id.as_deref(), context).await,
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
        Action::FocusNext => return focus::go_to_next(context).await,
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
            context.save_board().await;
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
    context.save_board().await;
    Ok(())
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
