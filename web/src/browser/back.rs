//! Makes the browser's Back close the details or the history, and not leave the page.

use leptos::prelude::*;

use super::app::App;
use super::page;
use super::reactive::effect;

#[derive(Clone, Copy, PartialEq)]
enum Step {
    NotAdded,
    Added,
    /// The page has asked to go back over it, which takes a moment.
    BeingRemoved,
}

pub fn close_panels(app: App) {
    let step = RwSignal::new(Step::NotAdded);
    page::listen(&window(), "popstate", move || {
        if step.get_untracked() == Step::Added {
            app.is_history_open.set(false);
            app.close_details();
        }
        step.set(Step::NotAdded);
    });
    let is_any_open =
        Memo::new(move |_| app.is_history_open.get() || app.inspected.read().is_some());
    effect(move || {
        let Ok(history) = window().history() else {
            return;
        };
        match (is_any_open.get(), step.get()) {
            (true, Step::NotAdded) if history.push_state(&"panel".into(), "").is_ok() => {
                step.set(Step::Added)
            }
            (false, Step::Added) if history.back().is_ok() => step.set(Step::BeingRemoved),
            _ => {}
        }
    });
}
