//! Cost and waiting for each of 30 days. A click on a day shows it.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{Millis, Tally, words};
use pitlane_web::chart::{self, Bar};

use super::request::{Depth, fetch};
use super::shown::{Shown, Stretch};
use crate::browser::app::{App, Link};
use crate::browser::calendar;
use crate::browser::reactive::{effect, handler, part, text};

const DAYS: i32 = 30;

pub fn view(app: App, shown: Shown) -> AnyView {
    // How long ago its last day was. It stays put while the chosen stretch moves within it.
    let days_ago = Memo::new(move |_| shown.stretch.get().days_ago / DAYS * DAYS);
    let bounds = Memo::new(move |_| {
        let question = shown.question.get().filter(|_| !shown.is_search())?;
        let midnight = |days_on: i32| calendar::midnight(app.now(), days_on - days_ago.get());
        Some((
            midnight(1 - DAYS),
            midnight(1),
            question.privacy_and_clearing,
        ))
    });
    let days = RwSignal::new(Vec::<Tally>::new());
    let can_ask = Memo::new(move |_| (app.link.get() == Link::Live, app.board.read().importing));
    effect(move || {
        let asked = bounds.get();
        let (Some((from, to, _)), (true, _)) = (asked, can_ask.get()) else {
            return;
        };
        spawn_local(async move {
            let answer = fetch(app, from, to, &Depth::Totals).await;
            if bounds.get_untracked() == asked {
                days.set(answer.map(|history| history.days).unwrap_or_default());
            }
        });
    });
    let bars = Memo::new(move |_| {
        let (from, ..) = bounds.get()?;
        let dates = (0..DAYS).map(|day| calendar::iso_date(calendar::midnight(from, day)));
        // The chosen stretch's figures are the fresher.
        let bars = chart::bars(
            dates.collect(),
            shown.history.read().days.iter().chain(days.read().iter()),
        );
        let has_any = bars
            .iter()
            .any(|bar| bar.cost_height + bar.waiting_height > 0);
        has_any.then_some((from, bars))
    });
    let picture = move || {
        let (from, bars) = bars.get()?;
        let most_cost = bars
            .iter()
            .filter_map(|bar| bar.tally.cost_usd)
            .fold(0.0, f64::max);
        let most_waiting = bars
            .iter()
            .map(|bar| bar.tally.waiting_ms)
            .max()
            .unwrap_or(0);
        let day_view = |(bar, day): (Bar, i32)| {
            let its_days_ago = days_ago.get_untracked() + DAYS - 1 - day;
            bar_view(bar, calendar::midnight(from, day), its_days_ago, shown)
        };
        Some(view! {
            <div class="legend">
                <h3>"By day"</h3>
                <span class="cost">{format!("Cost, up to {}", words::dollars(most_cost))}</span>
                <span class="waiting">{format!("Waiting on you, up to {}", words::duration(most_waiting))}</span>
            </div>
            <div class="bars">{bars.into_iter().zip(0..).map(day_view).collect::<Vec<_>>()}</div>
        })
    };
    view! { <div class="by-day">{part(picture)}</div> }.into_any()
}

fn bar_view(bar: Bar, midnight: Millis, days_ago: i32, shown: Shown) -> AnyView {
    let day = calendar::day(midnight);
    let label = format!(
        "{day}: cost {}, waited {}",
        bar.tally.cost(),
        words::duration(bar.tally.waiting_ms)
    );
    let is_chosen = move || {
        let chosen = shown.stretch.get();
        (chosen.days_ago..chosen.days_ago + chosen.days)
            .contains(&days_ago)
            .to_string()
    };
    let day_of_month = day
        .rsplit(' ')
        .next()
        .unwrap_or_default()
        .trim_start_matches('0')
        .to_owned();
    view! {
        <button type="button" title=label.clone() aria-label=label.clone() aria-pressed=text(is_chosen) data-day=day_of_month
            on:click=handler(move |_| shown.stretch.set(Stretch { days: 1, days_ago }))>
            <i class="cost" style:height=format!("{}%", bar.cost_height)></i>
            <i class="waiting" style:height=format!("{}%", bar.waiting_height)></i>
        </button>
    }
    .into_any()
}
