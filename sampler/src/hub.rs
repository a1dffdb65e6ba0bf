//! The one task that owns the engine. Everyone else sends it work, and it waits for none of them.

use std::sync::Arc;
use std::time::Duration;

use pitlane_shared::{Millis, PROTOCOL, ServerMessage};
use tokio::sync::{broadcast, mpsc, oneshot};

use crate::clock::{self, JumpDetector};
use crate::engine::{Effect, Engine, Observation};
use crate::tuning;

/// Senders wait when so much work is queued.
const INBOX: usize = 64;
/// A client that falls so many deltas behind gets a fresh snapshot instead.
const DELTA_BACKLOG: usize = 256;
/// The longest sleep, so that a machine's own sleep can be told from it.
const HEARTBEAT: Duration = Duration::from_secs(10);

type Job = Box<dyn FnOnce(&mut Engine, Millis) + Send>;

#[derive(Clone)]
pub struct Hub {
    jobs: mpsc::Sender<Job>,
    deltas: broadcast::Sender<Arc<str>>,
}

/// The receiving end of a hub, until it is run.
pub struct HubTask {
    jobs: mpsc::Receiver<Job>,
    deltas: broadcast::Sender<Arc<str>>,
}

impl Hub {
    pub fn new() -> (Self, HubTask) {
        let (jobs, inbox) = mpsc::channel(INBOX);
        let deltas = broadcast::Sender::new(DELTA_BACKLOG);
        (Self { jobs, deltas: deltas.clone() }, HubTask { jobs: inbox, deltas })
    }

    /// Runs `job` on the engine, after all that was sent before it. `None` while shutting down.
    pub async fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Engine, Millis) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.jobs.send(Box::new(|engine, now| drop(reply.send(job(engine, now))))).await.ok()?;
        answer.await.ok()
    }

    /// For threads. The observations take effect together. Returns false while shutting down.
    pub fn observe_blocking(&self, observations: Vec<Observation>) -> bool {
        let job = |engine: &mut Engine, now| {
            observations.into_iter().for_each(|observation| engine.observe(observation, now))
        };
        self.jobs.blocking_send(Box::new(job)).is_ok()
    }

    pub fn queue_depths(&self) -> [(&'static str, i64); 2] {
        [("engine", (INBOX - self.jobs.capacity()) as i64), ("deltas", self.deltas.len() as i64)]
    }

    /// A snapshot, and every delta after it.
    pub async fn subscribe(&self, build: &str) -> Option<(String, broadcast::Receiver<Arc<str>>)> {
        let (deltas, build) = (self.deltas.clone(), build.to_owned());
        let ((board, seq), now, deltas) =
            self.ask(move |engine, now| (engine.board(), now, deltas.subscribe())).await?;
        Some((
            serde_json::to_string(&ServerMessage::Snapshot { protocol: PROTOCOL, build, seq, now, board }).ok()?,
            deltas,
        ))
    }
}

impl HubTask {
    /// `carry_out` must not wait.
    pub async fn run(mut self, mut engine: Engine, mut carry_out: impl FnMut(Effect, &mut Engine)) {
        let (mut clock, mut patience, mut has_worked) = (JumpDetector::new(), HEARTBEAT, false);
        loop {
            let job = match tokio::time::timeout(patience, self.jobs.recv()).await {
                Ok(None) => return,
                received => received.ok().flatten(),
            };
            let (now, jump) = clock.read(patience);
            if let Some(by) = jump {
                tracing::info!("the clock jumped by {by} ms");
                engine.observe(Observation::ClockJumped(by), now);
            }
            match job {
                Some(job) => {
                    job(&mut engine, now);
                    has_worked = true;
                }
                None if patience == HEARTBEAT && std::mem::take(&mut has_worked) => {
                    drop(tokio::task::spawn_blocking(tuning::give_memory_back))
                }
                None => {}
            }
            let step = engine.step(now);
            if let Some(delta) = step.delta.filter(|_| self.deltas.receiver_count() > 0)
                && let Ok(text) = serde_json::to_string(&ServerMessage::Delta(delta))
            {
                let _ = self.deltas.send(text.into());
            }
            step.effects.into_iter().for_each(|effect| carry_out(effect, &mut engine));
            patience = step.deadline.map_or(HEARTBEAT, |deadline| clock::duration(deadline - now).min(HEARTBEAT));
        }
    }
}
