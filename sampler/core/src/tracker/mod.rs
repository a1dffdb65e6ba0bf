//! The thread that looks at files and processes, and turns what it finds into observations.

#[path = "../../../host/src/file_events/mod.rs"]
mod events;
#[path = "../../../host/src/folders.rs"]
mod folders;
mod follower;
mod followers;
mod hints;
mod pairing;
mod posts;
mod roster;
mod scout;
mod strays;
mod threads;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pitlane_shared::{Health, Millis, WatchedFolder};
use tokio::sync::oneshot;

use self::events::{Events, Waker};
use self::folders::Folders;
use self::followers::Followers;
pub use self::posts::{Post, Posted};
use self::roster::Roster;
use self::scout::Scout;
use crate::agents::FileChange;
use crate::engine::{CarKey, Observation, Sighting};
use crate::hub::Hub;
use crate::paths::Paths;
use crate::process::{self, Census, Process, ProcessId};
use crate::queue::{Queue, Receiver, Sender};
use crate::settings::{Settings, SettingsFile};
use crate::{agents, clock};

/// Further exits and posts wait.
const INBOX: usize = 1024;
/// Changes that come closer together than this are taken in batches: waking up costs more than reading a line.
const GATHER: Duration = Duration::from_millis(20);
/// An agent that has written no file is found within this, plus its probation.
const CENSUS_INTERVAL: Duration = Duration::from_secs(3);
/// The census that a new log calls for comes no sooner than this after the last.
const CENSUS_GAP: Duration = Duration::from_millis(250);
/// A survey's cost grows with the number of sessions, so the gap between surveys does too.
const SURVEY_GAP_A_SESSION: Duration = Duration::from_micros(200);
const MAX_PROBLEMS: usize = 8;

enum Input {
    Exited(ProcessId),
    Post(Box<Post>, oneshot::Sender<Result<Posted, String>>),
}

/// A handle on the watching thread.
#[derive(Clone)]
pub struct Watch(Sender<Input>, Waker);

impl Watch {
    /// `looked` is told when the hub has the result of the first look round.
    pub fn start(
        paths: Paths,
        settings_file: SettingsFile,
        hub: Hub,
        looked: oneshot::Sender<()>,
    ) -> std::io::Result<Self> {
        let ((inputs, inbox), (events, waker)) = (Queue::Watch.open(INBOX), Events::new()?);
        let (watch, folders) = (Self(inputs, waker), Folders::new(events));
        let (exits, runtime) = (watch.clone(), tokio::runtime::Handle::current());
        let roster = Roster::new(move |id| {
            let exits = exits.clone();
            runtime.spawn(async move {
                process::exit::wait(id).await;
                exits.send(Input::Exited(id));
            });
        });
        let mut watcher = Watcher {
            census: Census::new(),
            settings: settings_file.current(),
            scouts: agents::ALL
                .iter()
                .map(|&adapter| Scout::new(adapter))
                .collect(),
            followers: Followers::default(),
            out: Vec::new(),
            health: None,
            census_at: None,
            next_survey: Instant::now(),
            saved_hints: Vec::new(),
            paths,
            settings_file,
            folders,
            roster,
        };
        std::thread::spawn(move || watcher.run(&inbox, &hub, looked));
        Ok(watch)
    }

    fn send(&self, input: Input) {
        let Err(input) = self.0.try_send(input) else {
            return self.1.wake();
        };
        let Self(inputs, waker) = self.clone();
        tokio::task::spawn_blocking(move || inputs.send(input).then(|| waker.wake()));
    }

    /// Returns once the engine has been sent what the post says.
    pub async fn post(&self, post: Post) -> Option<Result<Posted, String>> {
        let (reply, answer) = oneshot::channel();
        self.send(Input::Post(Box::new(post), reply));
        answer.await.ok()
    }
}

struct Watcher {
    paths: Paths,
    settings_file: SettingsFile,
    settings: Arc<Settings>,
    folders: Folders,
    census: Census,
    census_at: Option<Instant>,
    roster: Roster,
    scouts: Vec<Scout>,
    next_survey: Instant,
    followers: Followers,
    saved_hints: Vec<hints::SavedHint>,
    health: Option<Health>,
    out: Vec<Observation>,
}

impl Watcher {
    fn run(&mut self, inbox: &Receiver<Input>, hub: &Hub, looked: oneshot::Sender<()>) {
        self.set_homes();
        self.restore_hints();
        let (mut looked, mut next_poll) = (Some(looked), Instant::now());
        let (mut changed_at, mut gathers) = (Instant::now(), false);
        loop {
            let patience = self.patience(next_poll);
            let patience = if gathers {
                patience.min(GATHER.saturating_sub(changed_at.elapsed()))
            } else {
                patience
            };
            let mut changes = self.folders.events.wait(patience, gathers);
            gathers = !changes.paths.is_empty()
                && (std::mem::replace(&mut changed_at, Instant::now()).elapsed() < GATHER / 2
                    || gathers);

            let mut answers = Vec::new();
            let Some(inputs) = inbox.take(Duration::ZERO, usize::MAX) else {
                return;
            };
            for input in inputs {
                match input {
                    Input::Exited(process) => self.bury(process),
                    Input::Post(post, reply) => answers.push((reply, self.take_post(&post))),
                }
            }
            changes
                .paths
                .sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
            changes
                .paths
                .dedup_by(|one, other| one.as_os_str() == other.as_os_str());
            changes.paths.iter().for_each(|path| self.notice(path));

            let is_thorough = changes.are_incomplete || looked.is_some();
            if is_thorough || Instant::now() >= next_poll {
                self.poll(is_thorough);
                next_poll = Instant::now() + self.settings.monitor.poll_interval;
            }
            if self
                .census_at
                .is_none_or(|at| at.elapsed() >= CENSUS_INTERVAL)
            {
                self.take_census();
            }
            if Instant::now() >= self.next_survey {
                self.survey();
            }
            self.followers.read_on(looked.is_none(), &mut self.out);

            hub.observe(std::mem::take(&mut self.out));
            // Whoever has stopped waiting needs no answer.
            answers
                .into_iter()
                .for_each(|(reply, answer)| drop(reply.send(answer)));
            looked.take().map(|looked| looked.send(()));
        }
    }

    /// How long there is nothing to do.
    fn patience(&self, next_poll: Instant) -> Duration {
        let now = Instant::now();
        let survey = self.scouts.iter().filter_map(|scout| scout.due_at).min();
        let survey = survey.map(|at| {
            clock::duration(at - clock::now()).max(self.next_survey.saturating_duration_since(now))
        });
        let census = self.census_at.map_or(Duration::ZERO, |at| {
            CENSUS_INTERVAL.saturating_sub(at.elapsed())
        });
        // A census that is nearly due with a poll waits for it, and they share one wake-up.
        let poll = next_poll.saturating_duration_since(now);
        let routine = if poll < census + CENSUS_GAP {
            poll
        } else {
            census
        };
        let news = self
            .followers
            .due_at()
            .map(|at| at.saturating_duration_since(now));
        [survey, news]
            .into_iter()
            .flatten()
            .fold(routine, Duration::min)
    }

    fn set_homes(&mut self) {
        for scout in &mut self.scouts {
            scout.set_homes(self.settings.homes(scout.adapter, &self.paths.home));
        }
        self.folders.set_trees(self.scouts.iter().flat_map(|scout| {
            scout
                .homes
                .iter()
                .flat_map(|home| scout.adapter.trees(home))
        }));
    }

    fn notice(&mut self, path: &Path) {
        let store = self
            .scouts
            .iter_mut()
            .find_map(|scout| scout.notice_store(path, clock::now()));
        if self.followers.notice(store.as_deref().unwrap_or(path)) {
            return;
        }
        for file in self.folders.notice(path) {
            self.notice(&file);
        }
        for place in 0..self.scouts.len() {
            match self.scouts[place].notice(path, clock::now()) {
                FileChange::Status(process, report) => {
                    match self.followers.sighting(&CarKey::Process(process)) {
                        Some(sighting) => {
                            let sighting = Sighting {
                                report,
                                ..sighting.clone()
                            };
                            self.followers
                                .sight(CarKey::Process(process), sighting, &mut self.out);
                        }
                        None => self.scouts[place].wake(),
                    }
                }
                FileChange::UnknownFile
                    if self.census_at.is_none_or(|at| at.elapsed() >= CENSUS_GAP) =>
                {
                    self.take_census()
                }
                _ => {}
            }
        }
    }

    fn poll(&mut self, is_thorough: bool) {
        if let Some(settings) = self.settings_file.reload() {
            self.settings = settings;
            self.set_homes();
        }
        let has_changed = self.folders.poll(is_thorough);
        let is_slow_beat = has_changed
            || self
                .census_at
                .is_none_or(|at| at.elapsed() >= CENSUS_INTERVAL);
        self.scouts
            .iter_mut()
            .for_each(|scout| scout.poll(is_thorough, is_slow_beat));
        let trust = if is_thorough {
            Duration::ZERO
        } else {
            self.settings.monitor.poll_interval
        };
        self.followers.poll(
            Instant::now()
                .checked_sub(trust)
                .unwrap_or_else(Instant::now),
            &mut self.out,
        );
        self.tell_health();
    }

    fn take_census(&mut self) {
        self.census_at = Some(Instant::now());
        let pids = self.census.scan(clock::now(), |command| {
            agents::ALL
                .iter()
                .any(|adapter| adapter.is_session(command))
        });
        let mut has_adopted = false;
        for process in pids.into_iter().filter_map(Process::describe) {
            if let Some(scout) = self
                .scouts
                .iter_mut()
                .find(|scout| scout.adapter.is_session(&process.invocation()))
            {
                has_adopted |= scout.adopt(process, &self.paths.home, &mut self.roster);
            }
        }
        if has_adopted {
            self.set_homes();
            self.folders.poll(false);
            self.scouts
                .iter_mut()
                .for_each(|scout| scout.poll(true, true));
        }
    }

    fn bury(&mut self, process: ProcessId) {
        let now = clock::now();
        self.roster.remove(process);
        let exit = self
            .scouts
            .iter_mut()
            .filter_map(|scout| scout.bury(process))
            .last();
        let is_its = |_: &CarKey, sighting: &Sighting| {
            sighting
                .process
                .as_ref()
                .is_some_and(|owner| owner.id == process)
        };
        for key in self.followers.keys_where(is_its) {
            self.drop_follower(&key, now);
            self.out.push(Observation::Exited(key, exit));
        }
        self.save_hints();
    }

    fn drop_follower(&mut self, key: &CarKey, now: Millis) {
        if let Some(Sighting {
            agent,
            log: Some(log),
            process: Some(_),
            ..
        }) = self.followers.remove(key, &mut self.out)
            && let Some(scout) = self
                .scouts
                .iter_mut()
                .find(|scout| scout.adapter.agent() == agent)
        {
            scout.retire(log, now);
        }
    }

    fn survey(&mut self) {
        let now = clock::now();
        for place in 0..self.scouts.len() {
            let scout = &mut self.scouts[place];
            if scout.due_at.is_none_or(|at| at > now) {
                continue;
            }
            self.next_survey =
                Instant::now() + SURVEY_GAP_A_SESSION * self.followers.count() as u32;
            let (agent, sightings) = (scout.adapter.agent(), scout.survey(&mut self.roster, now));
            for key in self
                .followers
                .keys_where(|key, known| known.agent == agent && !sightings.contains_key(key))
            {
                let was_unloaded = self
                    .followers
                    .sighting(&key)
                    .is_some_and(|known| known.is_process_shared && known.log.is_some());
                self.drop_follower(&key, now);
                self.out.push(if was_unloaded {
                    Observation::Exited(key, None)
                } else {
                    Observation::Lost(key)
                });
            }
            for (key, sighting) in sightings {
                if let Some(left) = self.followers.sight(key, sighting, &mut self.out) {
                    self.scouts[place].retire(left, now);
                }
            }
        }
    }

    fn tell_health(&mut self) {
        let folders = self.scouts.iter().flat_map(|scout| {
            let agent = scout.adapter.agent();
            scout.homes.iter().map(move |home| WatchedFolder {
                agent,
                path: home.to_string_lossy().into_owned(),
                exists: home.is_dir(),
            })
        });
        let problems = self
            .settings_file
            .problem()
            .into_iter()
            .chain(self.folders.problems())
            .chain(self.followers.problems());
        let health = Health {
            folders: folders.collect(),
            problems: problems.take(MAX_PROBLEMS).collect(),
        };
        if self.health.as_ref() != Some(&health) {
            let known = self.health.iter().flat_map(|health| &health.problems);
            health
                .problems
                .iter()
                .filter(|problem| !known.clone().any(|other| other == *problem))
                .for_each(|problem| tracing::warn!("{problem}"));
            self.health = Some(health.clone());
            self.out.push(Observation::Health(health));
        }
    }
}
