//! A running `pitlane serve`.

use std::path::Path;
use std::process::{Command, Stdio};

use pitlane_shared::{Board, Detail, History, MascotState, Notice, Session, State};
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::process::{Running, Signal};
use crate::{PATIENCE, wait_for_value, wait_to_see};

pub struct Sampler {
    pub process: Running,
    /// `127.0.0.1:PORT`
    pub address: String,
    pub token: String,
    http: ureq::Agent,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

impl Lab {
    pub fn serve(&self) -> Sampler {
        self.launch(&mut self.pitlane(&["serve", "--port", "0"]))
    }

    /// As after a restart, for a page that is still open.
    pub fn serve_on(&self, port: &str) -> Sampler {
        self.launch(&mut self.pitlane(&["serve", "--port", port]))
    }

    /// Beside any other sampler, as at a first run. It takes the same `token`.
    pub fn serve_afresh(&self, state: &Path, token: &str) -> Sampler {
        let mut serve = self.pitlane(&["serve", "--port", "0"]);
        Sampler::start(
            serve
                .env("PITLANE_STATE_DIR", state)
                .env("PITLANE_TOKEN", token),
            || token.to_owned(),
        )
    }

    /// Any command that runs a sampler.
    pub fn launch(&self, command: &mut Command) -> Sampler {
        Sampler::start(command, || self.token())
    }

    pub fn token(&self) -> String {
        self.cli(&["token"]).succeeded().trim().to_owned()
    }
}

impl Sampler {
    /// `token` is asked once it has started.
    pub fn start(command: &mut Command, token: impl FnOnce() -> String) -> Self {
        let mut process = Running::start(command.stdout(Stdio::piped()));
        let greeting = process.first_line();
        let (address, _) = greeting
            .split_once("http://")
            .and_then(|(_, rest)| rest.split_once(". "))
            .expect("the sampler did not start");
        let http = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE))
            .build()
            .new_agent();
        Self {
            process,
            address: address.to_owned(),
            token: token(),
            http,
        }
    }

    /// Ends it, and returns whether it exited cleanly.
    pub fn end(&mut self, signal: Signal) -> bool {
        if cfg!(windows) && signal == Signal::TERM {
            self.command(json!({"type": "stop"}));
        } else {
            self.process.signal(signal);
        }
        self.process.exit_code() == Some(0)
    }

    pub fn mute(&self, id: &str) {
        self.command(json!({"type": "mute", "id": id, "muted": true}));
    }

    /// Mutes a session. That is saved before it is answered, and with it all that was on the board
    /// by then.
    pub fn save_by_muting(&self, id: &str, lab: &Lab) {
        self.mute(id);
        // The answer waits for the disk only so long, which Wine can exceed.
        if cfg!(windows) {
            let is_saved = || lab.read_state("board.json").contains(r#""is_muted":true"#);
            crate::wait_for("the board to be saved", is_saved);
        }
    }

    pub fn port(&self) -> &str {
        self.address.rsplit(':').next().unwrap()
    }

    pub fn socket_url(&self) -> String {
        format!("ws://{}/ws", self.address)
    }

    /// The value of an `authorization` header with its token.
    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.token)
    }

    /// With only the headers given.
    pub fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Response {
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address));
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        let response = if body.is_empty() {
            self.http.run(request.body(()).unwrap())
        } else {
            self.http.run(request.body(body).unwrap())
        };
        let (parts, mut body) = response.unwrap().into_parts();
        Response {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: body.with_config().limit(u64::MAX).read_to_vec().unwrap(),
        }
    }

    pub fn get(&self, path: &str) -> Response {
        self.request("GET", path, &[("authorization", &self.bearer())], b"")
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Response {
        self.request(
            "POST",
            path,
            &[("authorization", &self.bearer())],
            body.as_ref(),
        )
    }

    /// Posts a hook event, and returns the mascot's state.
    #[track_caller]
    pub fn hook(&self, payload: Value) -> Value {
        let reply = self.post("/api/hooks/event", payload.to_string()).json();
        assert_eq!(reply["status"], "ok", "{reply}");
        reply["state"].clone()
    }

    #[track_caller]
    pub fn event(&self, event: &str, pid: u32) -> Value {
        self.hook(
            json!({"event": event, "timestamp": crate::timestamp(crate::now_ms()), "pid": pid}),
        )
    }

    pub fn command(&self, command: Value) -> Value {
        self.post("/api/command", command.to_string()).json()
    }

    pub fn board(&self) -> Board {
        serde_json::from_slice(&self.get("/api/state").body).unwrap()
    }

    pub fn history(&self) -> History {
        serde_json::from_slice(&self.get("/api/history").body).unwrap()
    }

    /// The names of the sessions that are done.
    pub fn done_names(&self) -> Vec<String> {
        let sessions = self.board().sessions.into_iter();
        let done = sessions.filter(Session::is_done);
        done.map(|session| session.name).collect()
    }

    pub fn detail(&self, id: &str) -> Detail {
        serde_json::from_slice(&self.get(&format!("/api/sessions/{id}")).body).unwrap()
    }

    #[track_caller]
    pub fn wait_for_board(&self, what: &str, is_so: impl Fn(&Board) -> bool) -> Board {
        wait_for_value(what, || self.board(), is_so)
    }

    #[track_caller]
    pub fn wait_for_session(&self, what: &str, is_it: impl Fn(&Session) -> bool) -> Session {
        self.wait_for_board(what, |board| board.sessions.iter().any(&is_it))
            .sessions
            .into_iter()
            .find(is_it)
            .unwrap()
    }

    #[track_caller]
    pub fn wait_for_state(&self, pid: u32, state: State) -> Session {
        self.wait_for_session(&format!("PID {pid} to be {state:?}"), |session| {
            session.pid == Some(pid) && session.state == state
        })
    }

    #[track_caller]
    pub fn wait_for_pid(&self, pid: u32) -> Session {
        self.wait_for_session(&format!("PID {pid}"), |session| session.pid == Some(pid))
    }

    #[track_caller]
    pub fn wait_for_done(&self, pid: u32) -> Session {
        self.wait_for_session(&format!("PID {pid} to be done"), |session| {
            session.pid == Some(pid) && session.is_done()
        })
    }

    /// Waits for a request whose command is known.
    #[track_caller]
    pub fn wait_for_summary(&self) {
        self.wait_for_session("a request's command", |session| {
            let mut requests = session.requests.iter();
            requests.any(|request| request.summary.is_some())
        });
    }

    /// Waits until the board's latest notice `is_it`.
    #[track_caller]
    pub fn wait_for_notice(&self, what: &str, is_it: impl Fn(&Notice) -> bool) -> Notice {
        let board = self.wait_for_board(what, |board| board.notice.as_ref().is_some_and(&is_it));
        board.notice.unwrap()
    }

    /// Alerts are handled in order, so once a test alert is through, so is any earlier one.
    pub fn flush_alerts(&self) {
        self.command(json!({"type": "test_alert"}));
    }

    #[track_caller]
    pub fn wait_for_problem(&self, words: &str) -> Board {
        self.wait_for_board(words, |board| {
            let mut problems = board.health.problems.iter();
            problems.any(|problem| problem.contains(words))
        })
    }

    #[track_caller]
    pub fn wait_for_no_problem(&self) {
        self.wait_for_board("no problem", |board| board.health.problems.is_empty());
    }

    #[track_caller]
    pub fn wait_for_sleep(&self) {
        wait_to_see(MascotState::Sleeping, || self.board().mascot.state);
    }
}
