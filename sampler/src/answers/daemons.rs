//! The line to an agent's daemon, which the sampler opens.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use pitlane_agents::agent::KnownAgent;
use pitlane_agents::answering::Dialogue;
use pitlane_host::clock;
use pitlane_host::local_socket::Connection;
use tokio_tungstenite::tungstenite::Message;

use super::switchboard::Switchboard;

const RETRY_PAUSE: Duration = Duration::from_secs(2);

pub async fn keep_connected(agent: &'static KnownAgent, home: PathBuf, switchboard: Switchboard) {
    let Some(answering) = agent.answering else {
        return;
    };
    while let Some((socket, dialogue)) = answering.daemon(&home) {
        // A daemon comes and goes with its sessions, so neither its absence nor its end is a
        // problem.
        if let Ok(connection) = Connection::open(&socket).await {
            let _ = converse(agent, connection, dialogue, &switchboard).await;
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

async fn converse(
    agent: &'static KnownAgent,
    connection: Connection,
    mut dialogue: Box<dyn Dialogue>,
    switchboard: &Switchboard,
) -> anyhow::Result<()> {
    let (mut socket, _) =
        tokio_tungstenite::client_async("ws://localhost/", connection.stream).await?;
    let (line, mut instructions) = switchboard.open(agent, connection.pid);
    let mut outgoing = dialogue.begin();
    loop {
        for message in outgoing {
            socket.send(Message::text(message.to_string())).await?;
        }
        if let Some(report) = dialogue.report() {
            line.report(report);
        }
        outgoing = tokio::select! {
            message = socket.next() => match message.transpose()? {
                Some(Message::Text(text)) => dialogue.hear(&serde_json::from_str(&text)?),
                Some(_) => Vec::new(),
                None => return Ok(()),
            },
            Some(instruction) = instructions.recv() => if clock::now() <= instruction.expires_at {
                dialogue.carry_out(instruction)
            } else {
                Vec::new()
            },
        };
    }
}
