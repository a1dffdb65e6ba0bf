//! Starts the watching thread, and speaks to it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use pitlane_agents::all;
use pitlane_host::System;
use pitlane_host::file_events::Events;
use pitlane_host::folders::Folders;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::input::{HookPost, Input, Inputs, Posted};
use super::thread::{BusySince, Start, WatchingThread};
use crate::hub::Hub;
use crate::hub::queue::Queue;

/// Further exits and posts wait.
const MAX_WAITING_INPUTS: usize = 1024;
/// One round of looking takes milliseconds. After this long, something does not answer.
const STUCK_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Watcher {
    inputs: Inputs,
    busy_since: Arc<BusySince>,
}

/// The machine, set to read the variables that the agents need. It lives as long as the program.
pub fn system() -> &'static System {
    Box::leak(Box::new(System::new(all::variables())))
}

impl Watcher {
    /// `on_first_look` is called when the engine has the result of the first look round.
    pub fn start(
        start: Start,
        system: &'static System,
        hub: Hub,
        on_first_look: impl FnOnce() + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, inbox) = Queue::Watch.open(MAX_WAITING_INPUTS);
        let (events, waker) = Events::new()?;
        let watcher = Self {
            inputs: Inputs {
                sender,
                waker,
                runtime: Handle::current(),
            },
            busy_since: Arc::default(),
        };
        let Self { inputs, busy_since } = watcher.clone();
        std::thread::spawn(move || {
            WatchingThread::new(start, system, Folders::new(events), inputs, hub).run(
                &inbox,
                &busy_since,
                on_first_look,
            );
        });
        Ok(watcher)
    }

    /// Returns once the engine has been sent what the post says. `None` if the sampler is stopping.
    pub async fn post(&self, post: HookPost) -> Option<Result<Posted, String>> {
        let (reply, answer) = oneshot::channel();
        self.inputs.send(Input::Post(post, reply));
        answer.await.ok()
    }

    /// Says so if the thread is stuck, since the board then stands still.
    pub fn problem(&self) -> Option<String> {
        let is_stuck = self.busy_since.get()?.elapsed() >= STUCK_AFTER;
        is_stuck
            .then(|| "The board is out of date: an agent's folder or log does not answer.".into())
    }
}
