//! The detail panel of one session.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{Command, Detail, Millis, Session};
use pitlane_web::details::{
    Rows, can_dismiss, chart, distance_to_full, doing, facts, may_be_gone, rate_limits, subagents,
    tools, why,
};
use pitlane_web::filter::Group;

use super::{button, text, when};
use crate::browser::app::{App, Link};
use crate::browser::page;

pub fn details(app: App) -> AnyView {
    let session = Memo::new(move |_| app.inspected.read().as_ref().and_then(|id| app.session(id)));
    let detail = RwSignal::new(Detail::default());
    Effect::new(move |before: Option<Option<String>>| {
        let id = app
            .inspected
            .get()
            .filter(|id| app.board.read_untracked().session(id).is_some());
        if before.flatten() != id {
            detail.set(Detail::default());
        }
        if let Some(id) = id.clone().filter(|_| app.link.get() == Link::Live) {
            app.tick.track();
            spawn_local(async move {
                let answer = app
                    .fetch(&format!("/api/sessions/{id}"), None)
                    .await
                    .filter(|(status, _)| *status == 200);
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
        move || {
            panel(
                app,
                Memo::new(move |_| session.get().unwrap_or_default()),
                detail,
            )
        },
    )
}

fn panel(app: App, session: Memo<Session>, detail: RwSignal<Detail>) -> AnyView {
    page::focus_soon("details".into());
    let of = move |words: fn(&Session, &Detail) -> String| {
        text(move || words(&session.read(), &detail.read()))
    };
    let table = move |title: &'static str, rows: fn(&Session, &Detail, Millis) -> Rows| {
        section(
            title,
            Memo::new(move |_| rows(&session.read(), &detail.read(), app.ticking_now())),
        )
    };
    let id = move || session.read_untracked().id.clone();
    let mute = move || {
        app.send(Command::Mute {
            id: id(),
            muted: !session.read_untracked().is_muted,
        })
    };
    let command = of(|_, detail| detail.resume_command.clone().unwrap_or_default());
    let resume = move || {
        view! { <h3>"Resume"</h3><p class="entry-line"><code id="resume">{command}</code>{button("quiet", || "Copy".into(), move || copy(app, command.get_untracked()))}</p> }.into_any()
    };
    view! {
        <section class="details" id="details" tabindex="0" aria-label="Details" data-tone=of(|session, _| Group::of(session).tone().into())
            data-agent=of(|session, _| session.agent.key().into())
            style=("--livery", of(|session, _| session.agent.livery()[0].into()))>
            <div class="heading">
                <h2><bdi>{of(|session, _| session.name.clone())}</bdi></h2>
                <button type="button" class="plain" aria-label="Close" on:click=move |_| app.close_details()>"✕"</button>
            </div>
            <p class="title" dir="auto">{of(|session, _| session.title.clone().unwrap_or_default())}</p>
            <p class="state">{of(|session, _| doing(session))}</p>
            <p class="why">{of(why)}</p>
            <p class="entry-line">
                {button("go", || "Go there".into(), move || app.go_to(id()))}
                {when(move || can_dismiss(&session.read()) || may_be_gone(&session.read()), move || button("quiet", || "Dismiss".into(), move || app.send(Command::Dismiss { id: id() })))}
                {button("quiet", move || if session.read().is_muted { "Unmute" } else { "Mute" }.into(), mute)}
            </p>
            {excerpt("You said", of(|_, detail| detail.last_prompt.clone().unwrap_or_default()))}
            {excerpt("It said", of(|_, detail| detail.last_reply.clone().unwrap_or_default()))}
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

fn excerpt(title: &'static str, words: Memo<String>) -> AnyView {
    when(
        move || !words.read().is_empty(),
        move || view! { <h3>{title}</h3><p class="excerpt" dir="auto">{words}</p> }.into_any(),
    )
}

fn section(title: &'static str, rows: Memo<Rows>) -> AnyView {
    // Cell by cell, so that a figure that ticks does not undo a selection in another.
    let count = Memo::new(move |_| rows.read().len());
    let row = move |place: usize| {
        let cell = move |pick: fn((String, String)) -> String| {
            text(move || {
                rows.read()
                    .get(place)
                    .cloned()
                    .map(pick)
                    .unwrap_or_default()
            })
        };
        view! { <dt><bdi>{cell(|row| row.0)}</bdi></dt><dd><bdi>{cell(|row| row.1)}</bdi></dd> }
    };
    when(
        move || count.get() > 0,
        move || {
            view! { <h3>{title}</h3><dl>{move || (0..count.get()).map(row).collect::<Vec<_>>()}</dl> }.into_any()
        },
    )
}

fn copy(app: App, command: String) {
    spawn_local(async move {
        // Only a secure page has a clipboard. Elsewhere one click selects the command.
        let is_copied = window().is_secure_context()
            && window()
                .navigator()
                .clipboard()
                .write_text(&command)
                .await
                .is_ok();
        app.tell(
            if is_copied {
                "Copied."
            } else {
                "This page may not copy: click the command to select it."
            }
            .into(),
        );
    });
}
