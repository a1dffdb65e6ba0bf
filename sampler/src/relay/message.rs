//! What samplers say to each other through the broker. Nothing that comes in is trusted.
//!
//! `PREFIX.HOST.MACHINE.beat` lists a host's sessions, and `PREFIX.HOST.MACHINE.NUMBER` holds the
//! one with that car number. The stream keeps the last of each, which is the whole board.

use pitlane_agents::all;
use pitlane_core::privacy::for_sending;
use pitlane_core::text::{one_line, plain_name};
use pitlane_core::time::LAST_TIME;
use pitlane_shared::{Millis, Session};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
pub const MAX_MESSAGE_BYTES: usize = 16 << 10;
pub const MAX_SESSIONS_A_HOST: usize = 500;
const MAX_MACHINE_BYTES: usize = 32;
/// A larger count of tokens or calls is nonsense, and is dropped.
const MAX_COUNT: u64 = 1 << 40;

#[derive(Debug, Serialize, Deserialize)]
pub struct Message {
    /// The version of this format.
    pub v: u32,
    pub host: String,
    /// This differs each time that the sampler starts, when its session ids start again.
    pub run: u64,
    /// The sender's clock, which its other times are on.
    pub now: Millis,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Body {
    /// The ids of all the host's sessions.
    Ids(Vec<String>),
    Session(Box<Session>),
}

/// A message that has been checked.
pub struct Received {
    /// The sender's `HOST.MACHINE`, from the subject.
    pub machine: String,
    pub message: Message,
}

/// A host's name as one part of a subject, whose parts are separated by dots.
pub fn host_token(name: &str) -> String {
    name.replace('.', "_")
}

impl Message {
    pub fn new(host: &str, run: u64, now: Millis, body: Body) -> Self {
        Self {
            v: VERSION,
            host: host.to_owned(),
            run,
            now,
            body,
        }
    }

    /// Returns `None` if the message is malformed, too large or of another version.
    pub fn read(subject: &str, payload: &[u8]) -> Option<Received> {
        if payload.len() > MAX_MESSAGE_BYTES {
            return None;
        }
        let mut message: Self = serde_json::from_slice(payload).ok()?;
        let mut subject_parts = subject.rsplit('.').skip(1);
        let machine = subject_parts.next()?;
        let host = subject_parts.next()?;
        if machine.len() > MAX_MACHINE_BYTES || !message.is_from(host) || !message.is_valid() {
            return None;
        }
        if let Body::Session(session) = &mut message.body {
            sanitise(session);
        }
        Some(Received {
            machine: format!("{host}.{machine}"),
            message,
        })
    }

    /// The broker's permissions are on subjects, so the name inside must be the one in the subject.
    fn is_from(&self, subject_host: &str) -> bool {
        self.host == plain_name(&self.host) && subject_host == host_token(&self.host)
    }

    fn is_valid(&self) -> bool {
        let is_body_valid = match &self.body {
            Body::Ids(ids) => ids.len() <= MAX_SESSIONS_A_HOST,
            Body::Session(session) => {
                is_valid_time(session.state_since) && session.turn_ms.is_none_or(is_valid_time)
            }
        };
        self.v == VERSION && is_valid_time(self.now) && is_body_valid
    }
}

fn is_valid_time(time: Millis) -> bool {
    (0..LAST_TIME).contains(&time)
}

/// Makes another host's session safe to show.
fn sanitise(session: &mut Session) {
    // What no host sends is not taken from one either.
    *session = for_sending(session, true);
    session
        .requests
        .retain(|request| is_valid_time(request.since));
    sanitise_texts(session);
    drop_absurd_numbers(session);

    // A host of the first release sends no id, and a later one may know agents that this does not.
    let id = all::plain_id(&session.agent_id).unwrap_or_else(|| session.agent.key().to_owned());
    let badge = all::badge_of(&id);
    session.agent_id = badge.id;
    session.agent_title = badge.title;
    session.livery = badge.livery;

    // These are for the receiver to decide.
    session.host.clear();
    session.is_unreachable = false;
}

fn sanitise_texts(session: &mut Session) {
    session.id = one_line(&session.id);
    session.name = one_line(&session.name);
    let optional_texts = [
        &mut session.session_id,
        &mut session.title,
        &mut session.cwd,
        &mut session.branch,
        &mut session.model,
        &mut session.reason,
        &mut session.current_tool,
        &mut session.tool_summary,
    ];
    for text in optional_texts.into_iter().flatten() {
        *text = one_line(text);
    }
    for request in &mut session.requests {
        request.id = one_line(&request.id);
        request.tool = request.tool.as_deref().map(one_line);
        request.summary = request.summary.as_deref().map(one_line);
    }

    session.tmux_pane.take_if(|pane| !is_pane_id(pane));
}

fn drop_absurd_numbers(session: &mut Session) {
    session
        .limited_until
        .take_if(|until| !is_valid_time(*until));
    session
        .cost_usd
        .take_if(|dollars| !(0.0..MAX_COUNT as f64).contains(dollars));
    let counts = [
        &mut session.context_tokens,
        &mut session.context_window,
        &mut session.tool_calls,
        &mut session.output_tokens,
    ];
    for count in counts {
        count.take_if(|count| *count > MAX_COUNT);
    }
}

/// A tmux pane's id is a percent sign and a number.
fn is_pane_id(pane: &str) -> bool {
    pane.strip_prefix('%')
        .is_some_and(|number| number.parse::<u32>().is_ok())
}
