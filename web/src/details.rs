//! What the detail panel says of a session.

use pitlane_shared::{
    ContextSample, Detail, Evidence, Job, Millis, Session, State, Todo, ToolRun, WholeRequest,
    words,
};

use crate::caption;

/// Each a name and its value.
pub type Rows = Vec<(String, String)>;

/// No exit will ever end the wait of a session with no process, so its details offer to dismiss it.
pub fn may_be_gone(session: &Session) -> bool {
    session.state == State::NeedsYou && session.pid.is_none()
}

pub fn doing(session: &Session) -> String {
    match caption::doing(session).filter(|_| session.state == State::Tool) {
        Some(tool) => format!("{}: {tool}", words::state(session)),
        None => words::state(session).into(),
    }
}

/// Every open request, whole.
pub fn requests(session: &Session, detail: &Detail) -> String {
    // Those of another host's session are only on the board.
    if detail.requests.is_empty() && session.state == State::NeedsYou {
        return words::request(session);
    }
    let text = |whole: &WholeRequest| {
        let reason = words::reason(whole.request.kind, whole.request.tool.as_deref());
        let input = whole.input.as_ref().filter(|input| !input.is_empty());
        match input.or(whole.request.summary.as_ref()) {
            Some(input) => format!("{reason}: {input}"),
            None => reason,
        }
    };
    let texts: Vec<String> = detail.requests.iter().map(text).collect();
    texts.join("\n\n")
}

/// Why a request of its can be answered only in its terminal.
pub fn why_unanswerable(_: &Session, detail: &Detail) -> String {
    let mut requests = detail.requests.iter();
    requests
        .find_map(|whole| whole.why_unanswerable.clone())
        .unwrap_or_default()
}

pub fn tasks(_: &Session, detail: &Detail, _now: Millis) -> Rows {
    let row = |todo: &Todo| {
        let status = match todo {
            Todo { is_done: true, .. } => "done",
            Todo {
                is_started: true, ..
            } => "in hand",
            _ => "to do",
        };
        (todo.text.clone(), status.to_owned())
    };
    detail.tasks.iter().map(row).collect()
}

pub fn files(_: &Session, detail: &Detail, _now: Millis) -> Rows {
    let mut rows: Rows = detail
        .files
        .iter()
        .map(|file| (file.path.clone(), words::lines(file.added, file.removed)))
        .collect();
    if detail.more_files > 0 {
        let noun = if rows.is_empty() { "file" } else { "more file" };
        rows.push((words::count(detail.more_files.into(), noun), String::new()));
    }
    if let Some(problem) = &detail.changes_problem {
        rows.push((format!("Not known: {problem}"), String::new()));
    }
    rows
}

pub fn jobs(_: &Session, detail: &Detail, now: Millis) -> Rows {
    let row = |job: &Job| {
        let command = job.command.as_deref().unwrap_or("A job");
        let ports = (!job.ports.is_empty()).then(|| words::ports(&job.ports));
        let age = words::duration(now - job.started_at);
        (
            format!("{command} (PID {})", job.pid),
            caption::joined([ports, Some(age)]),
        )
    };
    detail.jobs.iter().map(row).collect()
}

pub fn why(session: &Session, detail: &Detail) -> String {
    let source = match session.evidence {
        Evidence::Registry => "the agent says so in its registry",
        Evidence::Hook => "a hook said so",
        Evidence::Log => "its log ends that way",
        Evidence::Title => "its terminal's title says so",
        Evidence::Process if session.state == State::Ended => "its process has gone",
        Evidence::Process => "it is what its process's CPU and sockets suggest",
    };
    format!(
        "We believe this because {source}. {}",
        detail.blind_spot.as_deref().unwrap_or_default()
    )
}

pub fn distance_to_full(session: &Session, detail: &Detail) -> String {
    let Some((used, window)) = session.context_tokens.zip(session.context_window) else {
        return words::context(session);
    };
    let assumed = if detail.is_window_assumed {
        " (going by the model's name)"
    } else {
        ""
    };
    format!(
        "{}: {}{assumed}, {} to go",
        words::percent(session),
        words::context(session),
        words::tokens(window.saturating_sub(used))
    )
}

/// The area under the samples, as SVG path data.
pub fn chart(samples: &[ContextSample], window: Option<u64>) -> String {
    let Some((first, last)) = samples.first().zip(samples.last()) else {
        return String::new();
    };
    let top = samples
        .iter()
        .map(|sample| sample.tokens)
        .chain(window)
        .max()
        .unwrap_or(0)
        .max(1);
    let mut path = "M-9 209".to_owned();
    for sample in samples {
        let x = (sample.at - first.at) * 960 / (last.at - first.at).max(1);
        let y = 200 - sample.tokens * 200 / top;
        if x > 0 {
            path += &format!("H{x}");
        }
        path += &format!("V{y}");
    }
    path + "H1009V209z"
}

pub fn facts(session: &Session, detail: &Detail, _now: Millis) -> Rows {
    let unknown = |value: Option<String>| Some(value.unwrap_or_else(|| "unknown".into()));
    let counted = |count: u64| (count > 0).then(|| count.to_string());
    let rows = [
        (
            "Agent",
            Some(format!(
                "{} {}",
                session.agent_name(),
                detail.version.as_deref().unwrap_or_default()
            )),
        ),
        ("Folder", session.cwd.clone()),
        ("Branch", session.branch.clone()),
        ("Model", unknown(session.model.clone())),
        ("Host", Some(session.host.clone())),
        (
            "Tool calls",
            session.tool_calls.map(|count| count.to_string()),
        ),
        (
            "Output",
            session
                .output_tokens
                .map(|count| format!("{} tokens", words::tokens(count))),
        ),
        (
            "Cost",
            session
                .cost_usd
                .map(|dollars| format!("about {}", words::dollars(dollars))),
        ),
        ("Background tasks", counted(session.background_tasks.into())),
        ("Log lines skipped", counted(session.skipped_lines)),
        ("PID", unknown(session.pid.map(|pid| pid.to_string()))),
        ("Terminal", unknown(detail.terminal.clone())),
        (
            "CPU",
            unknown(detail.cpu_percent.map(|percent| format!("{percent}%"))),
        ),
        (
            "Memory",
            unknown(
                detail
                    .memory_bytes
                    .map(|bytes| format!("{} MiB", bytes >> 20)),
            ),
        ),
        (
            "Sockets",
            unknown(detail.sockets.map(|count| count.to_string())),
        ),
    ];
    rows.into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
        .collect()
}

pub fn subagents(_: &Session, detail: &Detail, now: Millis) -> Rows {
    let doing = |tool: &Option<String>| {
        tool.as_deref()
            .map_or(String::new(), |tool| format!("{}, ", words::tool(tool)))
    };
    detail
        .subagents
        .iter()
        .map(|agent| {
            (
                agent.title.clone(),
                doing(&agent.current_tool) + &words::duration(now - agent.started_at),
            )
        })
        .collect()
}

pub fn tools(_: &Session, detail: &Detail, now: Millis) -> Rows {
    let row = |run: &ToolRun| {
        let took = match run.duration_ms {
            None if run.is_waiting => "Waiting".into(),
            None => format!("running for {}", words::duration(now - run.started_at)),
            Some(ms) if run.is_cut_short => format!("cut short after {}", words::duration(ms)),
            Some(ms @ ..1000) => format!("{ms} ms"),
            Some(ms) => words::duration(ms),
        };
        let outcome = if run.failed { ", failed" } else { "" };
        (
            caption::call(&run.name, run.summary.as_deref()),
            took + outcome,
        )
    };
    detail.recent_tools.iter().rev().map(row).collect()
}

pub fn rate_limits(_: &Session, detail: &Detail, now: Millis) -> Rows {
    let row = |limit: &pitlane_shared::RateLimit| {
        let period = limit.window_minutes.map_or("Limit".into(), |minutes| {
            words::duration(minutes.min(1 << 32).cast_signed() * 60_000)
        });
        let reset = limit
            .resets_at
            .filter(|&at| at > now)
            .map(|at| format!(", resets in {}", words::duration(at - now)));
        (
            period,
            format!(
                "{}% used{}",
                limit.used_percent.round() as u32,
                reset.unwrap_or_default()
            ),
        )
    };
    detail.rate_limits.iter().map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chart_steps_through_the_samples_with_the_window_at_its_top() {
        let samples = [(1000, 50), (2000, 100)].map(|(at, tokens)| ContextSample { at, tokens });
        assert_eq!(chart(&samples, Some(200)), "M-9 209V150H960V100H1009V209z");
        assert_eq!(chart(&[], Some(200)), "");
    }

    #[test]
    fn a_reading_that_is_not_known_is_not_shown_as_zero() {
        let rows = facts(&Session::default(), &Detail::default(), 0);
        let value = |name: &str| {
            rows.iter()
                .find(|row| row.0 == name)
                .map(|row| row.1.as_str())
        };
        assert_eq!(
            ["CPU", "Sockets", "Tool calls"].map(value),
            [Some("unknown"), Some("unknown"), None]
        );
    }
}
