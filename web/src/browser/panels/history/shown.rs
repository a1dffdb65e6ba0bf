//! What the History view is asked to show, and keeping its report up to date.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{History, Millis};
use pitlane_web::past;

use super::request::{Depth, fetch};
use crate::browser::app::{App, Link};
use crate::browser::reactive::effect;
use crate::browser::{calendar, page};

/// The sampler gives no timeline for more.
const MOST_TIMELINE_DAYS: i32 = 7;
const REFRESH_MS: Millis = 30_000;
/// A search waits for a pause in the typing.
const TYPING_PAUSE_MS: u32 = 250;

#[derive(Clone, Copy, PartialEq)]
pub struct Stretch {
    pub days: i32,
    /// How long ago its last day was.
    pub days_ago: i32,
}

#[derive(Clone, PartialEq)]
pub struct Question {
    pub from: Millis,
    pub to: Millis,
    pub depth: Depth,
    /// An answer from before either of these changed must not stay on the page.
    pub privacy_and_clearing: (bool, Option<Millis>),
}

#[derive(Clone, Copy)]
pub struct Shown {
    app: App,
    pub stretch: RwSignal<Stretch>,
    pub search: RwSignal<String>,
    /// `None` while the view is closed.
    pub question: Memo<Option<Question>>,
    pub history: RwSignal<History>,
    /// When `history` came, or why none has.
    answered_at: RwSignal<Option<Millis>>,
    failure: RwSignal<Option<String>>,
    is_partial: RwSignal<bool>,
}

impl Shown {
    pub fn new(app: App) -> Self {
        let stretch = RwSignal::new(Stretch {
            days: 1,
            days_ago: 0,
        });
        let search = RwSignal::new(String::new());
        let question = Memo::new(move |_| {
            let is_open = app.is_history_open.get() && app.link.get() != Link::Locked;
            is_open.then(|| question(app, stretch.get(), search.read().trim()))
        });
        Self {
            app,
            stretch,
            search,
            question,
            history: RwSignal::default(),
            answered_at: RwSignal::new(None),
            failure: RwSignal::new(None),
            is_partial: RwSignal::new(false),
        }
    }

    /// While it `is_held`, as by a replay, only a new question brings a new report.
    pub fn keep_up_to_date(self, is_held: impl Fn() -> bool + 'static) {
        let app = self.app;
        let round = Memo::new(move |_| {
            let is_due = self.question.read().is_some()
                && app.is_visible.get()
                && app.link.get() == Link::Live;
            is_due.then(|| (app.ticking_now() / REFRESH_MS, app.board.read().importing))
        });
        let mut before = None;
        effect(move || {
            let question = self.question.get();
            let is_new = before != question;
            if is_new {
                self.history.set(History::default());
                self.answered_at.set(None);
                self.failure.set(None);
            }
            let may_refresh = !is_held();
            if let Some((question, (_, is_importing))) = question.clone().zip(round.get())
                && (is_new || may_refresh)
            {
                spawn_local(self.ask(question, is_importing));
            }
            before = question;
        });
    }

    async fn ask(self, question: Question, is_importing: bool) {
        let is_current = || self.question.read_untracked().as_ref() == Some(&question);
        if matches!(question.depth, Depth::Search(_)) {
            page::sleep(TYPING_PAUSE_MS).await;
        }
        if !is_current() {
            return;
        }
        let answer = fetch(self.app, question.from, question.to, &question.depth).await;
        if !is_current() {
            return;
        }
        self.failure.set(answer.as_ref().err().cloned());
        let Ok(history) = answer else { return };
        self.answered_at.set(Some(self.app.now()));
        self.is_partial.set(is_importing);
        if *self.history.read_untracked() != history {
            self.history.set(history);
        }
    }

    pub fn is_search(self) -> bool {
        !self.search.read().trim().is_empty()
    }

    /// The totals in a line, with whatever casts doubt on them.
    pub fn status(self) -> String {
        let is_lost = self.app.link.get() == Link::Lost;
        let failure = self
            .failure
            .get()
            .or(is_lost.then(|| "The sampler does not answer.".into()));
        let Some(answered_at) = self.answered_at.get() else {
            return failure.unwrap_or_default();
        };
        let history = self.history.read();
        let summary = match history.sessions.is_empty() {
            true if self.is_search() => "No session matches that".into(),
            true => "No agent worked in this stretch".into(),
            false => past::summary(&history.total),
        };
        match failure {
            Some(cause) => format!(
                "{summary}. These are old figures, from {}. {cause}",
                calendar::minute(answered_at)
            ),
            None if self.is_partial.get() => {
                format!("{summary}. Old logs are still being read, so this is not all.")
            }
            None if history.sessions.is_empty() => summary + ".",
            None => summary,
        }
    }
}

/// The page's clock stands still while the sampler is away, and so does the day that this asks for.
fn question(app: App, Stretch { days, days_ago }: Stretch, search: &str) -> Question {
    let now = app.ticking_now();
    let board = app.board.read();
    let privacy_and_clearing = (board.privacy, board.history_cleared_at);
    if !search.is_empty() {
        let depth = Depth::Search(search.to_owned());
        return Question {
            from: 0,
            to: calendar::midnight(now, 1),
            depth,
            privacy_and_clearing,
        };
    }
    Question {
        from: calendar::midnight(now, 1 - days_ago - days),
        to: calendar::midnight(now, 1 - days_ago),
        depth: if days <= MOST_TIMELINE_DAYS {
            Depth::Timeline
        } else {
            Depth::Sessions
        },
        privacy_and_clearing,
    }
}
