//! Asks the daemon which threads wait for their user. It is opt-in, because the daemon then adds
//! our name to the User-Agent of the user's model requests.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use pitlane_core::host::{Host, Stream};
use pitlane_core::source::Wake;
use pitlane_shared::RequestKind;
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use super::threads::{DaemonThread, DaemonThreads};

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

pub fn hello() -> Value {
    let client = json!({"name": "pitlane", "version": env!("CARGO_PKG_VERSION")});
    json!({"id": "hello", "method": "initialize", "params": {"clientInfo": client}})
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

/// Notes what a message says of threads, and returns the requests that it calls for.
pub fn take_in(message: &Value, threads: &mut DaemonThreads) -> Vec<Value> {
    let result = &message["result"];
    let pushed = &message["params"];
    if message["id"] == "hello" {
        let list = json!({"id": "list", "method": "thread/loaded/list", "params": {}});
        return vec![json!({"method": "initialized"}), list];
    }
    if message["id"] == "list" {
        let ids = result["data"].as_array().into_iter().flatten();
        return ids.filter_map(Value::as_str).map(read_request).collect();
    }
    note_thread(&result["thread"], threads);
    note_thread(&pushed["thread"], threads);

    let Some(id) = pushed["threadId"].as_str() else {
        return Vec::new();
    };
    let status = &pushed["status"];
    if message["method"] == "thread/closed" || status["type"] == "notLoaded" {
        threads.by_id.remove(id);
    } else if status.is_object() {
        let is_new = !threads.by_id.contains_key(id);
        threads.by_id.entry(id.to_owned()).or_default().waits_for = waits_for(status);
        // A change of status does not name the thread's parent.
        if is_new {
            return vec![read_request(id)];
        }
    }
    Vec::new()
}

fn read_request(thread: &str) -> Value {
    json!({"id": thread, "method": "thread/read", "params": {"threadId": thread}})
}

fn note_thread(thread: &Value, threads: &mut DaemonThreads) {
    if let Some(id) = thread["id"].as_str() {
        let parent = thread["parentThreadId"].as_str().map(String::from);
        threads.by_id.insert(
            id.to_owned(),
            DaemonThread {
                parent,
                waits_for: waits_for(&thread["status"]),
            },
        );
    }
}

fn waits_for(status: &Value) -> Option<RequestKind> {
    let mut flags = status["activeFlags"].as_array()?.iter();
    flags.find_map(|flag| match flag.as_str()? {
        "waitingOnApproval" => Some(RequestKind::Approval),
        "waitingOnUserInput" => Some(RequestKind::Question),
        _ => None,
    })
}
