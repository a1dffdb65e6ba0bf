//! The History view: a stretch of days, its timeline, and where its time and tokens went.

mod replay;
pub mod summaries;
mod tables;
mod timeline;

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{History, Millis, Reply};
use pitlane_web::past;

use self::replay::Replay;
use super::{button, text};
use crate::browser::app::{App, Link};
use crate::browser::calendar;

const STRETCHES: [(&str, i32); 3] = [("Day", 1), ("Week", 7), ("30 days", 30)];
/// The sampler gives no timeline for more.
const MOST_TIMELINE_DAYS: i32 = 7;

async fn fetch(app: App, from: Millis, to: Millis, with_timeline: bool) -> Result<History, String> {
    let zone = calendar::zone().map(|zone| {
        format!(
            "&zone={}",
            String::from(js_sys::encode_uri_component(&zone))
        )
    });
    let path = format!(
        "/api/history?from={from}&to={to}{}{}",
        zone.unwrap_or_default(),
        if with_timeline { "&timeline" } else { "" }
    );
    let (status, body) = app
        .fetch(&path, None)
        .await
        .ok_or("The sampler does not answer.")?;
    let refusal = || match serde_json::from_str(&body) {
        Ok(Reply::Error { message }) => message,
        _ => "The sampler's answer cannot be read.".into(),
    };
    serde_json::from_str(&body)
        .ok()
        .filter(|_| status == 200)
        .ok_or_else(refusal)
}

pub fn view(app: App) -> AnyView {
    let (history, status) = (
        RwSignal::new(History::default()),
        RwSignal::new(String::new()),
    );
    // How many days are shown, and how many days ago the last of them was.
    let stretch = RwSignal::new((1, 0));
    let bounds = move || {
        stretch.with(|&(days, ago)| {
            (
                calendar::midnight(app.now(), 1 - ago - days),
                calendar::midnight(app.now(), 1 - ago),
            )
        })
    };
    let replay = Replay::new(history);

    let is_importing = Memo::new(move |_| app.board.read().importing);
    let is_live = Memo::new(move |_| app.link.get() == Link::Live);
    let has_privacy = Memo::new(move |_| app.board.read().privacy);
    Effect::new(move || {
        replay.close();
        // What was fetched before privacy came on has titles and paths.
        if has_privacy.get() || app.link.get() == Link::Locked {
            history.set(History::default());
        }
        if !app.is_history_open.get() || !is_live.get() {
            return;
        }
        let (asked, (from, to)) = (stretch.get(), bounds());
        let was_private = has_privacy.get_untracked();
        // An import that is under way is waited for. One that starts later must not cut into a replay.
        let is_partial = is_importing.get_untracked() && is_importing.get();
        spawn_local(async move {
            let answer = fetch(app, from, to, asked.0 <= MOST_TIMELINE_DAYS).await;
            if stretch.get_untracked() == asked && has_privacy.get_untracked() == was_private {
                status.set(match &answer {
                    Err(cause) => cause.clone(),
                    Ok(_) if is_partial => {
                        "Old logs are still being read, so this is not all.".into()
                    }
                    Ok(found) if found.sessions.is_empty() => {
                        "No agent worked in this stretch.".into()
                    }
                    Ok(found) => past::summary(&found.total),
                });
                history.set(answer.unwrap_or_default());
            }
        });
    });

    let title = text(move || match (stretch.get(), bounds()) {
        ((1, 0), _) if app.is_history_open.get() => "Today".into(),
        ((1, _), (from, _)) => calendar::day(from),
        (_, (from, to)) => format!("{} to {}", calendar::day(from), calendar::day(to - 1)),
    });
    let shift =
        move |by: i32| move || stretch.update(|(days, ago)| *ago = (*ago + by * *days).max(0));
    let length = |(name, days): (&'static str, i32)| {
        view! { <button type="button" class="plain" aria-pressed=text(move || (stretch.get().0 == days).to_string()) on:click=move |_| stretch.set((days, 0))>{name}</button> }
    };
    view! {
        <section class="history" aria-label="History" hidden=move || !app.is_history_open.get()>
            <div class="toolbar">
                <h2>{title}</h2>
                {button("plain", || "‹ Earlier".into(), shift(1))} {button("plain", || "Later ›".into(), shift(-1))}
                <span>{STRETCHES.map(length)}</span>
            </div>
            <p class="total" role="status">{text(move || status.get())}</p>
            {replay::view(replay)}
            {timeline::view(history, replay)}
            <div class="tables">{move || tables::view(&history.read())}</div>
        </section>
    }
    .into_any()
}
