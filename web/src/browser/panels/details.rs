//! The detail panel of one session.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{Action, Command, Detail, Millis, Session};
use pitlane_web::caption;
use pitlane_web::details::{
    Rows, chart, distance_to_full, doing, facts, files, jobs, may_be_gone, rate_limits, requests,
    subagents, tasks, tools, why, why_unanswerable,
};
use pitlane_web::filter::Group;
use pitlane_web::waiting::can_dismiss;

use super::{button, order_button};
use crate::browser::app::{App, Link};
use crate::browser::page;
use crate::browser::reactive::{effect, handler, part, text, when};

pub fn details(app: App) -> AnyView {
    let session = Memo::new(move |_| app.inspected.read().as_ref().and_then(|id| app.session(id)));
    let detail = RwSignal::new(Detail::default());
    // What was fetched for another session, or before privacy came on, must not show.
    let subject = Memo::new(move |_| {
        let id = session.read().as_ref()?.id.clone();
        Some((id, app.board.read().privacy))
    });
    effect(move || {
        subject.track();
        detail.set(Detail::default());
    });
    effect(move || {
        let Some(asked) = subject.get().filter(|_| app.link.get() == Link::Live) else {
            return;
        };
        app.tick.track();
        spawn_local(async move {
            if let Some(fresh) = app.detail(&asked.0).await
                && subject.get_untracked() == Some(asked)
            {
                detail.set(fresh);
            }
        });
    });
    // The panel closes when its session leaves, or Back would have an unseen step to undo.
    effect(move || {
        if session.read().is_none() && app.inspected.read().is_some() {
            app.inspected.set(None);
        }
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
    let is_answerable = move || {
        session
            .read()
            .requests
            .iter()
            .any(|request| !request.answers.is_empty())
    };
    let address = move || _ = untrack(|| app.address(&session.get()));
    let interrupt = move || {
        let order = Signal::derive(move || Some(Action::Interrupt { id: id() }));
        order_button(app, None, "quiet", "Interrupt", order)
    };
    let command = of(|_, detail| detail.resume_command.clone().unwrap_or_default());
    let resume = move || {
        view! { <h3>"Resume"</h3><p class="entry-line"><code id="resume">{command}</code>{button("quiet", || "Copy".into(), move || app.copy(command.get_untracked()))}</p> }.into_any()
    };
    view! {
        <section class="details" id="details" tabindex="0" aria-label="Details" data-session=of(|session, _| session.id.clone()) data-tone=of(|session, _| Group::of(session).tone().into())
            data-agent=of(|session, _| session.agent_id.clone())
            style=("--livery", of(|session, _| session.livery.colour()))>
            <div class="heading">
                <h2><bdi>{of(|session, _| caption::title(session).into())}</bdi></h2>
                <button type="button" class="plain" aria-label="Close" on:click=handler(move |_| app.close_details())>"✕"</button>
            </div>
            <p class="why">{text(move || caption::particulars(&app.board.read(), &session.read(), false))}</p>
            <p class="state">{of(|session, _| doing(session))}</p>
            <p class="remark">{text(move || caption::remark(&app.board.read(), &session.read()).unwrap_or_default())}</p>
            <p class="entry-line">
                {when(move || app.can_answer() && is_answerable(), move || button("go", || "Answer…".into(), address))}
                {when(move || app.can_answer() && session.read().can_prompt, move || button("go", || "Reply…".into(), address))}
                {when(move || app.can_answer() && session.read().can_interrupt, interrupt)}
                {when(move || session.read().exit.is_none(), move || button("go there", || "Go there".into(), move || app.go_to(id())))}
                {when(move || can_dismiss(&session.read()) || may_be_gone(&session.read()), move || button("quiet", || "Dismiss".into(), move || app.dismiss(vec![id()])))}
                {button("quiet", move || if session.read().is_muted { "Unmute" } else { "Mute" }.into(), mute)}
            </p>
            {excerpt("You said", of(|_, detail| detail.last_prompt.clone().unwrap_or_default()))}
            {excerpt("It said", of(|_, detail| detail.last_reply.clone().unwrap_or_default()))}
            {excerpt("It waits for you", of(requests))}
            <p class="why">{of(why_unanswerable)}</p>
            {table("Tasks", tasks)}
            {table("Files changed in its checkout", files)}
            {table("Subagents", subagents)}
            {table("Recent tools", tools)}
            {table("Background jobs", jobs)}
            {when(move || !command.read().is_empty(), resume)}
            <h3>"Context"</h3>
            <p>{of(distance_to_full)}</p>
            <svg class="chart" viewBox="0 0 1000 200" preserveAspectRatio="none" role="img" aria-label="Context over time, with the full window at the top">
                <path d=of(|session, detail| chart(&detail.context_history, session.context_window)) />
            </svg>
            {table("Rate limits", rate_limits)}
            <div class="facts">{table("Session", facts)}</div>
            <p class="why evidence">{of(why)}</p>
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
            view! { <h3>{title}</h3><dl>{part(move || (0..count.get()).map(row).collect::<Vec<_>>())}</dl> }.into_any()
        },
    )
}
