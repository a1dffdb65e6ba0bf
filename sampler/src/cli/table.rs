//! Lays out text in columns for a terminal. The text comes from outside, so it is made printable.

use std::collections::HashSet;

use jiff::tz::TimeZone;
use pitlane_core::text::printable;
use pitlane_history::zoned;
use pitlane_shared::Millis;
use unicode_width::UnicodeWidthStr;

use super::width;

/// A wider cell is cut short, unless it ends its line.
const MAX_CELL_WIDTH: usize = 40;
const COLUMN_GAP: usize = 2;

#[derive(Clone, Copy)]
pub struct Column {
    heading: &'static str,
    /// It is cut short down to this, before any column is left out.
    least_width: usize,
    cut: fn(&str, usize) -> String,
    /// Where not all fit, the column with the lowest goes first. One with none stays.
    priority: Option<u8>,
}

impl Column {
    /// For what says nothing unless it is whole, such as a figure.
    pub const fn whole(heading: &'static str) -> Self {
        Self {
            heading,
            least_width: MAX_CELL_WIDTH,
            cut: width::cut_end,
            priority: None,
        }
    }

    pub const fn text(heading: &'static str, least_width: usize) -> Self {
        Self {
            least_width,
            ..Self::whole(heading)
        }
    }

    pub const fn name(heading: &'static str, least_width: usize) -> Self {
        Self {
            cut: width::cut_middle,
            ..Self::text(heading, least_width)
        }
    }

    /// Widens it, up to `most`, until cells that differ still do when they are cut.
    fn keep_apart(&mut self, cells: &HashSet<&str>, most: usize) {
        while self.least_width < most {
            let cut = cells.iter().map(|cell| (self.cut)(cell, self.least_width));
            if HashSet::<String>::from_iter(cut).len() == cells.len() {
                break;
            }
            self.least_width += 1;
        }
    }

    pub const fn priority(self, priority: u8) -> Self {
        Self {
            priority: Some(priority),
            ..self
        }
    }
}

/// A column that is shown.
struct Shown {
    place: usize,
    column: Column,
    width: usize,
}

impl Shown {
    fn spare_width(&self) -> usize {
        self.width.saturating_sub(self.column.least_width)
    }
}

/// As wide as the output may be.
pub fn render<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    lines(columns, rows, width::of_output()).join("\n")
}

/// The heading, and a line for each row.
pub fn lines<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = [String; N]>,
    limit: usize,
) -> Vec<String> {
    let printable_row = |row: [String; N]| row.map(|cell| printable(&cell));
    let mut rows: Vec<[String; N]> = rows.into_iter().map(printable_row).collect();
    let mut shown = Vec::new();
    for (place, mut column) in columns.into_iter().enumerate() {
        let widest = rows.iter().map(|row| row[place].width()).max().unwrap_or(0);
        // For a program that reads it, the columns are always the same.
        if widest == 0 && limit != width::UNLIMITED {
            continue;
        }
        let most = if place == N - 1 {
            limit
        } else {
            MAX_CELL_WIDTH
        };
        let cells = rows.iter().map(|row| row[place].as_str()).collect();
        column.keep_apart(&cells, MAX_CELL_WIDTH.min(limit / 5 * 2));
        shown.push(Shown {
            place,
            column,
            width: widest.max(column.heading.width()).min(most),
        });
    }
    fit(&mut shown, limit);
    rows.insert(0, columns.map(|column| column.heading.to_owned()));
    let line = |row: &[String; N]| width::cut_end(&render_row(row, &shown), limit);
    rows.iter().map(line).collect()
}

pub fn local_time_cell(at: Millis, zone: &TimeZone) -> String {
    zoned(at, zone)
        .map(|time| time.strftime("%Y-%m-%d %H:%M").to_string())
        .unwrap_or_default()
}

fn fit(shown: &mut Vec<Shown>, limit: usize) {
    let excess = |shown: &[Shown]| {
        let total: usize = shown.iter().map(|one| one.width + COLUMN_GAP).sum();
        total.saturating_sub(COLUMN_GAP).saturating_sub(limit)
    };
    while excess(shown) > shown.iter().map(Shown::spare_width).sum() {
        let Some(lowest) = shown.iter().filter_map(|one| one.column.priority).min() else {
            break;
        };
        shown.retain(|one| one.column.priority != Some(lowest));
    }
    for _ in 0..excess(shown) {
        let roomiest = shown.iter_mut().max_by_key(|one| one.spare_width());
        if let Some(one) = roomiest.filter(|one| one.spare_width() > 0) {
            one.width -= 1;
        }
    }
}

fn render_row(cells: &[String], shown: &[Shown]) -> String {
    let mut line = String::new();
    for one in shown {
        let cell = (one.column.cut)(&cells[one.place], one.width);
        line += &cell;
        line += &" ".repeat(one.width.saturating_sub(cell.width()) + COLUMN_GAP);
    }
    line.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row_within(limit: usize) -> String {
        let columns = [
            Column::text("TITLE", 8),
            Column::whole("PID").priority(1),
            Column::name("BRANCH", 7).priority(2),
        ];
        let row = ["返金を直す 🏁 now", "4711", "feature/refunds-b"].map(String::from);
        lines(columns, [row], limit).remove(1)
    }

    #[test]
    fn twins_stay_apart_at_the_cost_of_another_column() {
        let columns = [
            Column::whole("CONTEXT").priority(1),
            Column::name("BRANCH", 12),
        ];
        let row = |verb| ["x".repeat(60), format!("feature/{verb}-the-checkout-page")];
        let lines = lines(columns, [row("add"), row("fix")], 64);
        assert!(
            lines[1].contains("add") && lines[2].contains("fix"),
            "{lines:?}"
        );
    }

    #[test]
    fn text_is_cut_before_a_column_goes_and_no_line_is_too_wide() {
        assert_eq!(row_within(80), "返金を直す 🏁 now  4711  feature/refunds-b");
        assert_eq!(row_within(23), "返金を…   4711  fe…ds-b");
        assert_eq!(row_within(17), "返金を…   fe…ds-b");
        for limit in 1..50 {
            assert!(row_within(limit).width() <= limit, "{limit}");
        }
    }
}
