//! What other threads hand to the watching thread.

use std::path::PathBuf;

use pitlane_core::process::ProcessId;
use pitlane_host::file_events::Waker;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::hub::queue::Sender;

pub enum Input {
    Exited(ProcessId),
    /// The error in the answer is the sender's fault, and says why.
    Post(HookPost, oneshot::Sender<Result<Posted, String>>),
    RegistryChanged,
    /// Files that changed shortly before the sampler started.
    RecentFiles(Vec<PathBuf>),
}

/// A post's body, with what its headers say of its sender.
pub struct HookPost {
    pub body: Vec<u8>,
    pub agent: Option<String>,
    pub pid: Option<u32>,
}

pub enum Posted {
    Taken,
    ProcessGone(u32),
}

#[derive(Clone)]
pub struct Inputs {
    pub sender: Sender<Input>,
    pub waker: Waker,
    pub runtime: Handle,
}

impl Inputs {
    /// It never waits, and nothing is dropped.
    pub fn send(&self, input: Input) {
        match self.sender.try_send(input) {
            Ok(()) => self.waker.wake(),
            Err(input) => {
                let inputs = self.clone();
                self.runtime.spawn_blocking(move || {
                    inputs.sender.send(input);
                    inputs.waker.wake();
                });
            }
        }
    }
}
