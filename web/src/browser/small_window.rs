//! Opens the mascot as a small window, on top of others where the browser can do that.

use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::prelude::{JsCast, JsValue, wasm_bindgen};

use super::app::App;
use super::page;

const ADDRESS: &str = "/?view=mascot&small";
const WIDTH: u32 = 340;
const HEIGHT: u32 = 320;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = documentPictureInPicture, js_name = requestWindow)]
    fn request_window_on_top(options: &JsValue) -> Result<js_sys::Promise, JsValue>;
}

pub fn is_this_one() -> bool {
    page::location()
        .search()
        .is_ok_and(|query| query.contains("&small"))
}

pub fn open(app: App) {
    spawn_local(async move {
        if open_on_top().await.is_some() {
            return app.tell("It stays on top for as long as this tab is open.".into());
        }
        let features = format!("popup,width={WIDTH},height={HEIGHT}");
        let opened =
            window().open_with_url_and_target_and_features(ADDRESS, "pitlane-mascot", &features);
        if !matches!(opened, Ok(Some(_))) {
            app.tell("The browser has blocked the window.".into());
        }
    });
}

/// Such a window has no address of its own. A frame in it keeps drawing while this tab is hidden.
async fn open_on_top() -> Option<()> {
    let size = js_sys::JSON::parse(&format!(r#"{{"width": {WIDTH}, "height": {HEIGHT}}}"#)).ok()?;
    let opened: web_sys::Window = request_window_on_top(&size)
        .ok()?
        .await
        .ok()?
        .unchecked_into();
    let document = opened.document()?;
    let frame: web_sys::HtmlElement = document.create_element("iframe").ok()?.unchecked_into();
    frame.set_title("Pitlane");
    frame
        .style()
        .set_css_text("position: fixed; inset: 0; width: 100%; height: 100%; border: 0");
    frame
        .set_attribute("src", &(page::location().origin().ok()? + ADDRESS))
        .ok()?;
    document.body()?.append_child(&frame).ok().map(drop)
}
