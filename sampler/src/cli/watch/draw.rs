//! Puts the list or a dialog on the screen.

use pitlane_core::text::printable;
use pitlane_shared::view::{caption, waiting};
use pitlane_shared::{Millis, words};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{self, HighlightSpacing, ListItem, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::dialog::Dialog;
use super::list::{Connection, List, Row};
use super::style::{self, FAINT, PLAIN, STRONG, WARNING, prose};
use crate::cli::{counts, width};

const CURSOR: &str = "▌";
const INDENT: &str = "    ";
/// Of what one row waits for. The rest is in its dialog.
const WAIT_LINES: usize = 4;
const FIELD_LINES: usize = 4;
const DIALOG_KEY_LINES: u16 = 2;
const NARROWEST_WITH_TIME: usize = 48;
const NARROWEST_TITLE: usize = 20;

pub fn all(frame: &mut Frame, list: &mut List, now: Millis) {
    let mut room = frame.area();
    let columns = usize::from(room.width);
    let message = prose(list.message(now).unwrap_or_default(), columns, STRONG);
    if list.connection == Connection::Gone {
        let warning = if list.rows.is_empty() {
            "No sampler is running. `pitlane service start` starts one."
        } else {
            "The sampler has gone, so this is out of date. Waiting for it."
        };
        put_on_top(frame, &mut room, prose(warning, columns, WARNING));
    }
    if let Some(dialog) = &mut list.dialog {
        return draw_dialog(frame, room, dialog, message);
    }
    if list.connection == Connection::Up {
        put_on_top(frame, &mut room, header(list, now, columns));
    }
    if message.is_empty() {
        let mut lines = key_lines(&keys(list), columns);
        // In a low pane the rows matter more.
        lines.truncate(usize::from(room.height) / 4);
        put_at_bottom(frame, &mut room, lines);
    } else {
        put_at_bottom(frame, &mut room, message);
    }
    if list.is_typing_filter || list.filter.is_set() {
        let line = format!("/{}", list.filter.text);
        put_at_bottom(
            frame,
            &mut room,
            field_lines(&line, list.is_typing_filter, columns),
        );
    }
    draw_rows(frame, room, list, now);
}

fn draw_dialog(frame: &mut Frame, mut room: Rect, dialog: &mut Dialog, message: Vec<Line>) {
    let columns = usize::from(room.width);
    let heading = width::cut_end(&printable(&dialog.heading), columns);
    put_on_top(frame, &mut room, vec![Line::styled(heading, FAINT)]);
    put_at_bottom(frame, &mut room, message);
    // The keys depend on what is in view, so their room is set aside first.
    let mut key_room = room;
    room.height = room.height.saturating_sub(DIALOG_KEY_LINES);
    if let Some(line) = dialog.field_line() {
        put_at_bottom(frame, &mut room, field_lines(&line, true, columns));
    }
    let page = dialog.page(columns, room.height.into());
    frame.render_widget(Paragraph::new(page), room);
    let mut keys = key_lines(&dialog.keys(), columns);
    keys.truncate(DIALOG_KEY_LINES.into());
    put_at_bottom(frame, &mut key_room, keys);
}

fn header(list: &List, now: Millis, columns: usize) -> Vec<Line<'static>> {
    let mut line = Line::default();
    for (group, words) in counts::of(&list.board) {
        line.push_span(Span::styled(words + "  ", style::of_group(group)));
    }
    if let Some(until) = list.board.alerts.snoozed_until {
        let span = words::duration(until - now);
        line.push_span(Span::styled(format!("snoozed for {span}"), FAINT));
    }
    let problem = list.board.health.problems.first();
    let problem =
        problem.map(|problem| Line::styled(width::cut_end(&printable(problem), columns), WARNING));
    [line].into_iter().chain(problem).collect()
}

fn draw_rows(frame: &mut Frame, room: Rect, list: &mut List, now: Millis) {
    if list.rows.is_empty() && list.filter.is_set() {
        return frame.render_widget("No session matches that.", room);
    }
    let columns = usize::from(room.width).saturating_sub(CURSOR.width());
    let item = |row: &Row| {
        let mut lines = vec![row_heading(list, row, now, columns)];
        lines.extend(row_words(list, row, columns));
        // An item that is taller than its room would not be drawn at all.
        lines.truncate(room.height.into());
        ListItem::new(lines)
    };
    let is_stale = list.connection == Connection::Gone;
    let rows = widgets::List::new(list.rows.iter().map(item))
        .style(if is_stale { FAINT } else { PLAIN })
        .highlight_symbol(CURSOR)
        .highlight_spacing(HighlightSpacing::Always)
        .repeat_highlight_symbol(true);
    frame.render_stateful_widget(rows, room, &mut list.cursor);
}

/// `#3  Needs you   2m 14s  Mend the form  shop · fix/login`
fn row_heading(list: &List, row: &Row, now: Millis, columns: usize) -> Line<'static> {
    let session = &row.session;
    let time = match row.request() {
        Some(request) => words::duration(now - request.since),
        None => caption::time(session, now),
    };
    let state = format!("{:<10} ", printable(words::state(session)));
    let muted = if session.is_muted { "muted " } else { "" };
    let time = if columns < NARROWEST_WITH_TIME {
        String::new()
    } else {
        format!("{time:>8}  ")
    };
    let mut line = Line::from(vec![
        Span::styled(format!("#{:<2} ", session.number), FAINT),
        Span::styled(state, style::of_group(counts::group_of(session))),
        Span::styled(time + muted, FAINT),
    ]);
    let room = columns.saturating_sub(line.width());
    let title = printable(caption::title(session));
    let place = printable(&caption::place(&list.board, session));
    let title_room = room
        .saturating_sub(place.width() + 2)
        .max(room / 2)
        .max(NARROWEST_TITLE);
    let title = width::cut_end(&title, title_room.min(room));
    let place_room = room.saturating_sub(title.width() + 2);
    line.push_span(Span::styled(
        title,
        if row.entry.is_some() { STRONG } else { PLAIN },
    ));
    line.push_span(Span::styled(
        format!("  {}", width::cut_middle(&place, place_room)),
        FAINT,
    ));
    line
}

/// What it waits for, or else what it is doing.
fn row_words(list: &List, row: &Row, columns: usize) -> Vec<Line<'static>> {
    let Some(entry) = &row.entry else {
        let doing = caption::of(&row.session).main;
        let line = width::cut_end(&format!("{INDENT}{}", printable(&doing)), columns);
        let is_told = row.session.state.is_working() && !doing.is_empty();
        return Vec::from_iter(is_told.then(|| Line::styled(line, FAINT)));
    };
    let mut words = width::wrap(&entry.text(), columns, [INDENT; 2]);
    if words.len() > WAIT_LINES {
        words.truncate(WAIT_LINES - 1);
        let hint = if entry.request.is_some() {
            "… a shows it all"
        } else {
            "…"
        };
        words.push(format!("{INDENT}{hint}"));
    }
    let mut lines: Vec<Line> = words.into_iter().map(Line::from).collect();
    let detail = list.details.get(&entry.session).filter(|_| entry.has_ended);
    let resume_command = detail.and_then(|detail| detail.resume_command.as_ref());
    for aside in [Some(&entry.remark), resume_command].into_iter().flatten() {
        let wrapped = width::wrap(aside, columns, [INDENT; 2]).into_iter();
        lines.extend(wrapped.map(|line| Line::styled(line, FAINT)));
    }
    lines
}

fn keys(list: &List) -> Vec<String> {
    if list.is_typing_filter {
        return vec!["enter keep".into(), "esc clear".into()];
    }
    let mut keys = Vec::new();
    if let Some(row) = list.selected() {
        let session = &row.session;
        keys.extend(["↑↓ move", "enter go"]);
        match row.request() {
            Some(request) if request.answers.is_empty() => keys.push("a read"),
            Some(_) => keys.push("a answer"),
            None if session.can_prompt => keys.push("a reply"),
            None => {}
        }
        if session.can_interrupt {
            keys.push("i interrupt");
        }
        if waiting::can_dismiss(session) {
            keys.push("d dismiss");
        }
        keys.push(if session.is_muted {
            "m unmute"
        } else {
            "m mute"
        });
    }
    keys.extend(["z snooze", "/ filter", "q quit"]);
    keys.into_iter().map(String::from).collect()
}

/// A key and its words stay on one line.
fn key_lines(keys: &[String], columns: usize) -> Vec<Line<'static>> {
    let mut lines: Vec<Line> = Vec::new();
    for key in keys {
        match lines.last_mut() {
            Some(line) if line.width() + 2 + key.width() <= columns => {
                line.push_span(format!("  {key}"))
            }
            _ => lines.push(Line::styled(key.clone(), FAINT)),
        }
    }
    lines
}

/// The end of a text that is being typed.
fn field_lines(text: &str, has_cursor: bool, columns: usize) -> Vec<Line<'static>> {
    let cursor = if has_cursor { "█" } else { "" };
    let mut lines = prose(&format!("{text}{cursor}"), columns, PLAIN);
    lines.split_off(lines.len().saturating_sub(FIELD_LINES))
}

/// It takes the lines that it uses off `room`.
fn put_on_top(frame: &mut Frame, room: &mut Rect, lines: Vec<Line>) {
    let height = height_within(*room, &lines);
    frame.render_widget(Paragraph::new(lines), Rect { height, ..*room });
    room.y += height;
    room.height -= height;
}

/// It takes the lines that it uses off `room`.
fn put_at_bottom(frame: &mut Frame, room: &mut Rect, lines: Vec<Line>) {
    let height = height_within(*room, &lines);
    room.height -= height;
    let y = room.bottom();
    frame.render_widget(Paragraph::new(lines), Rect { y, height, ..*room });
}

fn height_within(room: Rect, lines: &[Line]) -> u16 {
    u16::try_from(lines.len())
        .unwrap_or(u16::MAX)
        .min(room.height)
}
