//! A gauge for each limit of each account.

use leptos::prelude::*;
use pitlane_shared::{Millis, Quota};

use crate::browser::app::App;
use crate::browser::calendar;
use crate::browser::reactive::{flag, part};

/// From this much on, a gauge is amber whatever the pace.
const NEARLY_USED_UP_PERCENT: f64 = 85.0;

#[derive(Clone, PartialEq)]
struct Gauge {
    name: String,
    percent: String,
    facts: String,
    tone: &'static str,
}

pub fn gauges(app: App) -> AnyView {
    let gauges = Memo::new(move |_| {
        let quotas = &app.board.read().quotas;
        // With none to show, the clock need not wake this.
        let gauge = |quota| Gauge::of(quota, app.ticking_now());
        quotas.iter().map(gauge).collect::<Vec<_>>()
    });
    let items = move || {
        gauges
            .get()
            .into_iter()
            .map(Gauge::view)
            .collect::<Vec<_>>()
    };
    view! { <ul class="gauges" aria-label="Usage limits" tabindex="0" hidden=flag(move || gauges.read().is_empty())>{part(items)}</ul> }
        .into_any()
}

impl Gauge {
    fn of(quota: &Quota, now: Millis) -> Self {
        let tone = if quota.is_used_up() {
            "error"
        } else if quota.runs_out_at.is_some() || quota.used_percent >= NEARLY_USED_UP_PERCENT {
            "stalled"
        } else {
            "done"
        };
        Self {
            name: format!("{} {}", quota.owner(), quota.window()),
            percent: quota.percent(),
            facts: quota.facts(now, |at| calendar::near(at, now)).join(" · "),
            tone,
        }
    }

    fn view(self) -> AnyView {
        let Self {
            name,
            percent,
            facts,
            tone,
        } = self;
        view! {
            <li data-tone=tone style=("--used", percent.clone())>
                <bdi>{name}</bdi> <span class="meter"></span> <b>{percent.clone()}</b> <span class="why">{facts}</span>
            </li>
        }
        .into_any()
    }
}
