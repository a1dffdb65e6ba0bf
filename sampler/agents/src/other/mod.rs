//! Any program that reports through `POST /api/hooks/event`. It has no files, and is never found by
//! itself.

pub mod cursor;

use pitlane_core::agent::Description;
use pitlane_core::post::HookEvent;
use pitlane_core::session::LogRef;
use pitlane_core::source::{Feed, Source};

use crate::agent::{Archive, KnownAgent};
use crate::hooks::{Hooks, Payload, common};
use crate::log::{LogFeed, NoLines, Parser};

pub static AGENT: KnownAgent = KnownAgent {
    description: &Description::OTHER,
    source: &Other,
    archive: &Other,
    hooks: &Other,
    answering: None,
};

struct Other;

impl Source for Other {
    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        Box::new(LogFeed::new(log.path.clone(), || Other.parser()))
    }
}

impl Archive for Other {
    fn parser(&self) -> Box<dyn Parser> {
        Box::new(NoLines)
    }
}

impl Hooks for Other {
    fn event(&self, payload: &Payload) -> Option<HookEvent> {
        cursor::event(payload).or_else(|| common::event(payload, self))
    }
}
