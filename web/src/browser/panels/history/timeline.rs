//! A band for each session, coloured by what it was doing.

use leptos::prelude::*;
use pitlane_shared::{Activity, History, Millis, PastSession, words};
use pitlane_web::past::{self, TIMELINE_WIDTH};

use super::replay::Replay;
use crate::browser::calendar;
use crate::browser::reactive::{part, text};

/// Each is painted over those before it.
const ACTIVITIES: [(Activity, &str, &str); 5] = [
    (Activity::Unknown, "unknown", "Unknown"),
    (Activity::Thinking, "thinking", "Thinking"),
    (Activity::Tool, "tool", "Tool"),
    (Activity::Error, "error", "Error"),
    (Activity::NeedsYou, "waiting", "Waiting on you"),
];

pub fn view(history: RwSignal<History>, replay: Replay) -> AnyView {
    let playhead = text(
        move || match replay.playhead.get().zip(replay.extent.get()) {
            Some((at, (start, end))) => format!("{}%", (at - start) * 100 / (end - start)),
            None => "-9rem".into(),
        },
    );
    let timeline = move || {
        let (history, extent @ (start, end)) = (history.read(), replay.extent.get()?);
        let (shown, left_out) = past::banded(&history);
        let bands: Vec<_> = shown.iter().map(|session| band(session, extent)).collect();
        let mark = |quarter: Millis| {
            let at = start + (end - start) * quarter / 4;
            let label = if history.to - history.from > 2 * 86_400_000 {
                format!("{:.3} {}", calendar::day(at), calendar::minute(at))
            } else {
                calendar::minute(at)
            };
            view! { <span>{label}</span> }
        };
        let heading = if left_out > 0 {
            format!("Timeline of the latest {} sessions", shown.len())
        } else {
            "Timeline".into()
        };
        let key = ACTIVITIES.map(|(_, class, name)| view! { <span class=class>{name}</span> });
        Some(
            view! { <div class="legend"><h3>{heading}</h3>{key}</div> <div class="axis">{[0, 1, 2, 3, 4].map(mark)}</div> <ul>{bands}</ul> },
        )
    };
    view! { <div class="timeline" style:--playhead=playhead>{part(timeline)}</div> }.into_any()
}

fn band(session: &PastSession, extent: (Millis, Millis)) -> AnyView {
    // Only numbers and our own words go into this markup.
    let path = |(activity, class, _)| {
        format!(
            r#"<path class="{class}" d="{}"/>"#,
            past::band(session, activity, extent)
        )
    };
    let picture = format!(
        r#"<svg viewBox="0 -1 {TIMELINE_WIDTH} 2" preserveAspectRatio="none">{}</svg>"#,
        ACTIVITIES.map(path).concat()
    );
    let worked = words::duration(session.tally.working_ms);
    let waited = words::duration(session.tally.waiting_ms);
    let words = format!(
        "{}: worked {worked}, waited {waited}",
        session.title.as_deref().unwrap_or(session.agent_name())
    );
    view! {
        <li data-agent=session.agent_id.clone() style=("--livery", session.livery.colour()) title=words.clone()>
            <bdi>{session.tally.name.clone()}</bdi> <div class="band" role="img" aria-label=words.clone() inner_html=picture></div>
        </li>
    }
    .into_any()
}
