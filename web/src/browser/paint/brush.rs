//! A canvas, with the few strokes that the painters use. A failed stroke is just not drawn.

use std::f64::consts::TAU;

use leptos::prelude::document;
use pitlane_web::sim::sine;
use wasm_bindgen::JsCast;
use web_sys::{CanvasGradient, CanvasRenderingContext2d, HtmlCanvasElement, Path2d};

pub struct Brush {
    pub canvas: HtmlCanvasElement,
    context: CanvasRenderingContext2d,
}

impl std::ops::Deref for Brush {
    type Target = CanvasRenderingContext2d;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}

impl Brush {
    pub fn on(canvas: HtmlCanvasElement) -> Option<Self> {
        Some(Self {
            context: canvas.get_context("2d").ok()??.dyn_into().ok()?,
            canvas,
        })
    }

    pub fn offscreen() -> Option<Self> {
        Self::on(document().create_element("canvas").ok()?.dyn_into().ok()?)
    }

    /// Clears it, at a size in device pixels.
    pub fn begin(&self, width: f64, height: f64) {
        let size = (
            width.round().max(1.0) as u32,
            height.round().max(1.0) as u32,
        );
        if (self.canvas.width(), self.canvas.height()) != size {
            self.canvas.set_width(size.0);
            self.canvas.set_height(size.1);
        }
        self.place(0.0, 0.0, 1.0, 0.0);
        self.clear_rect(0.0, 0.0, width + 1.0, height + 1.0);
        self.set_line_cap("round");
        self.set_line_join("round");
    }

    /// Puts the origin at a device pixel.
    pub fn place(&self, x: f64, y: f64, scale: f64, angle: f64) {
        let (sin, cos) = if angle == 0.0 {
            (0.0, 1.0)
        } else {
            (sine(angle), sine(angle + TAU / 4.0))
        };
        let _ = self.set_transform(scale * cos, scale * sin, -scale * sin, scale * cos, x, y);
    }

    /// Draws with the origin moved, turned and scaled, and then puts it back.
    pub fn within(&self, (x, y): (f64, f64), angle: f64, scale: f64, draw: impl FnOnce()) {
        self.save();
        let _ = self
            .translate(x, y)
            .and_then(|()| self.rotate(angle))
            .and_then(|()| self.scale(scale, scale));
        draw();
        self.restore();
    }

    pub fn colour(&self, colour: &str) -> &Self {
        self.set_fill_style_str(colour);
        self
    }

    pub fn gradient(&self, gradient: &CanvasGradient, stops: &[(f32, &str)]) -> &Self {
        stops
            .iter()
            .for_each(|&(at, colour)| drop(gradient.add_color_stop(at, colour)));
        self.set_fill_style_canvas_gradient(gradient);
        self
    }

    /// `outline` is SVG path data.
    pub fn shape(&self, outline: &str) {
        let _ = Path2d::new_with_path_string(outline).map(|path| self.fill_with_path_2d(&path));
    }

    /// Fills only what is inside of `bounds` too.
    pub fn shape_within(&self, outline: &str, bounds: &str) {
        self.save();
        let _ = Path2d::new_with_path_string(bounds).map(|path| self.clip_with_path_2d(&path));
        self.shape(outline);
        self.restore();
    }

    pub fn line(&self, outline: &str, colour: &str, width: f64) {
        self.set_stroke_style_str(colour);
        self.set_line_width(width);
        let _ = Path2d::new_with_path_string(outline).map(|path| self.stroke_with_path(&path));
    }

    pub fn disc(&self, x: f64, y: f64, radius: f64) {
        self.oval(x, y, radius, radius);
    }

    pub fn oval(&self, x: f64, y: f64, half_width: f64, half_height: f64) {
        self.begin_path();
        let _ = self.ellipse(x, y, half_width, half_height, 0.0, 0.0, TAU);
        self.fill();
    }

    pub fn pill(&self, x: f64, y: f64, width: f64, height: f64, radius: f64) {
        self.begin_path();
        let _ = self.round_rect_with_f64(x, y, width, height, radius);
        self.fill();
    }

    pub fn font(&self, weight: u32, size: u32, align: &str) -> &Self {
        self.set_font(&format!("{weight} {size}px Inter, system-ui, sans-serif"));
        self.set_text_align(align);
        self
    }

    pub fn write(&self, text: &str, x: f64, y: f64) {
        let _ = self.fill_text(text, x, y);
    }

    /// A flag that hangs from its top left corner. `ripple` is how far the cloth swings, and `phase` where its wave is.
    pub fn flag(&self, (width, height): (f64, f64), ripple: f64, phase: f64, colours: [&str; 2]) {
        const COLUMNS: u32 = 12;
        const ROWS: u32 = 4;
        let corner = |column: u32, row: u32| {
            let along = f64::from(column) / f64::from(COLUMNS);
            let down = f64::from(row) / f64::from(ROWS);
            (
                along * width - down * height * 0.17,
                down * height + sine(along * 6.5 - phase) * ripple * along.sqrt(),
            )
        };
        let patch = |columns: std::ops::RangeInclusive<u32>, top: u32, bottom: u32| {
            let mut corners = columns
                .clone()
                .map(|column| corner(column, top))
                .chain(columns.rev().map(|column| corner(column, bottom)));
            corners
                .next()
                .into_iter()
                .for_each(|(x, y)| self.move_to(x, y));
            corners.for_each(|(x, y)| self.line_to(x, y));
        };
        self.colour(colours[0]).begin_path();
        patch(0..=COLUMNS, 0, ROWS);
        self.fill();
        if colours[0] != colours[1] {
            self.colour(colours[1]).begin_path();
            (0..ROWS).for_each(|row| {
                (row % 2..COLUMNS / 2)
                    .step_by(2)
                    .for_each(|square| patch(square * 2..=square * 2 + 2, row, row + 1))
            });
            self.fill();
        }
    }
}
