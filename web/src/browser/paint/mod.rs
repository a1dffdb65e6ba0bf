//! Draws the simulation, and only reads it.

mod brush;
mod effects;
mod mascot;
mod sprites;
mod track;

pub use mascot::MascotPainter;
pub use track::TrackPainter;

const AMBER: &str = "#ffb224";
const GREEN: &str = "#3ddc97";
const RED: &str = "#ff5d5d";
const WHITE: &str = "#eef2f8";
const MUTED: &str = "#b4bfd0";
const INK: &str = "#10151e";
