//! Asks the daemon which threads wait for their user. It is opt-in, because the daemon then adds
//! our name to the User-Agent of the user's model requests.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use pitlane_core::host::{Host, Stream};
use pitlane_core::source::Wake;
use serde_json::Value;
use tungstenite::{Message, WebSocket};

use super::protocol::{hello, take_in};
use super::threads::DaemonThreads;

pub const SOCKET: &str = "app-server-control/app-server-control.sock";
/// The time between two tries to connect. A quiet connection notices this soon that it is no
/// longer wanted.
const RETRY: Duration = Duration::from_secs(2);

/// A handle on the thread that listens to one home's daemon. Dropping it ends that thread.
pub struct Daemon {
    threads: Arc<Mutex<DaemonThreads>>,
}

impl Daemon {
    pub fn follow(home: &Path, host: &'static dyn Host, wake: Wake) -> Self {
        let threads = Arc::default();
        let listener = Listener {
            socket: home.join(SOCKET),
            host,
            wake,
            published: Arc::downgrade(&threads),
        };
        std::thread::spawn(move || listener.run());
        Self { threads }
    }

    /// It is empty while no daemon answers.
    pub fn threads(&self) -> DaemonThreads {
        self.threads
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

struct Listener {
    socket: PathBuf,
    host: &'static dyn Host,
    wake: Wake,
    published: Weak<Mutex<DaemonThreads>>,
}

type Socket = WebSocket<Box<dyn Stream>>;

impl Listener {
    fn run(&self) {
        while self.is_wanted() {
            if let Err(error) = self.listen() {
                tracing::debug!("no word from {}: {error}", self.socket.display());
            }
            self.publish(&DaemonThreads::default());
            std::thread::sleep(RETRY);
        }
    }

    fn is_wanted(&self) -> bool {
        self.published.strong_count() > 0
    }

    fn listen(&self) -> anyhow::Result<()> {
        let stream = self.host.connect(&self.socket, RETRY)?;
        let (mut socket, _) = tungstenite::client("ws://localhost/", stream)
            .map_err(|error| anyhow::anyhow!("{error}"))?;
        send(&mut socket, &hello())?;

        let mut threads = DaemonThreads::default();
        while self.is_wanted() {
            if let Some(message) = receive(&mut socket)? {
                for request in take_in(&message, &mut threads) {
                    send(&mut socket, &request)?;
                }
                self.publish(&threads);
            }
        }
        Ok(())
    }

    fn publish(&self, threads: &DaemonThreads) {
        let Some(published) = self.published.upgrade() else {
            return;
        };
        let mut published = published.lock().unwrap_or_else(PoisonError::into_inner);
        if *published != *threads {
            published.clone_from(threads);
            drop(published);
            (self.wake)();
        }
    }
}

fn send(socket: &mut Socket, message: &Value) -> tungstenite::Result<()> {
    socket.send(Message::text(message.to_string()))
}

/// `None` if nothing came in time, or what came is not JSON.
fn receive(socket: &mut Socket) -> tungstenite::Result<Option<Value>> {
    match socket.read() {
        Ok(message) => Ok(serde_json::from_slice(&message.into_data()).ok()),
        Err(tungstenite::Error::Io(error))
            if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
