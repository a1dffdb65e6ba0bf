//! Speaks to the running sampler, for the other commands.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use futures_util::StreamExt;
use pitlane_host::clock;
use pitlane_shared::view::waiting::{self, Entry};
use pitlane_shared::{Board, Detail, Follower, Reply, Update};
use serde::Serialize;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use ureq::RequestBuilder;
use ureq::http::Response;

use crate::state::codes::{self, Grant};
use crate::state::instance::Instance;
use crate::state::paths::Paths;

/// Raising a terminal can wait on the user's permission.
const TIME_LIMIT: Duration = Duration::from_secs(15);

pub struct Client {
    pub instance: Instance,
    /// The token, or else a key.
    bearer: String,
    http: ureq::Agent,
}

impl Client {
    pub fn find(paths: &Paths) -> anyhow::Result<Self> {
        Self::find_with_time_limit(paths, TIME_LIMIT)
    }

    /// Each request is given up after `limit`.
    pub fn find_with_time_limit(paths: &Paths, limit: Duration) -> anyhow::Result<Self> {
        let instance = Instance::find(paths).context(
            "no sampler is running: start one with `pitlane` or `pitlane service start`",
        )?;
        // The token is for the sampler alone, so neither a proxy nor a redirect may see it.
        let http = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(limit));
        Ok(Self {
            bearer: instance.token.clone(),
            instance,
            http: http.build().new_agent(),
        })
    }

    /// Gains a full key, which neither side stores. It takes the right to write in the state
    /// folder.
    pub fn pair(&mut self, paths: &Paths) -> anyhow::Result<()> {
        let code = codes::make(paths, Grant::Command, clock::now())?;
        let body = json!({"code": code}).to_string();
        let reply = self.post("/api/pair", &[], body.as_bytes())?;
        let reply: Value = serde_json::from_str(&reply)?;
        self.bearer = reply["key"]
            .as_str()
            .context("the sampler gave no key")?
            .into();
        Ok(())
    }

    fn headers(&self) -> [(&'static str, String); 2] {
        // The sampler may listen on an address that it does not allow as a name.
        [
            ("host", "localhost".into()),
            ("authorization", format!("Bearer {}", self.bearer)),
        ]
    }

    fn with_headers<B>(&self, mut request: RequestBuilder<B>) -> RequestBuilder<B> {
        for (name, value) in self.headers() {
            request = request.header(name, value);
        }
        request
    }

    pub fn get(&self, path: &str) -> anyhow::Result<String> {
        let request = self.http.get(self.instance.url() + path);
        self.read(self.with_headers(request).call())
    }

    pub fn post(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> anyhow::Result<String> {
        let mut request = self.http.post(self.instance.url() + path);
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        self.read(self.with_headers(request).send(body))
    }

    fn read(&self, response: Result<Response<ureq::Body>, ureq::Error>) -> anyhow::Result<String> {
        let mut response = response
            .with_context(|| format!("the sampler at {} does not answer", self.instance.url()))?;
        let text = response
            .body_mut()
            .with_config()
            .limit(u64::MAX)
            .read_to_string()?;
        if response.status().is_success() {
            return Ok(text);
        }
        match serde_json::from_str(&text) {
            Ok(Reply::Error { message }) => bail!(message),
            _ => bail!("the sampler answered {}", response.status()),
        }
    }

    pub fn board(&self) -> anyhow::Result<Board> {
        Ok(serde_json::from_str(&self.get("/api/state")?)?)
    }

    pub fn detail(&self, id: &str) -> anyhow::Result<Detail> {
        let text = self.get(&format!("/api/sessions/{id}"))?;
        Ok(serde_json::from_str(&text)?)
    }

    /// What waits on `board`, each request with its whole command or question.
    pub fn waits(&self, board: &Board) -> Vec<Entry> {
        let complete = |entry: Entry| {
            let detail = match entry.request {
                Some(_) => self.detail(&entry.session).ok(),
                None => None,
            };
            entry.completed(&detail.unwrap_or_default())
        };
        waiting::entries(board).into_iter().map(complete).collect()
    }

    /// Sends a `Command` or an `Action`, and returns what the sampler says of it.
    pub fn command(&self, command: &impl Serialize) -> anyhow::Result<String> {
        let text = self.post("/api/command", &[], &serde_json::to_vec(command)?)?;
        let (Reply::Ok { message } | Reply::Error { message }) = serde_json::from_str(&text)?;
        Ok(message)
    }

    /// Calls `show` with the board at each change, and after each `tick` without one, until the
    /// sampler goes. Its second argument says whether the board has changed.
    pub async fn follow(
        &self,
        tick: Duration,
        mut show: impl FnMut(&Board, bool) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut request = format!("ws://{}/ws", self.instance.address).into_client_request()?;
        for (name, value) in self.headers() {
            request.headers_mut().insert(name, value.parse()?);
        }
        let (mut socket, _) =
            tokio::time::timeout(TIME_LIMIT, tokio_tungstenite::connect_async(request)).await??;
        let mut follower = Follower::default();
        let mut board = Board::default();
        let mut heard_at = Instant::now();
        while heard_at.elapsed() < pitlane_core::time::duration(Follower::SILENCE_LIMIT_MS) {
            let Ok(message) = tokio::time::timeout(tick, socket.next()).await else {
                show(&board, false)?;
                continue;
            };
            let text = match message {
                Some(Ok(Message::Text(text))) => text,
                Some(Ok(_)) => continue,
                Some(Err(_)) | None => break,
            };
            heard_at = Instant::now();
            if follower.receive(&text, &mut board)? != Update::Nothing {
                show(&board, true)?;
            }
        }
        bail!("the sampler has gone")
    }
}
