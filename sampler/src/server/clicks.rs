//! Carries out what is clicked on the desktop's notifications.

use std::sync::Arc;

use pitlane_host::desktop::Click;
use pitlane_shared::{Answer, Command};
use tokio::sync::mpsc;

use super::context::Context;
use super::{commands, orders};

/// What the history calls it.
const DEVICE: &str = "desktop notification";

pub async fn follow_clicks(mut clicks: mpsc::Receiver<Click>, context: Arc<Context>) {
    while let Some(click) = clicks.recv().await {
        let outcome = match click {
            Click::GoTo { session } => {
                commands::run(Command::Focus { id: Some(session) }, &context).await
            }
            Click::Decide { request, decision } => {
                let answer = Answer {
                    request,
                    decision,
                    message: None,
                    answers: None,
                };
                orders::answer(&answer, DEVICE, &context).await
            }
        };
        if let Err(refusal) = outcome {
            tracing::warn!("{}", refusal.message);
        }
    }
}
