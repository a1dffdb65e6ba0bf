//! Everything in the DOM. Text from logs only ever goes in as text nodes.

mod banner;
mod board;
mod details;
mod dialogs;
mod gate;
mod header;
mod history;
mod row;

use leptos::prelude::*;

use super::app::{App, Link};
use super::stage;

pub fn dashboard(app: App) -> impl IntoView {
    let (track, mascot) = (NodeRef::new(), NodeRef::new());
    stage::run(app, track, mascot);
    view! {
        <div class="app" class:lost=move || app.link.get() == Link::Lost>
            {header::header(app)}
            <main>
                {banner::banner(app, mascot)}
                {history::summaries::while_away(app)}
                {header::filter_bar(app)}
                <div class="arena" hidden=move || app.is_history_open.get()>{board::board(app, track)} {gate::gate(app)} {details::details(app)}</div>
                {history::view(app)}
            </main>
            {footer(app)}
            {dialogs::dialogs(app)}
        </div>
    }
}

/// `/?view=mascot`
pub fn corner(app: App) -> impl IntoView {
    let mascot = NodeRef::new();
    stage::run(app, NodeRef::new(), mascot);
    view! {
        <main class="corner" class:lost=move || app.link.get() == Link::Lost>
            <h1 class="visually-hidden">"Pitlane"</h1>
            {banner::banner(app, mascot)}
            {toast(app)}
        </main>
    }
}

fn footer(app: App) -> impl IntoView {
    const PRIVACY_IS_ON: &str = "Privacy is on: titles, commands and paths are hidden.";
    let has_privacy = Memo::new(move |_| app.board.read().privacy);
    let problems = Memo::new(move |_| app.board.with(|board| board.health.problems.join(" ")));
    let notice = Memo::new(move |_| {
        app.board.with(|board| {
            board.notice.as_ref().map(|notice| {
                format!(
                    "Last alert: {}. {}",
                    notice.title,
                    notice.body.replace('\n', "; ")
                )
            })
        })
    });
    view! {
        <footer>
            <span class="today">{history::summaries::today(app)}</span>
            <span class="privacy">{move || has_privacy.get().then_some(PRIVACY_IS_ON)}</span>
            <span class="problems" title=move || problems.get()>{move || problems.get()}</span>
            <span class="notice">{move || notice.get()}</span>
            {toast(app)}
        </footer>
    }
}

fn toast(app: App) -> impl IntoView {
    view! { <p class="toast" role="status">{move || app.toast.get()}</p> }
}

/// These helpers return one type whatever they are given, which keeps the download small.
fn button(
    class: &'static str,
    label: impl Fn() -> String + Send + Sync + 'static,
    press: impl Fn() + 'static,
) -> AnyView {
    fn build(class: &'static str, label: Signal<String>, press: Box<dyn Fn()>) -> AnyView {
        view! { <button type="button" class=class on:click=move |_| press()>{label}</button> }
            .into_any()
    }
    build(class, Signal::derive(label), Box::new(press))
}

fn switch(
    label: &'static str,
    is_on: impl Fn() -> bool + Send + Sync + 'static,
    set: impl Fn(bool) + 'static,
) -> AnyView {
    fn build(label: &'static str, is_on: Signal<bool>, set: Box<dyn Fn(bool)>) -> AnyView {
        let input = view! { <input type="checkbox" prop:checked=move || is_on.get() on:change=move |event| set(event_target_checked(&event)) /> };
        view! { <label class="switch">{input} {label}</label> }.into_any()
    }
    build(label, Signal::derive(is_on), Box::new(set))
}

/// Builds `content` again only when the condition changes.
fn when(
    condition: impl Fn() -> bool + Send + Sync + 'static,
    content: impl Fn() -> AnyView + Send + 'static,
) -> AnyView {
    fn build(condition: Memo<bool>, content: Box<dyn Fn() -> AnyView + Send>) -> AnyView {
        (move || condition.get().then(|| untrack(&content))).into_any()
    }
    build(Memo::new(move |_| condition()), Box::new(content))
}

/// Text that touches the DOM only when it changes.
fn text(words: impl Fn() -> String + Send + Sync + 'static) -> Memo<String> {
    fn build(words: Box<dyn Fn() -> String + Send + Sync>) -> Memo<String> {
        Memo::new(move |_| words())
    }
    build(Box::new(words))
}
