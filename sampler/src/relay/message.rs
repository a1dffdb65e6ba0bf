//! What samplers say to each other through the broker. Nothing that comes in is trusted.
//!
//! `PREFIX.HOST.MACHINE.beat` lists a host's sessions, and `PREFIX.HOST.MACHINE.NUMBER` holds the one
//! with that car number. The stream keeps the last of each, which is the whole board.

use pitlane_shared::{Millis, Session};
use serde::{Deserialize, Serialize};

use crate::clock::LAST_TIME;
use crate::text::{one_line, plain_name};

const VERSION: u32 = 1;
pub const MAX_MESSAGE_BYTES: usize = 16 << 10;
pub const MAX_SESSIONS_A_HOST: usize = 500;

#[derive(Debug, Serialize, Deserialize)]
pub struct Message {
    pub v: u32,
    pub host: String,
    /// Differs each time that the sampler starts, and its ids start again.
    pub run: u64,
    /// The sender's clock, which its other times are on.
    pub now: Millis,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Body {
    Ids(Vec<String>),
    Session(Box<Session>),
}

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

    /// With the machine that it is from. `None` if it is malformed, too large or of another version.
    pub fn read(subject: &str, payload: &[u8]) -> Option<(String, Self)> {
        let mut message: Self = serde_json::from_slice(
            Some(payload).filter(|payload| payload.len() <= MAX_MESSAGE_BYTES)?,
        )
        .ok()?;
        let [_, machine, host] = subject.rsplit('.').take(3).collect::<Vec<_>>()[..] else {
            return None;
        };
        // The broker's permissions are on subjects, so the name inside must be the one outside.
        let is_named = message.host == plain_name(&message.host)
            && host == host_token(&message.host)
            && machine.len() <= 32;
        let is_time = |at: Millis| (0..LAST_TIME).contains(&at);
        let is_sound = match &mut message.body {
            Body::Ids(ids) => ids.len() <= MAX_SESSIONS_A_HOST,
            Body::Session(session) => {
                tame(session);
                is_time(session.state_since) && session.turn_ms.is_none_or(is_time)
            }
        };
        (message.v == VERSION && is_named && is_sound && is_time(message.now))
            .then(|| (format!("{host}.{machine}"), message))
    }
}

fn tame(session: &mut Session) {
    let Session {
        id,
        name,
        session_id,
        title,
        cwd,
        branch,
        model,
        reason,
        current_tool,
        tool_summary,
        ..
    } = session;
    let optional = [
        session_id,
        title,
        cwd,
        branch,
        model,
        reason,
        current_tool,
        tool_summary,
    ]
    .into_iter()
    .flatten();
    optional
        .chain([id, name])
        .for_each(|text| *text = one_line(text));
    session.host.clear();
    session.tmux_pane.take_if(|pane| {
        pane.strip_prefix('%')
            .is_none_or(|number| number.parse::<u32>().is_err())
    });
    for count in [
        &mut session.context_tokens,
        &mut session.context_window,
        &mut session.tool_calls,
        &mut session.output_tokens,
    ] {
        count.take_if(|count| *count > 1 << 40);
    }
    (session.is_unreachable, session.is_muted) = (false, false);
}
