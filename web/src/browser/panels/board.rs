//! The scrolling board: the track, the pits, and the rows that are in view.

use leptos::html::{Canvas, Div};
use leptos::prelude::*;
use pitlane_web::track;

use super::row::row;
use crate::browser::app::{App, Viewport};
use crate::browser::page::{self, rem};
use crate::browser::reactive::{flag, keyed, text, when};

/// Rows this far outside the view are built too, so that scrolling does not uncover gaps.
const OVERSCAN: f64 = 160.0;
const SCALE_MARKS: [(u8, &str); 7] = [
    (0, "0%"),
    (5, "5%"),
    (10, "10%"),
    (25, "25%"),
    (50, "50%"),
    (75, "75%"),
    (100, "Full"),
];

pub fn board(app: App, canvas: NodeRef<Canvas>) -> impl IntoView {
    let scroller = NodeRef::<Div>::new();
    let measure = move || {
        let Some(element) = scroller.get_untracked() else {
            return;
        };
        let pixels = |length: i32| f64::from(length) / page::zoom();
        app.viewport.set(Viewport {
            width: pixels(element.client_width()),
            height: pixels(element.client_height()),
            top: pixels(element.scroll_top()).max(0.0),
        });
    };
    scroller.on_load(move |element| page::on_resize(&element, measure));

    let in_view = Memo::new(move |_| {
        let lineup = app.lineup.read();
        let viewport = app.viewport.get();
        let cursor = app.cursor.read();
        let near = lineup.between(
            viewport.top - OVERSCAN,
            viewport.top + viewport.height + OVERSCAN,
        );
        // The row with the keyboard stays, or scrolling would drop the focus.
        let focused = cursor.as_ref().and_then(|id| lineup.lane(id));
        let mut lanes: Vec<_> = near.iter().collect();
        if let Some(focused) = focused.filter(|lane| !lanes.contains(lane)) {
            let place = lanes.partition_point(|lane| lane.top < focused.top);
            lanes.insert(place, focused);
        }
        lanes.iter().map(|lane| lane.id.clone()).collect()
    });
    let length = move |of: fn(&pitlane_web::lineup::Lineup) -> f64| {
        text(move || rem(of(&app.lineup.read())))
    };
    let mark = |(percent, label): (u8, &'static str)| {
        let left = format!(
            "{}%",
            (track::place_of(f64::from(percent) / 100.0) * 100.0).round() as u32
        );
        view! { <span style:left=left>{label}</span> }
    };
    let has_pits = move || app.lineup.read().lanes.iter().any(|lane| lane.is_in_pits);
    view! {
        <section class="board" aria-label="Sessions" class:stacked=flag(move || app.lineup.read().track.tower == 0.0)
            style:--tower=length(|lineup| lineup.track.tower) style:--start=length(|lineup| lineup.track.start)
            style:--finish=length(|lineup| lineup.track.finish) style:--pits=length(|lineup| lineup.pits_top)>
            <div class="scale" aria-hidden="true">
                <b>"On track"</b> <b class="what">"Context used"</b>
                <div>{SCALE_MARKS.map(mark)}</div>
            </div>
            <div class="scroller" node_ref=scroller on:scroll=move |_| measure()
                on:pointermove=move |event| app.steady_lanes.pointer_moved(&event) on:pointerleave=move |_| app.steady_lanes.pointer_left()>
                <div class="lanes" style:height=length(|lineup| lineup.height)>
                    <div class="asphalt"></div>
                    {when(has_pits, || view! { <h2 class="pits">"In the pits"</h2> }.into_any())}
                    <ul>{keyed(in_view, move |id| row(app, id))}</ul>
                    <canvas class="cars" node_ref=canvas aria-hidden="true"></canvas>
                </div>
            </div>
        </section>
    }
}
