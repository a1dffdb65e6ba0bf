//! HTTP and the WebSocket.

mod access;
mod assets;
mod commands;
mod connections;
mod intake;
mod metrics;
mod routes;
mod socket;

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};

use anyhow::{Context as _, anyhow};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{Notify, Semaphore};
use warp::http::StatusCode;

pub use self::commands::run as run_command;
pub use self::intake::MAX_BODY_BYTES;
pub use self::routes::{AGENT_HEADER, PID_HEADER, serve};
use crate::alerts::{Alerts, Preferences};
use crate::history::HistoryHandle;
use crate::hub::Hub;
use crate::settings::{LiveSettings, Server};
use crate::watch::Watch;

pub struct Context {
    hub: Hub,
    /// A demo watches nothing.
    watch: Option<Watch>,
    alerts: Alerts,
    history: HistoryHandle,
    preferences: Preferences,
    settings: LiveSettings,
    token: String,
    tickets: access::Tickets,
    clients: Arc<Semaphore>,
    bodies: Semaphore,
    /// Reports on history are made one at a time.
    reports: Semaphore,
    posts: Mutex<intake::PostBudget>,
    /// Told when a client asks the sampler to stop.
    pub stop: Notify,
}

/// Why a request was not carried out.
#[derive(Debug)]
pub struct Refusal(StatusCode, pub String);

impl Refusal {
    fn bad(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }

    fn unavailable(error: anyhow::Error) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}"))
    }

    fn stopping() -> Self {
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            "the sampler is stopping".into(),
        )
    }
}

/// Runs work that waits for the disk on another thread.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| Refusal::stopping())?
        .map_err(Refusal::unavailable)
}

impl Context {
    pub fn new(
        hub: Hub,
        watch: Option<Watch>,
        alerts: Alerts,
        history: HistoryHandle,
        preferences: Preferences,
        settings: LiveSettings,
        token: String,
    ) -> Self {
        let (clients, bodies) = (
            Arc::new(Semaphore::new(socket::MAX_CLIENTS)),
            Semaphore::new(intake::BODIES_AT_ONCE),
        );
        Self {
            hub,
            watch,
            alerts,
            history,
            preferences,
            settings,
            token,
            clients,
            bodies,
            tickets: access::Tickets::default(),
            reports: Semaphore::new(1),
            posts: Mutex::default(),
            stop: Notify::new(),
        }
    }
}

pub async fn listen(settings: &Server) -> anyhow::Result<TcpListener> {
    let (host, port) = (settings.host.trim_matches(['[', ']']), settings.port);
    let addresses = tokio::net::lookup_host((host, port))
        .await
        .with_context(|| format!("cannot find the address of \"{host}\""))?;
    let address = addresses
        .min_by_key(|address| address.is_ipv6())
        .with_context(|| format!("\"{host}\" has no address"))?;
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    // On Windows the same option would let another program take the port from under us.
    socket.set_reuseaddr(cfg!(unix))?;
    // Accepted connections inherit it, and a delta does not wait for the last one's acknowledgement.
    socket.set_nodelay(true)?;
    socket.bind(address).and_then(|()| socket.listen(512)).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            anyhow!("port {port} is taken by another program: stop it, or choose another with --port or server.port in the settings")
        }
        _ => anyhow!("cannot listen on {address}: {error}"),
    })
}
