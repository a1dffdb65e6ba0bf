//! `pitlane hook`. The agent waits for it, so it is silent, quick, and always succeeds.

use std::io::{self, Read};
use std::time::Duration;

use pitlane_agents::agent::KnownAgent;
use pitlane_agents::all;
use pitlane_core::text;
use pitlane_host::{environment, process};

use crate::client::Client;
use crate::server::{AGENT_HEADER, MAX_BODY_BYTES, PID_HEADER};
use crate::state::paths::Paths;

/// With the time that a process takes to start and end, 140 ms stays under 200.
const TIME_LIMIT: Duration = if process::ARE_SLOW_TO_LOOK_UP {
    Duration::from_secs(1)
} else {
    Duration::from_millis(140)
};
/// A script's input ends only when its agent's event loop next turns, which can take a while.
const BACKGROUND_TIME_LIMIT: Duration = Duration::from_secs(5);

pub fn run(agent: Option<String>, is_background: bool, is_usage: bool) {
    let route = if is_usage {
        "/api/hooks/usage"
    } else {
        "/api/hooks/event"
    };
    let limit = if is_background {
        BACKGROUND_TIME_LIMIT
    } else {
        TIME_LIMIT
    };
    std::panic::set_hook(Box::new(|_| std::process::exit(0)));
    let (done, finished) = std::sync::mpsc::channel();
    // Whatever the thread is stuck on, be it input that never ends or a hung sampler, it ends with
    // the process.
    let thread =
        std::thread::Builder::new().spawn(move || done.send(forward(agent.as_deref(), route)));
    if thread.is_ok() {
        let _ = finished.recv_timeout(limit);
    }
}

fn forward(agent: Option<&str>, route: &str) -> Option<()> {
    let body = read_input()?;
    let client = Client::find(&Paths::find().ok()?).ok()?;
    let pid = sender_pid(agent, &body)?.to_string();
    let agent = agent.and_then(all::plain_id).unwrap_or_default();
    let headers = [(PID_HEADER, pid.as_str()), (AGENT_HEADER, agent.as_str())];
    client.post(route, &headers, &body).ok()?;
    Some(())
}

/// `None` if it is too large. All of it is read even so, or the agent would see a broken pipe.
fn read_input() -> Option<Vec<u8>> {
    let mut input = io::stdin().lock();
    let mut body = Vec::new();
    input
        .by_ref()
        .take(MAX_BODY_BYTES as u64)
        .read_to_end(&mut body)
        .ok()?;
    let excess = io::copy(&mut input, &mut io::sink()).ok()?;
    (excess == 0).then_some(body)
}

fn sender_pid(agent: Option<&str>, body: &[u8]) -> Option<u32> {
    // Telling the sender takes a parse of the body, and matters only if some agent has stated a
    // PID.
    let is_any_stated = all::ALL.iter().any(|agent| stated_pid(agent).is_some());
    // Only the sender's own variable counts, since one agent inherits those of another that runs
    // it.
    if is_any_stated && let Some(pid) = stated_pid(sender(agent, body)) {
        return Some(pid);
    }
    process::entry(std::process::id())?.parent
}

/// The body can name another agent than the flag does.
fn sender(agent: Option<&str>, body: &[u8]) -> &'static KnownAgent {
    let text = text::decode(body);
    let named = all::read_post(&text, agent)
        .ok()
        .and_then(|payload| payload.agent);
    match named.as_deref().or(agent) {
        Some(id) => all::by_id(id),
        None => all::USUAL_SENDER,
    }
}

/// The PID that an agent has put in its hooks' environment.
fn stated_pid(agent: &KnownAgent) -> Option<u32> {
    let value = environment::variable(agent.hooks.pid_variable()?)?;
    value.parse().ok()
}
