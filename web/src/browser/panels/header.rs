//! The counts, the menus, and the filter below them.

use leptos::prelude::*;
use pitlane_shared::Switch;
use pitlane_shared::view::order::sorted_by_key;
use pitlane_web::filter::{Filter, Group};

use super::{button, gauges};
use crate::browser::app::{App, Dialog, Link};
use crate::browser::page;
use crate::browser::reactive::{handler, part, text, when};

pub fn header(app: App) -> impl IntoView {
    let alerts = move || {
        app.board.with(|board| match board.alerts.snoozed_until {
            _ if !board.alerts.is_on(Switch::Enabled) => "Alerts off",
            Some(_) => "Alerts snoozed",
            None => "Alerts on",
        })
    };
    let link = move || match app.link.get() {
        Link::Connecting => "Connecting",
        Link::Live if app.board.read().is_demo => "Demo",
        Link::Live => "Live",
        Link::Lost => "Disconnected",
        Link::Locked => "Locked",
    };
    let open = move |dialog| move || app.dialog.set(Some(dialog));
    let toggle_filter = move || {
        app.is_history_open.set(false);
        app.is_filter_open.update(|is_open| *is_open ^= true);
        app.filter.set(Filter::default());
        page::focus_soon("filter-text".into());
    };
    let alerts = text(move || alerts().into());
    let link = text(move || link().into());
    view! {
        <header>
            <h1>"PITLANE"</h1>
            <div class="counts">{Group::ALL.map(|group| count(app, group))}</div>
            <nav aria-label="Settings">
                {button("plain", move || if app.is_history_open.get() { "Race" } else { "History" }.into(), move || app.is_history_open.update(|is_open| *is_open ^= true))}
                {button("plain", || "Filter".into(), toggle_filter)}
                {button("plain", move || alerts.get(), open(Dialog::Alerts))}
                {button("plain", move || if app.sound.choices.read().is_on { "Sound on" } else { "Sound off" }.into(), open(Dialog::Sound))}
                {button("plain", move || if app.board.read().privacy { "Privacy on" } else { "Privacy" }.into(), open(Dialog::Privacy))}
                {button("plain phone", || "Phone".into(), open(Dialog::Phone))}
                <button type="button" class="plain keys" aria-label="Keys" on:click=handler(move |_| open(Dialog::Help)())>"?"</button>
            </nav>
            <span class="link" role="status" data-link=link>{link}</span>
            {gauges::gauges(app)}
        </header>
    }
}

fn count(app: App, group: Group) -> AnyView {
    let count = Memo::new(move |_| {
        app.board.with(|board| {
            board
                .sessions
                .iter()
                .filter(|session| Group::of(session) == group)
                .count()
        })
    });
    let is_chosen = move || app.filter.read().group == Some(group);
    let choose = move |_| {
        app.is_history_open.set(false);
        app.filter
            .update(|filter| filter.group = Some(group).filter(|_| filter.group != Some(group)));
    };
    let pill = move || {
        let label = text(move || group.counted(count.get()));
        view! { <button type="button" class="count" data-tone=group.tone() aria-pressed=text(move || is_chosen().to_string()) on:click=handler(choose)>{label}</button> }.into_any()
    };
    when(move || count.get() > 0 || is_chosen(), pill)
}

pub fn filter_bar(app: App) -> AnyView {
    let bar = move || {
        // The chosen one stays in the list when its last car has left.
        let agents = Memo::new(move |_| {
            let board = app.board.read();
            let on_board = board
                .sessions
                .iter()
                .map(|session| session.agent_name().to_owned());
            let titles = on_board.chain(app.filter.read().agent.clone()).collect();
            let mut titles = sorted_by_key(titles, |title: &String| title.to_lowercase());
            titles.dedup();
            titles
        });
        let agent = move || app.filter.read().agent.clone();
        let groups = || Group::ALL.map(|group| group.words().to_owned()).to_vec();
        let group = move || {
            app.filter
                .read()
                .group
                .map(|group| group.words().to_owned())
        };
        let choose_group = move |words: Option<String>| {
            let is_named = |group: &Group| Some(group.words()) == words.as_deref();
            app.filter.write().group = Group::ALL.into_iter().find(is_named);
        };
        let to_results = move |event: web_sys::KeyboardEvent| {
            if matches!(event.key().as_str(), "ArrowDown" | "Enter") && !event.is_composing() {
                event.prevent_default();
                app.cursor.set(None);
                app.point_to_a_row();
            }
        };
        let clear = move || {
            app.filter.set(Filter::default());
            app.point_to_a_row();
        };
        view! {
            <div class="filter" role="search">
                <input id="filter-text" type="search" aria-label="Filter by text" placeholder="Title, branch, model, #number…" on:keydown=to_results
                    prop:value=move || app.filter.read().text.clone()
                    on:input=handler(move |event| app.filter.write().text = event_target_value(&event)) />
                {choice("Any agent", agents.into(), Signal::derive(agent), Box::new(move |title| app.filter.write().agent = title))}
                {choice("Any state", Signal::derive(groups), Signal::derive(group), Box::new(choose_group))}
                {button("plain", || "Clear".into(), clear)}
            </div>
        }
        .into_any()
    };
    when(
        move || {
            !app.is_history_open.get() && (app.is_filter_open.get() || app.filter.read().is_set())
        },
        bar,
    )
}

fn choice(
    any: &'static str,
    names: Signal<Vec<String>>,
    chosen: Signal<Option<String>>,
    choose: Box<dyn Fn(Option<String>)>,
) -> AnyView {
    let option = move |name: Option<String>| {
        let label = name.clone().unwrap_or_else(|| any.into());
        view! { <option prop:selected=move || chosen.get() == name>{label}</option> }
    };
    let options = move || {
        let all = std::iter::once(None).chain(names.get().into_iter().map(Some));
        all.map(option).collect::<Vec<_>>()
    };
    let change = move |event| choose(Some(event_target_value(&event)).filter(|name| name != any));
    view! { <select aria-label=any on:change=handler(change)>{part(options)}</select> }.into_any()
}
