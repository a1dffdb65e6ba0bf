//! The watching thread. It waits for file events, exits and posts, hands them to the tracker, and
//! hands what the tracker makes of them to the engine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pitlane_agents::all;
use pitlane_agents::kit::files;
use pitlane_core::host::Host;
use pitlane_core::observation::Observation;
use pitlane_core::process::Invocation;
use pitlane_core::session::KnownSession;
use pitlane_core::source::Wake;
use pitlane_core::tracker::Tracker;
use pitlane_core::{text, time};
use pitlane_host::System;
use pitlane_host::clock::{self, JumpDetector};
use pitlane_host::file_events::Changes;
use pitlane_host::folders::Folders;
use pitlane_host::missing::MissingFolders;
use pitlane_host::process::{self, ProcessScanner};
use pitlane_shared::{Health, Millis};

use super::batches::Batches;
use super::health;
use super::input::{HookPost, Input, Inputs, Posted};
use crate::hub::Hub;
use crate::hub::queue::Receiver;
use crate::settings::{Settings, SettingsFile};
use crate::state::tracked_file::TrackedFile;

/// All processes are scanned this often, which finds an agent that has written no file.
const SCAN_INTERVAL: Duration = Duration::from_secs(3);
/// The scan that a new log calls for comes no sooner than this after the last.
const SCAN_GAP: Duration = Duration::from_millis(250);
/// A round can take this much longer than planned before the clock is thought to have jumped.
const LONGEST_ROUND: Duration = Duration::from_secs(10);

/// What the thread starts from.
pub struct Start {
    pub user_home: PathBuf,
    pub settings_file: SettingsFile,
    /// `None` if nothing is to be kept.
    pub tracked_file: Option<TrackedFile>,
    pub known_sessions: Vec<KnownSession>,
}

/// When the thread last stopped waiting. It is `None` while it waits.
#[derive(Default)]
pub struct BusySince(Mutex<Option<Instant>>);

impl BusySince {
    pub fn get(&self) -> Option<Instant> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, since: Option<Instant>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = since;
    }
}

pub struct WatchingThread {
    start: Start,
    system: &'static System,
    hub: Hub,
    inputs: Inputs,
    settings: Arc<Settings>,
    tracker: Tracker,
    folders: Folders,
    /// The folders of agents that are not installed.
    missing_homes: MissingFolders,
    followed_folders: BTreeSet<PathBuf>,
    scanner: ProcessScanner,
    scanned_at: Instant,
    next_poll: Instant,
    batches: Batches,
    health: Option<Health>,
    /// The thread's own, which go to the engine with the tracker's.
    observations: Vec<Observation>,
}

impl WatchingThread {
    pub fn new(
        start: Start,
        system: &'static System,
        folders: Folders,
        inputs: Inputs,
        hub: Hub,
    ) -> Self {
        let wake_inputs = inputs.clone();
        let wake: Wake = Arc::new(move || wake_inputs.send(Input::RegistryChanged));
        let agents = all::sources();
        let now = Instant::now();
        Self {
            settings: start.settings_file.current(),
            tracker: Tracker::new(&agents, system, start.user_home.clone(), &wake),
            start,
            system,
            hub,
            inputs,
            folders,
            missing_homes: MissingFolders::default(),
            followed_folders: BTreeSet::new(),
            scanner: ProcessScanner::default(),
            scanned_at: now,
            next_poll: now,
            batches: Batches::new(now),
            health: None,
            observations: Vec::new(),
        }
    }

    pub fn run(
        mut self,
        inbox: &Receiver<Input>,
        busy_since: &BusySince,
        on_first_look: impl FnOnce(),
    ) {
        busy_since.set(Some(Instant::now()));
        let mut clock = JumpDetector::default();
        self.first_look();
        on_first_look();
        self.find_recent_files();
        loop {
            let timeout = self.time_until_due();
            busy_since.set(None);
            let changes = self.wait_for_changes(timeout);
            busy_since.set(Some(Instant::now()));
            let reading = clock.read(timeout + LONGEST_ROUND);
            if let Some(by) = reading.jump {
                self.tracker.clock_jumped(by, reading.now);
            }
            let Some(inputs) = inbox.take(Duration::ZERO, usize::MAX) else {
                return;
            };
            self.round(changes, inputs, reading.now);
        }
    }

    fn first_look(&mut self) {
        self.configure();
        let posts = self
            .start
            .tracked_file
            .as_mut()
            .map(TrackedFile::load)
            .unwrap_or_default();
        let known_sessions = std::mem::take(&mut self.start.known_sessions);
        self.tracker.restore(posts, known_sessions, clock::now());
        self.watch_homes();
        self.poll(true, clock::now());
        self.scan_processes();
        self.tracker.advance(false, clock::now());
        self.observations.push(Observation::FirstLookDone);
        self.report();
    }

    fn round(&mut self, changes: Changes, inputs: Vec<Input>, now: Millis) {
        // Files come first: what an agent wrote before it ran a hook must be known before that
        // hook.
        for path in &changes.paths {
            self.file_changed(path, now);
        }
        let has_inputs = !inputs.is_empty();
        let mut answers = Vec::new();
        for input in inputs {
            match input {
                Input::Exited(process) => self.tracker.remove_exited(process, now),
                Input::Post(post, reply) => answers.push((reply, self.take_post(&post, now))),
                Input::RegistryChanged => self.tracker.poll_registries(false, true),
                Input::RecentFiles(paths) => {
                    for path in paths {
                        self.tracker.check_for_wait(&path, now);
                    }
                }
            }
        }
        if changes.are_incomplete || Instant::now() >= self.next_poll {
            self.poll(changes.are_incomplete, now);
        }
        if self.scanned_at.elapsed() >= SCAN_INTERVAL {
            self.scan_processes();
        }
        self.tracker.advance(true, now);
        self.report();

        if has_inputs && let Some(file) = &mut self.start.tracked_file {
            file.save_if_changed(self.tracker.saved_posts());
        }
        for (reply, answer) in answers {
            // Whoever has stopped waiting needs no answer.
            let _ = reply.send(answer);
        }
    }

    fn time_until_due(&self) -> Duration {
        let until_scan = SCAN_INTERVAL.saturating_sub(self.scanned_at.elapsed());
        let until_poll = self.next_poll.saturating_duration_since(Instant::now());
        // A scan that is nearly due with a poll waits for it, and they share one wake-up.
        let mut timeout = if until_poll < until_scan + SCAN_GAP {
            until_poll
        } else {
            until_scan
        };
        if let Some(due_at) = self.tracker.due_at() {
            timeout = timeout.min(time::duration(due_at - clock::now()));
        }
        timeout
    }

    /// Each changed path is given once.
    fn wait_for_changes(&mut self, timeout: Duration) -> Changes {
        let (heed, limit) = self.batches.plan(Instant::now());
        let mut changes = self.folders.events.wait(timeout.min(limit), heed);
        self.batches.note(&changes, Instant::now());
        // Comparing whole texts is much faster than comparing paths part by part.
        changes
            .paths
            .sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
        changes
            .paths
            .dedup_by(|one, other| one.as_os_str() == other.as_os_str());
        changes
    }

    fn report(&mut self) {
        for process in self.tracker.take_new_processes() {
            let inputs = self.inputs.clone();
            self.inputs.runtime.spawn(async move {
                process::exit::wait(process).await;
                inputs.send(Input::Exited(process));
            });
        }
        let mut observations = self.tracker.take_observations();
        let needs_a_watch = |observation: &Observation| match observation {
            Observation::Sighted(_, session) => !session.agent.watched_with_log.is_empty(),
            _ => false,
        };
        if observations.iter().any(needs_a_watch) {
            self.watch_followed_folders();
        }
        observations.append(&mut self.observations);
        self.hub.observe(observations);
    }

    fn configure(&mut self) {
        for agent in all::descriptions() {
            let homes = self.settings.homes(agent, &self.start.user_home);
            self.tracker
                .configure(agent.id, homes, self.settings.may_ask_daemon(agent));
        }
        self.tracker
            .keep_excerpts(!self.settings.hides_excerpts, clock::now());
    }

    fn watched_folders(&self) -> Vec<(PathBuf, usize)> {
        self.tracker
            .homes()
            .filter(|(_, home)| !self.missing_homes.contains(home))
            .flat_map(|(agent, home)| agent.watched_folders(home))
            .collect()
    }

    /// Returns whether an agent's folder has come or gone.
    fn watch_homes(&mut self) -> bool {
        let homes = self.tracker.homes().map(|(_, home)| home);
        let has_changed = self.missing_homes.look_for(homes);
        let of_sessions = self.followed_folders.iter().cloned();
        let mut trees = self.watched_folders();
        trees.extend(of_sessions.map(|folder| (folder, 0)));
        self.folders.set_trees(trees.into_iter());
        let mut unhurried = Vec::new();
        for (agent, home) in self.tracker.homes() {
            unhurried.extend(agent.unhurried.iter().map(|name| home.join(name)));
        }
        self.folders.events.set_unhurried(unhurried);
        has_changed
    }

    fn watch_followed_folders(&mut self) {
        let followed = self.tracker.followed_folders();
        if followed != self.followed_folders {
            self.followed_folders = followed;
            self.watch_homes();
            self.folders.poll(false);
        }
    }

    fn file_changed(&mut self, path: &Path, now: Millis) {
        if self.tracker.followed_file_changed(path, now) {
            return;
        }
        for file in self.folders.notice(path) {
            self.file_changed(&file, now);
        }
        let needs_a_writer = self.tracker.other_file_changed(path, now);
        if needs_a_writer && self.scanned_at.elapsed() >= SCAN_GAP {
            self.scan_processes();
        }
    }

    /// Catches what file events have missed. With `is_thorough`, nothing remembered is trusted.
    fn poll(&mut self, is_thorough: bool, now: Millis) {
        let has_new_settings = self.reload_settings();
        let has_new_home = self.missing_homes.may_have_come() && self.watch_homes();
        self.watch_followed_folders();
        let has_folder_changed = self.folders.poll(is_thorough);
        let is_scan_due = self.scanned_at.elapsed() >= SCAN_INTERVAL;
        self.tracker.poll_registries(
            is_thorough || has_new_home,
            has_new_settings || has_folder_changed || is_scan_due,
        );

        let interval = self.settings.monitor.poll_interval;
        let trusted_since = if is_thorough {
            now
        } else {
            now - time::span(interval)
        };
        self.tracker.poll_logs(trusted_since, now);
        self.folders.events.follow(self.tracker.followed_files());
        if self.system.collect_late_answers() {
            self.tracker.reread_projects(now);
        }
        self.check_health();
        self.next_poll = Instant::now() + interval;
    }

    /// Returns whether they have changed.
    fn reload_settings(&mut self) -> bool {
        let Some(settings) = self.start.settings_file.reload() else {
            return false;
        };
        self.settings = settings;
        self.configure();
        self.watch_homes();
        true
    }

    fn check_health(&mut self) {
        let health = health::check(
            &self.tracker,
            &self.folders,
            &self.missing_homes,
            &self.start.settings_file,
            self.system,
        );
        if self.health.as_ref() != Some(&health) {
            health::log_new_problems(&health, self.health.as_ref());
            self.health = Some(health.clone());
            self.observations.push(Observation::Health(health));
        }
    }

    fn scan_processes(&mut self) {
        self.scanned_at = Instant::now();
        let is_an_agent =
            |command: &Invocation| all::descriptions().any(|agent| (agent.role)(command).is_some());
        let mut has_adopted = false;
        for pid in self.scanner.scan(clock::now(), is_an_agent) {
            if let Some(process) = self.system.describe(pid) {
                has_adopted |= self.tracker.adopt(process);
            }
        }
        // A process can bring a folder of its own.
        if has_adopted {
            self.watch_homes();
            self.folders.poll(false);
            self.tracker.poll_registries(true, true);
        }
    }

    /// A log that ends in a wait will not change again by itself, so no file event would lead to
    /// it. The search has a thread of its own, because there may be thousands of files.
    fn find_recent_files(&self) {
        let folders = self.watched_folders();
        let inputs = self.inputs.clone();
        let since = clock::now() - Tracker::SILENCE_MS;
        std::thread::spawn(move || {
            let all_files = folders
                .iter()
                .flat_map(|(folder, depth)| files::walk(folder, *depth));
            let recent =
                all_files.filter(|file| files::modified_at(file).is_some_and(|at| at >= since));
            inputs.send(Input::RecentFiles(recent.collect()));
        });
    }

    fn take_post(&mut self, post: &HookPost, now: Millis) -> Result<Posted, String> {
        let body = text::decode(&post.body);
        let payload = all::read_post(&body, post.agent.as_deref())?;
        let sender = all::sender_of(&payload, post.pid);
        let Some(addressee) = self.tracker.addressee(sender) else {
            // A wrong name is refused whether or not its process lives.
            all::translate(&payload, all::by_id(sender.likely_agent).description)?;
            return Ok(Posted::ProcessGone(sender.pid.unwrap_or_default()));
        };
        let translated = all::translate(&payload, addressee.agent)?;
        self.tracker.take_post(addressee, translated, now)?;
        Ok(Posted::Taken)
    }
}
