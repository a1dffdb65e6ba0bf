//! How the dashboard, the terminal and notifications put a session into words.

use crate::alerts::AlertKind;
use crate::protocol::Millis;
use crate::request::RequestKind;
use crate::session::{Changes, Exit, Pace, Session, State, activity};
use crate::work::Work;

/// The state in a word or two. There is one label at a time, so "Churning" never stands beside
/// "Idle".
pub fn label(session: &Session) -> &str {
    match session.state {
        _ if session.is_unreachable => "Unreachable",
        State::Idle if session.is_asking => "Asks you",
        State::Idle if session.is_unseen => "Done",
        State::Idle | State::Thinking | State::Tool
            if session.has_activity(activity::SUSPENDED) =>
        {
            "Suspended"
        }
        State::Idle => "Idle",
        State::Thinking if session.is_stalled => "Stalled",
        State::Thinking if session.has_activity(activity::RETRYING) => "Retrying",
        State::Thinking if session.has_activity(activity::COMPACTING) => "Compacting",
        State::Thinking if session.pace == Some(Pace::Revving) => "Churning",
        State::Thinking => "Thinking",
        State::Tool => session.current_tool.as_deref().map_or("Working", tool),
        State::NeedsYou => "Needs you",
        State::Error => session.reason.as_deref().unwrap_or("Error"),
        State::Ended if session.is_closed_mid_turn => "Closed mid-turn",
        State::Ended if session.exit == Some(Exit::Crashed) => "Crashed",
        State::Ended => "Ended",
    }
}

/// The same, with a plain word such as "Editing" in place of a tool's name.
pub fn state(session: &Session) -> &str {
    let label = label(session);
    match session.current_tool.as_deref() {
        Some(name) if session.state == State::Tool && label == tool(name) => {
            Work::of_tool(name).word()
        }
        _ => label,
    }
}

/// `+1,204 −980 · 2 commits`, or `no changes`.
pub fn changes(changes: Changes) -> String {
    let commits = count(changes.commits.into(), "commit");
    match (changes.added.max(changes.removed), changes.commits) {
        (0, 0) => "no changes".into(),
        (0, _) => commits,
        (_, 0) => lines(changes.added, changes.removed),
        _ => format!("{} · {commits}", lines(changes.added, changes.removed)),
    }
}

/// `+1,204 −980`
pub fn lines(added: u64, removed: u64) -> String {
    format!("+{} −{}", with_commas(added), with_commas(removed))
}

fn with_commas(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}

/// `port 3000`, `ports 3000, 9229`.
pub fn ports(ports: &[u16]) -> String {
    let numbers: Vec<String> = ports.iter().map(u16::to_string).collect();
    let noun = if ports.len() == 1 { "port" } else { "ports" };
    format!("{noun} {}", numbers.join(", "))
}

/// A tool's name without its MCP server: `mcp__github__get_issue` is `get_issue`.
pub fn tool(name: &str) -> &str {
    name.strip_prefix("mcp__")
        .and_then(|rest| rest.rsplit_once("__"))
        .map_or(name, |(_, tool)| tool)
}

/// What a blocked session is asking: `Allow Bash: cargo test`.
pub fn request(session: &Session) -> String {
    let kind = session.requests.first().map(|request| request.kind);
    if session.is_asking || (kind == Some(RequestKind::Question) && session.last_reply.is_some()) {
        return session
            .last_reply
            .as_deref()
            .unwrap_or("Has a question")
            .to_owned();
    }
    let reason = session.reason.as_deref().unwrap_or("Waiting for you");
    match &session.tool_summary {
        Some(summary) => format!("{reason}: {summary}"),
        None => reason.to_owned(),
    }
}

/// Why a request holds its session up: `Allow Bash`.
pub fn reason(kind: RequestKind, tool_name: Option<&str>) -> String {
    match (kind, tool_name) {
        (RequestKind::Approval, Some(name)) => format!("Allow {}", tool(name)),
        (RequestKind::Approval, None) => "Asks for permission".into(),
        (RequestKind::Question, _) => "Has a question".into(),
        (RequestKind::Plan, _) => "Approve the plan".into(),
        (RequestKind::Dialog, _) => "Waiting for you".into(),
    }
}

/// An alert's first line: `api is done`. Only a view that keeps time passes `waited_ms`.
pub fn alert_title(kind: AlertKind, name: &str, waited_ms: Option<Millis>) -> String {
    match (kind, waited_ms) {
        (AlertKind::NeedsYou, Some(ms)) => format!("{name} has waited {}", duration(ms)),
        (AlertKind::NeedsYou, None) => format!("{name} needs you"),
        (AlertKind::Error, _) => format!("{name} failed"),
        (AlertKind::Crash, _) => format!("{name} crashed"),
        (AlertKind::Stall, _) => format!("{name} has stalled"),
        (AlertKind::Done, _) => format!("{name} is done"),
        (AlertKind::ContextFull, _) => format!("{name} is nearly out of context"),
        (AlertKind::Test, _) => name.to_owned(),
    }
}

/// The first line of the alert for a turn that ended on a question.
pub fn question_title(name: &str) -> String {
    format!("{name} asks you")
}

/// An alert's second line: `Finished after 1m 02s`.
pub fn alert_body(kind: AlertKind, session: &Session, turn_ms: Option<Millis>) -> String {
    let after = turn_ms
        .map(|ms| format!(" after {}", duration(ms)))
        .unwrap_or_default();
    match kind {
        AlertKind::NeedsYou => request(session),
        AlertKind::Error => format!("{}{after}", session.reason.as_deref().unwrap_or("Error")),
        AlertKind::Crash if session.is_closed_mid_turn => format!("Cut short{after}"),
        AlertKind::Crash => format!("{} died{after}", session.agent_name()),
        AlertKind::Stall => "No reply is arriving".into(),
        AlertKind::Done => format!("Finished{after}"),
        AlertKind::ContextFull => format!("{} used: {}", percent(session), context(session)),
        AlertKind::Test => "This is what an alert looks like.".into(),
    }
}

/// What tells a session from others of its project: `fix/login · Mend the form`.
pub fn branch_and_title(session: &Session) -> Option<String> {
    match (&session.branch, &session.title) {
        (Some(branch), Some(title)) => Some(format!("{branch} · {title}")),
        (branch, title) => branch.clone().or_else(|| title.clone()),
    }
}

/// `41s`, `2m 14s`, `18m`, `5h 12m`, `3d 4h`. Seconds go after ten minutes, to keep a quiet board
/// still.
pub fn duration(ms: Millis) -> String {
    let seconds = ms.max(0) / 1000;
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    match seconds {
        ..60 => format!("{seconds}s"),
        60..600 => format!("{minutes}m {:02}s", seconds % 60),
        600..3600 => format!("{minutes}m"),
        3600..86_400 => format!("{hours}h {:02}m", minutes % 60),
        _ => format!("{}d {}h", hours / 24, hours % 24),
    }
}

/// `950`, `46k`, `1M`, `1.2M`, `3.4B`.
pub fn tokens(count: u64) -> String {
    let tenths = |unit: u64, suffix: &str| match count.saturating_add(unit / 20) / (unit / 10) {
        tenths if tenths % 10 == 0 => format!("{}{suffix}", tenths / 10),
        tenths => format!("{}.{}{suffix}", tenths / 10, tenths % 10),
    };
    match count {
        ..1000 => count.to_string(),
        1000..999_500 => format!("{}k", (count + 500) / 1000),
        999_500..999_950_000 => tenths(1_000_000, "M"),
        _ => tenths(1_000_000_000, "B"),
    }
}

/// `$1,204.50`
pub fn dollars(amount: f64) -> String {
    let cents = (amount * 100.0).round() as u64;
    format!("${}.{:02}", with_commas(cents / 100), cents % 100)
}

/// A time that is further off than this is named with its day.
pub const SAME_DAY_MS: Millis = 20 * 3_600_000;

/// `time` is in the reader's zone: `21:30`, or `Thu 21:30`.
pub fn limited_until(time: &str) -> String {
    format!("Limited until {time}")
}

/// `46%`, or `?` where the fill is unknown.
pub fn percent(session: &Session) -> String {
    session.fill().map_or_else(
        || "?".to_owned(),
        |fill| format!("{}%", (fill * 100.0).round() as u32),
    )
}

/// `460k of 1M`, or as much of that as is known.
pub fn context(session: &Session) -> String {
    match (session.context_tokens, session.context_window) {
        (Some(used), Some(window)) => format!("{} of {}", tokens(used), tokens(window)),
        (Some(used), None) => format!("{}, window unknown", tokens(used)),
        (None, _) => "context unknown".to_owned(),
    }
}

/// `claude-sonnet-4-5-20250929` is `Sonnet 4.5`. Other makers' names are short as they are.
pub fn model(id: &str) -> String {
    let Some((_, rest)) = id.split_once("claude-") else {
        return id.to_owned();
    };
    let parts = || rest.split(['-', '[', '@', '.']);
    let is_version = |part: &&str| {
        (1..=2).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    let Some(family) =
        parts().find(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_lowercase()))
    else {
        return id.to_owned();
    };
    let version = parts().filter(is_version).collect::<Vec<_>>().join(".");
    format!(
        "{}{} {version}",
        family[..1].to_ascii_uppercase(),
        &family[1..]
    )
    .trim_end()
    .to_owned()
}

/// `1 subagent`, `2 subagents`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_lose_precision_as_they_grow() {
        let cases = [
            (-5, "0s"),
            (41_900, "41s"),
            (62_000, "1m 02s"),
            (1_080_000, "18m"),
            (18_720_000, "5h 12m"),
        ];
        for (ms, text) in cases {
            assert_eq!(duration(ms), text);
        }
    }

    #[test]
    fn token_counts_round_into_the_next_unit() {
        for (count, text) in [
            (950, "950"),
            (45_600, "46k"),
            (999_600, "1M"),
            (1_240_000, "1.2M"),
            (3_400_000_000, "3.4B"),
        ] {
            assert_eq!(tokens(count), text);
        }
    }

    #[test]
    fn changes_name_only_what_there_is() {
        let of = |added, removed, commits| {
            changes(Changes {
                added,
                removed,
                commits,
            })
        };
        assert_eq!(of(0, 0, 0), "no changes");
        assert_eq!(of(0, 0, 1), "1 commit");
        assert_eq!(of(1_002_004, 0, 2), "+1,002,004 −0 · 2 commits");
    }

    #[test]
    fn model_names_are_shortened() {
        assert_eq!(model("claude-sonnet-4-5-20250929"), "Sonnet 4.5");
        assert_eq!(model("claude-3-5-haiku-20241022"), "Haiku 3.5");
        assert_eq!(model("us.anthropic.claude-opus-4-6[1m]"), "Opus 4.6");
        assert_eq!(model("gpt-5.5"), "gpt-5.5");
        assert_eq!(model("claude-é"), "claude-é");
    }

    #[test]
    fn a_fill_past_the_window_stays_on_the_track() {
        let session = Session {
            context_tokens: Some(300),
            context_window: Some(200),
            ..Session::default()
        };
        assert_eq!(percent(&session), "100%");
        assert_eq!(percent(&Session::default()), "?");
    }
}
