//! Lays out text in columns for a terminal. The text comes from outside, so it is made printable.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use pitlane_core::text::printable;

/// A wider cell is cut short.
const MAX_CELL_WIDTH: usize = 40;
const COLUMN_GAP: usize = 2;

pub fn render<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<[String; N]> = std::iter::once(heading.map(String::from))
        .chain(rows)
        .map(|row| row.map(|cell| clip(&printable(&cell))))
        .collect();
    let mut widths = [0; N];
    for row in &rows {
        for (column, cell) in row.iter().enumerate() {
            widths[column] = widths[column].max(cell.width());
        }
    }
    let lines: Vec<String> = rows.iter().map(|row| render_row(row, &widths)).collect();
    lines.join("\n")
}

fn render_row(cells: &[String], widths: &[usize]) -> String {
    let mut line = String::new();
    for (cell, width) in cells.iter().zip(widths) {
        let padding = width - cell.width() + COLUMN_GAP;
        line += cell;
        line += &" ".repeat(padding);
    }
    line.trim_end().to_owned()
}

fn clip(cell: &str) -> String {
    if cell.width() <= MAX_CELL_WIDTH {
        return cell.to_owned();
    }
    let mut clipped = String::new();
    let mut width = 0;
    for character in cell.chars() {
        width += character.width().unwrap_or(0);
        // The last column is kept for the ellipsis.
        if width >= MAX_CELL_WIDTH {
            break;
        }
        clipped.push(character);
    }
    clipped.push('…');
    clipped
}
