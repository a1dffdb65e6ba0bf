//! Colours, from the terminal's own palette so that they suit its theme.

use pitlane_shared::view::filter::Group;
use ratatui::style::Style;
use ratatui::text::Line;

use crate::cli::width;

pub const PLAIN: Style = Style::new();
pub const FAINT: Style = Style::new().dim();
pub const STRONG: Style = Style::new().bold();
pub const WARNING: Style = Style::new().red().bold();
/// Without this mark, a line that is too long would look like two commands.
const CONTINUED: &str = "↪ ";

pub fn of_group(group: Group) -> Style {
    match group {
        Group::NeedsYou | Group::Stalled => Style::new().yellow().bold(),
        Group::Failed | Group::Crashed => WARNING,
        Group::Done => Style::new().green().bold(),
        Group::Working => Style::new().cyan(),
        _ => FAINT,
    }
}

pub fn prose(text: &str, columns: usize, style: Style) -> Vec<Line<'static>> {
    styled(width::wrap(text, columns, ["", ""]), style)
}

/// For a command or a diff, where a line's end matters.
pub fn code(text: &str, columns: usize, style: Style) -> Vec<Line<'static>> {
    styled(width::wrap(text, columns, ["", CONTINUED]), style)
}

fn styled(lines: Vec<String>, style: Style) -> Vec<Line<'static>> {
    let lines = lines.into_iter();
    lines.map(|line| Line::styled(line, style)).collect()
}
