//! Leptos's effects and memos, each with one type whatever closure it is given. Leptos makes its code
//! anew for every type, and all of that is downloaded.

use std::sync::Arc;

use leptos::prelude::*;

/// Runs `act` now, and again whenever a signal that it has read changes.
pub fn effect(act: impl FnMut() + 'static) {
    fn start(act: Box<dyn FnMut()>) {
        Effect::new(act);
    }
    start(Box::new(act));
}

/// Text that touches the DOM only when it changes.
pub fn text(words: impl Fn() -> String + Send + Sync + 'static) -> Memo<String> {
    boxed_memo(Box::new(words))
}

/// The same for a condition.
pub fn flag(is_so: impl Fn() -> bool + Send + Sync + 'static) -> Memo<bool> {
    boxed_memo(Box::new(is_so))
}

fn boxed_memo<T>(value: Box<dyn Fn() -> T + Send + Sync>) -> Memo<T>
where
    T: PartialEq + Send + Sync + 'static,
{
    Memo::new(move |_| value())
}

pub fn handler<E>(handle: impl FnMut(E) + 'static) -> Box<dyn FnMut(E)> {
    Box::new(handle)
}

/// A part of the page that is built again whenever a signal that it has read changes.
pub fn part<V: IntoView>(build: impl Fn() -> V + Send + 'static) -> AnyView {
    fn erased(build: Box<dyn Fn() -> AnyView + Send>) -> AnyView {
        (move || build()).into_any()
    }
    erased(Box::new(move || build().into_any()))
}

/// Builds `content` again only when the condition changes.
pub fn when(
    condition: impl Fn() -> bool + Send + Sync + 'static,
    content: impl Fn() -> AnyView + Send + 'static,
) -> AnyView {
    fn build(condition: Memo<bool>, content: Box<dyn Fn() -> AnyView + Send>) -> AnyView {
        part(move || condition.get().then(|| untrack(&content)))
    }
    build(flag(condition), Box::new(content))
}

/// An item for each key, which lasts for as long as its key does.
pub fn keyed(
    keys: Memo<Vec<String>>,
    item: impl Fn(String) -> AnyView + Send + Sync + 'static,
) -> AnyView {
    fn build(
        keys: Memo<Vec<String>>,
        item: Arc<dyn Fn(String) -> AnyView + Send + Sync>,
    ) -> AnyView {
        view! { <For each=move || keys.get() key=String::clone children=move |key| item(key) /> }
            .into_any()
    }
    build(keys, Arc::new(item))
}
