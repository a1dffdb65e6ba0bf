//! What agents send, and when it arrives: log lines, statuses, titles and hook posts.

use pitlane_core::session::{Report, Status};
use pitlane_core::source::{Claim, LogHead};
use pitlane_shared::{Millis, RequestKind};

use super::{Day, News};
use crate::agent::Agent;
use crate::disk;
use crate::records::{Happening, Kind, Place};

const LATEST_HOOK_MS: Millis = 1200;

impl Day {
    /// Logs it and posts it. Returns whether a post will reach the sampler.
    pub(super) fn tell(
        &mut self,
        agent: &mut Agent,
        subagent: Option<&str>,
        happening: Happening,
    ) -> bool {
        self.say(|| format!("{} {subagent:?} {happening:?}", agent.session));
        let session = agent.session.clone();
        let place = Place {
            session: &session,
            cwd: agent.cwd,
            subagent,
            serial: self.next_serial(),
        };
        self.log(agent, happening, &place);
        let Some(mut post) = agent
            .kind
            .post(happening, &place)
            .filter(|_| agent.has_hooks)
        else {
            return false;
        };
        // Without its first post, a process that has no registry could not be told from its
        // neighbour.
        let may_be_lost =
            agent.shows_waits_of(subagent) && !matches!(happening, Happening::SessionStarted);
        if self.monitor.is_none() || (may_be_lost && self.one_in(8)) {
            return false;
        }
        post["transcript_path"] = agent.log().to_string_lossy().into();
        let delay = if self.one_in(6) {
            self.rng.i64(1..LATEST_HOOK_MS)
        } else {
            self.rng.i64(1..100)
        };
        agent.post_at = agent.post_at.max(self.now + delay);
        let copies = if self.one_in(8) { 2 } else { 1 };
        for _ in 0..copies {
            let news = News::Post {
                agent: agent.kind.id(),
                pid: agent.runner.pid,
                body: post.to_string(),
            };
            self.send(agent.post_at, agent.number, news);
        }
        true
    }

    fn log(&mut self, agent: &mut Agent, happening: Happening, place: &Place) {
        let Some(record) = agent.kind.record(happening, place) else {
            return;
        };
        let path = match place.subagent {
            Some(id) => disk::subagent_log(&agent.log(), id),
            None => agent.log(),
        };
        let head = place.subagent.is_none().then(|| LogHead {
            log: path.clone().into(),
            session_id: Some(agent.session.clone()),
            cwd: Some(agent.cwd.into()),
            started_at: self.now,
            modified_at: self.now,
        });
        let is_on_its_way = self
            .on_its_way
            .iter()
            .any(|sent| matches!(&sent.news, News::Line { path: other, .. } if *other == path));
        let is_new = !is_on_its_way && !self.machine.disk().logs.contains_key(&path);
        let mut records = if is_new {
            agent.kind.header(place)
        } else {
            Vec::new()
        };
        records.push(record);
        agent.line_at = agent.line_at.max(self.now + self.rng.i64(1..150));
        for mut record in records {
            record["timestamp"] = self.now.into();
            let news = News::Line {
                path: path.clone(),
                head: head.clone(),
                record,
            };
            self.send(agent.line_at, agent.number, news);
        }
    }

    /// Brings its registry entry and its title up to date.
    pub(super) fn show_status(&mut self, agent: &mut Agent, before: Option<Status>) {
        agent.status_at = agent.status_at.max(self.now + self.rng.i64(1..150));
        if agent.has_title {
            let is_asking = agent.asked().any(|open| open.subagent.is_none());
            let title = if is_asking {
                "Action Required"
            } else {
                "Ready"
            };
            self.send(
                agent.status_at,
                agent.number,
                News::Title(agent.process.pid, title),
            );
        }
        let status = status_of(agent);
        let has_news = before.is_none() || (agent.kind == Kind::Claude && before != Some(status));
        if agent.kind == Kind::Gemini || !has_news {
            return;
        }
        let claim = Claim {
            process: agent.runner,
            shared_since: (agent.runner != agent.process).then_some(self.now),
            home: agent.home(),
            session_id: Some(agent.session.clone()),
            cwd: Some(agent.cwd.into()),
            log: Some(agent.log().into()),
            report: (agent.kind == Kind::Claude).then_some(Report {
                status,
                at: self.now,
            }),
            ..Claim::default()
        };
        self.send(agent.status_at, agent.number, News::Claim(claim));
    }
}

pub fn status_of(agent: &Agent) -> Status {
    if agent.asked().next().is_some() {
        Status::Waiting(RequestKind::Approval)
    } else if agent.is_in_turn {
        Status::Busy { is_certain: true }
    } else {
        Status::Idle {
            has_background_work: false,
        }
    }
}
