//! What the panels share.

use std::time::Duration;

use leptos::prelude::*;
use pitlane_shared::device::Access;
use pitlane_shared::{Board, Millis, Session};
use pitlane_web::filter::Filter;
use pitlane_web::lineup::Lineup;
use wasm_bindgen::JsCast;
use web_sys::{Headers, RequestInit, Response};

use super::page;
use super::sound::Sound;
use super::steady::Steady;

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
    Privacy,
    Help,
    Phone,
    Answer,
    Reply,
}

/// What the dialog for an answer or a reply is about.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Addressee {
    pub session: String,
    pub request: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Toast {
    pub message: String,
    pub offers_undo: bool,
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
    /// The token or the key in use, and a token from a link or the gate that the sampler has yet to take.
    pub token: RwSignal<String>,
    pub offered_token: RwSignal<String>,
    /// What the one in use may do.
    pub access: RwSignal<Access>,
    /// The sampler serves another page than this, which holds a key and so does not reload by itself.
    pub is_outdated: RwSignal<bool>,
    /// The sampler's clock less the browser's.
    pub skew: StoredValue<Millis>,
    /// The moment that is shown in a replay, or while the sampler is lost.
    pub stopped_clock: StoredValue<Option<Millis>>,
    /// Fires each second while the page is visible.
    pub tick: Trigger,
    pub is_visible: RwSignal<bool>,
    pub filter: RwSignal<Filter>,
    pub is_filter_open: RwSignal<bool>,
    pub is_history_open: RwSignal<bool>,
    pub viewport: RwSignal<Viewport>,
    pub steady_lanes: Steady,
    pub lineup: Memo<Lineup>,
    /// The row that the keyboard is on.
    pub cursor: RwSignal<Option<String>>,
    /// The session whose details are open.
    pub inspected: RwSignal<Option<String>>,
    pub dialog: RwSignal<Option<Dialog>>,
    pub addressee: RwSignal<Addressee>,
    pub toast: RwSignal<Toast>,
    /// The sessions of each dismissal that was made here, latest last.
    pub dismissed: StoredValue<Vec<Vec<String>>>,
    pub sound: Sound,
}

impl App {
    pub fn new() -> Self {
        let board = RwSignal::new(Board::default());
        let filter = RwSignal::new(Filter::default());
        let tick = Trigger::new();
        let is_visible = RwSignal::new(!document().hidden());
        let viewport = RwSignal::new(Viewport::default());
        let steady_lanes = Steady::new(tick);
        let size = Memo::new(move |_| viewport.with(|viewport| (viewport.width, viewport.height)));
        let lineup = Memo::new(move |before: Option<&Lineup>| {
            let fresh = Lineup::arrange(&board.read(), &filter.read(), size.get().0, size.get().1);
            match before {
                Some(before) if steady_lanes.keeps(before.is_shifted_in(&fresh)) => {
                    before.held(fresh)
                }
                _ => fresh,
            }
        });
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
            offered_token: RwSignal::default(),
            access: RwSignal::default(),
            is_outdated: RwSignal::new(false),
            addressee: RwSignal::default(),
            skew: StoredValue::new(0),
            stopped_clock: StoredValue::new(None),
            is_history_open: RwSignal::new(false),
            tick,
            is_visible,
            filter,
            is_filter_open: RwSignal::new(false),
            viewport,
            steady_lanes,
            lineup,
            cursor: RwSignal::new(None),
            inspected: RwSignal::new(None),
            dialog: RwSignal::new(None),
            toast: RwSignal::default(),
            dismissed: StoredValue::default(),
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

    pub fn can_answer(self) -> bool {
        self.access.read().is_full() && self.link.get() == Link::Live
    }

    pub fn open_answer(self, session: String, request: String) {
        self.addressee.set(Addressee { session, request });
        self.dialog.set(Some(Dialog::Answer));
    }

    pub fn open_reply(self, session: String) {
        self.addressee.set(Addressee {
            session,
            request: String::new(),
        });
        self.dialog.set(Some(Dialog::Reply));
    }

    /// Opens its first request that can be answered, or else a reply. Returns false if it takes neither.
    pub fn address(self, session: &Session) -> bool {
        let request = session
            .requests
            .iter()
            .find(|request| !request.answers.is_empty());
        match request {
            _ if !self.can_answer() => return false,
            Some(request) => self.open_answer(session.id.clone(), request.id.clone()),
            None if session.can_prompt => self.open_reply(session.id.clone()),
            None => return false,
        }
        true
    }

    /// The status and the body. With a `body` it is a POST.
    pub async fn fetch(self, path: &str, body: Option<String>) -> Option<(u16, String)> {
        let options = RequestInit::new();
        let headers = Headers::new().ok()?;
        let authorization = format!("Bearer {}", self.token.get_untracked());
        headers.set("authorization", &authorization).ok()?;
        options.set_headers(&headers);
        if let Some(body) = body {
            options.set_method("POST");
            options.set_body(&body.into());
        }
        let response = window().fetch_with_str_and_init(path, &options).await;
        let response: Response = response.ok()?.unchecked_into();
        let text = response.text().ok()?.await.ok()?;
        Some((response.status(), text.as_string()?))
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
        page::focus(format!("row-{id}"));
    }

    /// The same for the row that had the keyboard last, or else the first.
    pub fn point_to_a_row(self) {
        let lineup = self.lineup.read_untracked();
        let last = self.cursor.get_untracked().and_then(|id| lineup.lane(&id));
        if let Some(lane) = last.or(lineup.lanes.first()) {
            self.point_to(lane.id.clone());
        }
    }

    pub fn close_details(self) {
        if let Some(id) = self.inspected.get_untracked() {
            self.inspected.set(None);
            page::focus_soon(format!("row-{id}"));
        }
    }
}
