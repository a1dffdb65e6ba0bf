//! The lines from agents' plugins, which post to a socket in the state folder. A plugin always has
//! one post open: it says what is asked, and its reply brings an instruction.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use pitlane_agents::agent::KnownAgent;
use pitlane_agents::answering::{Instruction, Report};
use pitlane_host::local_socket::{Connection, Listener};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::switchboard::{LineEnd, Switchboard};

/// Some agents give up on a post after five minutes.
const LONGEST_POST: Duration = Duration::from_secs(240);
/// A post to `/hold` does nothing for so long. It stops the clock of a hook that waits.
const HOLD: Duration = Duration::from_secs(20);
/// A line is lost when it has had no post open for so long.
const GRACE: Duration = Duration::from_secs(2);
/// The socket is put back this soon after it has been deleted.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// Further plugins wait to be accepted.
const MAX_CONNECTIONS: usize = 512;
const MAX_BODY_BYTES: usize = 8 << 20;

#[derive(Deserialize)]
struct Post {
    agent: String,
    /// Tells it from other lines of its process.
    name: String,
    /// It counts the line's posts, which can overtake each other.
    version: u64,
    report: Report,
}

struct Plugins {
    agents: Vec<&'static KnownAgent>,
    switchboard: Switchboard,
    /// By process and name. Each lives for as long as a post holds it.
    lines: Mutex<HashMap<(u32, String), Weak<PluginLine>>>,
}

struct PluginLine {
    end: LineEnd,
    latest_version: watch::Sender<u64>,
    instructions: tokio::sync::Mutex<mpsc::Receiver<Instruction>>,
}

/// Keeps a line open while a post is, and for a moment after.
struct LineGuard(Arc<PluginLine>);

impl Drop for LineGuard {
    fn drop(&mut self) {
        let line = self.0.clone();
        tokio::spawn(async move {
            tokio::time::sleep(GRACE).await;
            drop(line);
        });
    }
}

/// Removes the socket when it is no longer listened on.
struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

pub async fn listen(path: PathBuf, agents: Vec<&'static KnownAgent>, switchboard: Switchboard) {
    let file = SocketFile(path);
    let plugins = Arc::new(Plugins {
        agents,
        switchboard,
        lines: Mutex::default(),
    });
    let mut connections = JoinSet::new();
    let mut checks = tokio::time::interval(CHECK_INTERVAL);
    checks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        checks.tick().await;
        let listener = match Listener::bind(&file.0) {
            Ok(listener) => listener,
            Err(error) => {
                let problem = format!("Agents cannot be answered: {}: {error}.", file.0.display());
                plugins.switchboard.set_problem(Some(problem));
                continue;
            }
        };
        plugins.switchboard.set_problem(None);
        loop {
            tokio::select! {
                Ok(connection) = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                    connections.spawn(serve(connection, plugins.clone()));
                }
                Some(_) = connections.join_next() => {}
                _ = checks.tick() => if !file.0.exists() {
                    break;
                },
            }
        }
    }
}

async fn serve(connection: Connection, plugins: Arc<Plugins>) {
    let pid = connection.pid;
    let service = hyper::service::service_fn(|request| {
        let plugins = plugins.clone();
        async move {
            let outcome = plugins.reply_to(request, pid).await;
            Ok::<_, Infallible>(response(outcome))
        }
    });
    let stream = TokioIo::new(connection.stream);
    // A plugin that goes away in the middle of a post is the usual end.
    let _ = http1::Builder::new()
        .serve_connection(stream, service)
        .await;
}

fn response(outcome: Result<Option<Instruction>, StatusCode>) -> Response<String> {
    match outcome {
        Ok(instruction) => {
            Response::new(json!({"instructions": Vec::from_iter(instruction)}).to_string())
        }
        Err(status) => {
            let mut response = Response::new(status.to_string());
            *response.status_mut() = status;
            response
        }
    }
}

impl Plugins {
    async fn reply_to(
        &self,
        request: Request<Incoming>,
        pid: u32,
    ) -> Result<Option<Instruction>, StatusCode> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
        let body = body.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?.to_bytes();
        match head.uri.path() {
            "/hold" => {
                tokio::time::sleep(HOLD).await;
                Ok(None)
            }
            "/line" => {
                let post: Post =
                    serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
                drop(body);
                let guard = self.line(&post, pid).ok_or(StatusCode::FORBIDDEN)?;
                Ok(guard.0.take(post).await)
            }
            _ => Err(StatusCode::NOT_FOUND),
        }
    }

    /// `None` if answering is off for that agent.
    fn line(&self, post: &Post, pid: u32) -> Option<LineGuard> {
        let agent = self
            .agents
            .iter()
            .find(|agent| agent.description.id == post.agent)?;
        let key = (pid, post.name.clone());
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(line) = lines.get(&key).and_then(Weak::upgrade) {
            return Some(LineGuard(line));
        }
        let (end, instructions) = self.switchboard.open(agent, pid);
        let line = Arc::new(PluginLine {
            end,
            latest_version: watch::Sender::new(0),
            instructions: instructions.into(),
        });
        lines.retain(|_, line| line.strong_count() > 0);
        lines.insert(key, Arc::downgrade(&line));
        Some(LineGuard(line))
    }
}

impl PluginLine {
    /// Waits for an instruction, or until a later post has taken this one's place.
    async fn take(&self, post: Post) -> Option<Instruction> {
        if post.version <= *self.latest_version.borrow() {
            self.end.settle(post.report.outcomes);
            return None;
        }
        self.latest_version.send_replace(post.version);
        let mut versions = self.latest_version.subscribe();
        self.end.report(post.report);
        tokio::select! {
            biased;
            _ = versions.changed() => None,
            instruction = async { self.instructions.lock().await.recv().await } => instruction,
            () = tokio::time::sleep(LONGEST_POST) => None,
        }
    }
}
