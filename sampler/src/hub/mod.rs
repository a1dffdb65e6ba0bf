//! Holds the engine. Whoever has news steps it on their own thread, and writes the delta to the
//! clients from there, because waking another thread costs more than the step. Nothing under the
//! lock may wait.

mod client;
pub mod queue;
mod snapshots;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use pitlane_shared::{Delta, Millis, ServerMessage};
use tokio::runtime::Handle;
use tokio::sync::Notify;

use self::client::Client;
pub use self::client::{Outlet, Text};
use self::snapshots::Snapshots;
use pitlane_core::engine::{Effect, Engine};
use pitlane_core::observation::Observation;
use pitlane_core::{privacy, time};
use pitlane_host::clock::{ClockReading, JumpDetector};
use pitlane_host::tuning;

/// The longest sleep, so that a machine's own sleep can be told from it.
const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Hub(Arc<Shared>);

struct Shared {
    inner: Mutex<Inner>,
    /// The threads that are waiting for the lock.
    waiting: AtomicI64,
    has_earlier_deadline: Notify,
    runtime: Handle,
}

type CarryOut = Box<dyn FnMut(Effect) + Send>;

struct Inner {
    engine: Engine,
    carry_out: CarryOut,
    clients: BTreeMap<u64, Client>,
    last_client: u64,
    snapshots: Snapshots,
    clock: JumpDetector,
    stepped_at: Instant,
    /// How long after the last step the next is due.
    step_interval: Duration,
    /// When the timer will look again.
    wakes_at: Instant,
    /// The engine has been used since memory was last given back.
    has_worked: bool,
}

impl Hub {
    /// Effects are dropped until it is started.
    pub fn new(engine: Engine) -> Self {
        let now = Instant::now();
        let inner = Inner {
            engine,
            carry_out: Box::new(|_| {}),
            clients: BTreeMap::new(),
            last_client: 0,
            snapshots: Snapshots::default(),
            clock: JumpDetector::default(),
            stepped_at: now,
            step_interval: HEARTBEAT,
            wakes_at: now,
            has_worked: false,
        };

        Self(Arc::new(Shared {
            inner: Mutex::new(inner),
            waiting: AtomicI64::new(0),
            has_earlier_deadline: Notify::new(),
            runtime: Handle::current(),
        }))
    }

    /// `carry_out` must neither wait nor use the hub.
    pub fn start(&self, carry_out: impl FnMut(Effect) + Send + 'static) {
        self.lock().carry_out = Box::new(carry_out);
        self.0.runtime.spawn(self.clone().keep_deadlines());
    }

    /// Runs `job` on the engine, and then steps it.
    pub fn ask<T>(&self, job: impl FnOnce(&mut Engine, Millis) -> T) -> T {
        let mut inner = self.lock();
        let now = inner.read_clock();
        let answer = job(&mut inner.engine, now);
        inner.step(now);
        inner.has_worked = true;
        if inner.due_at() < inner.wakes_at {
            inner.wakes_at = inner.due_at();
            self.0.has_earlier_deadline.notify_one();
        }
        answer
    }

    /// The observations take effect together.
    pub fn observe(&self, observations: Vec<Observation>) {
        if !observations.is_empty() {
            self.ask(|engine, now| {
                for observation in observations {
                    engine.observe(observation, now);
                }
            });
        }
    }

    /// For a thread of low priority, which the OS could set aside while it held the lock.
    pub fn observe_soon(&self, observations: Vec<Observation>) {
        let hub = self.clone();
        self.0
            .runtime
            .spawn(async move { hub.observe(observations) });
    }

    pub fn queue_depths(&self) -> [(&'static str, i64); 2] {
        let deltas = self
            .lock()
            .clients
            .values()
            .map(Client::backlog)
            .max()
            .unwrap_or(0);
        [
            ("engine", self.0.waiting.load(Ordering::Relaxed)),
            ("deltas", deltas as i64),
        ]
    }

    pub fn seat(&self, outlet: Outlet, reads_words: bool) -> Seat<'_> {
        let client = Client::new(outlet, reads_words, Instant::now());
        let inner = &mut *self.lock();
        inner.last_client += 1;
        inner.clients.insert(inner.last_client, client);
        Seat {
            hub: self,
            number: inner.last_client,
        }
    }

    async fn keep_deadlines(self) {
        loop {
            let wakes_at = self.lock().step_if_due();
            let earlier_deadline = self.0.has_earlier_deadline.notified();
            let _ = tokio::time::timeout_at(wakes_at.into(), earlier_deadline).await;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.waiting.fetch_add(1, Ordering::Relaxed);
        let inner = self.0.inner.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.waiting.fetch_sub(1, Ordering::Relaxed);
        inner
    }
}

impl Inner {
    fn due_at(&self) -> Instant {
        self.stepped_at + self.step_interval
    }

    /// Returns when the timer is to look again.
    fn step_if_due(&mut self) -> Instant {
        if self.due_at() <= Instant::now() {
            let has_gone_quiet = self.has_worked && self.step_interval == HEARTBEAT;
            if has_gone_quiet {
                self.has_worked = false;
                tokio::task::spawn_blocking(tuning::give_memory_back);
            }
            let now = self.read_clock();
            self.step(now);
        }
        self.wakes_at = self.due_at();
        self.wakes_at
    }

    fn read_clock(&mut self) -> Millis {
        let ClockReading { now, jump } = self.clock.read(self.step_interval);
        if let Some(by) = jump {
            tracing::info!("the clock jumped by {by} ms");
            self.engine.observe(Observation::ClockJumped(by), now);
        }
        now
    }

    fn step(&mut self, now: Millis) {
        let step = self.engine.step(now);
        self.stepped_at = Instant::now();
        self.step_interval = step.deadline.map_or(HEARTBEAT, |deadline| {
            time::duration(deadline - now).min(HEARTBEAT)
        });
        if let Some(delta) = step.delta {
            if self.clients.values().any(|client| !client.reads_words) {
                let mut wordless = delta.clone();
                privacy::hide_words_in_delta(&mut wordless, || self.engine.questions());
                self.send(wordless, false);
            }
            self.send(delta, true);
        }
        for effect in step.effects {
            (self.carry_out)(effect);
        }
    }

    /// Returns when to attend to the client again, or `None` if it is to be dropped.
    fn attend(&mut self, number: u64, waker: &Waker, build: &str) -> Option<Instant> {
        let client = self.clients.get_mut(&number)?;
        let has_words = client.reads_words;
        let snapshot = || self.snapshots.make(number, has_words, &self.engine, build);
        let until = client.attend(waker, snapshot, Instant::now());
        for slow in self.snapshots.take_excess() {
            if let Some(client) = self.clients.get_mut(&slow) {
                client.drop_if_blocked();
            }
        }
        until
    }

    fn send(&mut self, delta: Delta, has_words: bool) {
        let has_notice = delta.notice.is_some() || !delta.changed_notices.is_empty();
        let mut clients = self
            .clients
            .values_mut()
            .filter(|client| client.reads_words == has_words)
            .peekable();
        if clients.peek().is_some()
            && let Some(text) = client::encode(&ServerMessage::Delta(delta))
        {
            for client in clients {
                client.offer(&text, has_notice, self.stepped_at);
            }
        }
    }
}

/// A client's place, which is given up however its task ends.
pub struct Seat<'a> {
    hub: &'a Hub,
    number: u64,
}

impl Seat<'_> {
    /// Sends a snapshot and every delta after it, until the client goes or takes nothing for too
    /// long.
    pub async fn stream(&self, build: &str) {
        let mut timer = pin!(tokio::time::sleep(Duration::ZERO));
        std::future::poll_fn(|task| {
            loop {
                let Some(until) = self.hub.lock().attend(self.number, task.waker(), build) else {
                    return Poll::Ready(());
                };
                timer.as_mut().reset(until.into());
                std::task::ready!(timer.as_mut().poll(task));
            }
        })
        .await;
    }

    pub fn set_hidden(&self, is_hidden: bool) {
        if let Some(client) = self.hub.lock().clients.get_mut(&self.number) {
            client.set_hidden(is_hidden);
        }
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.hub.lock().clients.remove(&self.number);
    }
}
