//! One alert, and its words.

use std::path::PathBuf;
use std::sync::Arc;

use pitlane_shared::{AlertKind, Millis, Notice, Session, words};

use super::delivery::{AlertId, Delivery};
use crate::process::Process;

/// Something that the user would want to hear of.
#[derive(Clone, Debug, PartialEq)]
pub struct Alert {
    pub id: AlertId,
    pub kind: AlertKind,
    pub session: Arc<Session>,
    /// How long the turn had run.
    pub turn_ms: Option<Millis>,
    pub origin: Origin,
    /// A reminder keeps the time of the alert that it repeats.
    pub raised_at: Millis,
    pub is_reminder: bool,
    pub delivery: Delivery,
}

/// What an alert needs to know of its session beyond the board.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub terminal: Option<Arc<Process>>,
    /// The folder of its agent.
    pub home: Option<PathBuf>,
    pub is_remote: bool,
    /// It is about an account's limits. Its session then only holds its words, as `name` and
    /// `reason`.
    pub is_account: bool,
}

/// The alerts whose causes hold.
#[derive(Debug, Default)]
pub struct Standing {
    pub alerts: Vec<Alert>,
    /// The banners from before a restart whose sessions may yet come back.
    pub awaited_banners: Vec<AlertId>,
}

impl Alert {
    pub const TEST_ID: AlertId = 0;

    pub fn test() -> Self {
        let session = Session {
            name: "Pitlane".into(),
            ..Session::default()
        };
        Self {
            id: Self::TEST_ID,
            kind: AlertKind::Test,
            session: Arc::new(session),
            turn_ms: None,
            origin: Origin::default(),
            raised_at: 0,
            is_reminder: false,
            delivery: Delivery::default(),
        }
    }

    pub fn is_wait(&self) -> bool {
        self.kind == AlertKind::NeedsYou
    }

    /// The id of the session that a click goes to.
    pub fn session_id(&self) -> Option<&str> {
        let has_session = self.kind != AlertKind::Test && !self.origin.is_account;
        has_session.then_some(&self.session.id)
    }

    /// What sets it apart from other alerts of its kind.
    pub fn topic(&self) -> Option<&'static str> {
        match self.kind {
            AlertKind::Done if self.origin.is_account => Some(Notice::LIMIT_LIFTED),
            _ if self.origin.is_account => Some(Notice::QUOTA),
            AlertKind::NeedsYou if self.is_reminder => Some(Notice::REMINDER),
            AlertKind::NeedsYou if self.session.is_asking => Some(Notice::QUESTION),
            AlertKind::Crash if self.session.is_closed_mid_turn => Some(Notice::CLOSED),
            _ => None,
        }
    }

    pub fn title(&self) -> String {
        let Session { name, host, .. } = self.session.as_ref();
        let name = if self.origin.is_remote {
            format!("{name} on {host}")
        } else {
            name.clone()
        };
        match self.topic() {
            Some(Notice::QUOTA | Notice::LIMIT_LIFTED) => name,
            Some(Notice::REMINDER) => format!("{name} still needs you"),
            Some(Notice::QUESTION) => words::question_title(&name),
            Some(Notice::CLOSED) => format!("{name} was closed mid-turn"),
            _ => words::alert_title(self.kind, &name, None),
        }
    }

    /// What it asks or what has happened, and under that, which of a project's sessions it is.
    pub fn body(&self) -> String {
        match words::branch_and_title(&self.session) {
            Some(which) => format!("{}\n{which}", self.reason()),
            None => self.reason(),
        }
    }

    /// All of it on one line, for a banner that another alert leads.
    pub fn line(&self) -> String {
        let mut line = self.title();
        if let Some(which) = words::branch_and_title(&self.session) {
            line += &format!(" ({which})");
        }
        if matches!(self.kind, AlertKind::NeedsYou | AlertKind::Error) {
            line += &format!(": {}", self.reason());
        }
        line
    }

    pub(super) fn reason(&self) -> String {
        if self.origin.is_account {
            return self.session.reason.clone().unwrap_or_default();
        }
        words::alert_body(self.kind, &self.session, self.turn_ms)
    }
}
