//! `GET /metrics`, in Prometheus's text format. Labels come only from fixed lists.

use pitlane_shared::{Agent, Board, Millis, Session, State};

use crate::engine::Counts;

pub fn render(
    board: &Board,
    counts: Counts,
    now: Millis,
    clients: usize,
    queues: impl Iterator<Item = (&'static str, i64)>,
) -> String {
    let mut text = String::new();
    let mut family = |name: &str, help: &str, samples: Vec<(String, f64)>| {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        text += &format!("# HELP pitlane_{name} {help}\n# TYPE pitlane_{name} {kind}\n");
        samples
            .iter()
            .for_each(|(labels, value)| text += &format!("pitlane_{name}{labels} {value}\n"));
    };
    let reachable = || {
        board
            .sessions
            .iter()
            .filter(|session| !session.is_unreachable)
    };
    let one = |value: f64| vec![(String::new(), value)];
    let by_agent = |figure: fn(&Session) -> Option<u64>| {
        let sum = |agent| {
            reachable()
                .filter(|session| session.agent == agent)
                .filter_map(figure)
                .fold(0.0, |sum, figure| sum + figure as f64)
        };
        Agent::ALL
            .map(|agent| (format!("{{agent=\"{}\"}}", agent.key()), sum(agent)))
            .to_vec()
    };
    let in_state = |agent: Agent, state: State| {
        let count = reachable()
            .filter(|session| session.agent == agent && session.state == state)
            .count();
        (
            format!("{{agent=\"{}\",state=\"{}\"}}", agent.key(), state.key()),
            count as f64,
        )
    };
    let longest_wait = reachable()
        .filter(|session| session.state == State::NeedsYou)
        .map(|session| now - session.state_since)
        .max()
        .unwrap_or(0);

    family(
        "sessions",
        "Sessions on the board.",
        Agent::ALL
            .into_iter()
            .flat_map(|agent| State::ALL.map(|state| in_state(agent, state)))
            .collect(),
    );
    family(
        "unreachable_sessions",
        "Sessions whose host has gone silent.",
        one((board.sessions.len() - reachable().count()) as f64),
    );
    family(
        "tracked_pids",
        "Processes on this host whose exit is watched for.",
        one(counts.tracked_pids as f64),
    );
    family(
        "waiting_seconds_total",
        "Time that this host's sessions have been blocked on the user.",
        one(counts.waited_ms as f64 / 1000.0),
    );
    family(
        "longest_wait_seconds",
        "The longest wait that is going on.",
        one(longest_wait as f64 / 1000.0),
    );
    family(
        "context_tokens",
        "Tokens in the contexts of the sessions on the board.",
        by_agent(|session| session.context_tokens),
    );
    family(
        "output_tokens",
        "Tokens that the sessions on the board have put out.",
        by_agent(|session| session.output_tokens),
    );
    family(
        "skipped_lines",
        "Unreadable lines in the logs of the sessions on the board.",
        by_agent(|session| Some(session.skipped_lines)),
    );
    family(
        "skipped_broker_messages_total",
        "Messages from NATS that were malformed or past a limit.",
        one(counts.skipped_messages as f64),
    );
    family(
        "queue_depth",
        "Items waiting in each queue.",
        queues
            .map(|(name, depth)| (format!("{{queue=\"{name}\"}}"), depth as f64))
            .collect(),
    );
    family(
        "clients",
        "Connected WebSocket clients.",
        one(clients as f64),
    );
    text
}
