//! What the relay keeps from one connection to the next, and what it reports to the engine.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pitlane_agents::kit::files;
use pitlane_core::observation::{Observation, Part};
use pitlane_host::clock;
use pitlane_shared::words;

use super::message::{MAX_SESSIONS_A_HOST, host_token};
use super::outbox::Outbox;
use super::peers::Peers;
use crate::hub::Hub;
use crate::settings::Nats;
use crate::state::paths::Paths;

/// Skipped messages count as a problem for this long after the last.
const SKIPS_REPORTED_FOR: Duration = Duration::from_secs(600);
/// Further names that clash are left out.
const MAX_REPORTED_NAMES: usize = 3;

/// Who this sampler is to other hosts.
pub struct Identity {
    pub host: String,
    /// A random number that changes only when the board's ids start again.
    pub run: u64,
}

pub struct Relay {
    pub settings: Nats,
    pub user_home: PathBuf,
    pub host: String,
    /// `HOST.MACHINE`, as in subjects.
    pub machine: String,
    /// Every message carries it.
    pub run: u64,
    pub outbox: Arc<Outbox>,
    pub peers: Peers,
    /// Why the last connection failed, until a new one is made.
    pub failure: Option<String>,
    hub: Hub,
    /// What the engine was last sent.
    reported: Health,
    last_skip_at: Option<Instant>,
}

#[derive(Clone, Default, PartialEq)]
struct Health {
    problems: Vec<String>,
    skipped: u64,
}

impl Relay {
    pub fn new(
        paths: &Paths,
        settings: Nats,
        identity: &Identity,
        hub: Hub,
        outbox: Arc<Outbox>,
    ) -> Self {
        let machine = format!("{}.{:08x}", host_token(&identity.host), machine_id(paths));
        Self {
            settings,
            user_home: paths.home.clone(),
            host: identity.host.clone(),
            machine,
            run: identity.run,
            outbox,
            peers: Peers::default(),
            failure: None,
            hub,
            reported: Health::default(),
            last_skip_at: None,
        }
    }

    /// Sends the engine what has changed on the other hosts' boards.
    pub fn report_changes(&mut self) {
        self.hub.observe(self.peers.take_changes());
    }

    /// Notices which hosts have fallen silent, and brings the engine up to date.
    pub fn check(&mut self) {
        self.peers.check(clock::now());
        self.report_changes();
        self.report_health();
    }

    fn report_health(&mut self) {
        if self.peers.skipped != self.reported.skipped {
            self.last_skip_at = Some(Instant::now());
        }
        let health = Health {
            problems: self.problems(),
            skipped: self.peers.skipped,
        };
        if health == self.reported {
            return;
        }
        if let Some(failure) = &self.failure
            && !self.reported.problems.contains(failure)
        {
            tracing::warn!("{failure}");
        }
        self.reported = health.clone();
        self.hub.observe(vec![
            Observation::Problems(Part::Relay, health.problems),
            Observation::SkippedMessages(health.skipped),
        ]);
    }

    fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        if let Some(failure) = &self.failure {
            problems.push(failure.clone());
        }
        let duplicate_names = self.peers.duplicate_names(&self.host);
        for name in duplicate_names.into_iter().take(MAX_REPORTED_NAMES) {
            problems.push(format!(
                "Two hosts are called {name}: give one another --name."
            ));
        }
        if let Some(at) = self.last_skip_at
            && at.elapsed() < SKIPS_REPORTED_FOR
        {
            let messages = words::count(self.peers.skipped, "message");
            problems.push(format!(
                "Skipped {messages} from NATS, as malformed, too many or of another version."
            ));
        }
        if self.outbox.is_overfull() {
            problems.push(format!(
                "Other hosts are sent only {MAX_SESSIONS_A_HOST} of the sessions here, \
                 which is the limit."
            ));
        }
        problems
    }
}

/// The id is saved so that it outlasts a restart. That is how other hosts distinguish a restart
/// from a second host of the same name.
fn machine_id(paths: &Paths) -> u32 {
    let file = paths.machine_id();
    let id = files::load_json(&file).unwrap_or_else(|| fastrand::u32(..));
    files::save_json(&file, &id);
    id
}
