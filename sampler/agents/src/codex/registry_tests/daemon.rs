//! The test itself plays the daemon, on a real socket.

use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use pitlane_host::System;
use tungstenite::{Message, WebSocket};

use super::*;

/// Only a failing test waits so long.
const PATIENCE: Duration = Duration::from_secs(30);

/// A home with the threads `ONE` and `OTHER`, whose locks this process holds.
struct Scene {
    home: Home,
    listener: UnixListener,
    registry: WriterLocks,
    wakes: Receiver<()>,
    _locks: [fs::File; 2],
}

struct Connection(WebSocket<UnixStream>);

impl Scene {
    fn new(may_ask_daemon: bool) -> Self {
        let home = Home::new();
        home.name_daemon(std::process::id());
        let locks = [ONE, OTHER].map(|thread| {
            home.rollout(thread, 25, None);
            let file = fs::File::open(home.lock_file(thread)).unwrap();
            file.lock().unwrap();
            file
        });
        let folder = home.path().join("app-server-control");
        fs::create_dir(&folder).unwrap();
        let listener = UnixListener::bind(folder.join("app-server-control.sock")).unwrap();
        listener.set_nonblocking(true).unwrap();

        let (waker, wakes) = mpsc::channel();
        let host = Box::leak(Box::new(System::new(std::iter::empty())));
        let wake = move || waker.send(()).unwrap_or_default();
        let mut registry = WriterLocks::new(host, Arc::new(wake));
        registry.configure(&[home.path()], may_ask_daemon);
        Self {
            home,
            listener,
            registry,
            wakes,
            _locks: locks,
        }
    }

    /// Takes a client through the handshake, and tells it of `ONE` with these flags and of
    /// `OTHER` with none.
    fn accept(&self, flags: &[&str]) -> Connection {
        let deadline = Instant::now() + PATIENCE;
        let stream = loop {
            if let Ok((stream, _)) = self.listener.accept() {
                break stream;
            }
            assert!(Instant::now() < deadline, "nobody connected");
            std::thread::sleep(Duration::from_millis(5));
        };
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut connection = Connection(tungstenite::accept(stream).unwrap());
        let greeting = connection.answer("initialize", json!({}));
        assert_eq!(greeting["clientInfo"]["name"], "pitlane");
        assert_eq!(connection.receive()["method"], "initialized");
        connection.answer("thread/loaded/list", json!({"data": [ONE, OTHER]}));
        connection.describe(ONE, None, flags);
        connection.describe(OTHER, None, &[]);
        connection
    }

    /// Those of `ONE` and `OTHER`.
    fn statuses(&mut self) -> [Option<Status>; 2] {
        self.registry.poll(false);
        let claims = self.registry.claims();
        [ONE, OTHER].map(|thread| {
            let mut claims = claims.iter();
            let claim = claims.find(|claim| claim.session_id.as_deref() == Some(thread));
            claim.unwrap().report.map(|report| report.status)
        })
    }

    /// It looks again only when the registry asks to be polled.
    #[track_caller]
    fn wait_for(&mut self, expected: [Option<Status>; 2]) {
        loop {
            let seen = self.statuses();
            if seen == expected {
                return;
            }
            let is_woken = self.wakes.recv_timeout(PATIENCE).is_ok();
            assert!(is_woken, "expected {expected:?}, last saw {seen:?}");
        }
    }
}

impl Connection {
    fn receive(&mut self) -> Value {
        serde_json::from_slice(&self.0.read().unwrap().into_data()).unwrap()
    }

    fn send(&mut self, message: Value) {
        self.0.send(Message::text(message.to_string())).unwrap();
    }

    /// Answers the next request, which must be of `method`. Returns its parameters.
    fn answer(&mut self, method: &str, result: Value) -> Value {
        let request = self.receive();
        assert_eq!(request["method"], method);
        self.send(json!({"id": request["id"], "result": result}));
        request["params"].clone()
    }

    fn describe(&mut self, id: &str, parent: Option<&str>, flags: &[&str]) {
        let thread = json!({"id": id, "parentThreadId": parent, "status": active(flags)});
        let asked = self.answer("thread/read", json!({"thread": thread}));
        assert_eq!(asked["threadId"], id);
    }

    fn push_status(&mut self, id: &str, flags: &[&str]) {
        let change = json!({"threadId": id, "status": active(flags)});
        self.send(json!({"method": "thread/status/changed", "params": change}));
    }
}

fn active(flags: &[&str]) -> Value {
    json!({"type": "active", "activeFlags": flags})
}

#[test]
fn a_thread_waits_for_as_long_as_the_daemon_says_so() {
    let mut scene = Scene::new(true);
    let mut daemon = scene.accept(&["waitingOnApproval"]);
    scene.wait_for([WAITING, NOT_WAITING]);
    daemon.0.send(Message::text("not JSON")).unwrap();
    daemon.push_status(OTHER, &["waitingOnUserInput"]);
    let asking = Some(Status::Waiting(RequestKind::Question));
    scene.wait_for([WAITING, asking]);
    daemon.push_status(ONE, &[]);
    scene.wait_for([NOT_WAITING, asking]);
}

#[test]
fn a_child_thread_s_wait_shows_on_its_root_until_the_child_is_closed() {
    let mut scene = Scene::new(true);
    let mut daemon = scene.accept(&[]);
    scene.wait_for([NOT_WAITING, NOT_WAITING]);
    daemon.push_status(CHILD, &["waitingOnApproval"]);
    daemon.describe(CHILD, Some(OTHER), &["waitingOnApproval"]);
    scene.wait_for([NOT_WAITING, WAITING]);
    daemon.send(json!({"method": "thread/closed", "params": {"threadId": CHILD}}));
    scene.wait_for([NOT_WAITING, NOT_WAITING]);
}

#[test]
fn what_a_daemon_said_goes_with_it_and_the_next_one_is_asked_afresh() {
    let mut scene = Scene::new(true);
    let daemon = scene.accept(&["waitingOnApproval"]);
    scene.wait_for([WAITING, NOT_WAITING]);
    drop(daemon);
    scene.wait_for([None, None]);
    let _next = scene.accept(&[]);
    scene.wait_for([NOT_WAITING, NOT_WAITING]);
}

#[test]
fn the_daemon_is_asked_only_while_the_user_allows_it() {
    let mut forbidden = Scene::new(false);
    assert_eq!(forbidden.statuses(), [None, None]);
    let mut allowed = Scene::new(true);
    let mut daemon = allowed.accept(&["waitingOnApproval"]);
    allowed.wait_for([WAITING, NOT_WAITING]);

    allowed.registry.configure(&[allowed.home.path()], false);
    assert_eq!(allowed.statuses(), [None, None]);
    let ending = daemon.0.read();
    let has_hung_up = matches!(
        ending,
        Ok(Message::Close(_)) | Err(tungstenite::Error::Protocol(_))
    );
    assert!(has_hung_up, "{ending:?}");
    // It has had all the time of the other's conversation to connect.
    assert!(forbidden.listener.accept().is_err());
}
