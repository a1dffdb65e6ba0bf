//! The daemon's own word on which threads wait for their user. It is opt-in, because the daemon
//! then adds our name to the User-Agent of the user's model requests.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use pitlane_shared::{Agent, Evidence};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::engine::{CarKey, Observation};
use crate::hub::Hub;
use crate::settings::LiveSettings;

const RETRY: Duration = Duration::from_secs(2);

/// Runs for good, and does nothing while the setting is off.
pub async fn follow(user_home: PathBuf, mut settings: LiveSettings, hub: Hub) {
    loop {
        let Ok(homes) = settings
            .wait_for(|settings| settings.use_codex_daemon)
            .await
            .map(|settings| settings.homes(&super::Codex, &user_home))
        else {
            return;
        };
        let listen_for_good = async |home: &PathBuf| loop {
            let mut told = HashSet::new();
            listen(home, &hub, &mut told).await;
            for thread in told {
                tell(&hub, thread, None);
            }
            tokio::time::sleep(RETRY).await;
        };
        tokio::select! {
            _ = futures_util::future::join_all(homes.iter().map(listen_for_good)), if !homes.is_empty() => {}
            _ = settings.changed() => hub.ask(|engine, _| engine.forget_answers()),
        }
    }
}

async fn listen(home: &Path, hub: &Hub, told: &mut HashSet<String>) -> Option<()> {
    let path = home
        .join("app-server-control/app-server-control.sock")
        .canonicalize()
        .ok()?;
    let (mut socket, _) = tokio_tungstenite::client_async(
        "ws://localhost/",
        tokio::net::UnixStream::connect(path).await.ok()?,
    )
    .await
    .ok()?;
    let mut outgoing = vec![
        json!({"id": "hello", "method": "initialize", "params": {"clientInfo": {"name": "pitlane", "version": env!("CARGO_PKG_VERSION")}}}),
    ];
    loop {
        for message in outgoing.drain(..) {
            socket.send(Message::text(message.to_string())).await.ok()?;
        }
        let message: Value =
            serde_json::from_slice(&socket.next().await?.ok()?.into_data()).unwrap_or_default();
        let (result, pushed) = (&message["result"], &message["params"]);
        match message["id"].as_str() {
            Some("hello") => outgoing.extend([
                json!({"method": "initialized"}),
                json!({"id": "list", "method": "thread/loaded/list", "params": {}}),
            ]),
            Some("list") => {
                outgoing.extend(result["data"].as_array()?.iter().map(
                    |id| json!({"id": id, "method": "thread/read", "params": {"threadId": id}}),
                ))
            }
            _ => {}
        }
        for (thread, status) in [
            (&result["thread"]["id"], &result["thread"]["status"]),
            (&pushed["threadId"], &pushed["status"]),
        ] {
            if let Some(thread) = thread.as_str().filter(|_| status.is_object()) {
                let is_asking = status["activeFlags"].as_array().map(|flags| {
                    flags
                        .iter()
                        .any(|flag| flag == "waitingOnApproval" || flag == "waitingOnUserInput")
                });
                _ = if is_asking.is_some() {
                    told.insert(thread.to_owned())
                } else {
                    told.remove(thread)
                };
                tell(hub, thread.to_owned(), is_asking);
            }
        }
    }
}

fn tell(hub: &Hub, thread: String, is_asking: Option<bool>) {
    let observation = Observation::Asking(
        CarKey::Session(Agent::Codex, thread),
        is_asking,
        Evidence::Registry,
    );
    hub.observe(vec![observation]);
}
