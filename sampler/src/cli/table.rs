//! Columns of outside text, for a terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::printable;

const WIDEST_CELL: usize = 40;

pub fn render<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<[String; N]> = std::iter::once(heading.map(String::from))
        .chain(rows)
        .map(|row| row.map(|cell| clip(&printable(&cell))))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].width())
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width() + 2)));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn clip(cell: &str) -> String {
    let mut width = 0;
    let fits = |letter: &char| {
        width += letter.width().unwrap_or(0);
        width < WIDEST_CELL
    };
    if cell.width() <= WIDEST_CELL {
        cell.to_owned()
    } else {
        cell.chars().take_while(fits).chain(['…']).collect()
    }
}
