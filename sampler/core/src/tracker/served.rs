//! The sessions that a server runs. Nothing names them, so they are those in its store that are in
//! use and are not another process's.

use std::path::Path;

use pitlane_shared::Millis;

use super::followers::Followers;
use super::join::Facts;
use crate::process::Process;
use crate::reading::Reading;
use crate::session::SessionKey;
use crate::source::{Claim, LogHead};

/// A session at rest that no terminal shows leaves after this much silence.
const SILENCE_MS: Millis = 30 * 60_000;

pub struct Server<'a> {
    pub agent: &'static str,
    pub process: &'a Process,
    pub home: &'a Path,
}

impl Server<'_> {
    /// `head` is that of a session which has changed since the server started.
    pub fn claim(
        &self,
        head: LogHead,
        facts: &Facts,
        followers: &Followers,
        now: Millis,
    ) -> Option<Claim> {
        let follower = followers.get(&SessionKey::with_id(self.agent, head.session_id.as_ref()?));
        let is_in_use = now < head.modified_at + SILENCE_MS
            || follower.is_some_and(|follower| {
                follower.sighting.viewer.is_some()
                    || follower.reading().is_some_and(Reading::is_turn_open)
            });
        let mut posts = facts.posted.iter().map(|(_, posted)| posted);
        let posted = posts.find(|posted| posted.session_id == head.session_id);
        let known_runner = posted
            .and_then(|posted| posted.process)
            .or_else(|| follower?.sighting.process_id());
        let is_claimed = facts
            .claims
            .iter()
            .any(|claim| claim.session_id == head.session_id);
        let is_its_own = match known_runner {
            Some(process) => process == self.process.id,
            None => !has_own_program(&head, facts),
        };
        (is_in_use && is_its_own && !is_claimed).then(|| Claim {
            process: self.process.id,
            shared_since: Some(head.started_at),
            home: self.home.to_owned(),
            session_id: head.session_id,
            cwd: head.cwd,
            log: Some(head.log),
            ..Claim::default()
        })
    }
}

/// Whether a program in a session's folder may be running it.
fn has_own_program(head: &LogHead, facts: &Facts) -> bool {
    let mut programs = facts
        .programs
        .keys()
        .filter_map(|id| facts.processes.get(id));
    programs.any(|program| program.cwd.as_deref() == head.cwd.as_deref().map(Path::new))
}
