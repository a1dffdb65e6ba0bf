//! One row of the timing tower, with its lane behind it.

use leptos::prelude::*;
use pitlane_shared::{Command, Pace, Session, State, words};
use pitlane_web::details::can_dismiss;
use pitlane_web::filter::Group;
use pitlane_web::headline;

use super::{button, text, when};
use crate::browser::app::App;
use crate::browser::page::rem;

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
    let classes = text(move || {
        let flags = [
            (lane.read().is_in_pits, " in-pits"),
            (lane.read().is_one_line, " one-line"),
            (!shown.read().1, " vacant"),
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
    let tone = of(|session| match (session.state, session.is_live()) {
        (State::Thinking, true) if session.is_stalled => "stalled".into(),
        (State::Thinking, true) if session.pace == Some(Pace::Revving) => "churning".into(),
        _ => Group::of(session).tone().into(),
    });
    let inspect = move |_| {
        app.cursor.set(Some(id.get_value()));
        app.inspected.update(|inspected| {
            *inspected = Some(id.get_value()).filter(|id| inspected.as_ref() != Some(id))
        });
    };
    let dismiss = move || {
        button(
            "quiet",
            || "Dismiss".into(),
            move || app.send(Command::Dismiss { id: id.get_value() }),
        )
    };
    view! {
        <li class=classes data-tone=tone data-agent=of(|session| session.agent.key().into())
            style=("--livery", of(|session| session.agent.livery()[0].into()))
            style:top=text(move || rem(lane.read().top)) style:height=text(move || rem(lane.read().height))>
            <button type="button" class="tower" id=format!("row-{}", id.read_value().as_str()) on:click=inspect
                on:focus=move |_| app.cursor.set(Some(id.get_value())) title=of(|session| session.title.clone().unwrap_or_default())>
                <span class="entry">
                    <span class="number">{of(|session| session.number.to_string())}</span>
                    <span class="name"><bdi>{of(|session| session.name.clone())}</bdi></span>
                    <span class="state">{of(|session| words::label(session).into())}</span>
                    <span class="particulars">{text(move || headline::particulars(&app.board.read(), &shown.read().0))}</span>
                    <span class="age">{text(move || headline::age(&shown.read().0, app.ticking_now()))}</span>
                    <span class="visually-hidden">{of(|session| format!("Context: {}, {}", words::percent(session), words::context(session)))}</span>
                </span>
            </button>
            <span class="actions">
                {when(move || can_dismiss(&shown.read().0), dismiss)}
                {button("quiet", || "Go there".into(), move || app.go_to(id.get_value()))}
            </span>
        </li>
    }
    .into_any()
}
