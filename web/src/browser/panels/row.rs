//! One row of the timing tower, with its lane behind it.

use leptos::prelude::*;
use pitlane_shared::{Pace, Session, words};
use pitlane_web::filter::Group;
use pitlane_web::waiting::can_dismiss;
use pitlane_web::{caption, track};

use super::aimed_button;
use crate::browser::app::App;
use crate::browser::page::rem;
use crate::browser::reactive::{flag, handler, text, when};

/// A longer task list shares so many marks.
const MOST_PIPS: u32 = 10;

pub fn row(app: App, id: String) -> AnyView {
    let id = StoredValue::new(id);
    // A session that has left keeps its last look, for as long as the pointer holds its lane.
    let shown =
        Memo::new(
            move |last: Option<&(Session, bool)>| match app.session(&id.read_value()) {
                Some(session) => (session, true),
                None => (
                    last.map(|(session, _)| session.clone()).unwrap_or_default(),
                    false,
                ),
            },
        );
    let lane = Memo::new(move |_| {
        app.lineup
            .read()
            .lane(&id.read_value())
            .cloned()
            .unwrap_or_default()
    });
    let of = move |words: fn(&Session) -> String| text(move || words(&shown.read().0));
    let lines = Memo::new(move |_| caption::of(&shown.read().0));
    let berth = Memo::new(move |_| {
        let (session, _) = &*shown.read();
        let place = track::place_of(session.fill().unwrap_or(0.0));
        app.lineup
            .read()
            .track
            .berth(place, lane.read().car_scale, session.subagents)
    });
    let classes = text(move || {
        let flags = [
            (lane.read().is_in_pits, " in-pits"),
            (lane.read().is_one_line, " one-line"),
            (!shown.read().1, " vacant"),
            (berth.get().is_car_on_the_right, " far-along"),
            (shown.read().0.is_nearly_full(), " nearly-full"),
            (
                app.inspected.read().as_ref() == Some(&id.read_value()),
                " inspected",
            ),
        ];
        flags
            .iter()
            .filter(|(is_set, _)| *is_set)
            .fold("row".to_owned(), |classes, (_, class)| classes + class)
    });
    let tone = of(|session| match Group::of(session) {
        Group::Working if session.pace == Some(Pace::Revving) => "churning".into(),
        group => group.tone().into(),
    });
    let inspect = move |_| {
        app.cursor.set(Some(id.get_value()));
        app.inspected.update(|inspected| {
            *inspected = Some(id.get_value()).filter(|id| inspected.as_ref() != Some(id))
        });
    };
    let action = move |label, act: fn(App, String)| {
        move || {
            aimed_button(
                app,
                app.steady_lanes,
                "quiet",
                label,
                Box::new(move || act(app, id.get_value())),
            )
        }
    };
    let heading = move || {
        view! { <h2 class="project"><bdi>{text(move || lane.read().heading.clone().unwrap_or_default())}</bdi></h2> }.into_any()
    };
    let title = of(|session| caption::title(session).into());
    let particulars = text(move || {
        caption::particulars(
            &app.board.read(),
            &shown.read().0,
            lane.read().is_under_heading,
        )
    });
    view! {
        <li class=classes data-session=id.get_value() data-tone=tone data-agent=of(|session| session.agent_id.clone())
            style=("--livery", of(|session| session.livery.colour()))
            style:top=text(move || rem(lane.read().top)) style:height=text(move || rem(lane.read().height))>
            {when(move || lane.read().heading.is_some(), heading)}
            <button type="button" class="tower" id=format!("row-{}", id.read_value().as_str()) on:click=handler(inspect)
                on:focus=move |_| app.cursor.set(Some(id.get_value()))>
                <span class="entry" title=title>
                    <span class="number">{of(|session| session.number.to_string())}</span>
                    <span class="first-line">
                        <span class="name"><bdi>{title}</bdi></span>
                        <span class="state">{of(|session| words::state(session).into())}</span>
                    </span>
                    <span class="second-line">
                        <span class="particulars">{particulars}</span>
                        <span class="age">{text(move || caption::time(&shown.read().0, app.ticking_now()))}</span>
                    </span>
                </span>
                <span class="caption" style:left=text(move || rem(app.lineup.read().track.tower + berth.get().caption_left))
                    style:width=text(move || rem(berth.get().caption_width))>
                    <span class="main" hidden=flag(move || lines.read().main.is_empty())>
                        <span class="pips" style=("--done", of(|session| pips(session).0.to_string())) style=("--total", of(|session| pips(session).1.to_string()))></span>
                        <bdi>{text(move || lines.read().main.clone())}</bdi>
                    </span>
                    <span class="aside">
                        <span class="remark">{text(move || caption::remark(&app.board.read(), &shown.read().0).map(|remark| remark + " · ").unwrap_or_default())}</span>
                        {text(move || lines.read().aside.clone())}
                    </span>
                </span>
            </button>
            <span class="actions">
                {when(move || can_dismiss(&shown.read().0), action("Dismiss", |app, id| app.dismiss(vec![id])))}
                {when(move || shown.read().0.exit.is_none(), action("Go there", App::go_to))}
            </span>
        </li>
    }
    .into_any()
}

/// How many marks of its task list are lit, and how many there are.
fn pips(session: &Session) -> (u32, u32) {
    session.progress.as_ref().map_or((0, 0), |progress| {
        let pips = progress.total.min(MOST_PIPS);
        (progress.done * pips / progress.total.max(1), pips)
    })
}
