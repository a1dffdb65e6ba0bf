//! Voices each of the board's notices once, with a sound and the browser's own notification. It
//! goes by the list and not by its changes, so what began while the page was cut off is voiced too.

use leptos::prelude::*;
use pitlane_shared::Notice;
use pitlane_web::cues::Cue;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{Notification, NotificationOptions, NotificationPermission};

use super::app::App;
use super::page;

/// The tags of the notices that this tab has voiced, kept across a reload.
const VOICED_KEY: &str = "pitlane.voiced";
/// Of the notices that have gone, so many of the latest are remembered.
const MAX_GONE: usize = 256;

pub struct Announcer {
    app: App,
    /// `None` until a tab that has just been opened has its first board.
    voiced: Option<Vec<String>>,
    open: Vec<Shown>,
}

/// One of the browser's notifications, with the words that it shows.
struct Shown {
    notice: Notice,
    notification: Notification,
}

impl Announcer {
    pub fn new(app: App) -> Self {
        let saved = page::tab_storage().and_then(|storage| storage.get_item(VOICED_KEY).ok()?);
        Self {
            app,
            voiced: saved.map(|tags| tags.split_whitespace().map(String::from).collect()),
            open: Vec::new(),
        }
    }

    pub fn follow(&mut self, notices: &[Notice]) {
        let tags: Vec<String> = notices.iter().map(tag).collect();
        self.close(&|open| !tags.contains(&tag(open)));
        // Whoever opens the page sees what stands already.
        let mut voiced = self.voiced.take().unwrap_or_else(|| tags.clone());
        for (notice, tag) in notices.iter().zip(&tags) {
            if !voiced.contains(tag) {
                voiced.push(tag.clone());
                self.voice(notice);
            } else if self.shows_otherwise(notice) {
                self.reword(notice);
            }
        }
        // Those that have gone are kept for a while: after a restart, a session can be slow to show.
        voiced.retain(|tag| !tags.contains(tag));
        voiced.drain(..voiced.len().saturating_sub(MAX_GONE));
        voiced.extend(tags);
        if let Some(storage) = page::tab_storage() {
            let _ = storage.set_item(VOICED_KEY, &voiced.join(" "));
        }
        self.voiced = Some(voiced);
    }

    pub fn voice(&mut self, notice: &Notice) {
        self.app.sound.cue(Cue::of_notice(notice));
        let is_allowed = permission() == Some(NotificationPermission::Granted)
            && page::remembered("notify").as_deref() == Some("on");
        let is_in_view = page::has_focus() && notice.session.is_some();
        if is_allowed && !notice.reached_desktop && !is_in_view {
            self.show(notice);
        }
    }

    /// If the desktop has it after all, the browser's would be a second one.
    fn reword(&mut self, notice: &Notice) {
        if !notice.reached_desktop {
            self.show(notice);
        } else {
            self.close(&|open| tag(open) == tag(notice));
        }
    }

    fn shows_otherwise(&self, notice: &Notice) -> bool {
        let mut shown = self.open.iter().map(|shown| &shown.notice);
        shown.any(|open| tag(open) == tag(notice) && open != notice)
    }

    fn close(&mut self, is_over: &dyn Fn(&Notice) -> bool) {
        for shown in self.open.extract_if(.., |shown| is_over(&shown.notice)) {
            shown.notification.close();
        }
    }

    fn show(&mut self, notice: &Notice) {
        let options = NotificationOptions::new();
        options.set_body(&notice.body);
        // The same tag replaces it quietly, so several tabs show one between them.
        options.set_tag(&tag(notice));
        let Ok(notification) = Notification::new_with_options(&notice.title, &options) else {
            return;
        };
        let app = self.app;
        let session = notice.session.clone();
        let go_there = Closure::once_into_js(move || {
            let _ = window().focus();
            session.into_iter().for_each(|id| app.go_to(id));
        });
        notification.set_onclick(Some(go_there.unchecked_ref()));
        self.open.retain(|shown| tag(&shown.notice) != tag(notice));
        self.open.push(Shown {
            notice: notice.clone(),
            notification,
        });
    }
}

/// With its time, since a sampler that has lost its state gives the same ids again.
fn tag(notice: &Notice) -> String {
    format!("pitlane-{}-{}", notice.id, notice.at)
}

/// `None` where the browser has no notifications, as on a phone or an insecure address.
pub fn permission() -> Option<NotificationPermission> {
    js_sys::Reflect::has(&window(), &"Notification".into())
        .ok()?
        .then(Notification::permission)
}
