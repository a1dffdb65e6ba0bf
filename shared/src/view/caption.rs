//! What a session's row and its lane say.

use crate::{Board, Millis, Session, State, Work, words};

/// The two lines beside a car.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Caption {
    /// The task in hand, the current tool, or the last words.
    pub main: String,
    pub aside: String,
}

/// The agent's own, or else what it was last asked, or else its folder.
pub fn title(session: &Session) -> &str {
    let own = session.title.as_deref().or(session.last_prompt.as_deref());
    own.unwrap_or(&session.name)
}

/// A row's second line: `fix/refunds · +140 −12`.
pub fn particulars(board: &Board, session: &Session, is_under_heading: bool) -> String {
    let project =
        Some(session.project()).filter(|&project| !is_under_heading && project != title(session));
    let line = joined([
        project.map(String::from),
        session.branch.clone(),
        session.changes.map(words::changes),
        (session.host != board.host).then(|| format!("on {}", session.host)),
        session.is_muted.then(|| "muted".into()),
    ]);
    if line.is_empty() {
        session.agent_name().into()
    } else {
        line
    }
}

/// Where it works, without repeating its title: `shop · fix/login`.
pub fn place(board: &Board, session: &Session) -> String {
    joined([
        (session.project() != title(session)).then(|| session.project().to_owned()),
        session.branch.clone(),
        (session.host != board.host).then(|| format!("on {}", session.host)),
    ])
}

/// How long its turn has run, or its wait, or how long ago it came to rest.
pub fn time(session: &Session, now: Millis) -> String {
    let is_running = session.state.is_in_turn() && !session.is_unreachable;
    match session.turn_since {
        _ if !is_running => ago(now - session.state_since),
        Some(since) if session.state.is_working() => words::duration(now - since),
        _ => words::duration(now - session.state_since),
    }
}

/// It moves by the minute, so that a quiet page is not redrawn every second.
pub fn ago(ms: Millis) -> String {
    match ms / 60_000 {
        ..1 => "just now".into(),
        minutes @ 1..10 => format!("{minutes}m ago"),
        _ => format!("{} ago", words::duration(ms)),
    }
}

pub fn of(session: &Session) -> Caption {
    let step = session
        .progress
        .as_ref()
        .and_then(|progress| progress.current.clone());
    let prompt = session
        .last_prompt
        .clone()
        .filter(|prompt| prompt != title(session));
    let (main, second) = match (session.state, doing(session)) {
        (State::Idle | State::Ended, _) => (session.last_reply.clone().or(step), None),
        (_, doing) if step.is_some() => (step, doing),
        (_, doing) => (doing.or(prompt), None),
    };
    let counted = |count: u32, noun| (count > 0).then(|| words::count(count.into(), noun));
    let has_second = second.is_some();
    let aside = joined([
        second,
        counted(session.subagents, "subagent"),
        counted(session.background_tasks, "background task"),
        context(session),
        session.cost_usd.map(words::dollars),
        Some(agent_and_model(session)).filter(|_| !has_second),
    ]);
    let count = session
        .progress
        .as_ref()
        .map(|progress| format!("{}/{} ", progress.done, progress.total));
    Caption {
        main: count.unwrap_or_default() + &main.unwrap_or_default(),
        aside,
    }
}

/// What it asks, or the tool that it runs.
pub fn doing(session: &Session) -> Option<String> {
    match session.state {
        State::NeedsYou => Some(words::request(session)),
        State::Tool => {
            let name = session.current_tool.as_deref()?;
            Some(match &session.tool_summary {
                Some(summary) if Work::of_tool(name) != Work::Other => summary.clone(),
                summary => call(name, summary.as_deref()),
            })
        }
        _ => None,
    }
}

/// `Bash: cargo test`
pub fn call(tool: &str, summary: Option<&str>) -> String {
    match summary {
        Some(summary) => format!("{}: {summary}", words::tool(tool)),
        None => words::tool(tool).into(),
    }
}

/// What its user might not expect.
pub fn remark(board: &Board, session: &Session) -> Option<String> {
    if !session.ports_left_open.is_empty() {
        return Some(format!(
            "Its server still runs on {}",
            words::ports(&session.ports_left_open)
        ));
    }
    let others = session
        .shares_checkout_with
        .iter()
        .filter_map(|id| board.session(id));
    let numbers: Vec<String> = others.map(|other| format!("#{}", other.number)).collect();
    (!numbers.is_empty()).then(|| format!("Edits the same checkout as {}", numbers.join(", ")))
}

fn context(session: &Session) -> Option<String> {
    let used = session.context_tokens?;
    let Some(window) = session.context_window else {
        return Some(format!("{} tokens", words::tokens(used)));
    };
    let warning = if session.is_nearly_full() {
        ", nearly full"
    } else {
        ""
    };
    Some(format!(
        "{} of {}{warning}",
        words::percent(session),
        words::tokens(window)
    ))
}

fn agent_and_model(session: &Session) -> String {
    let agent = session.agent_name();
    match session.model.as_deref().map(words::model) {
        Some(model) if session.agent.runs_only_its_maker_s_models() => model,
        Some(model) => format!("{agent} · {model}"),
        None => agent.to_owned(),
    }
}

pub fn joined<const COUNT: usize>(parts: [Option<String>; COUNT]) -> String {
    let parts: Vec<String> = parts.iter().flatten().map(|part| isolated(part)).collect();
    parts.join(" · ")
}

/// So that a right-to-left name does not turn the sentence around it.
pub fn isolated(text: &str) -> String {
    let may_run_leftwards = |letter: char| letter.is_alphabetic() && letter >= '\u{590}';
    if text.contains(may_run_leftwards) {
        format!("\u{2068}{text}\u{2069}")
    } else {
        text.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use crate::{Agent, Progress};

    use super::*;

    fn editing() -> Session {
        Session {
            agent: Agent::Claude,
            name: "shop".into(),
            last_prompt: Some("Speed it up".into()),
            model: Some("claude-opus-5-6".into()),
            state: State::Tool,
            state_since: 60_000,
            turn_since: Some(0),
            current_tool: Some("Edit".into()),
            tool_summary: Some("src/index.rs".into()),
            context_tokens: Some(30_000),
            context_window: Some(1_000_000),
            ..Session::default()
        }
    }

    fn lines(session: &Session) -> [String; 2] {
        let caption = of(session);
        [caption.main, caption.aside]
    }

    #[test]
    fn a_lane_has_the_task_in_hand_or_else_the_tool_or_the_last_words() {
        assert_eq!(lines(&editing()), ["src/index.rs", "3% of 1M · Opus 5.6"]);
        let progress = Some(Progress {
            done: 1,
            total: 4,
            current: Some("Cache it".into()),
        });
        let with_list = Session {
            progress,
            ..editing()
        };
        assert_eq!(
            lines(&with_list),
            ["1/4 Cache it", "src/index.rs · 3% of 1M"]
        );
        let done = Session {
            state: State::Idle,
            last_reply: Some("It is fast.".into()),
            ..with_list
        };
        assert_eq!(lines(&done)[0], "1/4 It is fast.");
    }

    #[test]
    fn a_row_has_the_prompt_for_a_title_and_the_time_of_its_turn_or_its_wait() {
        assert_eq!(title(&editing()), "Speed it up");
        let times = [State::Tool, State::NeedsYou, State::Idle]
            .map(|state| time(&Session { state, ..editing() }, 185_000));
        assert_eq!(times, ["3m 05s", "2m 05s", "2m ago"]);
    }
}
