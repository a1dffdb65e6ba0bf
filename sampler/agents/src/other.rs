//! Any program that reports through `POST /api/hooks/event`. It has no files, and is never found by itself.

use std::path::Path;

use pitlane_core::agent::Description;
use pitlane_core::host::Host;
use pitlane_core::post::HookEvent;
use pitlane_core::process::Process;
use pitlane_core::reading::Reading;
use pitlane_core::session::LogRef;
use pitlane_core::session::Sighting;
use pitlane_core::source::{Feed, LogHead, Source};
use pitlane_shared::Millis;

use crate::agent::{Archive, KnownAgent};
use crate::hooks::{Hooks, Payload, common};
use crate::kit::models;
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
    fn logs_of(
        &self,
        _process: &Process,
        _home: &Path,
        _since: Millis,
        _host: &dyn Host,
    ) -> Vec<LogHead> {
        Vec::new()
    }

    fn head(&self, _path: &Path) -> Option<LogHead> {
        None
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        Box::new(LogFeed::new(log.path.clone(), || Other.parser()))
    }

    fn assumed_window(
        &self,
        reading: &Reading,
        _session: &Sighting,
        _host: &dyn Host,
    ) -> Option<u64> {
        models::window(reading.model.as_deref()?)
    }
}

impl Archive for Other {
    fn parser(&self) -> Box<dyn Parser> {
        Box::new(NoLines)
    }
}

impl Hooks for Other {
    fn event(&self, payload: &Payload) -> Option<HookEvent> {
        common::event(payload, self)
    }
}
