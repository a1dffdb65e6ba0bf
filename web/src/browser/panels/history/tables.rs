//! The sessions and the totals, as tables that can be sorted. Every row leads to its sessions.

use leptos::prelude::*;
use pitlane_shared::{PastSession, words};
use pitlane_web::caption;
use pitlane_web::tables::{self, Order, Row, Table, Target};

use super::shown::Shown;
use crate::browser::app::App;
use crate::browser::panels::button;
use crate::browser::reactive::{effect, flag, handler, part, text, when};
use crate::browser::{calendar, page};

/// A table shows so many rows, and each click on its last line so many more.
const FIRST_ROWS: usize = 8;
const MORE_ROWS: usize = 100;
const SESSIONS_ID: &str = "past-sessions";
const SESSION_ID: &str = "past-session";

/// What the user has picked among the rows.
#[derive(Clone, Copy)]
struct Picked {
    group: RwSignal<Option<String>>,
    session: RwSignal<Option<String>>,
}

pub fn view(app: App, shown: Shown) -> AnyView {
    let picked = Picked {
        group: RwSignal::new(None),
        session: RwSignal::new(None),
    };
    effect(move || {
        shown.question.track();
        picked.group.set(None);
        picked.session.set(None);
    });
    let history = shown.history;
    let sessions = Memo::new(move |_| {
        tables::sessions(
            &history.read(),
            picked.group.read().as_ref(),
            calendar::day_and_minute,
        )
    });
    let totals = Memo::new(move |_| tables::totals(&history.read(), calendar::day_and_minute));
    let of_totals = |place: usize| table(Memo::new(move |_| totals.read()[place].clone()), picked);
    let count = totals.read_untracked().len();

    let group = move || {
        let name = text(move || {
            let group = picked.group.get().unwrap_or_default();
            group
                .split_once(':')
                .map(|(_, name)| name.to_owned())
                .unwrap_or_default()
        });
        let show_all = button(
            "plain",
            || "Show all".into(),
            move || picked.group.set(None),
        );
        view! { <p class="picked">"Sessions of "<bdi>{name}</bdi>{show_all}</p> }.into_any()
    };
    let opened = Memo::new(move |_| {
        let id = picked.session.get()?;
        let history = history.read();
        let session = history.sessions.iter().find(|session| session.id == id)?;
        Some(Card::of(session))
    });
    view! {
        <div class="sessions" id=SESSIONS_ID tabindex="-1">
            {when(move || picked.group.read().is_some(), group)}
            {part(move || opened.get().map(|opened| card(app, opened, picked)))}
            {table(sessions, picked)}
        </div>
        <div class="tables">{(0..count).map(of_totals).collect::<Vec<_>>()}</div>
    }
    .into_any()
}

/// What is shown of the session that has been picked.
#[derive(Clone, PartialEq)]
struct Card {
    title: String,
    facts: String,
    colour: String,
    resume_command: Option<String>,
}

impl Card {
    fn of(session: &PastSession) -> Self {
        let time = format!(
            "{} to {}",
            calendar::day_and_minute(session.started_at),
            calendar::day_and_minute(session.ended_at)
        );
        Self {
            title: session
                .title
                .as_ref()
                .unwrap_or(&session.tally.name)
                .clone(),
            facts: caption::joined([
                Some(session.agent_name().to_owned()),
                session.model.as_deref().map(words::model),
                session.cwd.clone(),
                session.branch.clone(),
                Some(time),
            ]),
            colour: session.livery.colour(),
            resume_command: session.resume_command.clone(),
        }
    }
}

fn card(app: App, card: Card, picked: Picked) -> AnyView {
    let resume = match card.resume_command {
        Some(command) => {
            let copied = command.clone();
            let copy = button("quiet", || "Copy".into(), move || app.copy(copied.clone()));
            view! { <p class="entry-line"><code>{command}</code>{copy}</p> }.into_any()
        }
        None if app.board.read_untracked().privacy => ().into_any(),
        None => view! { <p class="why">"It has no log to resume from."</p> }.into_any(),
    };
    let close = move || {
        picked.session.set(None);
        page::focus_soon(SESSIONS_ID.into());
    };
    view! {
        <div class="card" id=SESSION_ID tabindex="-1" style=("--livery", card.colour)>
            <div class="heading"><h2><bdi>{card.title}</bdi></h2>{button("plain", || "Close".into(), close)}</div>
            <p class="why"><bdi>{card.facts}</bdi></p>
            {resume}
        </div>
    }
    .into_any()
}

fn table(table: Memo<Table>, picked: Picked) -> AnyView {
    let order = RwSignal::new(None::<Order>);
    let most_rows = RwSignal::new(FIRST_ROWS);
    let heading = |(column, name): (usize, &'static str)| {
        let direction = move || {
            let order = order.get().filter(|order| order.column == column)?;
            Some(if order.is_descending {
                "descending"
            } else {
                "ascending"
            })
        };
        let sort = move || {
            order.set(Some(
                table
                    .read_untracked()
                    .order_after_click(column, order.get_untracked()),
            ))
        };
        view! { <th scope="col" aria-sort=direction>{button("", move || name.into(), sort)}</th> }
    };
    let headings = table.read_untracked().headings.clone();
    let rows = move || {
        let mut table = table.get();
        if let Some(order) = order.get() {
            table.sort(order);
        }
        let shown = table.rows.into_iter().take(most_rows.get());
        shown.map(|row| row_view(row, picked)).collect::<Vec<_>>()
    };
    let left_out = move || table.read().rows.len().saturating_sub(most_rows.get());
    let more = move || {
        button(
            "plain",
            move || format!("{} more", left_out()),
            move || *most_rows.write() += MORE_ROWS,
        )
    };
    view! {
        <div class="table" hidden=flag(move || table.read().rows.is_empty())>
            <table>
                <thead><tr>{headings.into_iter().enumerate().map(heading).collect::<Vec<_>>()}</tr></thead>
                <tbody>{part(rows)}</tbody>
            </table>
            {when(move || left_out() > 0, more)}
        </div>
    }
    .into_any()
}

fn row_view(Row { cells, target }: Row, picked: Picked) -> AnyView {
    let mut texts = cells.into_iter().map(|cell| cell.text);
    let name = texts.next().unwrap_or_default();
    let open = move |_| match &target {
        Target::Session(id) => {
            picked.session.set(Some(id.clone()));
            page::focus_soon(SESSION_ID.into());
        }
        Target::Sessions(group) => {
            picked.group.set(Some(group.clone()));
            picked.session.set(None);
            page::focus_soon(SESSIONS_ID.into());
        }
    };
    let others: Vec<_> = texts
        .map(|text| view! { <td><bdi>{text}</bdi></td> })
        .collect();
    view! { <tr on:click=handler(open)><td><button type="button"><bdi>{name}</bdi></button></td>{others}</tr> }.into_any()
}
