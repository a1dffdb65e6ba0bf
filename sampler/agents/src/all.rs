//! The list of agents, and what needs all of them at once.

use pitlane_core::agent::Description;
use pitlane_core::event::ToolKind;
use pitlane_core::post::{HookEvent, Post};
use pitlane_core::tracker::Sender;
use pitlane_shared::Agent;

use crate::agent::KnownAgent;
use crate::hooks::{Payload, short_form};
use crate::{claude, codex, gemini, opencode, other, pi};

/// The last stands for any program that posts its own events.
pub static ALL: [&KnownAgent; 6] = [
    &claude::AGENT,
    &codex::AGENT,
    &gemini::AGENT,
    &pi::AGENT,
    &opencode::AGENT,
    &other::AGENT,
];

/// The agent that a native payload is taken to be from, if nothing else tells. The shape is its.
pub static USUAL_SENDER: &KnownAgent = &claude::AGENT;

/// Those that Pitlane finds by itself.
pub fn with_own_files() -> impl Iterator<Item = &'static KnownAgent> {
    ALL.into_iter()
        .filter(|agent| !agent.description.is_other())
}

pub fn by_id(id: &str) -> &'static KnownAgent {
    let found = ALL.into_iter().find(|agent| agent.description.id == id);
    found.unwrap_or(&other::AGENT)
}

pub fn by_released_name(name: Agent) -> &'static KnownAgent {
    by_id(name.key())
}

pub fn descriptions() -> impl Iterator<Item = &'static Description> {
    ALL.into_iter().map(|agent| agent.description)
}

/// The variables that are read from any agent's processes.
pub fn variables() -> impl Iterator<Item = &'static str> {
    descriptions().flat_map(|agent| agent.variables).copied()
}

/// Who a payload says that it is from. `pid` and `agent` come from the post's headers, and count
/// where the payload itself gives none.
pub fn sender_of<'a>(payload: &'a Payload, pid: Option<u32>, agent: Option<&'a str>) -> Sender<'a> {
    let is_known = |id: &&str| descriptions().any(|agent| agent.id == *id);
    let likely = if payload.is_native {
        USUAL_SENDER
    } else {
        &other::AGENT
    };
    Sender {
        pid: payload.pid.or(pid),
        session_id: payload.session_id.as_deref(),
        named_agent: payload
            .agent
            .as_deref()
            .filter(is_known)
            .or(agent.filter(is_known)),
        likely_agent: likely.description.id,
    }
}

/// Reads a payload in its sender's dialect, and failing that in any other: forks and wrappers
/// speak one agent's dialect under another's name. An error is the sender's fault, and says why.
pub fn translate(payload: &Payload, sender: &Description) -> Result<Post, String> {
    let mut dialects = std::iter::once(by_id(sender.id)).chain(ALL);
    let event = dialects.find_map(|agent| agent.hooks.event(payload));
    let mut event = if payload.is_native {
        // Agents add events in every release, so theirs are never refused.
        event.unwrap_or_default()
    } else {
        short_form::adapt(event, payload)?
    };
    if let HookEvent::Asked(ask) = &mut event
        && let Some(kind) = ask.call.tool.as_deref().and_then(kind_for_the_user)
    {
        ask.call.kind = kind;
        ask.kind = kind.request_kind();
    }
    Ok(payload.post(event))
}

/// The kind of a tool that, in any agent, does nothing but ask the user.
fn kind_for_the_user(tool: &str) -> Option<ToolKind> {
    let mut kinds = ALL.into_iter().map(|agent| agent.hooks.tool_kind(tool));
    kinds.find(|kind| kind.is_for_the_user())
}
