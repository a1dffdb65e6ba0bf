//! The race again, from the history, on a board of its own.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{Board, History, Millis};
use pitlane_web::past;

use crate::browser::app::{App, Link};
use crate::browser::panels::{board, button};
use crate::browser::reactive::{flag, handler, text};
use crate::browser::{calendar, page, stage};

const SPEEDS: [Millis; 4] = [1, 10, 60, 600];
const STEP_MS: u32 = 100;

#[derive(Clone, Copy)]
pub struct Replay {
    /// Its clock is the playhead.
    app: App,
    history: RwSignal<History>,
    pub extent: Memo<Option<(Millis, Millis)>>,
    /// `None` while the replay is closed.
    pub playhead: RwSignal<Option<Millis>>,
    speed: RwSignal<Millis>,
    /// Odd while playing. Each change ends the loop that ran before it.
    run: RwSignal<u32>,
}

impl Replay {
    pub fn new(history: RwSignal<History>) -> Self {
        let app = App::new();
        app.link.set(Link::Live);
        let extent = Memo::new(move |_| past::extent(&history.read()));
        Self {
            app,
            history,
            extent,
            playhead: RwSignal::new(None),
            speed: RwSignal::new(60),
            run: RwSignal::new(0),
        }
    }

    fn show(self, at: Millis) {
        self.playhead.set(Some(at));
        self.app.stopped_clock.set_value(Some(at));
        let mut board = past::board_at(&self.history.read_untracked(), at);
        calendar::localise_limits(&mut board);
        self.app.board.set(board);
        self.app.tick.notify();
    }

    fn pause(self) {
        self.run.update(|run| *run += *run % 2);
    }

    pub fn close(self) {
        self.pause();
        self.playhead.set(None);
        self.app.board.set(Board::default());
    }

    fn toggle(self) {
        self.run.update(|run| *run += 1);
        let (run, Some((start, end))) = (self.run.get_untracked(), self.extent.get_untracked())
        else {
            return;
        };
        if run.is_multiple_of(2) {
            return;
        }
        self.show(
            self.playhead
                .get_untracked()
                .filter(|&at| at < end)
                .unwrap_or(start),
        );
        spawn_local(async move {
            loop {
                let before = js_sys::Date::now();
                page::sleep(STEP_MS).await;
                let Some(at) = self
                    .playhead
                    .get_untracked()
                    .filter(|_| self.run.get_untracked() == run)
                else {
                    return;
                };
                let next =
                    at + (js_sys::Date::now() - before) as Millis * self.speed.get_untracked();
                self.show(next.clamp(start, end));
                if next >= end {
                    self.pause();
                }
            }
        });
    }
}

pub fn view(replay: Replay) -> AnyView {
    let track = NodeRef::new();
    stage::run(replay.app, track, NodeRef::new());
    let extent = move || replay.extent.get().unwrap_or((0, 1));
    let at = move || replay.playhead.get().unwrap_or(extent().0);
    let time = text(move || calendar::day_and_minute(at()));
    let scrub = move |event| {
        let ((start, end), place) = (
            extent(),
            event_target_value(&event).parse::<Millis>().unwrap_or(0),
        );
        replay.show(start + (end - start) * place / past::TIMELINE_WIDTH);
    };
    let place = text(move || {
        ((at() - extent().0) * past::TIMELINE_WIDTH / (extent().1 - extent().0)).to_string()
    });
    let speed = |speed: Millis| {
        let is_chosen = text(move || (replay.speed.get() == speed).to_string());
        view! { <button type="button" class="plain" aria-pressed=is_chosen on:click=handler(move |_| replay.speed.set(speed))>{format!("{speed}×")}</button> }
    };
    view! {
        <div class="replay" hidden=flag(move || replay.extent.read().is_none())>
            <div class="toolbar">
                {button("go", move || if replay.run.get() % 2 == 1 { "Pause" } else { "Replay" }.into(), move || replay.toggle())}
                <span>{SPEEDS.map(speed)}</span>
                <input type="range" aria-label="Time" aria-valuetext=time max=past::TIMELINE_WIDTH.to_string() prop:value=move || place.get() on:input=handler(scrub) />
                <span class="time">{time}</span>
            </div>
            <div class="arena" hidden=flag(move || replay.playhead.read().is_none())>{board::board(replay.app, track)}</div>
        </div>
    }
    .into_any()
}
