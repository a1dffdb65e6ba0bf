//! The frame loop. It runs only while something moves, and writes to no signal.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use leptos::html::Canvas;
use leptos::prelude::*;
use pitlane_web::sim::{Next, Pose, Race, View};
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;

use super::app::{App, Link};
use super::page;
use super::paint::{MascotPainter, TrackPainter};
use super::reactive::effect;

/// Without the focus, the next frame is asked for so long after the last began, for 30 a second.
const UNFOCUSED_GAP_MS: f64 = 31.0;
/// Without the focus, the mascot is painted in one of so many frames. It is far from the cars, and a
/// browser with no GPU composes all that lies between two things that change.
const UNFOCUSED_FRAMES_A_POSE: u32 = 3;

struct Stage {
    app: App,
    race: Race,
    track: Option<TrackPainter>,
    mascot: Option<MascotPainter>,
    /// The time of the last frame, while frames follow one another.
    last_frame: Option<f64>,
    frame_count: u32,
    is_frame_requested: bool,
    /// The cars have changed, though perhaps none is moving.
    is_stale: bool,
    alarm: Option<TimeoutHandle>,
    on_frame: Option<js_sys::Function>,
}

/// Animates whichever of the two canvases are on the page.
pub fn run(app: App, track: NodeRef<Canvas>, mascot: NodeRef<Canvas>) {
    let stage = Stage {
        app,
        race: Race::default(),
        track: None,
        mascot: None,
        last_frame: None,
        frame_count: 0,
        is_frame_requested: false,
        is_stale: true,
        alarm: None,
        on_frame: None,
    };
    let stage = Rc::new(RefCell::new(stage));
    let looping = stage.clone();
    stage.borrow_mut().on_frame = Some(
        Closure::<dyn FnMut(f64)>::new(move |time| frame(&looping, time))
            .into_js_value()
            .unchecked_into(),
    );

    let is_still = page::media("(prefers-reduced-motion: reduce)");
    // Zooming, or a move to another screen, changes the pixel ratio and resizes the window.
    let resized = Trigger::new();
    page::listen(&window(), "resize", move || resized.notify());
    let mut before = None;
    effect(move || {
        resized.track();
        let cuts = app.cuts.get();
        let is_visible = app.is_visible.get();
        let viewport = app.viewport.get();
        if is_visible {
            let is_cut = before != Some((cuts, true));
            let view = View {
                top: viewport.top,
                height: viewport.height,
                is_live: app.link.get() == Link::Live,
                is_still: is_still.get(),
                is_cut,
            };
            let mut stage = stage.borrow_mut();
            if stage.track.is_none() {
                stage.track = track.get().and_then(TrackPainter::new);
            }
            if stage.mascot.is_none() {
                stage.mascot = mascot.get().and_then(MascotPainter::new);
            }
            stage
                .race
                .follow(&app.board.read(), &app.lineup.read(), view, app.now());
            stage.is_stale = true;
            if stage.last_frame.is_none() {
                stage.request_frame();
            }
        }
        before = Some((cuts, is_visible));
    });
}

impl Stage {
    fn request_frame(&mut self) {
        if let Some(on_frame) = self.on_frame.as_ref().filter(|_| !self.is_frame_requested) {
            self.is_frame_requested = window().request_animation_frame(on_frame).is_ok();
        }
    }
}

fn frame(shared: &Rc<RefCell<Stage>>, time: f64) {
    let stage = &mut *shared.borrow_mut();
    stage.is_frame_requested = false;
    let began_at = js_sys::Date::now();
    let now = stage.app.now();
    let was_resting = stage.last_frame.is_none();
    // A blink of the mascot must not repaint the whole track.
    let must_paint_cars =
        std::mem::take(&mut stage.is_stale) || stage.race.has_moving_cars() || was_resting;
    if must_paint_cars {
        let pose = Pose::of(&stage.app.board.read_untracked(), now);
        stage.race.mascot.take(pose);
    }
    let passed_ms = stage.last_frame.map_or(0.0, |last| (time - last).max(0.0));
    let next = stage.race.advance(passed_ms / 1000.0, now);
    if let Some(track) = stage.track.as_mut().filter(|_| must_paint_cars) {
        track.paint(&stage.race, now);
    }
    stage.frame_count = stage.frame_count.wrapping_add(1);
    let has_focus = page::has_focus();
    let may_skip_mascot = !has_focus
        && stage.race.has_moving_cars()
        && !stage.race.view.is_still
        && !stage.frame_count.is_multiple_of(UNFOCUSED_FRAMES_A_POSE);
    if let Some(painter) = stage.mascot.as_mut().filter(|_| !may_skip_mascot) {
        painter.paint(&stage.race.mascot);
    }

    stage.last_frame = (next == Next::Frame).then_some(time);
    if let Some(alarm) = stage.alarm.take() {
        alarm.clear();
    }
    let pause = match next {
        Next::Frame if has_focus => return stage.request_frame(),
        Next::Frame => Duration::from_millis(
            (began_at + UNFOCUSED_GAP_MS - js_sys::Date::now()).min(UNFOCUSED_GAP_MS) as u64,
        ),
        Next::At(at) => Duration::from_millis((at - now).max(0).unsigned_abs() + 5),
        Next::Never => return,
    };
    let shared = shared.clone();
    stage.alarm = set_timeout_with_handle(move || shared.borrow_mut().request_frame(), pause).ok();
}
