//! Keeps the board current, and finds the sampler again when it goes.

use futures_util::future::{Either, select};
use futures_util::{SinkExt, StreamExt};
use gloo_net::websocket::Message;
use gloo_net::websocket::futures::WebSocket;
use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::device::{Access, KEY_PREFIX};
use pitlane_shared::{
    AlertKind, Board, ClientMessage, Follower, Millis, SUBPROTOCOL, StreamError, Update, Visibility,
};
use pitlane_web::cues::Cue;

use super::announcer::Announcer;
use super::app::{App, Link};
use super::json::{self, Parsed};
use super::refresh::Refresh;
use super::{calendar, fragment, page, pairing, token};

const FIRST_RETRY_MS: u32 = 250;
const SLOWEST_RETRY_MS: u32 = 5000;
/// A hidden page's deltas are held back. One that is later than this shows that a clock was set.
const LONGEST_HOLD_MS: Millis = 5000;
/// How often presence is checked, and the silence measured.
const PULSE_MS: u32 = 1000;

pub fn start(app: App) {
    page::listen(&window(), "hashchange", move || {
        spawn_local(fragment::follow(app))
    });
    spawn_local(async move {
        fragment::follow(app).await;
        let mut retry_ms = FIRST_RETRY_MS;
        let mut announcer = Announcer::new(app);
        loop {
            let offered = app.offered_token.get_untracked();
            let key = pairing::key();
            let link = try_each_token(app, &mut announcer).await;
            if app.link.get_untracked() == Link::Live {
                retry_ms = FIRST_RETRY_MS;
                app.stopped_clock.set_value(Some(app.now()));
                app.tick.notify();
            }
            if link == Link::Locked {
                app.board.set(Board::default());
                app.inspected.set(None);
                app.is_history_open.set(false);
                app.dialog.set(None);
            }
            app.link.set(link);
            let is_offer_the_same = |_: &u32| {
                app.offered_token
                    .with_untracked(|now| *now == offered || now.is_empty())
                    && pairing::key() == key
            };
            for _ in (0..retry_ms / FIRST_RETRY_MS).take_while(is_offer_the_same) {
                page::sleep(FIRST_RETRY_MS).await;
            }
            retry_ms = (retry_ms * 2).min(SLOWEST_RETRY_MS);
        }
    });
}

/// Follows the board with its key, or else the first token that the sampler takes. Returns why that has ended.
async fn try_each_token(app: App, announcer: &mut Announcer) -> Link {
    if let Some(key) = pairing::proven_key(app).await {
        let token = app.token.get_untracked();
        app.token.set(key.clone());
        talk(app, &key, announcer).await;
        // Whoever has the port next must prove itself again.
        app.token.set(token);
        return Link::Lost;
    }
    let candidates = token::candidates(app);
    // A device that has only a key is not locked out by a sampler that is merely down.
    if candidates.is_empty()
        && app
            .fetch("/healthz", None)
            .await
            .is_none_or(|(status, _)| status != 200)
    {
        return Link::Lost;
    }
    for token in candidates {
        app.token.set(token.clone());
        talk(app, &token, announcer).await;
        if app.link.get_untracked() == Link::Live {
            return Link::Lost;
        }
        // A WebSocket does not say why it failed, and a plain request does.
        let answer = app.fetch("/api/state", None).await;
        if answer.is_none_or(|(status, _)| status != 401) {
            return Link::Lost;
        }
    }
    Link::Locked
}

async fn read_access(app: App, token: &str) -> Option<Access> {
    if !token.starts_with(KEY_PREFIX) {
        return Some(Access::default());
    }
    let (_, text) = app.fetch("/api/access", None).await?;
    json::read(&text)
}

async fn open(app: App, token: &str) -> Option<WebSocket> {
    let url = page::location().origin().ok()?.replacen("http", "ws", 1) + "/ws";
    if own_build().is_some() {
        let offer = if token.starts_with(KEY_PREFIX) {
            token.to_owned()
        } else {
            pitlane_shared::token_subprotocol(token)
        };
        return WebSocket::open_with_protocols(&url, &[SUBPROTOCOL, &offer]).ok();
    }
    // Trunk's proxy answers no subprotocol, and a browser then gives up.
    let (_, ticket) = app
        .fetch("/api/ticket", None)
        .await
        .filter(|(status, _)| *status == 200)?;
    WebSocket::open(&format!("{url}?ticket={ticket}")).ok()
}

/// Under Trunk the page has none, and reloads by itself.
fn own_build() -> Option<String> {
    document()
        .query_selector("meta[name=build]")
        .ok()??
        .get_attribute("content")
}

async fn talk(app: App, token: &str, announcer: &mut Announcer) -> Option<()> {
    let key = pairing::key();
    app.access.set(read_access(app, token).await?);
    let mut socket = open(app, token).await?;
    let mut follower = Follower::default();
    let mut heard_at = js_sys::Date::now();
    let mut told = Attention::default();
    let mut pulse = Box::pin(page::sleep(0));
    let refresh = Refresh::default();
    loop {
        if let Either::Left((message, _)) = select(socket.next(), pulse.as_mut()).await {
            if let Message::Text(text) = message?.ok()? {
                heard_at = js_sys::Date::now();
                receive(app, &text, &mut follower, announcer)?;
                refresh.soon(app);
            }
            if told.is_hidden && !app.is_visible.get_untracked() {
                continue;
            }
        } else {
            pulse.set(page::sleep(PULSE_MS));
            let is_silent = js_sys::Date::now() - heard_at > Follower::SILENCE_LIMIT_MS as f64;
            // This tab or another can have been paired since.
            if is_silent || pairing::key() != key {
                return None;
            }
        }
        for news in told.update(app) {
            socket.send(Message::Text(news)).await.ok()?;
        }
    }
}

/// What the sampler has been told of the page's user.
#[derive(Default)]
struct Attention {
    is_looking: bool,
    is_hidden: bool,
}

impl Attention {
    /// Returns the messages that tell what has changed.
    fn update(&mut self, app: App) -> Vec<String> {
        let hidden = document().hidden();
        let is_live = app.link.get_untracked() == Link::Live;
        let looking = is_live && !hidden && page::has_focus();
        let mut news = Vec::new();
        if std::mem::replace(&mut self.is_looking, looking) != looking {
            news.extend(json::write(&ClientMessage::Presence { looking }));
        }
        if std::mem::replace(&mut self.is_hidden, hidden) != hidden {
            news.extend(json::write(&Visibility { hidden }));
        }
        news
    }
}

/// `None` if the copy can no longer be trusted, which a new connection mends.
fn receive(app: App, text: &str, follower: &mut Follower, announcer: &mut Announcer) -> Option<()> {
    let inspected_pid = || {
        let id = app.inspected.get_untracked()?;
        Some(app.board.read_untracked().session(&id)?.pid)
    };
    let inspected_before = inspected_pid();
    let received = follower.receive_json(&Parsed::of(text), &mut app.board.write_untracked());
    calendar::localise_limits(&mut app.board.write_untracked());
    let is_snapshot = matches!(received, Ok(Update::Snapshot { .. }));
    let now = match received {
        Ok(Update::Snapshot { now, build }) => {
            if own_build().is_some_and(|own| own != build) {
                reload_once(app, &build);
            }
            // A sampler that has lost its saved board gives the same ids to other sessions.
            if inspected_before.is_none() || inspected_pid() != inspected_before {
                app.inspected.set(None);
            }
            token::remember(app);
            app.stopped_clock.set_value(None);
            app.board.notify();
            app.cuts.set(app.cuts.get_untracked() + 1);
            app.link.set(Link::Live);
            announcer.follow(&app.board.read_untracked().notices);
            now
        }
        Ok(Update::Delta {
            now,
            previous,
            notice,
            have_notices_changed,
        }) => {
            let board = app.board.read_untracked();
            if have_notices_changed {
                announcer.follow(&board.notices);
            }
            if let Some(test) = notice.filter(|notice| notice.kind == AlertKind::Test) {
                announcer.voice(&test);
            }
            for before in &previous {
                let after = board.session(&before.id);
                if let Some(cue) =
                    after.and_then(|after| Cue::of_change(before, after, &board.alerts))
                {
                    app.sound.cue(cue);
                }
            }
            now
        }
        Ok(Update::Nothing) => return Some(()),
        Err(StreamError::OtherProtocol { protocol, build }) => {
            reload_once(app, &format!("{protocol} {build}"));
            return None;
        }
        Err(StreamError::Malformed | StreamError::MissedDelta) => return None,
    };
    let skew = now - js_sys::Date::now() as Millis;
    let was_held_back = (0..LONGEST_HOLD_MS).contains(&(app.skew.get_value() - skew));
    if is_snapshot || !was_held_back {
        app.skew.set_value(skew);
    }
    Some(())
}

/// Once for each version, or a page that stays outdated would reload for ever.
fn reload_once(app: App, version: &str) {
    // New code could read the key, so it is loaded only on the user's say.
    if pairing::key().is_some() {
        return app.is_outdated.set(true);
    }
    if let Some(storage) = page::tab_storage()
        && storage.get_item("reloaded-for").ok().flatten().as_deref() != Some(version)
        && storage.set_item("reloaded-for", version).is_ok()
    {
        let _ = page::location().reload();
    }
}
