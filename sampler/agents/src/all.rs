//! The list of agents, and what needs all of them at once.

use pitlane_core::agent::{Badge, Description};
use pitlane_core::event::ToolKind;
use pitlane_core::post::{HookEvent, Post};
use pitlane_core::tracker::{AgentSource, Sender};

use crate::agent::KnownAgent;
use crate::hooks::{Payload, short_form};
use crate::other;

/// A longer name in a post is cut.
const MAX_ID_CHARACTERS: usize = 32;

/// The last stands for any program that posts its own events.
pub static ALL: &[&KnownAgent] = &[
    &crate::claude::AGENT,
    &crate::codex::AGENT,
    &crate::gemini::AGENT,
    &crate::pi::AGENT,
    &crate::opencode::AGENT,
    &crate::copilot::AGENT,
    &crate::qwen::AGENT,
    &crate::kilo::AGENT,
    &crate::cline::AGENT,
    &crate::vibe::AGENT,
    &other::AGENT,
];

/// The agent that a native payload is taken to be from, if nothing else tells. The others have
/// copied the shape of its payloads.
pub static USUAL_SENDER: &KnownAgent = &crate::claude::AGENT;

/// Those that Pitlane finds by itself.
pub fn with_own_files() -> impl Iterator<Item = &'static KnownAgent> {
    ALL.iter()
        .copied()
        .filter(|agent| !agent.description.is_other())
}

pub fn by_id(id: &str) -> &'static KnownAgent {
    let found = ALL.iter().copied().find(|agent| agent.description.id == id);
    found.unwrap_or(&other::AGENT)
}

/// For any id, be it only one that posts have given.
pub fn badge_of(id: &str) -> Badge {
    match descriptions().find(|agent| agent.id == id) {
        Some(known) => known.badge(),
        None => Badge::of_guest(id),
    }
}

/// The id for a name that a post gives its agent: `My Bot` is `my-bot`.
pub fn plain_id(name: &str) -> Option<String> {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let joined = words.join("-").to_lowercase();
    let id: String = joined.chars().take(MAX_ID_CHARACTERS).collect();
    (!id.is_empty()).then_some(id)
}

pub fn sources() -> Vec<AgentSource> {
    ALL.iter().map(|agent| agent.for_tracking()).collect()
}

pub fn descriptions() -> impl Iterator<Item = &'static Description> {
    ALL.iter().map(|agent| agent.description)
}

/// The variables that are read from any agent's processes.
pub fn variables() -> impl Iterator<Item = &'static str> {
    descriptions().flat_map(|agent| agent.variables).copied()
}

/// Reads a post's body, and settles which agent it names. `agent` is the name in its header.
/// An error is the sender's fault, and says why.
pub fn read_post<'a>(body: &'a str, agent: Option<&str>) -> Result<Payload<'a>, String> {
    let mut payload = Payload::read(body)?;
    let names = [payload.agent.as_deref(), agent];
    let ids = names.map(|name| name.and_then(plain_id));
    let known = ids.iter().flatten().find(|id| is_described(id));
    let first = ids.iter().flatten().next();
    payload.agent = match other::cursor::recognise(&mut payload) {
        Some(id) => Some(id.to_owned()),
        None => known.or(first).cloned(),
    };
    Ok(payload)
}

fn is_described(id: &str) -> bool {
    descriptions().any(|agent| agent.id == id)
}

fn guest_of<'a>(payload: &'a Payload) -> Option<&'a str> {
    payload.agent.as_deref().filter(|id| !is_described(id))
}

/// Who a payload says that it is from. `pid` comes from the post's header, and counts where the
/// payload itself gives none.
pub fn sender_of<'a>(payload: &'a Payload, pid: Option<u32>) -> Sender<'a> {
    let is_guest = guest_of(payload).is_some();
    let likely = if payload.is_native && !is_guest {
        USUAL_SENDER
    } else {
        &other::AGENT
    };
    Sender {
        pid: payload.pid.or(pid),
        session_id: payload.session_id.as_deref(),
        named_agent: payload.agent.as_deref().filter(|_| !is_guest),
        is_guest_s_hook: is_guest && payload.pid.is_none(),
        likely_agent: likely.description.id,
    }
}

/// Reads a payload in its sender's dialect, and failing that in any other: forks and wrappers
/// speak one agent's dialect under another's name. An error is the sender's fault, and says why.
pub fn translate(payload: &Payload, sender: &Description) -> Result<Post, String> {
    let mut dialects = std::iter::once(by_id(sender.id)).chain(ALL.iter().copied());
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
    Ok(Post {
        guest: guest_of(payload).map(String::from),
        ..payload.post(event)
    })
}

/// The kind of a tool that, in any agent, does nothing but ask the user.
fn kind_for_the_user(tool: &str) -> Option<ToolKind> {
    let mut kinds = ALL.iter().map(|agent| agent.hooks.tool_kind(tool));
    kinds.find(|kind| kind.is_for_the_user())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_two_liveries_differ_in_three_stripes() {
        let agents: Vec<&Description> = descriptions().collect();
        for (place, one) in agents.iter().enumerate() {
            for other in &agents[..place] {
                let differing = one.livery.stripes ^ other.livery.stripes;
                assert!(differing.count_ones() >= 3, "{} and {}", one.id, other.id);
            }
        }
    }

    #[test]
    fn a_posted_name_becomes_a_plain_id() {
        let ids = ["My Bot", "<b>x</b>", "✨", &"a".repeat(99)].map(plain_id);
        assert_eq!(
            ids,
            [
                Some("my-bot".into()),
                Some("b-x-b".into()),
                None,
                Some("a".repeat(32))
            ]
        );
    }
}
