//! The screen on which a request is read and answered, a reply typed or a turn interrupted.

use pitlane_shared::view::answer::{self, Draft};
use pitlane_shared::{
    Action, Answer, Board, Decision, Detail, Question, Request, Session, Terms, WholeRequest,
};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::text::Line;

use super::request_text::{question_lines, request_lines};
use super::style::{PLAIN, STRONG, prose};

const DECISION_KEYS: [(char, Decision); 3] = [
    ('y', Decision::Allow),
    ('A', Decision::AllowAlways),
    ('n', Decision::Deny),
];

#[derive(Debug, PartialEq)]
pub enum Step {
    Stay,
    Close,
    Send(Action),
}

enum Subject {
    /// As it was when the dialog opened, so that an answer fits only what was read.
    Request(Box<WholeRequest>),
    Reply {
        id: String,
        last_words: String,
    },
    Interrupt {
        id: String,
    },
}

/// What the typed text is for.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    Reply,
    Reason,
    OwnAnswer,
}

pub struct Dialog {
    pub heading: String,
    subject: Subject,
    field: Option<Field>,
    typed: String,
    /// One for each question so far. The last is being asked.
    drafts: Vec<Draft>,
    top_line: usize,
    page_lines: usize,
    /// So many have been on the screen, from the first on.
    shown_lines: usize,
    /// Nothing is allowed before its last line has been on the screen.
    has_shown_end: bool,
    /// It stays up even so, or the keys being typed would go to the list.
    has_closed: bool,
    pub is_sending: bool,
}

impl Dialog {
    pub fn about_request(heading: String, request: &Request, detail: Option<&Detail>) -> Self {
        let mut wholes = detail.into_iter().flat_map(|detail| &detail.requests);
        let whole = wholes.find(|whole| whole.request == *request).cloned();
        // Without its details it has no terms, and so cannot be allowed.
        let whole = whole.unwrap_or_else(|| WholeRequest {
            request: request.clone(),
            ..WholeRequest::default()
        });
        Self::new(heading, Subject::Request(Box::new(whole)))
    }

    pub fn for_reply(heading: String, session: &Session, detail: Option<&Detail>) -> Self {
        let whole_reply = detail.and_then(|detail| detail.last_reply.clone());
        let subject = Subject::Reply {
            id: session.id.clone(),
            last_words: whole_reply
                .or(session.last_reply.clone())
                .unwrap_or_default(),
        };
        Self {
            field: Some(Field::Reply),
            // Its question is at the end.
            top_line: usize::MAX,
            ..Self::new(heading, subject)
        }
    }

    pub fn for_interrupt(heading: String, id: String) -> Self {
        Self::new(heading, Subject::Interrupt { id })
    }

    fn new(heading: String, subject: Subject) -> Self {
        Self {
            heading,
            subject,
            field: None,
            typed: String::new(),
            drafts: vec![Draft::default()],
            top_line: 0,
            page_lines: 0,
            shown_lines: 0,
            has_shown_end: false,
            has_closed: false,
            is_sending: false,
        }
    }

    /// Notes whether its request is still open.
    pub fn check(&mut self, board: &Board) {
        if let Subject::Request(whole) = &self.subject {
            let mut open = board.sessions.iter().flat_map(|session| &session.requests);
            self.has_closed = !open.any(|request| *request == whole.request);
        }
    }

    fn request(&self) -> Option<&WholeRequest> {
        match &self.subject {
            Subject::Request(whole) => Some(whole),
            _ => None,
        }
    }

    fn terms(&self) -> Option<&Terms> {
        self.request()?.terms.as_ref()
    }

    fn question(&self) -> Option<&Question> {
        self.terms()?.questions.get(self.drafts.len() - 1)
    }

    fn offers(&self, decision: Decision) -> bool {
        let is_read = self.has_shown_end && self.terms().is_some() && self.question().is_none();
        let is_offered = self
            .request()
            .is_some_and(|whole| whole.request.offers(decision));
        is_offered && (decision == Decision::Deny || is_read)
    }

    pub fn paste(&mut self, text: &str) {
        if self.field.is_some() {
            self.typed += &text.replace("\r\n", "\n").replace('\r', "\n");
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Step {
        match key.code {
            KeyCode::Esc if self.has_closed || matches!(self.field, None | Some(Field::Reply)) => {
                return Step::Close;
            }
            KeyCode::Esc => self.field = None,
            KeyCode::Down => self.scroll(1),
            KeyCode::Up => self.scroll(-1),
            KeyCode::PageDown => self.scroll(self.page_lines.cast_signed()),
            KeyCode::PageUp => self.scroll(-self.page_lines.cast_signed()),
            _ if self.has_closed || self.is_sending => {}
            _ => {
                if let Some(action) = self.decide(key) {
                    self.is_sending = true;
                    return Step::Send(action);
                }
            }
        }
        Step::Stay
    }

    fn scroll(&mut self, lines: isize) {
        self.top_line = self.top_line.saturating_add_signed(lines);
    }

    fn decide(&mut self, key: KeyEvent) -> Option<Action> {
        match (self.field, key.code) {
            (Some(field), KeyCode::Enter) => return self.submit(field),
            (Some(_), _) => edit(&mut self.typed, key),
            (None, KeyCode::Enter) => return self.next_question(),
            (None, KeyCode::Char(letter)) if key.modifiers != KeyModifiers::CONTROL => {
                return self.press_letter(letter);
            }
            (None, _) => {}
        }
        None
    }

    fn press_letter(&mut self, letter: char) -> Option<Action> {
        match (&self.subject, letter) {
            (Subject::Interrupt { id }, 'y') => return Some(Action::Interrupt { id: id.clone() }),
            (_, ' ') => self.scroll(self.page_lines.cast_signed()),
            (_, 'j') => self.scroll(1),
            (_, 'k') => self.scroll(-1),
            (_, 't') if self.question()?.takes_own_words => self.field = Some(Field::OwnAnswer),
            (_, '1'..='9') => self.choose_option(letter.to_digit(10)? as usize - 1),
            _ => {
                let (_, decision) = DECISION_KEYS.into_iter().find(|(key, _)| *key == letter)?;
                return self.take_decision(decision);
            }
        }
        None
    }

    fn choose_option(&mut self, place: usize) {
        let Some(question) = self.question() else {
            return;
        };
        let takes_several = question.takes_several;
        if place < question.options.len()
            && let Some(draft) = self.drafts.last_mut()
        {
            draft.choose(place, takes_several);
        }
    }

    /// A denial that takes a reason opens a field for it first.
    fn take_decision(&mut self, decision: Decision) -> Option<Action> {
        if !self.offers(decision) {
            return None;
        }
        let takes_reason = self.terms().is_some_and(|terms| terms.denial_takes_reason);
        if decision == Decision::Deny && takes_reason {
            self.field = Some(Field::Reason);
            return None;
        }
        self.answer(decision, None).map(Action::Answer)
    }

    fn submit(&mut self, field: Field) -> Option<Action> {
        let text = Some(self.typed.trim().to_owned()).filter(|text| !text.is_empty());
        match (field, &self.subject) {
            (_, Subject::Reply { id, .. }) => Some(Action::Prompt {
                id: id.clone(),
                text: text?,
            }),
            (Field::Reason, _) => self.answer(Decision::Deny, text).map(Action::Answer),
            _ => {
                let takes_several = self.question()?.takes_several;
                self.drafts.last_mut()?.type_in(text?, takes_several);
                self.field = None;
                self.typed.clear();
                self.next_question()
            }
        }
    }

    /// After the last, it answers them all.
    fn next_question(&mut self) -> Option<Action> {
        self.question()?;
        let questions = &self.terms()?.questions;
        let picked = answer::answers(questions, &self.drafts)?;
        if self.drafts.len() < questions.len() {
            self.drafts.push(Draft::default());
            self.top_line = 0;
            return None;
        }
        Some(Action::Answer(Answer {
            answers: Some(picked),
            ..self.answer(Decision::Allow, None)?
        }))
    }

    fn answer(&self, decision: Decision, message: Option<String>) -> Option<Answer> {
        Some(Answer {
            request: self.request()?.request.id.clone(),
            decision,
            message,
            answers: None,
        })
    }

    /// The lines that are in view. It takes them to have been shown.
    pub fn page(&mut self, columns: usize, height: usize) -> Vec<Line<'static>> {
        let lines = match &self.subject {
            Subject::Request(whole) => match (self.question(), self.drafts.last()) {
                (Some(question), Some(draft)) => question_lines(question, draft, columns),
                _ => request_lines(whole, columns),
            },
            Subject::Reply { last_words, .. } => prose(last_words, columns, PLAIN),
            Subject::Interrupt { .. } => prose("Interrupt its turn?", columns, STRONG),
        };
        self.page_lines = height;
        self.top_line = self.top_line.min(lines.len().saturating_sub(height));
        if self.request().is_some() {
            // Keys can come faster than the screen is drawn, and must not skip a page.
            self.top_line = self.top_line.min(self.shown_lines);
        }
        self.shown_lines = self.shown_lines.max(self.top_line + height);
        self.has_shown_end |= height > 0 && self.top_line + height >= lines.len();
        lines.into_iter().skip(self.top_line).take(height).collect()
    }

    /// The text that is being typed, after its label.
    pub fn field_line(&self) -> Option<String> {
        let label = match self.field? {
            Field::Reply => "Reply",
            Field::Reason => "Reason, if any",
            Field::OwnAnswer => "Your answer",
        };
        Some(format!("{label}: {}", self.typed))
    }

    /// Each key that does something now, with its words.
    pub fn keys(&self) -> Vec<String> {
        let mut keys: Vec<String> = Vec::new();
        match (&self.subject, self.field) {
            _ if self.is_sending => keys.push("Sending…".into()),
            _ if self.has_closed => keys.push("This request is no longer open.".into()),
            (_, Some(_)) => keys.push("enter send".into()),
            (Subject::Request(whole), None) => {
                if !self.has_shown_end {
                    keys.push("space read on".into());
                }
                if let Some(question) = self.question() {
                    keys.extend(["1-9 choose".into(), "enter confirm".into()]);
                    if question.takes_own_words {
                        keys.push("t type".into());
                    }
                }
                for (key, decision) in DECISION_KEYS {
                    if self.offers(decision) {
                        let label = answer::button_label(whole.request.kind, decision);
                        keys.push(format!("{key} {}", label.to_lowercase()));
                    }
                }
            }
            (_, None) => keys.push("y interrupt".into()),
        }
        keys.push("esc back".into());
        keys
    }
}

/// What a key does to a line of text.
pub fn edit(text: &mut String, key: KeyEvent) {
    match (key.code, key.modifiers == KeyModifiers::CONTROL) {
        (KeyCode::Char('u'), true) => text.clear(),
        (KeyCode::Char(letter), false) => text.push(letter),
        (KeyCode::Backspace, _) => _ = text.pop(),
        _ => {}
    }
}
