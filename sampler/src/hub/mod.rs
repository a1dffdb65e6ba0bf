//! Holds the engine. Whoever has news steps it on their own thread, and writes the delta to the clients
//! from there, because waking another thread costs more than the step. Nothing under the lock may wait.

mod client;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::{Duration, Instant};

use pitlane_shared::{Millis, PROTOCOL, ServerMessage};
use tokio::runtime::Handle;
use tokio::sync::Notify;

use self::client::Client;
pub use self::client::Outlet;
use crate::clock::{self, JumpDetector};
use crate::engine::{Effect, Engine, Observation};
use crate::tuning;

/// The longest sleep, so that a machine's own sleep can be told from it.
const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Hub(Arc<Shared>);

struct Shared {
    core: Mutex<Core>,
    /// The threads that are waiting for the lock.
    waiting: AtomicI64,
    has_earlier_deadline: Notify,
    runtime: Handle,
}

type CarryOut = Box<dyn FnMut(Effect, &mut Engine) + Send>;

struct Core {
    engine: Engine,
    carry_out: CarryOut,
    clients: BTreeMap<u64, Client>,
    last_client: u64,
    clock: JumpDetector,
    /// The last step, and how long after it the next is due.
    stepped_at: Instant,
    patience: Duration,
    /// When the timer will look again.
    wakes_at: Instant,
    has_worked: bool,
}

impl Hub {
    /// Effects are dropped until it is started.
    pub fn new(engine: Engine) -> Self {
        let now = Instant::now();
        let core = Core {
            engine,
            carry_out: Box::new(|_, _| {}),
            clients: BTreeMap::new(),
            last_client: 0,
            clock: JumpDetector::new(),
            stepped_at: now,
            patience: HEARTBEAT,
            wakes_at: now,
            has_worked: false,
        };
        let (waiting, has_earlier_deadline) = Default::default();
        Self(Arc::new(Shared {
            core: Mutex::new(core),
            waiting,
            has_earlier_deadline,
            runtime: Handle::current(),
        }))
    }

    /// `carry_out` must neither wait nor use the hub.
    pub fn start(&self, carry_out: impl FnMut(Effect, &mut Engine) + Send + 'static) {
        self.lock().carry_out = Box::new(carry_out);
        self.0.runtime.spawn(self.clone().keep_deadlines());
    }

    /// Runs `job` on the engine, and then steps it.
    pub fn ask<T>(&self, job: impl FnOnce(&mut Engine, Millis) -> T) -> T {
        let mut core = self.lock();
        let now = core.read_clock();
        let answer = job(&mut core.engine, now);
        core.step(now);
        core.has_worked = true;
        if core.due_at() < core.wakes_at {
            core.wakes_at = core.due_at();
            self.0.has_earlier_deadline.notify_one();
        }
        answer
    }

    /// The observations take effect together.
    pub fn observe(&self, observations: Vec<Observation>) {
        if !observations.is_empty() {
            self.ask(|engine, now| {
                observations
                    .into_iter()
                    .for_each(|observation| engine.observe(observation, now))
            });
        }
    }

    /// For a thread of low priority, which the OS could set aside while it held the lock.
    pub fn observe_soon(&self, observation: Observation) {
        let hub = self.clone();
        self.0
            .runtime
            .spawn(async move { hub.observe(vec![observation]) });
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

    /// Sends a snapshot and every delta after it, until the client goes or takes nothing for too long.
    pub async fn stream_to(&self, outlet: Outlet, build: &str) {
        let seat = Seat::take(self, Client::new(outlet, Instant::now()));
        let mut timer = pin!(tokio::time::sleep(Duration::ZERO));
        std::future::poll_fn(|task| {
            loop {
                let Core {
                    engine, clients, ..
                } = &mut *self.lock();
                let snapshot = || {
                    let ((board, seq), build) = (engine.board(), build.to_owned());
                    ServerMessage::Snapshot {
                        protocol: PROTOCOL,
                        build,
                        seq,
                        now: clock::now(),
                        board,
                    }
                };
                let client = clients.get_mut(&seat.number);
                let Some(until) =
                    client.and_then(|client| client.attend(task.waker(), snapshot, Instant::now()))
                else {
                    return Poll::Ready(());
                };
                timer.as_mut().reset(until.into());
                std::task::ready!(timer.as_mut().poll(task));
            }
        })
        .await;
    }

    async fn keep_deadlines(self) {
        loop {
            let wakes_at = {
                let mut core = self.lock();
                if core.due_at() <= Instant::now() {
                    if core.patience == HEARTBEAT && std::mem::take(&mut core.has_worked) {
                        tokio::task::spawn_blocking(tuning::give_memory_back);
                    }
                    let now = core.read_clock();
                    core.step(now);
                }
                core.wakes_at = core.due_at();
                core.wakes_at
            };
            let _ =
                tokio::time::timeout_at(wakes_at.into(), self.0.has_earlier_deadline.notified())
                    .await;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Core> {
        self.0.waiting.fetch_add(1, Ordering::Relaxed);
        let core = self.0.core.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.waiting.fetch_sub(1, Ordering::Relaxed);
        core
    }
}

impl Core {
    fn due_at(&self) -> Instant {
        self.stepped_at + self.patience
    }

    fn read_clock(&mut self) -> Millis {
        let (now, jump) = self.clock.read(self.patience);
        if let Some(by) = jump {
            tracing::info!("the clock jumped by {by} ms");
            self.engine.observe(Observation::ClockJumped(by), now);
        }
        now
    }

    fn step(&mut self, now: Millis) {
        let step = self.engine.step(now);
        self.stepped_at = Instant::now();
        self.patience = step.deadline.map_or(HEARTBEAT, |deadline| {
            clock::duration(deadline - now).min(HEARTBEAT)
        });
        let delta = step.delta.filter(|_| !self.clients.is_empty());
        if let Some(text) = delta.and_then(|delta| client::encode(&ServerMessage::Delta(delta))) {
            self.clients
                .values_mut()
                .for_each(|client| client.offer(&text, self.stepped_at));
        }
        step.effects
            .into_iter()
            .for_each(|effect| (self.carry_out)(effect, &mut self.engine));
    }
}

/// A client's place, which is given up however its task ends.
struct Seat<'a> {
    hub: &'a Hub,
    number: u64,
}

impl<'a> Seat<'a> {
    fn take(hub: &'a Hub, client: Client) -> Self {
        let core = &mut *hub.lock();
        core.last_client += 1;
        core.clients.insert(core.last_client, client);
        Self {
            hub,
            number: core.last_client,
        }
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.hub.lock().clients.remove(&self.number);
    }
}
