//! The mascot. The origin is the ground between its feet.

use leptos::prelude::window;
use pitlane_web::sim::{Mascot, Pose, sine};
use wasm_bindgen::JsValue;
use web_sys::HtmlCanvasElement;

use super::brush::Brush;
use super::{AMBER, GREEN, MUTED, RED, WHITE};

/// The picture's width and height, and where the origin is in it.
const SIZE: (f64, f64) = (180.0, 138.0);
const ORIGIN: (f64, f64) = (62.0, 130.0);
const SUIT: &str = "#f0583f";
const TRIM: &str = "#39445a";
const SHELL: &str = "#c7d0de";
const EYES: &str = "#6fe3ff";

pub struct MascotPainter {
    brush: Brush,
    /// It is kept until the window changes, since measuring forces a layout.
    measured: Option<Measured>,
}

#[derive(Clone, Copy)]
struct Measured {
    /// Its width, height and pixel ratio.
    window: [f64; 3],
    /// Device pixels to a unit of the picture.
    scale: f64,
}

impl MascotPainter {
    pub fn new(canvas: HtmlCanvasElement) -> Option<Self> {
        Some(Self {
            brush: Brush::on(canvas)?,
            measured: None,
        })
    }

    fn scale(&mut self) -> f64 {
        let pixels = |length: Result<JsValue, JsValue>| length.ok()?.as_f64();
        let pixel_ratio = window().device_pixel_ratio();
        let window = [
            pixels(window().inner_width()).unwrap_or(0.0),
            pixels(window().inner_height()).unwrap_or(0.0),
            pixel_ratio,
        ];
        if let Some(measured) = self.measured
            && measured.window == window
            && measured.scale > 0.0
        {
            return measured.scale;
        }
        let scale = f64::from(self.brush.canvas.client_width()) * pixel_ratio / SIZE.0;
        self.measured = Some(Measured { window, scale });
        scale
    }

    pub fn paint(&mut self, mascot: &Mascot) {
        let scale = self.scale();
        let brush = &self.brush;
        brush.begin(SIZE.0 * scale, SIZE.1 * scale);
        brush.place(ORIGIN.0 * scale, ORIGIN.1 * scale, scale, 0.0);
        let hop = mascot.hop.value.abs();
        brush
            .colour("#00000066")
            .oval(0.0, 2.0, 34.0 - hop * 0.6, 5.0);
        brush.within((0.0, -hop), 0.0, 1.0, || {
            let swing =
                |hertz: f64| sine(mascot.age * hertz * std::f64::consts::TAU) * mascot.liveliness();
            arm(brush, -1.0, mascot.left_hand.value);
            let hand = arm(brush, 1.0, mascot.right_hand.value);
            prop(
                brush,
                mascot,
                hand,
                swing(if mascot.pose == Pose::Working {
                    1.3
                } else {
                    0.8
                }),
            );
            brush.colour(TRIM).pill(-16.0, -6.0, 13.0, 8.0, 3.0);
            brush.pill(3.0, -6.0, 13.0, 8.0, 3.0);
            brush.colour(SUIT).pill(-23.0, -38.0, 46.0, 35.0, 13.0);
            brush.colour("#ffffffd9").fill_rect(-3.0, -38.0, 6.0, 35.0);
            let nod = if mascot.pose == Pose::Thinking {
                swing(0.25) * 2.5
            } else {
                0.0
            };
            brush.within(
                (0.0, -40.0),
                (mascot.tilt.value + nod).to_radians(),
                1.0,
                || head(brush, mascot),
            );
        });
    }
}

/// `side` is -1 or 1, and `raised` runs from 0 to 1. Returns where the hand is.
fn arm(brush: &Brush, side: f64, raised: f64) -> (f64, f64) {
    let hand = (
        side * (34.0 + raised * (28.0 - 12.0 * raised)),
        -10.0 - 46.0 * raised,
    );
    brush.set_stroke_style_str(SHELL);
    brush.set_line_width(8.0);
    brush.begin_path();
    brush.move_to(side * 22.0, -26.0);
    brush.quadratic_curve_to(
        side * (34.0 + 10.0 * raised),
        -20.0 - 12.0 * raised,
        hand.0,
        hand.1,
    );
    brush.stroke();
    hand
}

fn prop(brush: &Brush, mascot: &Mascot, hand: (f64, f64), swing: f64) {
    let size = mascot.prop.value.max(0.0);
    match mascot.pose {
        Pose::NeedsYou | Pose::Finished => brush.within(hand, swing * 0.09, size, || {
            brush.line("M-1 6L10 -56", WHITE, 3.0);
            let colours = if mascot.pose == Pose::NeedsYou {
                [AMBER; 2]
            } else {
                ["#e9edf4", "#151a23"]
            };
            let phase = if mascot.liveliness() > 0.0 {
                mascot.age * 7.0
            } else {
                3.4
            };
            brush.within((10.5, -56.0), 0.0, 1.0, || {
                brush.flag((48.0, 30.0), 3.5, phase, colours)
            });
        }),
        Pose::Working => brush.within(hand, swing * 0.35, size, || {
            brush.line("M0 0l12 -18", "#97a3b6", 5.0);
            brush.line("M15.500 -29a6 6 0 1 0 5.500 6.500", "#97a3b6", 4.0);
        }),
        Pose::Thinking => {
            for (place, (x, y, radius)) in
                (0..).zip([(42.0, -94.0, 2.5), (53.0, -100.0, 3.5), (64.0, -106.0, 4.5)])
            {
                let pulse = 1.0 + 0.22 * sine(mascot.age * 4.0 - f64::from(place));
                brush.colour(MUTED).disc(x, y, radius * size * pulse);
            }
        }
        Pose::Sleeping => brush.within((44.0, -88.0 + 3.0 * swing), 0.0, size, || {
            brush
                .colour(MUTED)
                .font(700, 18, "left")
                .write("z", 0.0, 0.0);
            brush.font(700, 24, "left").write("Z", 12.0, -14.0);
        }),
        Pose::Idle | Pose::Error => {}
    }
}

/// The origin is its neck.
fn head(brush: &Brush, mascot: &Mascot) {
    brush.line("M-36 -26a36 37 0 0 1 72 0", TRIM, 6.0);
    brush
        .gradient(
            &brush.create_linear_gradient(0.0, -55.0, 0.0, 5.0),
            &[(0.0, "#fff"), (1.0, SHELL)],
        )
        .pill(-34.0, -55.0, 68.0, 60.0, 26.0);
    brush.colour("#0e1522").pill(-26.0, -43.0, 52.0, 36.0, 16.0);
    brush.colour(SUIT).pill(-42.0, -37.0, 11.0, 25.0, 5.0);
    brush.pill(31.0, -37.0, 11.0, 25.0, 5.0);
    brush.line("M-37 -14q2 14 20 13", TRIM, 3.0);
    brush.colour(TRIM).disc(-15.0, -1.0, 4.0);

    let eyes = |colour, (glance, middle): (f64, f64), width: f64, height: f64| {
        let height = (height * mascot.eyes_open()).max(2.0);
        [-11.0, 11.0].into_iter().for_each(|x| {
            brush.colour(colour).pill(
                x + glance - width / 2.0,
                middle - height / 2.0,
                width,
                height,
                4.5,
            )
        });
    };
    match mascot.pose {
        Pose::Sleeping => brush.line("M-16 -24q5 5 10 0M6 -24q5 5 10 0", "#5f7392", 3.0),
        Pose::Idle => eyes(EYES, (0.0, -25.5), 9.0, 15.0),
        Pose::Thinking => eyes(EYES, (3.0, -31.0), 8.0, 12.0),
        Pose::Working => eyes(EYES, (0.0, -24.5), 10.0, 7.0),
        Pose::NeedsYou => eyes(AMBER, (0.0, -25.5), 9.0, 15.0),
        Pose::Error => brush.line("M-15 -29l8 8m0 -8l-8 8M7 -29l8 8m0 -8l-8 8", RED, 3.0),
        Pose::Finished => brush.line("M-16 -23q5 -8 10 0M6 -23q5 -8 10 0", GREEN, 3.0),
    }
}
