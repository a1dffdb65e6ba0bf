//! Everything in the DOM. Text from logs only ever goes in as text nodes.

mod answer;
mod banner;
mod board;
mod details;
mod dialogs;
mod gate;
mod gauges;
mod header;
mod history;
mod phone;
mod reply;
mod row;
mod waiting;

use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::Action;

use super::app::{App, Link, Toast};
use super::reactive::{effect, flag, handler, part, text, when};
use super::steady::Steady;
use super::{page, small_window, stage};

const ARMING: Duration = Duration::from_millis(700);
const LIST_HAS_MOVED: &str = "The list moved just then, so nothing was done.";

pub fn dashboard(app: App) -> impl IntoView {
    let track = NodeRef::new();
    let mascot = NodeRef::new();
    stage::run(app, track, mascot);
    view! {
        <div class="app" class:lost=flag(move || app.link.get() == Link::Lost)>
            {header::header(app)}
            <main>
                {outdated_notice(app)}
                {banner::banner(app, mascot, waiting::Room::Dashboard)}
                {history::summaries::while_away(app)}
                {header::filter_bar(app)}
                <div class="arena" hidden=flag(move || app.is_history_open.get())>{board::board(app, track)} {gate::gate(app)} {details::details(app)}</div>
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
        <main class="corner" class:lost=flag(move || app.link.get() == Link::Lost)>
            <h1 class="visually-hidden">"Pitlane"</h1>
            {banner::banner(app, mascot, waiting::Room::Corner)}
            {when(|| !small_window::is_this_one(), move || button("quiet pop-out", || "Open as a small window".into(), move || small_window::open(app)))}
            {toast(app)}
            {dialogs::dialogs(app)}
        </main>
    }
}

fn outdated_notice(app: App) -> AnyView {
    const NOTICE: &str =
        "The sampler now serves another version of this page. Reload if you have upgraded Pitlane.";
    let reload = || {
        button(
            "plain",
            || "Reload".into(),
            || drop(page::location().reload()),
        )
    };
    when(
        move || app.is_outdated.get(),
        move || view! { <p class="away">{NOTICE}{reload()}</p> }.into_any(),
    )
}

fn footer(app: App) -> impl IntoView {
    const PRIVACY_IS_ON: &str = "Privacy is on: words, commands and paths are hidden.";
    const SOUND_IS_HELD_BACK: &str = "The browser holds sound back until you click this page.";
    let has_privacy = flag(move || app.board.read().privacy);
    let is_sound_held_back = flag(move || app.sound.is_held_back());
    let shown_while =
        |words: &'static str, is_so: Memo<bool>| part(move || is_so.get().then_some(words));
    let problems = text(move || app.board.read().health.problems.join(" "));
    let notice = text(move || match &app.board.read().notice {
        Some(notice) => format!("Last alert: {}", notice.title),
        None => String::new(),
    });
    // The style sheet hides a span with nothing in it, which empty text is not.
    let shown_notice = part(move || Some(notice.get()).filter(|notice| !notice.is_empty()));
    view! {
        <footer>
            <span class="today">{history::summaries::today(app)}</span>
            <span class="privacy">{shown_while(PRIVACY_IS_ON, has_privacy)}</span>
            <span class="hint">{shown_while(SOUND_IS_HELD_BACK, is_sound_held_back)}</span>
            <span class="problems" title=problems>{problems}</span>
            <span class="notice">{shown_notice}</span>
            {toast(app)}
        </footer>
    }
}

fn toast(app: App) -> impl IntoView {
    // It may name a session by its title.
    let has_privacy = Memo::new(move |_| app.board.read().privacy);
    effect(move || {
        if has_privacy.get() && app.toast.read_untracked().offers_undo {
            app.toast.set(Toast::default());
        }
    });
    let undo = move || button("undo", || "Undo".into(), move || app.undo());
    view! {
        <p class="toast" role="status" class:shown=flag(move || !app.toast.read().message.is_empty())>
            {text(move || app.toast.read().message.clone())}
            {when(move || app.toast.read().offers_undo, undo)}
        </p>
    }
}

/// These helpers return one type whatever they are given, which keeps the download small.
fn button(
    class: &'static str,
    label: impl Fn() -> String + Send + Sync + 'static,
    press: impl Fn() + 'static,
) -> AnyView {
    fn build(class: &'static str, label: Memo<String>, press: Box<dyn Fn()>) -> AnyView {
        view! { <button type="button" class=class on:click=handler(move |_| press())>{label}</button> }
            .into_any()
    }
    build(class, text(label), Box::new(press))
}

/// A button that acts on one of a list's sessions, and only on the one that it was aimed at.
fn aimed_button(
    app: App,
    list: Steady,
    class: &'static str,
    label: &'static str,
    press: Box<dyn Fn()>,
) -> AnyView {
    let click = move |event: web_sys::MouseEvent| match event.detail() {
        // The keyboard's click counts none, and the second of a double click counts two.
        1 if list.has_just_shifted() => app.tell(LIST_HAS_MOVED.into()),
        0 | 1 => press(),
        _ => {}
    };
    view! { <button type="button" class=class on:click=handler(click)>{label}</button> }.into_any()
}

/// A button that has an agent do something. It takes no press in its first moment, which was aimed
/// at whatever was there before, nor while `order` is `None` or is on its way.
fn order_button(
    app: App,
    list: Option<Steady>,
    class: &'static str,
    label: &'static str,
    order: Signal<Option<Action>>,
) -> AnyView {
    let is_ready = RwSignal::new(false);
    set_timeout(move || _ = is_ready.try_set(true), ARMING);
    let click = move |event: web_sys::MouseEvent| {
        let Some(action) = order.get_untracked().filter(|_| event.detail() < 2) else {
            return;
        };
        if event.detail() == 1 && list.is_some_and(Steady::has_just_shifted) {
            return app.tell(LIST_HAS_MOVED.into());
        }
        is_ready.set(false);
        spawn_local(async move {
            let is_taken = app.order(action).await;
            // The button lives only as long as the dialog that it is in.
            if is_ready.try_set(true).is_none() && is_taken && list.is_none() {
                app.dialog.set(None);
            }
        });
    };
    let is_disabled = flag(move || !is_ready.get() || !app.can_answer() || order.read().is_none());
    view! { <button type="button" class=class disabled=is_disabled on:click=handler(click)>{label}</button> }
        .into_any()
}

fn switch(
    label: &'static str,
    is_on: impl Fn() -> bool + Send + Sync + 'static,
    set: impl Fn(bool) + 'static,
) -> AnyView {
    fn build(label: &'static str, is_on: Memo<bool>, set: Box<dyn Fn(bool)>) -> AnyView {
        // It shows what is in force, so it moves only when that does.
        let change = move |event| {
            let input: web_sys::HtmlInputElement = event_target(&event);
            set(input.checked());
            input.set_checked(is_on.get_untracked());
        };
        let input =
            view! { <input type="checkbox" prop:checked=is_on on:change=handler(change) /> };
        view! { <label class="switch">{input} {label}</label> }.into_any()
    }
    build(label, flag(is_on), Box::new(set))
}
