//! What a link brings after its `#`, which a browser sends to no server.

use leptos::prelude::*;

use super::app::{App, Link};
use super::{page, pairing, token};

/// `token`, `code` and `pair` let the page in. A click on a notification can lead to `focus`, and
/// one on a push leads to `session`.
pub async fn follow(app: App) {
    let fragment = page::location().hash().unwrap_or_default();
    let Some((name, value)) = fragment.trim_start_matches('#').split_once('=') else {
        return;
    };
    let value = js_sys::decode_uri_component(value).map_or_else(|_| value.to_owned(), String::from);
    // Out of the address bar, the history and any screenshot.
    let bare = page::location().pathname().unwrap_or_default()
        + &page::location().search().unwrap_or_default();
    let _ = window().history().and_then(|history| {
        history.replace_state_with_url(&wasm_bindgen::JsValue::NULL, "", Some(&bare))
    });
    match name {
        "token" => token::offer(app, &value),
        "code" | "pair" => pairing::redeem(app, &value).await,
        "focus" | "session" if !value.is_empty() => {
            let is_focus = name == "focus";
            leptos::task::spawn_local(async move {
                while app.link.get_untracked() != Link::Live {
                    page::sleep(100).await;
                }
                untrack(|| {
                    if is_focus {
                        app.go_to(value)
                    } else {
                        show(app, value)
                    }
                });
            });
        }
        _ => {}
    }
}

fn show(app: App, id: String) {
    match app.session(&id) {
        Some(session) if app.address(&session) => {}
        Some(_) => app.inspected.set(Some(id)),
        None => {}
    }
}
