//! The detail panel of one session.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{Command, ContextSample, Detail, Evidence, Millis, Session, State, words};
use pitlane_web::filter::Group;

use super::{button, can_dismiss, text, when};
use crate::browser::app::{App, Link};
use crate::browser::page;

type Rows = Vec<(String, String)>;

pub fn details(app: App) -> AnyView {
    let session = Memo::new(move |_| app.inspected.read().as_ref().and_then(|id| app.session(id)));
    let detail = RwSignal::new(Detail::default());
    Effect::new(move |before: Option<Option<String>>| {
        let id = app.inspected.get().filter(|id| app.board.read_untracked().session(id).is_some());
        if before.flatten() != id {
            detail.set(Detail::default());
        }
        if let Some(id) = id.clone().filter(|_| app.link.get() == Link::Live) {
            app.tick.track();
            spawn_local(async move {
                let answer = app.fetch(&format!("/api/sessions/{id}"), None).await.filter(|(status, _)| *status == 200);
                let fresh = answer.and_then(|(_, text)| serde_json::from_str(&text).ok());
                fresh
                    .into_iter()
                    .filter(|_| app.inspected.get_untracked() == Some(id.clone()))
                    .for_each(|fresh| detail.set(fresh));
            });
        }
        id
    });
    when(
        move || session.read().is_some(),
        move || panel(app, Memo::new(move |_| session.get().unwrap_or_default()), detail),
    )
}

fn panel(app: App, session: Memo<Session>, detail: RwSignal<Detail>) -> AnyView {
    page::focus_soon("details".into());
    let of = move |words: fn(&Session, &Detail) -> String| text(move || words(&session.read(), &detail.read()));
    let table = move |title: &'static str, rows: fn(&Session, &Detail, Millis) -> Rows| {
        section(title, Memo::new(move |_| rows(&session.read(), &detail.read(), app.ticking_now())))
    };
    let id = move || session.read_untracked().id.clone();
    let mute = move || app.send(Command::Mute { id: id(), muted: !session.read_untracked().is_muted });
    let command = of(|_, detail| detail.resume_command.clone().unwrap_or_default());
    let resume = move || {
        view! { <h3>"Resume"</h3><p class="entry-line"><code id="resume">{command}</code>{button("quiet", || "Copy".into(), move || copy(app, command.get_untracked()))}</p> }.into_any()
    };
    view! {
        <section class="details" id="details" tabindex="0" aria-label="Details" data-tone=of(|session, _| Group::of(session).tone().into())
            data-agent=of(|session, _| session.agent.key().into())>
            <div class="heading">
                <h2><bdi>{of(|session, _| session.name.clone())}</bdi></h2>
                <button type="button" class="plain" aria-label="Close" on:click=move |_| app.close_details()>"✕"</button>
            </div>
            <p class="title" dir="auto">{of(|session, _| session.title.clone().unwrap_or_default())}</p>
            <p class="state">{of(|session, _| doing(session))}</p>
            <p class="why">{of(why)}</p>
            <p class="entry-line">
                {button("go", || "Go there".into(), move || app.go_to(id()))}
                {when(move || can_dismiss(&session.read()), move || button("quiet", || "Dismiss".into(), move || app.send(Command::Dismiss { id: id() })))}
                {button("quiet", move || if session.read().is_muted { "Unmute" } else { "Mute" }.into(), mute)}
            </p>
            <h3>"Context"</h3>
            <p>{of(distance_to_full)}</p>
            <svg class="chart" viewBox="0 0 1000 200" preserveAspectRatio="none" role="img" aria-label="Context over time, with the full window at the top">
                <path d=of(|session, detail| chart(&detail.context_history, session.context_window)) />
            </svg>
            {table("Session", facts)}
            {table("Subagents", subagents)}
            {table("Recent tools", tools)}
            {table("Rate limits", rate_limits)}
            {when(move || !command.read().is_empty(), resume)}
        </section>
    }
    .into_any()
}

fn section(title: &'static str, rows: Memo<Rows>) -> AnyView {
    // Cell by cell, so that a figure that ticks does not undo a selection in another.
    let count = Memo::new(move |_| rows.read().len());
    let row = move |place: usize| {
        let cell = move |pick: fn((String, String)) -> String| {
            text(move || rows.read().get(place).cloned().map(pick).unwrap_or_default())
        };
        view! { <dt><bdi>{cell(|row| row.0)}</bdi></dt><dd><bdi>{cell(|row| row.1)}</bdi></dd> }
    };
    when(
        move || count.get() > 0,
        move || view! { <h3>{title}</h3><dl>{move || (0..count.get()).map(row).collect::<Vec<_>>()}</dl> }.into_any(),
    )
}

fn copy(app: App, command: String) {
    spawn_local(async move {
        // Only a secure page has a clipboard. Elsewhere one click selects the command.
        let is_copied =
            window().is_secure_context() && window().navigator().clipboard().write_text(&command).await.is_ok();
        app.tell(if is_copied { "Copied." } else { "This page may not copy: click the command to select it." }.into());
    });
}

fn doing(session: &Session) -> String {
    match (session.state, &session.tool_summary) {
        (State::NeedsYou, _) => words::request(session),
        (_, Some(summary)) => format!("{}: {summary}", words::label(session)),
        _ => words::label(session).into(),
    }
}

fn why(session: &Session, detail: &Detail) -> String {
    let source = match session.evidence {
        Evidence::Registry => "the agent says so in its registry",
        Evidence::Hook => "a hook said so",
        Evidence::Log => "its log ends that way",
        Evidence::Title => "its terminal's title says so",
        Evidence::Process if session.state == State::Ended => "its process has gone",
        Evidence::Process => "it is what its process's CPU and sockets suggest",
    };
    format!("We believe this because {source}. {}", detail.blind_spot.as_deref().unwrap_or_default())
}

fn distance_to_full(session: &Session, detail: &Detail) -> String {
    let Some((used, window)) = session.context_tokens.zip(session.context_window) else {
        return words::context(session);
    };
    let assumed = if detail.is_window_assumed { " (going by the model's name)" } else { "" };
    format!(
        "{}: {}{assumed}, {} to go",
        words::percent(session),
        words::context(session),
        words::tokens(window.saturating_sub(used))
    )
}

/// The area under the samples, as SVG path data.
fn chart(samples: &[ContextSample], window: Option<u64>) -> String {
    let Some((first, last)) = samples.first().zip(samples.last()) else { return String::new() };
    let top = samples.iter().map(|sample| sample.tokens).chain(window).max().unwrap_or(0).max(1);
    let point = |sample: &ContextSample| {
        ((sample.at - first.at) * 960 / (last.at - first.at).max(1), 200 - sample.tokens * 200 / top)
    };
    samples.iter().map(point).fold("M-9 209".to_owned(), |path, (x, y)| {
        format!("{path}{}V{y}", if x > 0 { format!("H{x}") } else { String::new() })
    }) + "H1009V209z"
}

fn facts(session: &Session, detail: &Detail, _now: Millis) -> Rows {
    let unknown = |value: Option<String>| Some(value.unwrap_or_else(|| "unknown".into()));
    let counted = |count: u64| (count > 0).then(|| count.to_string());
    let rows = [
        ("Agent", Some(format!("{} {}", session.agent.title(), detail.version.as_deref().unwrap_or_default()))),
        ("Folder", session.cwd.clone()),
        ("Branch", session.branch.clone()),
        ("Model", unknown(session.model.clone())),
        ("Host", Some(session.host.clone())),
        ("PID", unknown(session.pid.map(|pid| pid.to_string()))),
        ("Terminal", unknown(detail.terminal.clone())),
        ("CPU", unknown(detail.cpu_percent.map(|percent| format!("{percent}%")))),
        ("Memory", unknown(detail.memory_bytes.map(|bytes| format!("{} MiB", bytes >> 20)))),
        ("Sockets", unknown(detail.sockets.map(|count| count.to_string()))),
        ("Tool calls", session.tool_calls.map(|count| count.to_string())),
        ("Output", session.output_tokens.map(|count| format!("{} tokens", words::tokens(count)))),
        ("Background tasks", counted(session.background_tasks.into())),
        ("Log lines skipped", counted(session.skipped_lines)),
    ];
    rows.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

fn subagents(_: &Session, detail: &Detail, now: Millis) -> Rows {
    let doing =
        |tool: &Option<String>| tool.as_deref().map_or(String::new(), |tool| format!("{}, ", words::tool(tool)));
    detail
        .subagents
        .iter()
        .map(|agent| (agent.title.clone(), doing(&agent.current_tool) + &words::duration(now - agent.started_at)))
        .collect()
}

fn tools(_: &Session, detail: &Detail, now: Millis) -> Rows {
    let took = |run: &pitlane_shared::ToolRun| match run.duration_ms {
        None => format!("running for {}", words::duration(now - run.started_at)),
        Some(ms @ ..1000) => format!("{ms} ms"),
        Some(ms) => words::duration(ms),
    };
    detail
        .recent_tools
        .iter()
        .rev()
        .map(|run| (words::tool(&run.name).to_owned(), took(run) + if run.failed { ", failed" } else { "" }))
        .collect()
}

fn rate_limits(_: &Session, detail: &Detail, now: Millis) -> Rows {
    let row = |limit: &pitlane_shared::RateLimit| {
        let period = limit
            .window_minutes
            .map_or("Limit".into(), |minutes| words::duration(minutes.min(1 << 32).cast_signed() * 60_000));
        let reset =
            limit.resets_at.filter(|&at| at > now).map(|at| format!(", resets in {}", words::duration(at - now)));
        (period, format!("{}% used{}", limit.used_percent.round() as u32, reset.unwrap_or_default()))
    };
    detail.rate_limits.iter().map(row).collect()
}
