//! The dialog that prompts a session which has stopped.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::Action;

use super::order_button;
use crate::browser::app::App;
use crate::browser::page;
use crate::browser::reactive::{effect, handler, text};

pub fn dialog(app: App) -> AnyView {
    let id = StoredValue::new(app.addressee.get_untracked().session);
    let session = Memo::new(move |_| app.session(&id.read_value()).unwrap_or_default());
    let last_line = Memo::new(move |_| session.read().last_reply.clone());
    let last_words = RwSignal::new(String::new());
    effect(move || {
        let line = last_line.get();
        last_words.set(line.clone().unwrap_or_default());
        spawn_local(async move {
            let whole = app
                .detail(&id.get_value())
                .await
                .and_then(|detail| detail.last_reply);
            if let Some(whole) = whole.filter(|_| last_line.try_get_untracked() == Some(line)) {
                last_words.set(whole);
            }
        });
    });
    let typed = RwSignal::new(String::new());
    let order = Signal::derive(move || {
        let is_ready = session.read().can_prompt && !typed.read().trim().is_empty();
        is_ready.then(|| Action::Prompt {
            id: id.get_value(),
            text: typed.get(),
        })
    });
    // It stays open, so that what has been typed is not lost.
    let hindrance = text(move || {
        if session.read().can_prompt {
            ""
        } else {
            "It takes no reply just now."
        }
        .into()
    });
    page::focus_soon("reply".into());
    view! {
        <p class="whole" dir="auto">{text(move || last_words.get())}</p>
        <textarea id="reply" rows="4" dir="auto" aria-label="Your reply" placeholder="Your reply"
            on:input=handler(move |event| typed.set(event_target_value(&event)))></textarea>
        <p class="entry-line">{order_button(app, None, "go", "Send", order)}<span class="remark">{hindrance}</span></p>
    }
    .into_any()
}
