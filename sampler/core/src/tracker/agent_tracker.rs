//! Tracks the sessions of one agent: has the facts gathered, joins them, and follows the result.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use pitlane_shared::Millis;

use super::context::Context;
use super::followers::Followers;
use super::join::{self, Guesses};
use super::posted::PostedSessions;
use super::served::Served;
use super::succession;
use super::unowned::{self, UnownedLogs};
use crate::agent::Description;
use crate::host::Host;
use crate::observation::Observation;
use crate::post::Post;
use crate::process::{Process, ProcessId};
use crate::reading::Reading;
use crate::session::{LogRef, Report, SessionKey, SessionName, Sighting};
use crate::source::{Registry, RegistryChange, Source};
use crate::time::earliest;

/// A store changes many times a second, and is searched at most this often.
const STORE_GAP_MS: Millis = 250;
/// A session that has been posted of within this time may be about to appear in a store.
const STORE_WAIT_MS: Millis = 2500;
/// A `join_at` that has always come.
const AT_ONCE: Option<Millis> = Some(0);

pub struct AgentTracker {
    pub agent: &'static Description,
    /// Those from the settings, and those that running processes have chosen for themselves.
    pub homes: Vec<PathBuf>,
    pub followers: Followers,
    pub posted: PostedSessions,
    /// When a join may next give another result.
    pub join_at: Option<Millis>,
    pub(super) source: &'static dyn Source,
    pub(super) registry: Option<Box<dyn Registry>>,
    may_ask_daemon: bool,
    /// The processes whose command line starts a session, each with its agent's folder.
    pub(super) programs: BTreeMap<ProcessId, PathBuf>,
    /// Its other processes, each with its agent's folder.
    pub(super) companions: BTreeMap<ProcessId, PathBuf>,
    pub(super) unowned: UnownedLogs,
    pub(super) served: Served,
    pub(super) guesses: Guesses,
    /// Some process has no known log, so a new one may be its.
    pub(super) is_seeking_logs: bool,
}

impl AgentTracker {
    pub fn new(
        agent: &'static Description,
        source: &'static dyn Source,
        registry: Option<Box<dyn Registry>>,
    ) -> Self {
        Self {
            agent,
            homes: Vec::new(),
            followers: Followers::default(),
            posted: PostedSessions::default(),
            join_at: AT_ONCE,
            source,
            registry,
            may_ask_daemon: false,
            programs: BTreeMap::new(),
            companions: BTreeMap::new(),
            unowned: UnownedLogs::default(),
            served: Served::default(),
            guesses: Guesses::default(),
            is_seeking_logs: false,
        }
    }

    pub fn configure(&mut self, configured: Vec<PathBuf>, may_ask_daemon: bool, host: &dyn Host) {
        self.homes.clear();
        self.may_ask_daemon = may_ask_daemon;
        let chosen = self.programs.values().chain(self.companions.values());
        let chosen: Vec<PathBuf> = chosen.cloned().collect();
        for home in configured.into_iter().chain(chosen) {
            if self.known_home(&home, host).is_none() {
                self.homes.push(home);
            }
        }
        self.homes_changed();
    }

    fn homes_changed(&mut self) {
        if let Some(registry) = &mut self.registry {
            registry.configure(&self.homes, self.may_ask_daemon);
        }
        self.join_soon();
    }

    /// The name under which a folder is watched already.
    fn known_home(&self, home: &Path, host: &dyn Host) -> Option<PathBuf> {
        let by_name = self.homes.iter().find(|known| *known == home);
        by_name
            .or_else(|| {
                self.homes
                    .iter()
                    .find(|known| is_same_folder(known, home, host))
            })
            .cloned()
    }

    pub fn join_soon(&mut self) {
        self.join_at = AT_ONCE;
    }

    fn is_join_due(&self) -> bool {
        self.join_at == AT_ONCE
    }

    /// Takes on a process of this agent, unless it lives in another user home. Returns whether it
    /// did.
    pub fn adopt(&mut self, mut process: Process, user_home: &Path, context: &mut Context) -> bool {
        let host = context.host;
        let its_user_home = &process.user_home.get_or_insert(user_home.into()).clone();
        let variables = |name: &str| process.variable(name).map(String::from);
        let Some(home) = (self.agent.home)(its_user_home, &variables) else {
            return false;
        };
        let home = process.cwd.as_deref().unwrap_or(user_home).join(home);
        let home = match self.known_home(&home, host) {
            Some(known) => known,
            None if !is_same_folder(its_user_home, user_home, host) => return false,
            // Watching a folder that does not answer would hold up every session.
            None if host.real_folder(&home).is_none() => match self.homes.first() {
                Some(usual) => usual.clone(),
                None => return false,
            },
            None => {
                self.homes.push(home.clone());
                self.homes_changed();
                home
            }
        };
        let list = if self.agent.is_session(&process.invocation()) {
            &mut self.programs
        } else {
            &mut self.companions
        };
        list.insert(context.watch(process).id, home);
        self.join_soon();
        true
    }

    pub fn remove_exited(&mut self, process: ProcessId, context: &mut Context, now: Millis) {
        let was_known =
            self.programs.remove(&process).is_some() || self.companions.remove(&process).is_some();
        self.guesses.links.remove(&process);
        self.guesses.heirs.remove(&process);
        self.posted
            .retain(|_, session| session.process != Some(process));
        let exit = self
            .registry
            .as_mut()
            .and_then(|registry| registry.remove_exited(process));
        let its_own = self
            .followers
            .iter()
            .filter(|follower| follower.sighting.process_id() == Some(process));
        let keys: Vec<SessionKey> = its_own.map(|follower| follower.key.clone()).collect();
        if was_known || !keys.is_empty() {
            self.join_soon();
        }
        for key in keys {
            self.stop_following(&key, context, now);
            context.out.push(Observation::Exited(key, exit));
        }
    }

    pub(super) fn stop_following(
        &mut self,
        key: &SessionKey,
        context: &mut Context,
        now: Millis,
    ) -> Option<Sighting> {
        let sighting = self.followers.remove(key, context, now)?;
        if let Some(log) = sighting.log.clone().filter(|_| sighting.process.is_some()) {
            self.unowned.retire(log, now);
        }
        Some(sighting)
    }

    /// Returns whether the file is a log, or part of a store, that is being followed.
    pub fn followed_file_changed(&mut self, path: &Path, now: Millis) -> bool {
        let Some(store) = self.source.store_of(path) else {
            return self.followers.file_changed(path, now);
        };
        // Any change in a store may be a new session.
        if self.is_seeking_logs || self.posted.was_any_heard_since(now - STORE_WAIT_MS) {
            self.join_at = earliest(self.join_at, Some(now + STORE_GAP_MS));
        }
        self.followers.file_changed(&store, now)
    }

    /// Returns whether the file is a log that nobody is known to write.
    pub fn other_file_changed(&mut self, path: &Path, context: &mut Context, now: Millis) -> bool {
        if !self.homes.iter().any(|home| path.starts_with(home)) {
            return false;
        }
        let change = match &mut self.registry {
            Some(registry) => registry.file_changed(path),
            None => RegistryChange::UnknownFile,
        };
        match change {
            RegistryChange::Nothing => {}
            RegistryChange::Claims => self.join_soon(),
            RegistryChange::UnknownFile => {
                let is_new_log = self.unowned.file_changed(self.source, path, now);
                if is_new_log {
                    self.join_soon();
                }
                return is_new_log;
            }
            RegistryChange::Status(process, report) => {
                self.take_status(process, report, context, now)
            }
        }
        false
    }

    /// Passes a new status straight to its session's follower, where that is safe without a join.
    fn take_status(
        &mut self,
        process: ProcessId,
        report: Option<Report>,
        context: &mut Context,
        now: Millis,
    ) {
        // With a join due, or a claim that is outdated, the status may not be of the log being
        // read.
        let is_plain = !self.is_join_due() && !self.guesses.replacements.contains_key(&process);
        let Some(follower) = self.followers.of_process(process).filter(|_| is_plain) else {
            return self.join_soon();
        };
        let key = follower.key.clone();
        let sighting = Sighting {
            report,
            ..follower.sighting.clone()
        };
        self.followers
            .sight(key, sighting, self.source, context, now);
    }

    /// For a file from before the start, which gave no event: takes it up if it ends in a wait.
    pub fn check_for_wait(&mut self, path: &Path, now: Millis) {
        let is_candidate = self.homes.iter().any(|home| path.starts_with(home))
            && !self.followers.is_following(path);
        let Some(head) = is_candidate.then(|| self.source.head(path)).flatten() else {
            return;
        };
        if !self.unowned.is_retired(&head)
            && unowned::read(self.source, &head.log, Reading::has_open_question)
        {
            self.unowned.file_changed(self.source, path, now);
            self.join_soon();
        }
    }

    /// Catches what file events have missed. `may_list_folders` is true on every few polls.
    pub fn poll_registry(&mut self, is_thorough: bool, may_list_folders: bool) {
        let has_changed = self
            .registry
            .as_mut()
            .is_some_and(|registry| registry.poll(is_thorough));
        if has_changed || is_thorough || (may_list_folders && self.is_seeking_logs) {
            self.join_soon();
        }
    }

    /// The post is about the session that is posted under `name`.
    pub fn take_post(
        &mut self,
        name: SessionName,
        process: Option<ProcessId>,
        post: Post,
        context: &mut Context,
        now: Millis,
    ) {
        if self.posted.is_late(&name, &post, now) {
            return;
        }
        let is_news = self
            .posted
            .hear(name.clone(), process, &post, !self.agent.is_other(), now);
        if is_news || self.is_join_due() || self.key_of(&name).is_none() {
            // A hook can run before the event of its agent's own file arrives.
            self.poll_registry(false, false);
            self.join(context, now);
        }
        if let Some(key) = self.key_of(&name) {
            self.followers.catch_up(&key, context, now);
            context.out.push(Observation::Posted(key, Box::new(post)));
        }
    }

    pub fn key_of(&self, name: &SessionName) -> Option<SessionKey> {
        let follower = match name {
            SessionName::Process(process) => self.followers.of_process(*process),
            SessionName::Id(_) => self.followers.get(&SessionKey {
                agent: self.agent.id,
                name: name.clone(),
            }),
        };
        follower.map(|follower| follower.key.clone())
    }

    pub fn shift(&mut self, by: Millis) {
        self.posted.shift(by);
        self.unowned.shift(by);
        for viewed_at in self.guesses.viewed_at.values_mut().flatten() {
            *viewed_at += by;
        }
        self.join_soon();
    }

    pub fn join(&mut self, context: &mut Context, now: Millis) {
        self.join_at = self.posted.forget_silent(now);
        let facts = self.gather(context, now);
        let joined = join::join(self.agent, &facts, std::mem::take(&mut self.guesses), now);
        self.guesses = joined.guesses;
        self.join_at = earliest(self.join_at, joined.due_at);
        self.pass_on_cars(&joined.sightings, context, now);
        self.follow(&joined.sightings, context, now);
    }

    /// Ends the sessions that have gone, and renames those whose process has moved on.
    fn pass_on_cars(
        &mut self,
        sightings: &BTreeMap<SessionKey, Sighting>,
        context: &mut Context,
        now: Millis,
    ) {
        let before = self
            .followers
            .iter()
            .map(|follower| (&follower.key, &follower.sighting))
            .collect();
        let succession = succession::between(&before, sightings);
        for key in succession.gone {
            let sighting = self.stop_following(&key, context, now);
            let was_unloaded = sighting
                .is_some_and(|sighting| sighting.is_process_shared && sighting.log.is_some());
            context.out.push(if was_unloaded {
                Observation::Exited(key, None)
            } else {
                Observation::Lost(key)
            });
        }
        self.followers.rename(succession.renames, context);
    }

    /// Gives each follower its new sighting, and retires the logs that they leave.
    fn follow(
        &mut self,
        sightings: &BTreeMap<SessionKey, Sighting>,
        context: &mut Context,
        now: Millis,
    ) {
        let with_process = sightings
            .values()
            .filter(|sighting| sighting.process.is_some());
        let owned: HashSet<&LogRef> = with_process
            .filter_map(|sighting| sighting.log.as_ref())
            .collect();
        self.unowned
            .remove_owned(|path| owned.contains(&LogRef::from(path.to_owned())));
        for (key, sighting) in sightings {
            let before = self.followers.get(key).map(|follower| &follower.sighting);
            if let Some(old_log) = before.and_then(|before| before.log.as_ref())
                && !owned.contains(old_log)
                && sighting.log.as_ref() != Some(old_log)
            {
                self.unowned.retire(old_log.clone(), now);
            }
            if before != Some(sighting) {
                self.followers
                    .sight(key.clone(), sighting.clone(), self.source, context, now);
            }
        }
    }
}

pub(super) fn is_same_folder(one: &Path, other: &Path, host: &dyn Host) -> bool {
    one == other
        || host
            .real_folder(one)
            .is_some_and(|real| real == other || host.real_folder(other) == Some(real))
}
