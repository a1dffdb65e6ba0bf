//! Small things that the page asks of the browser. Each may be refused, and then does nothing.

use leptos::prelude::*;
use wasm_bindgen::prelude::{Closure, JsCast, JsValue, wasm_bindgen};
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

/// What is kept here is this tab's alone, and outlasts a reload.
pub fn tab_storage() -> Option<web_sys::Storage> {
    window().session_storage().ok()?
}

/// Runs `act` unless another of this site's windows has claimed `name` within the last `hold_ms`.
/// An insecure address has no locks, and there every window acts.
pub fn in_one_window(name: &str, hold_ms: i32, act: impl Fn() + Clone + 'static) {
    #[wasm_bindgen]
    extern "C" {
        #[wasm_bindgen(catch, js_namespace = ["navigator", "locks"], js_name = request)]
        fn request_lock(name: &str, options: &JsValue, then: &JsValue) -> Result<(), JsValue>;
    }
    let act_if_granted = act.clone();
    let then = Closure::once_into_js(move |lock: JsValue| {
        let is_granted = !lock.is_null();
        if is_granted {
            act_if_granted();
        }
        // The lock is held until this is fulfilled.
        js_sys::Promise::new(&mut |release, _| {
            let delay_ms = if is_granted { hold_ms } else { 0 };
            let _ =
                window().set_timeout_with_callback_and_timeout_and_arguments_0(&release, delay_ms);
        })
    });
    let options = js_sys::JSON::parse(r#"{"ifAvailable": true}"#).unwrap_or_default();
    if request_lock(name, &options, &then).is_err() {
        act();
    }
}

pub fn has_focus() -> bool {
    document().has_focus().unwrap_or(false)
}

/// True also where the browser does not say.
pub fn has_been_touched() -> bool {
    let activation = js_sys::Reflect::get(&window().navigator(), &"userActivation".into());
    let answer = activation
        .and_then(|activation| js_sys::Reflect::get(&activation, &"hasBeenActive".into()));
    answer
        .ok()
        .and_then(|answer| answer.as_bool())
        .unwrap_or(true)
}

/// For listeners that last as long as the page.
pub fn listen(target: &EventTarget, event: &str, handler: impl FnMut() + 'static) {
    let handler = Closure::<dyn FnMut()>::new(handler).into_js_value();
    let _ = target.add_event_listener_with_callback(event, handler.unchecked_ref());
}

/// For elements that last as long as the page.
pub fn on_resize(element: &web_sys::Element, handler: impl FnMut() + 'static) {
    let handler = Closure::<dyn FnMut()>::new(handler).into_js_value();
    if let Ok(observer) = web_sys::ResizeObserver::new(handler.unchecked_ref()) {
        observer.observe(element);
    }
}

/// Whenever elements have been added to the page, moved or removed.
pub fn on_rearranged(handler: impl FnMut() + 'static) {
    let handler = Closure::<dyn FnMut()>::new(handler).into_js_value();
    let options = web_sys::MutationObserverInit::new();
    options.set_child_list(true);
    options.set_subtree(true);
    if let Ok(observer) = web_sys::MutationObserver::new(handler.unchecked_ref()) {
        let _ = observer.observe_with_options(&document(), &options);
    }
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

/// At once if it can be, so that the next key goes there too.
pub fn focus(id: String) {
    let focused = element(&id).filter(|element| element.focus().is_ok());
    if focused.is_none() || document().active_element() != focused.map(Into::into) {
        focus_soon(id);
    }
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
