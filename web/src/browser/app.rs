//! What the panels share.

use std::time::Duration;

use gloo_net::http::Request;
use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{Board, Command, Millis, Reply, Session};
use pitlane_web::filter::Filter;
use pitlane_web::lineup::Lineup;

use super::page;
use super::sound::Sound;

const TOAST_MS: u32 = 7000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Connecting,
    Live,
    Lost,
    /// The token is missing or wrong.
    Locked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialog {
    Alerts,
    Sound,
    Help,
}

/// The board's scrolling window, in design pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Viewport {
    pub width: f64,
    pub height: f64,
    pub top: f64,
}

#[derive(Clone, Copy)]
pub struct App {
    /// Its readers hear of deltas only while the page is visible.
    pub board: RwSignal<Board>,
    /// Fires for deltas even while it is hidden.
    pub news: Trigger,
    /// Goes up when the board jumps, so that the race cuts to it.
    pub cuts: RwSignal<u32>,
    pub link: RwSignal<Link>,
    pub token: RwSignal<String>,
    /// The sampler's clock less the browser's.
    pub skew: StoredValue<Millis>,
    /// In a replay, the moment that is shown.
    pub stopped_clock: StoredValue<Option<Millis>>,
    /// Fires each second while the page is visible.
    pub tick: Trigger,
    pub is_visible: RwSignal<bool>,
    pub filter: RwSignal<Filter>,
    pub is_filter_open: RwSignal<bool>,
    pub is_history_open: RwSignal<bool>,
    pub viewport: RwSignal<Viewport>,
    pub is_pointed_at: RwSignal<bool>,
    pub lineup: Memo<Lineup>,
    /// The row that the keyboard is on.
    pub cursor: RwSignal<Option<String>>,
    /// The session whose details are open.
    pub inspected: RwSignal<Option<String>>,
    pub dialog: RwSignal<Option<Dialog>>,
    pub toast: RwSignal<String>,
    pub sound: Sound,
}

impl App {
    pub fn new() -> Self {
        let (board, filter) = (
            RwSignal::new(Board::default()),
            RwSignal::new(Filter::default()),
        );
        let (viewport, is_pointed_at) = (RwSignal::new(Viewport::default()), RwSignal::new(false));
        let size = Memo::new(move |_| viewport.with(|viewport| (viewport.width, viewport.height)));
        let lineup = Memo::new(move |before: Option<&Lineup>| {
            let fresh = Lineup::arrange(
                &board.read().sessions,
                &filter.read(),
                size.get().0,
                size.get().1,
            );
            match before {
                Some(before) if is_pointed_at.get() => before.held(fresh),
                _ => fresh,
            }
        });
        let (tick, is_visible) = (Trigger::new(), RwSignal::new(!document().hidden()));
        page::listen(&document(), "visibilitychange", move || {
            is_visible.set(!document().hidden());
            board.notify();
            tick.notify();
        });
        let each_second = move || {
            if is_visible.get_untracked() {
                tick.notify();
            }
        };
        set_interval(each_second, Duration::from_secs(1));
        Self {
            board,
            news: Trigger::new(),
            cuts: RwSignal::new(0),
            link: RwSignal::new(Link::Connecting),
            token: RwSignal::new(page::remembered("token").unwrap_or_default()),
            skew: StoredValue::new(0),
            stopped_clock: StoredValue::new(None),
            is_history_open: RwSignal::new(false),
            tick,
            is_visible,
            filter,
            is_filter_open: RwSignal::new(false),
            viewport,
            is_pointed_at,
            lineup,
            cursor: RwSignal::new(None),
            inspected: RwSignal::new(None),
            dialog: RwSignal::new(None),
            toast: RwSignal::new(String::new()),
            sound: Sound::new(),
        }
    }

    /// On the sampler's clock.
    pub fn now(self) -> Millis {
        self.stopped_clock
            .get_value()
            .unwrap_or_else(|| js_sys::Date::now() as Millis + self.skew.get_value())
    }

    /// The same, for a view that should keep up with it.
    pub fn ticking_now(self) -> Millis {
        self.tick.track();
        self.now()
    }

    pub fn session(self, id: &str) -> Option<Session> {
        self.board.with(|board| board.session(id).cloned())
    }

    /// The status and the body. With a `body` it is a POST.
    pub async fn fetch(self, path: &str, body: Option<String>) -> Option<(u16, String)> {
        let authorised = |request: gloo_net::http::RequestBuilder| {
            request.header(
                "authorization",
                &format!("Bearer {}", self.token.get_untracked()),
            )
        };
        let request = body.map_or_else(
            || authorised(Request::get(path)).build(),
            |body| authorised(Request::post(path)).body(body),
        );
        let response = request.ok()?.send().await.ok()?;
        Some((response.status(), response.text().await.ok()?))
    }

    pub fn send(self, command: Command) {
        spawn_local(async move {
            let answer = self
                .fetch("/api/command", serde_json::to_string(&command).ok())
                .await;
            match answer.and_then(|(_, text)| serde_json::from_str(&text).ok()) {
                Some(Reply::Ok { message } | Reply::Error { message }) => self.tell(message),
                None => self.tell("The sampler does not answer.".into()),
            }
        });
    }

    pub fn tell(self, message: String) {
        self.toast.set(message.clone());
        spawn_local(async move {
            page::sleep(TOAST_MS).await;
            if self.toast.with_untracked(|shown| *shown == message) {
                self.toast.set(String::new());
            }
        });
    }

    pub fn go_to(self, id: String) {
        self.send(Command::Focus { id: Some(id) });
    }

    /// Scrolls to a row and gives it the keyboard.
    pub fn point_to(self, id: String) {
        if self
            .lineup
            .with_untracked(|lineup| lineup.lane(&id).is_none())
        {
            self.filter.set(Filter::default());
        }
        self.is_history_open.set(false);
        self.cursor.set(Some(id.clone()));
        page::focus_soon(format!("row-{id}"));
    }

    pub fn close_details(self) {
        if let Some(id) = self.inspected.get_untracked() {
            self.inspected.set(None);
            page::focus_soon(format!("row-{id}"));
        }
    }
}
