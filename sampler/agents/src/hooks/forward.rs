//! `pitlane hook`. The agent waits for it, so it is silent, quick, and always succeeds.

use std::io::Read;
use std::time::Duration;

use pitlane_shared::Agent;

use crate::client::Client;
use crate::paths::{self, Paths};
use crate::server::{AGENT_HEADER, MAX_BODY_BYTES, PID_HEADER};

/// With the time that a process takes to start and end, this stays under 200 ms.
const PATIENCE: Duration = Duration::from_millis(140);

pub fn run(agent: Option<Agent>) {
    std::panic::set_hook(Box::new(|_| std::process::exit(0)));
    let (done, finished) = std::sync::mpsc::channel();
    // Whatever the thread is stuck on, be it input that never ends or a hung sampler, it ends with the process.
    if std::thread::Builder::new()
        .spawn(move || done.send(forward(agent)))
        .is_ok()
    {
        let _ = finished.recv_timeout(PATIENCE);
    }
}

fn forward(agent: Option<Agent>) -> Option<()> {
    // All of it is read even with no sampler to send it to, or the agent would see a broken pipe.
    let (mut input, mut body) = (std::io::stdin().lock(), Vec::new());
    input
        .by_ref()
        .take(MAX_BODY_BYTES as u64)
        .read_to_end(&mut body)
        .ok()?;
    std::io::copy(&mut input, &mut std::io::sink())
        .ok()
        .filter(|&excess| excess == 0)?;

    let client = Client::find(&Paths::find().ok()?).ok()?;
    // Another agent that Claude Code runs inherits its variable.
    let claude =
        paths::variable("CLAUDE_PID").filter(|_| agent.is_none_or(|agent| agent == Agent::Claude));
    let pid = claude
        .and_then(|pid| pid.parse().ok())
        .or_else(|| crate::process::glance(std::process::id())?.parent)?
        .to_string();
    let headers = [
        (PID_HEADER, pid.as_str()),
        (AGENT_HEADER, agent.map_or("", Agent::key)),
    ];
    client
        .post("/api/hooks/event", &headers, &body)
        .ok()
        .map(drop)
}
