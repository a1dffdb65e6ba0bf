//! Small things that the page asks of the browser. Each may be refused, and then does nothing.

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{EventTarget, HtmlElement};

pub fn location() -> web_sys::Location {
    window().location()
}

pub fn remembered(key: &str) -> Option<String> {
    window()
        .local_storage()
        .ok()??
        .get_item(&format!("pitlane.{key}"))
        .ok()?
}

pub fn remember(key: &str, value: &str) {
    if let Ok(Some(storage)) = window().local_storage() {
        let _ = storage.set_item(&format!("pitlane.{key}"), value);
    }
}

/// For listeners that last as long as the page.
pub fn listen(target: &EventTarget, event: &str, handler: impl FnMut() + 'static) {
    let handler = Closure::<dyn FnMut()>::new(handler).into_js_value();
    let _ = target.add_event_listener_with_callback(event, handler.unchecked_ref());
}

/// A media query, as it changes.
pub fn media(query: &str) -> RwSignal<bool> {
    let matches = RwSignal::new(false);
    if let Ok(Some(list)) = window().match_media(query) {
        matches.set(list.matches());
        listen(&list.clone(), "change", move || matches.set(list.matches()));
    }
    matches
}

pub fn element(id: &str) -> Option<HtmlElement> {
    document().get_element_by_id(id)?.dyn_into().ok()
}

/// Once the view has caught up with the signals.
pub fn focus_soon(id: String) {
    request_animation_frame(move || drop(element(&id).map(|element| element.focus())));
}

/// CSS pixels to a design pixel. The style sheet enlarges the rem on very wide screens.
pub fn zoom() -> f64 {
    let size = || {
        window()
            .get_computed_style(&document().document_element()?)
            .ok()??
            .get_property_value("font-size")
            .ok()
    };
    size()
        .map(|size| js_sys::parse_float(&size) / 16.0)
        .filter(|zoom| *zoom > 0.0)
        .unwrap_or(1.0)
}

/// Design pixels as a CSS length.
pub fn rem(pixels: f64) -> String {
    format!("calc({}rem / 16)", pixels.round() as i32)
}

pub async fn sleep(ms: u32) {
    gloo_timers::future::TimeoutFuture::new(ms).await;
}
