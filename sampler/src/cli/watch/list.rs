//! What the list holds, and what each key does to it.

use std::collections::HashMap;

use pitlane_shared::view::filter::Filter;
use pitlane_shared::view::naming;
use pitlane_shared::view::waiting::{self, Cause, Entry};
use pitlane_shared::{Action, Board, Command, Detail, Millis, Request, Session};
use ratatui::crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers};
use ratatui::widgets::ListState;

use super::dialog::{Dialog, Step, edit};
use super::link::{Event, Order};

/// A key that comes so soon after another row has slid under the cursor was meant for the old one.
const REACTION_MS: Millis = 600;
const MESSAGE_MS: Millis = 8000;
const SNOOZE_MINUTES: u32 = 30;
const PAGE_ROWS: isize = 5;

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Stay,
    Send(Order),
    Leave,
}

/// One thing that waits, or a session of which nothing does.
pub struct Row {
    pub session: Session,
    pub entry: Option<Entry>,
}

impl Row {
    pub fn request(&self) -> Option<&Request> {
        self.entry.as_ref()?.request.as_ref()
    }

    fn key(&self) -> &str {
        self.entry
            .as_ref()
            .map_or(&self.session.id, |entry| &entry.key)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Connection {
    #[default]
    Starting,
    Up,
    Gone,
}

struct Message {
    text: String,
    came_at: Millis,
}

#[derive(Default)]
pub struct List {
    pub board: Board,
    pub details: HashMap<String, Detail>,
    pub connection: Connection,
    pub rows: Vec<Row>,
    pub cursor: ListState,
    pub filter: Filter,
    pub is_typing_filter: bool,
    pub dialog: Option<Dialog>,
    message: Option<Message>,
    /// Until the user moves it, the cursor stays on the most urgent.
    has_moved: bool,
    slid_at: Option<Millis>,
    last_dismissed: Option<String>,
    is_popup: bool,
}

impl List {
    pub fn new(is_popup: bool) -> Self {
        Self {
            is_popup,
            ..Self::default()
        }
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.cursor.selected()?)
    }

    pub fn message(&self, now: Millis) -> Option<&str> {
        let Message { text, came_at } = self.message.as_ref()?;
        (now - came_at < MESSAGE_MS).then_some(text)
    }

    pub fn take(&mut self, event: Event, now: Millis) -> Outcome {
        match event {
            Event::Input(Input::Key(key)) if !key.is_release() => return self.press(key, now),
            Event::Input(Input::Paste(text)) => self.paste(&text),
            Event::Input(_) => {}
            Event::Board(board, details) => {
                self.board = *board;
                self.details = details;
                if self.connection == Connection::Gone {
                    self.message = None;
                }
                self.connection = Connection::Up;
                if self.arrange() {
                    self.slid_at = Some(now);
                }
                if let Some(dialog) = &mut self.dialog {
                    dialog.check(&self.board);
                }
            }
            Event::Gone => self.connection = Connection::Gone,
            Event::Done(order, outcome) => return self.conclude(order, outcome, now),
            Event::Stop => return Outcome::Leave,
        }
        Outcome::Stay
    }

    /// Returns whether another row has come under the cursor.
    fn arrange(&mut self) -> bool {
        let before = self.selected().map(|row| row.key().to_owned());
        let rows = self.make_rows();

        // One that no longer waits has gone down the list, and the cursor stays for the next.
        let was_waiting = self.selected().is_some_and(|row| row.entry.is_some());
        let is_same = |row: &Row| {
            Some(row.key()) == before.as_deref() && (row.entry.is_some() || !was_waiting)
        };
        let same_row = rows.iter().position(is_same);
        let place = same_row
            .or(self.cursor.selected())
            .filter(|_| self.has_moved);
        self.rows = rows;
        self.select(place.unwrap_or(0));
        before.is_some() && self.selected().map(Row::key) != before.as_deref()
    }

    /// What waits comes first, and then the other sessions.
    fn make_rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for mut entry in waiting::entries(&self.board) {
            let Some(session) = self.board.session(&entry.session) else {
                continue;
            };
            if let Some(detail) = self.details.get(&entry.session) {
                entry = entry.completed(detail);
            }
            rows.push(Row {
                session: session.clone(),
                entry: Some(entry),
            });
        }
        for session in waiting::most_urgent_first(&self.board) {
            if Cause::of(session).is_none() {
                rows.push(Row {
                    session: session.clone(),
                    entry: None,
                });
            }
        }
        rows.retain(|row| self.filter.admits(&self.board, &row.session));
        rows
    }

    fn select(&mut self, place: usize) {
        let last = self.rows.len().checked_sub(1);
        self.cursor.select(last.map(|last| place.min(last)));
    }

    fn move_by(&mut self, rows: isize) {
        self.has_moved = true;
        self.slid_at = None;
        let place = self.cursor.selected().unwrap_or(0);
        self.select(place.saturating_add_signed(rows));
    }

    fn has_just_slid(&self, now: Millis) -> bool {
        self.slid_at
            .is_some_and(|at| (at..at + REACTION_MS).contains(&now))
    }

    fn paste(&mut self, text: &str) {
        if let Some(dialog) = &mut self.dialog {
            dialog.paste(text);
        } else if self.is_typing_filter {
            self.filter.text += text;
            self.arrange();
        }
    }

    fn press(&mut self, key: KeyEvent, now: Millis) -> Outcome {
        self.message = None;
        let has_control = key.modifiers == KeyModifiers::CONTROL;
        if has_control && key.code == KeyCode::Char('c') {
            return Outcome::Leave;
        }
        if let Some(dialog) = &mut self.dialog {
            match dialog.press(key) {
                Step::Stay => {}
                Step::Close => self.dialog = None,
                Step::Send(action) => return Outcome::Send(Order::Action(action)),
            }
        } else if self.is_typing_filter {
            self.type_filter(key);
        } else if !has_control {
            return self.press_in_list(key.code, now);
        }
        Outcome::Stay
    }

    fn type_filter(&mut self, key: KeyEvent) {
        self.is_typing_filter = !matches!(key.code, KeyCode::Enter | KeyCode::Esc);
        if key.code == KeyCode::Esc {
            self.filter.text.clear();
        }
        edit(&mut self.filter.text, key);
        self.arrange();
    }

    fn press_in_list(&mut self, key: KeyCode, now: Millis) -> Outcome {
        match key {
            KeyCode::Esc if self.filter.is_set() => {
                self.filter.text.clear();
                self.arrange();
            }
            KeyCode::Esc | KeyCode::Char('q') => return Outcome::Leave,
            KeyCode::Down | KeyCode::Char('j') => self.move_by(1),
            KeyCode::Up | KeyCode::Char('k') => self.move_by(-1),
            KeyCode::PageDown => self.move_by(PAGE_ROWS),
            KeyCode::PageUp => self.move_by(-PAGE_ROWS),
            KeyCode::End => self.move_by(isize::MAX),
            KeyCode::Home => self.move_by(isize::MIN),
            KeyCode::Char('/') => self.is_typing_filter = true,
            KeyCode::Char('z') => {
                let is_snoozed = self.board.alerts.snoozed_until.is_some();
                let minutes = if is_snoozed { 0 } else { SNOOZE_MINUTES };
                return Outcome::Send(Order::Command(Command::Snooze { minutes }));
            }
            KeyCode::Char('u') => {
                if let Some(id) = self.last_dismissed.take() {
                    return Outcome::Send(Order::Action(Action::Restore { id }));
                }
            }
            _ if self.has_just_slid(now) => {
                self.tell("The list has just moved, so that key did nothing.", now);
            }
            _ => return self.press_on_row(key, now),
        }
        Outcome::Stay
    }

    fn press_on_row(&mut self, key: KeyCode, now: Millis) -> Outcome {
        let Some(row) = self.selected() else {
            return Outcome::Stay;
        };
        let session = &row.session;
        let id = session.id.clone();
        let send = |command| Outcome::Send(Order::Command(command));
        let name = naming::describe(&self.board, session);
        let dialog = match key {
            KeyCode::Enter | KeyCode::Char('g') => return send(Command::Focus { id: Some(id) }),
            KeyCode::Char('m') => {
                let muted = !session.is_muted;
                return send(Command::Mute { id, muted });
            }
            KeyCode::Char('d') if waiting::can_dismiss(session) => {
                return send(Command::Dismiss { id });
            }
            KeyCode::Char('d') => Err("There is nothing to dismiss there."),
            KeyCode::Char('a') => match row.request() {
                Some(request) => Ok(Dialog::about_request(name, request, self.details.get(&id))),
                None if session.can_prompt => {
                    Ok(Dialog::for_reply(name, session, self.details.get(&id)))
                }
                None => Err(self.why_it_takes_nothing()),
            },
            KeyCode::Char('i') if session.can_interrupt => Ok(Dialog::for_interrupt(name, id)),
            KeyCode::Char('i') => Err(self.why_it_takes_nothing()),
            _ => return Outcome::Stay,
        };
        match dialog {
            Ok(dialog) => self.dialog = Some(dialog),
            Err(why) => self.tell(why, now),
        }
        Outcome::Stay
    }

    fn why_it_takes_nothing(&self) -> &'static str {
        if self.board.is_answering {
            "That session cannot take it from here now. Enter goes there."
        } else {
            "Answering is off: `pitlane setup` turns it on. Enter goes there."
        }
    }

    fn conclude(&mut self, order: Order, outcome: anyhow::Result<String>, now: Millis) -> Outcome {
        let is_from_dialog =
            matches!(&order, Order::Action(action) if !matches!(action, Action::Restore { .. }));
        if is_from_dialog
            && let Some(dialog) = &mut self.dialog
            && dialog.is_sending
        {
            // After a failure it stays, with what was typed.
            dialog.is_sending = false;
            if outcome.is_ok() {
                self.dialog = None;
            }
        }
        match (order, outcome) {
            (_, Err(error)) => self.tell(&format!("{error:#}"), now),
            // Any other message says what is left to do, and must be read.
            (Order::Command(Command::Focus { .. }), Ok(message))
                if self.is_popup && message.starts_with("Went to") =>
            {
                return Outcome::Leave;
            }
            (Order::Command(Command::Dismiss { id }), Ok(_)) => {
                self.last_dismissed = Some(id);
                self.tell("Dismissed. u undoes that.", now);
            }
            (_, Ok(message)) => self.tell(&message, now),
        }
        Outcome::Stay
    }

    fn tell(&mut self, text: &str, now: Millis) {
        self.message = (!text.is_empty()).then(|| Message {
            text: text.to_owned(),
            came_at: now,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is done since the time that is given.
    fn board(sessions: &[(&str, Millis)]) -> Event {
        let done = |&(id, state_since): &(&str, Millis)| Session {
            id: id.into(),
            is_unseen: true,
            state_since,
            ..Session::default()
        };
        let board = Board {
            sessions: sessions.iter().map(done).collect(),
            ..Board::default()
        };
        Event::Board(Box::new(board), HashMap::new())
    }

    fn key(letter: char) -> Event {
        Event::Input(Input::Key(KeyCode::Char(letter).into()))
    }

    fn dismissal(id: &str) -> Outcome {
        Outcome::Send(Order::Command(Command::Dismiss { id: id.into() }))
    }

    #[test]
    fn a_key_does_nothing_just_after_another_row_has_slid_under_the_cursor() {
        let mut list = List::default();
        list.take(board(&[("a", 1), ("b", 2)]), 0);
        assert_eq!(list.take(key('d'), 1), dismissal("a"));
        list.take(board(&[("b", 2)]), 1000);
        assert_eq!(list.take(key('d'), 1599), Outcome::Stay);
        assert_eq!(list.take(key('d'), 1600), dismissal("b"));
    }

    #[test]
    fn after_a_dismissal_the_cursor_is_on_the_next_that_waits() {
        let mut list = List::default();
        list.take(board(&[("a", 1), ("b", 2), ("c", 3)]), 0);
        list.take(key('j'), 0);
        let mut seen = list.board.clone();
        seen.sessions[1].is_unseen = false;
        list.take(Event::Board(Box::new(seen), HashMap::new()), 0);
        assert_eq!(list.take(key('d'), 600), dismissal("c"));
    }

    #[test]
    fn a_cursor_that_was_moved_stays_on_its_row_and_pasted_text_is_no_key() {
        let mut list = List::default();
        list.take(board(&[("a", 1), ("b", 2)]), 0);
        list.take(key('j'), 0);
        list.take(board(&[("new", 0), ("a", 1), ("b", 2)]), 0);
        assert_eq!(
            list.take(Event::Input(Input::Paste("dq".into())), 1),
            Outcome::Stay
        );
        assert_eq!(list.take(key('d'), 1), dismissal("b"));
    }
}
