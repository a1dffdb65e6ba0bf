//! Keeps a connection to the server that the settings name, and makes a new one when it fails.

use std::sync::Arc;
use std::time::Duration;

use super::connection;
use super::outbox::Outbox;
use super::state::{Identity, Relay};
use crate::hub::Hub;
use crate::settings::{LiveSettings, Nats};
use crate::state::paths::Paths;

/// The pause before a new connection doubles from this with each failure in a row.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// Shares boards for as long as the settings name a server, and starts afresh when they change.
/// It returns only when the settings' sender is gone.
pub async fn follow(
    paths: Paths,
    mut live: LiveSettings,
    identity: Identity,
    hub: Hub,
    outbox: Arc<Outbox>,
) -> Option<()> {
    loop {
        let settings = wait_for_server(&mut live).await?;
        outbox.clear();
        hub.ask(|engine, _| engine.join_other_hosts());
        let mut relay = Relay::new(
            &paths,
            settings.clone(),
            &identity,
            hub.clone(),
            outbox.clone(),
        );
        // The future is boxed so that a sampler with no server does not carry its size.
        let connected = Box::pin(stay_connected(&mut relay));
        tokio::select! {
            () = connected => {}
            changed = wait_for_change(&mut live, &settings) => changed?,
        }
        hub.ask(|engine, _| engine.leave_other_hosts());
    }
}

async fn wait_for_server(live: &mut LiveSettings) -> Option<Nats> {
    let with_server = live.wait_for(|settings| !settings.nats.url.0.is_empty());
    let settings = with_server.await.ok()?;
    Some(settings.nats.clone())
}

async fn wait_for_change(live: &mut LiveSettings, current: &Nats) -> Option<()> {
    live.wait_for(|new| new.nats != *current).await.ok()?;
    Some(())
}

async fn stay_connected(relay: &mut Relay) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let Err(error) = connection::run(relay).await;
        let was_connected = relay.failure.is_none();
        pause = if was_connected {
            SHORTEST_PAUSE
        } else {
            (pause * 2).min(LONGEST_PAUSE)
        };
        let error = pitlane_host::os::explain_network_failure(error.to_string());
        let failure = format!("Other hosts cannot be reached through NATS: {error}.");
        relay.failure = Some(failure);

        // The pause is taken in steps, because hosts fall silent meanwhile and must be shown so.
        let steps = pause.div_duration_f32(SHORTEST_PAUSE) as u32;
        for _ in 0..steps {
            relay.check();
            tokio::time::sleep(SHORTEST_PAUSE).await;
        }
    }
}
