//! The longest waits, and the totals by day, project, agent and model.

use leptos::prelude::*;
use pitlane_shared::{History, Tally, Wait, words};

use crate::browser::calendar;

pub fn view(history: &History) -> Vec<AnyView> {
    let spent = |tally: &Tally| {
        vec![
            tally.name.clone(),
            words::tokens(tally.tokens.total()),
            tally.cost(),
        ]
    };
    let all = |tally: &Tally| {
        let mut row = spent(tally);
        row.splice(
            1..1,
            [tally.working_ms, tally.waiting_ms, tally.unknown_ms].map(words::duration),
        );
        row
    };
    let by = |name, tallies: &[Tally]| {
        table(
            &[name, "Worked", "Waited", "Unknown", "Tokens", "Cost"],
            tallies.iter().map(all).collect(),
        )
    };
    let wait = |wait: &Wait| {
        let since = format!(
            "{} {}",
            calendar::day(wait.started_at),
            calendar::minute(wait.started_at)
        );
        vec![wait.name.clone(), since, words::duration(wait.duration_ms)]
    };
    let tables = [
        table(
            &["Longest waits", "Since", "Waited"],
            history.waits.iter().map(wait).collect(),
        ),
        by("Project", &history.projects),
        by("Agent", &history.agents),
        table(
            &["Model", "Tokens", "Cost"],
            history.models.iter().map(spent).collect(),
        ),
        by("Day", &history.days),
    ];
    tables.into_iter().flatten().collect()
}

fn table(headings: &[&'static str], rows: Vec<Vec<String>>) -> Option<AnyView> {
    let headings: Vec<_> = headings
        .iter()
        .map(|&heading| view! { <th>{heading}</th> })
        .collect();
    let row = |cells: Vec<String>| view! { <tr>{cells.into_iter().map(|cell| view! { <td>{cell}</td> }).collect::<Vec<_>>()}</tr> };
    let rows: Vec<_> = rows.into_iter().map(row).collect();
    (!rows.is_empty()).then(|| {
        view! { <div tabindex="0"><table><tr>{headings}</tr>{rows}</table></div> }.into_any()
    })
}
