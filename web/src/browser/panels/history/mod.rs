//! The History view: a stretch of days or a search, where its time and money went, and its timeline.

mod chart;
mod replay;
mod request;
mod shown;
pub mod summaries;
mod tables;
mod timeline;

use leptos::prelude::*;

use self::replay::Replay;
use self::shown::{Shown, Stretch};
use super::button;
use crate::browser::app::{App, Link};
use crate::browser::calendar;
use crate::browser::reactive::{effect, flag, handler, text};

const STRETCHES: [(&str, i32); 3] = [("Day", 1), ("Week", 7), ("30 days", 30)];

pub fn view(app: App) -> AnyView {
    let shown = Shown::new(app);
    let replay = Replay::new(shown.history);
    effect(move || {
        shown.question.track();
        replay.close();
    });
    let is_replay_open = Memo::new(move |_| replay.playhead.read().is_some());
    shown.keep_up_to_date(move || is_replay_open.get());

    let choose = move |stretch: Stretch| {
        shown.search.set(String::new());
        shown.stretch.set(stretch);
    };
    let shift = move |by: i32| {
        move || {
            let Stretch { days, days_ago } = shown.stretch.get_untracked();
            choose(Stretch {
                days,
                days_ago: (days_ago + by * days).max(0),
            });
        }
    };
    let length = |(name, days): (&'static str, i32)| {
        let is_chosen =
            text(move || (shown.stretch.get().days == days && !shown.is_search()).to_string());
        view! { <button type="button" class="plain" aria-pressed=is_chosen on:click=handler(move |_| choose(Stretch { days, days_ago: 0 }))>{name}</button> }
    };
    view! {
        <section class="history" aria-label="History" hidden=flag(move || !app.is_history_open.get())>
            <div class="toolbar">
                <h2>{text(move || title(app, shown))}</h2>
                <input type="search" aria-label="Search all sessions" placeholder="Search all sessions…" maxlength="200"
                    prop:value=move || shown.search.get() on:input=handler(move |event| shown.search.set(event_target_value(&event))) />
                {button("plain", || "‹ Earlier".into(), shift(1))} {button("plain", || "Later ›".into(), shift(-1))}
                <span>{STRETCHES.map(length)}</span>
            </div>
            <p class="total" role="status">{text(move || shown.status())}</p>
            {chart::view(app, shown)}
            {tables::view(app, shown)}
            {replay::view(replay)}
            {timeline::view(shown.history, replay)}
        </section>
    }
    .into_any()
}

fn title(app: App, shown: Shown) -> String {
    let Some(question) = shown.question.get() else {
        return String::new();
    };
    match shown.stretch.get() {
        _ if shown.is_search() => "All that is kept".into(),
        Stretch {
            days: 1,
            days_ago: 0,
        } if app.link.get() != Link::Lost => "Today".into(),
        Stretch { days: 1, .. } => calendar::day(question.from),
        _ => format!(
            "{} to {}",
            calendar::day(question.from),
            calendar::day(question.to - 1)
        ),
    }
}
