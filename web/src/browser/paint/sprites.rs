//! The parts of a car, each drawn once and then copied. The origin is the ground under the nose.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use pitlane_shared::Livery;

use super::brush::Brush;
use super::{INK, WHITE};

/// Past this many the cache is emptied, and refills with what is on the screen.
const MAX_SPRITES: usize = 256;
/// A wheel is drawn at so many angles, since turning a picture costs several times as much as copying it.
const WHEEL_ANGLES: f64 = 48.0;
const BODY: &str = "M-148 -9L-150 -27Q-132 -33 -114 -32Q-100 -35 -90 -41Q-74 -47 -60 -41L-44 -31Q-30 -33 -20 -27Q-6 -19 0 -10L-1 -6L-143 -6Z";
const BURNT: Livery = Livery::new(0x6b7280, 0x30353f, 0);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finish {
    Painted,
    /// Only an outline: its place on the track is unknown.
    Hollow,
    Burnt,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// With the number for its door.
    Body(Livery, Finish, u32),
    /// A whole small car, for a subagent.
    Escort(Livery),
    /// Turned by so many of its angles.
    Wheel(u8),
    Shadow,
    Hazard,
}

impl Part {
    pub fn wheel_at(angle: f64) -> Self {
        Self::Wheel(((angle / TAU).rem_euclid(1.0) * WHEEL_ANGLES) as u8)
    }

    /// Left, top, width and height.
    fn bounds(self) -> (f64, f64, f64, f64) {
        match self {
            Self::Body(..) | Self::Escort(_) => (-160.0, -52.0, 166.0, 54.0),
            Self::Wheel(_) => (-14.0, -14.0, 28.0, 28.0),
            Self::Shadow => (-158.0, -4.0, 166.0, 10.0),
            Self::Hazard => (-24.0, -24.0, 48.0, 48.0),
        }
    }

    fn draw(self, brush: &Brush) {
        match self {
            Self::Body(livery, finish, number) => {
                draw_body(brush, livery, finish);
                let digits = number.to_string();
                brush.colour("#fff").pill(
                    -82.0 - 2.5 * digits.len() as f64,
                    -27.0,
                    12.0 + 5.0 * digits.len() as f64,
                    16.0,
                    8.0,
                );
                brush
                    .colour(INK)
                    .font(800, 11, "center")
                    .write(&digits, -76.0, -15.0);
            }
            Self::Escort(livery) => {
                draw_body(brush, livery, Finish::Painted);
                [-122.0, -33.0]
                    .into_iter()
                    .for_each(|x| brush.within((x, -13.0), 0.0, 1.0, || draw_wheel(brush)));
            }
            Self::Wheel(turned) => {
                let angle = f64::from(turned) / WHEEL_ANGLES * TAU;
                brush.within((0.0, 0.0), angle, 1.0, || draw_wheel(brush));
            }
            Self::Shadow => brush.colour("#00000070").oval(-75.0, 1.0, 82.0, 4.0),
            Self::Hazard => {
                if let Ok(glow) = brush.create_radial_gradient(0.0, 0.0, 0.0, 0.0, 0.0, 24.0) {
                    brush
                        .gradient(
                            &glow,
                            &[(0.0, "#fff3c4"), (0.2, "#ffb224d0"), (1.0, "#ffb22400")],
                        )
                        .disc(0.0, 0.0, 24.0);
                }
            }
        }
    }
}

fn draw_body(brush: &Brush, livery: Livery, finish: Finish) {
    let paint = if finish == Finish::Burnt {
        BURNT
    } else {
        livery
    };
    let [light, dark] = &paint.shades();
    brush.colour("#1b212c").shape("M-139 -28l-5 -14h4l7 14z");
    brush.colour(light).shape(if finish == Finish::Burnt {
        "M-158 -36l26 -12l2 4l-26 13z"
    } else {
        "M-156 -47l27 3v4l-27 -1z"
    });
    if finish != Finish::Burnt {
        brush.colour(dark).shape("M-157 -50h8l2 15h-9z");
    }
    if finish == Finish::Hollow {
        brush.colour(&format!("{light}30")).shape(BODY);
        draw_stripes(brush, livery.stripes, &format!("{light}70"), 0.0);
        let _ = brush.set_line_dash(&js_sys::Array::of2(&5.into(), &5.into()));
        brush.line(BODY, light, 2.0);
        let _ = brush.set_line_dash(&js_sys::Array::new());
    } else {
        brush
            .gradient(
                &brush.create_linear_gradient(0.0, -44.0, 0.0, -6.0),
                &[(0.25, light), (1.0, dark)],
            )
            .shape(BODY);
        // White shows against the asphalt, and its dark edge against a pale car.
        draw_stripes(brush, livery.stripes, INK, 1.5);
        draw_stripes(brush, livery.stripes, WHITE, 0.0);
        brush.line(
            "M-148 -27Q-132 -32 -114 -31Q-102 -33 -93 -38M-43 -30Q-30 -32 -21 -26.500",
            "#ffffff73",
            1.0,
        );
        brush.colour("#12161e").shape("M-146 -9H3v3.500H-144z");
    }
    brush
        .colour("#0e1522")
        .shape("M-88 -38Q-74 -44 -61 -38.500L-50 -31L-84 -30Z");
    brush
        .colour("#9cc7ff66")
        .shape("M-76 -40.500q8 -.5 14 3l5 4h-7z");
    brush.colour("#07090d").shape(
        "M-137.500 -6v-7a15.500 15.500 0 0 1 31 0v7zM-48.500 -6v-7a15.500 15.500 0 0 1 31 0v7z",
    );
    if finish == Finish::Burnt {
        return brush.line("M-72 -41l4 5l-5 2l6 3M-22 -27l5 6l-4 3l7 5", "#c9d1de", 1.0);
    }
    brush.colour("#fff6d6").shape("M-15 -23q7 4 11 9h-7z");
    brush.colour("#ff5d5d").pill(-151.0, -26.0, 4.0, 7.0, 1.0);
}

fn draw_stripes(brush: &Brush, stripes: u16, colour: &str, edge: f64) {
    const WIDTH: f64 = 9.0;
    let has_stripe = |place: &u32| (stripes << place).leading_zeros() == 0;
    let outline_at = |place: u32| {
        let left = f64::from(place) * WIDTH - 152.0 - edge;
        format!("M{left} -6l12 -42h{}l-12 42z", WIDTH + 2.0 * edge)
    };
    let outline: String = (0..u16::BITS).filter(has_stripe).map(outline_at).collect();
    brush.colour(colour).shape_within(&outline, BODY);
}

fn draw_wheel(brush: &Brush) {
    brush.colour("#0a0c10").disc(0.0, 0.0, 13.0);
    brush.line("M11 0A11 11 0 1 0 -11 0A11 11 0 1 0 11 0", "#2b303a", 1.0);
    // Lettering on the tyre, by which a slow turn can be seen.
    brush.line("M10.300 -3.800A11 11 0 0 1 10.300 3.800", "#aeb8c8", 1.4);
    brush.colour("#3a4250").disc(0.0, 0.0, 8.0);
    brush.line(
        "M0 0l6.400 2.700M0 0l-.6 7M0 0l-6.800 1.600M0 0l-3.600 -6M0 0l4.600 -5.300",
        "#c9d1de",
        1.8,
    );
    brush.colour(WHITE).disc(0.0, 0.0, 2.0);
}

/// By part and by scale, in hundredths of a device pixel.
#[derive(Default)]
pub struct Sprites(BTreeMap<(Part, u32), Brush>);

impl Sprites {
    /// Copies a part with its origin at a device pixel, turned about `pivot`.
    pub fn stamp(
        &mut self,
        onto: &Brush,
        part: Part,
        (x, y): (f64, f64),
        scale: f64,
        angle: f64,
        pivot: (f64, f64),
    ) {
        let (key, (left, top, width, height)) = ((part, (scale * 100.0) as u32), part.bounds());
        let origin = ((-left * scale).round(), (-top * scale).round());
        if !self.0.contains_key(&key) {
            let Some(sprite) = Brush::offscreen() else {
                return;
            };
            sprite.begin(width * scale + 1.0, height * scale + 1.0);
            sprite.place(origin.0, origin.1, scale, 0.0);
            part.draw(&sprite);
            if self.0.len() >= MAX_SPRITES {
                // Shrunk first: the browser frees a canvas's pixels only when it next collects.
                std::mem::take(&mut self.0)
                    .values()
                    .for_each(|old| old.canvas.set_width(0));
            }
            self.0.insert(key, sprite);
        }
        let pivot = ((pivot.0 * scale).round(), (pivot.1 * scale).round());
        onto.place(x + pivot.0, y + pivot.1, 1.0, angle);
        let _ = onto.draw_image_with_html_canvas_element(
            &self.0[&key].canvas,
            -origin.0 - pivot.0,
            -origin.1 - pivot.1,
        );
    }
}
