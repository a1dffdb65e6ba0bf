//! `GET /metrics`, in Prometheus's text format. Labels come from fixed lists, but for a quota's.

use std::collections::BTreeMap;

use pitlane_shared::{Agent, Board, Millis, Quota, Session, State};

use pitlane_core::engine::Counts;

/// What is read from the engine, all at the same moment.
pub struct EngineReadings {
    pub board: Board,
    pub counts: Counts,
    pub now: Millis,
}

/// `queue_depths` gives each queue's name and the number of items that wait in it.
pub fn render(
    readings: &EngineReadings,
    clients: usize,
    queue_depths: impl Iterator<Item = (&'static str, i64)>,
) -> String {
    let EngineReadings { board, counts, now } = readings;
    let mut page = Page::default();
    page.add_family(
        "sessions",
        "Sessions on the board.",
        count_by_agent_and_state(board),
    );
    page.add_family(
        "agent_sessions",
        "Sessions on the board, for each agent that has any.",
        count_by_agent_id_and_state(board),
    );
    page.add_value(
        "unreachable_sessions",
        "Sessions whose host has gone silent.",
        (board.sessions.len() - reachable_sessions(board).count()) as f64,
    );
    page.add_value(
        "tracked_pids",
        "Processes on this host whose exit is watched for.",
        counts.tracked_pids as f64,
    );
    page.add_value(
        "waiting_seconds_total",
        "Time that this host's sessions have been blocked on the user.",
        as_seconds(counts.waited_ms),
    );
    page.add_value(
        "longest_wait_seconds",
        "The longest wait that is going on.",
        as_seconds(longest_wait(board, *now)),
    );
    page.add_family(
        "context_tokens",
        "Tokens in the contexts of the sessions on the board.",
        sum_by_agent(board, |session| Some(session.context_tokens? as f64)),
    );
    page.add_family(
        "output_tokens",
        "Tokens that the sessions on the board have put out.",
        sum_by_agent(board, |session| Some(session.output_tokens? as f64)),
    );
    page.add_family(
        "cost_usd",
        "What the sessions on the board have cost, in US dollars.",
        sum_by_agent(board, |session| session.cost_usd),
    );
    add_quotas(&mut page, &board.quotas);
    page.add_family(
        "skipped_lines",
        "Unreadable lines in the logs of the sessions on the board.",
        sum_by_agent(board, |session| Some(session.skipped_lines as f64)),
    );
    page.add_value(
        "skipped_broker_messages_total",
        "Messages from NATS that were malformed or past a limit.",
        counts.skipped_messages as f64,
    );
    page.add_family(
        "queue_depth",
        "Items waiting in each queue.",
        queue_depths.map(|(name, depth)| Sample {
            labels: format!("{{queue=\"{name}\"}}"),
            value: depth as f64,
        }),
    );
    page.add_value("clients", "Connected WebSocket clients.", clients as f64);
    page.text
}

#[derive(Default)]
struct Page {
    text: String,
}

struct Sample {
    /// The labels with their braces, or nothing.
    labels: String,
    value: f64,
}

impl Page {
    /// Adds a metric that has one value and no labels.
    fn add_value(&mut self, name: &str, help: &str, value: f64) {
        let labels = String::new();
        self.add_family(name, help, [Sample { labels, value }]);
    }

    fn add_family(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = Sample>) {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        self.text += &format!("# HELP pitlane_{name} {help}\n# TYPE pitlane_{name} {kind}\n");
        for Sample { labels, value } in samples {
            self.text += &format!("pitlane_{name}{labels} {value}\n");
        }
    }
}

fn reachable_sessions(board: &Board) -> impl Iterator<Item = &Session> {
    board
        .sessions
        .iter()
        .filter(|session| !session.is_unreachable)
}

fn count_by_agent_and_state(board: &Board) -> Vec<Sample> {
    let mut samples = Vec::new();
    for agent in Agent::ALL {
        for state in State::ALL {
            let count = reachable_sessions(board)
                .filter(|session| session.agent == agent && session.state == state)
                .count();
            samples.push(Sample {
                labels: format!("{{agent=\"{}\",state=\"{}\"}}", agent.key(), state.key()),
                value: count as f64,
            });
        }
    }
    samples
}

/// An id needs no escaping, since `plain_id` has made it.
fn count_by_agent_id_and_state(board: &Board) -> Vec<Sample> {
    let mut counts: BTreeMap<String, f64> = BTreeMap::new();
    for session in reachable_sessions(board) {
        let (id, state) = (&session.agent_id, session.state.key());
        let labels = format!("{{agent_id=\"{id}\",state=\"{state}\"}}");
        *counts.entry(labels).or_default() += 1.0;
    }
    let sample = |(labels, value)| Sample { labels, value };
    counts.into_iter().map(sample).collect()
}

fn sum_by_agent(board: &Board, figure_of: fn(&Session) -> Option<f64>) -> Vec<Sample> {
    let mut samples = Vec::new();
    for agent in Agent::ALL {
        // With `sum`, an agent that has no sessions would be printed as `-0`.
        let value = reachable_sessions(board)
            .filter(|session| session.agent == agent)
            .filter_map(figure_of)
            .fold(0.0, |sum, figure| sum + figure);
        let labels = format!("{{agent=\"{}\"}}", agent.key());
        samples.push(Sample { labels, value });
    }
    samples
}

fn add_quotas(page: &mut Page, quotas: &[Quota]) {
    let mut add = |name, help, value_of: fn(&Quota) -> Option<f64>| {
        let sample = |quota| {
            Some(Sample {
                labels: quota_labels(quota),
                value: value_of(quota)?,
            })
        };
        page.add_family(name, help, quotas.iter().filter_map(sample));
    };
    add(
        "quota_used_percent",
        "How much of a usage limit is used.",
        |quota| Some(quota.used_percent),
    );
    add(
        "quota_reset_timestamp_seconds",
        "When a usage limit resets.",
        |quota| quota.resets_at.map(as_seconds),
    );
    add(
        "quota_seen_timestamp_seconds",
        "When a usage limit was last read.",
        |quota| Some(as_seconds(quota.seen_at)),
    );
}

fn quota_labels(quota: &Quota) -> String {
    let escaped = |text: &Option<String>| {
        let text = text.as_deref().unwrap_or_default();
        text.replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n")
    };
    format!(
        r#"{{agent="{}",account="{}",scope="{}",window_minutes="{}"}}"#,
        quota.agent_id,
        escaped(&quota.account),
        escaped(&quota.scope),
        quota.window_minutes.unwrap_or(0),
    )
}

fn longest_wait(board: &Board, now: Millis) -> Millis {
    reachable_sessions(board)
        .filter(|session| session.state == State::NeedsYou)
        .map(|session| now - session.state_since)
        .max()
        .unwrap_or(0)
}

fn as_seconds(span: Millis) -> f64 {
    span as f64 / 1000.0
}
