//! Reads each session's checkout when asked, and again when its branch changes. Each reading has a
//! thread of its own, so a repository that is slow holds up no other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use pitlane_core::checkout::{Checkout, CheckoutQuery};
use pitlane_core::observation::{CarId, Observation};
use pitlane_host::git::{self, Repository};
use pitlane_host::projects::Projects;

use crate::hub::Hub;

const BRANCH_INTERVAL: Duration = Duration::from_secs(2);
/// One session's readings start no closer together.
const GAP: Duration = Duration::from_millis(500);
/// So many readings run at once, not counting those that have run for longer than the gap.
const MAX_FRESH_READINGS: usize = 4;
/// A mount that never answers keeps a reading's thread for good.
const MAX_THREADS: usize = 64;

pub struct Checkouts(Sender<Message>);

enum Message {
    Asked(CarId, Option<CheckoutQuery>),
    Read(CarId, Option<Repository>),
}

struct Followed {
    query: CheckoutQuery,
    repository: Option<Repository>,
    is_due: bool,
    is_being_read: bool,
    began_at: Option<Instant>,
}

struct Scheduler {
    followed: BTreeMap<CarId, Followed>,
    /// Each reading's thread holds a clone, so its count bounds the threads.
    hub: Arc<Hub>,
    to_self: Sender<Message>,
    projects: Projects,
    branches_checked_at: Instant,
}

impl Checkouts {
    pub fn start(hub: Hub) -> Self {
        let (sender, inbox) = mpsc::channel();
        let scheduler = Scheduler {
            followed: BTreeMap::new(),
            hub: Arc::new(hub),
            to_self: sender.clone(),
            projects: Projects::default(),
            branches_checked_at: Instant::now(),
        };
        std::thread::spawn(move || scheduler.run(&inbox));
        Self(sender)
    }

    pub fn ask(&self, car: CarId, query: Option<CheckoutQuery>) {
        let _ = self.0.send(Message::Asked(car, query));
    }
}

impl Scheduler {
    fn run(mut self, inbox: &Receiver<Message>) {
        loop {
            let first = inbox.recv_timeout(self.pause()).ok();
            for message in first.into_iter().chain(inbox.try_iter()) {
                self.take(message);
            }
            if self.branches_checked_at.elapsed() >= BRANCH_INTERVAL {
                self.check_branches();
            }
            self.start_readings();
        }
    }

    fn pause(&self) -> Duration {
        if self.followed.values().any(|followed| followed.is_due) {
            GAP
        } else if self.followed.values().any(Followed::has_a_branch_to_follow) {
            BRANCH_INTERVAL.saturating_sub(self.branches_checked_at.elapsed())
        } else {
            Duration::MAX
        }
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Asked(car, None) => _ = self.followed.remove(&car),
            Message::Asked(car, Some(query)) => {
                let followed = self
                    .followed
                    .entry(car)
                    .or_insert_with(|| Followed::new(query.clone()));
                followed.query = query;
                followed.is_due = true;
            }
            Message::Read(car, repository) => {
                if let Some(followed) = self.followed.get_mut(&car) {
                    followed.repository = repository;
                    followed.is_being_read = false;
                }
            }
        }
    }

    fn check_branches(&mut self) {
        self.branches_checked_at = Instant::now();
        self.projects.collect_late_answers();
        for followed in self.followed.values_mut() {
            if followed.has_a_branch_to_follow()
                && let Some(repository) = &followed.repository
                && let Some(head) = self.projects.read(&repository.git_folder, "HEAD")
            {
                followed.is_due |= head != repository.head && !followed.is_being_read;
            }
        }
    }

    fn start_readings(&mut self) {
        let running = self
            .followed
            .values()
            .filter(|followed| followed.is_being_read && followed.is_fresh());
        let free_threads = MAX_THREADS.saturating_sub(Arc::strong_count(&self.hub));
        let room = MAX_FRESH_READINGS
            .saturating_sub(running.count())
            .min(free_threads);
        let due = self
            .followed
            .iter_mut()
            .filter(|(_, followed)| followed.may_start());
        for (&car, followed) in due.take(room) {
            followed.is_due = false;
            followed.is_being_read = true;
            followed.began_at = Some(Instant::now());
            let had_repository = followed.repository.is_some();
            let query = followed.query.clone();
            let hub = self.hub.clone();
            let scheduler = self.to_self.clone();
            std::thread::spawn(move || {
                let repository = Repository::around(&query.folder);
                match &repository {
                    Some(repository) => read(car, repository, &query, &hub),
                    // A worktree is often removed as its session ends.
                    None if had_repository && !query.is_last => {
                        hub.observe(vec![Observation::Checkout(car, None)])
                    }
                    None => {}
                }
                let _ = scheduler.send(Message::Read(car, repository));
            });
        }
    }
}

impl Followed {
    fn new(query: CheckoutQuery) -> Self {
        Self {
            query,
            repository: None,
            is_due: false,
            is_being_read: false,
            began_at: None,
        }
    }

    /// Whether its last reading began less than [`GAP`] ago.
    fn is_fresh(&self) -> bool {
        self.began_at.is_some_and(|at| at.elapsed() < GAP)
    }

    fn may_start(&self) -> bool {
        self.is_due && !self.is_being_read && !self.is_fresh()
    }

    fn has_a_branch_to_follow(&self) -> bool {
        self.repository.is_some() && !self.query.is_last
    }
}

/// The name and the branch do not wait for git.
fn read(car: CarId, repository: &Repository, query: &CheckoutQuery, hub: &Hub) {
    let report =
        |checkout: &Checkout| hub.observe(vec![Observation::Checkout(car, Some(checkout.clone()))]);
    let mut checkout = Checkout {
        root: repository.root.clone(),
        repository: repository.name.clone(),
        branch: repository.branch(),
        work: None,
    };
    if checkout.branch.is_some() {
        report(&checkout);
    }
    match git::read_work(&repository.root, query) {
        Ok((work, branch)) => {
            checkout.branch = checkout.branch.or(branch);
            checkout.work = Some(Ok(work));
        }
        Err(error) => checkout.work = Some(Err(format!("{error:#}"))),
    }
    report(&checkout);
}
