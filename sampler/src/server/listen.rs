//! Opens the port that the settings name.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use anyhow::{Context, anyhow};
use pitlane_host::os;
use tokio::net::{TcpListener, TcpSocket};

use crate::settings::Server;

/// How many connections the system holds until they are accepted.
const BACKLOG: u32 = 512;

pub async fn listen(settings: &Server) -> anyhow::Result<TcpListener> {
    let address = resolve(settings).await?;
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()?
    } else {
        TcpSocket::new_v6()?
    };
    socket.set_reuseaddr(os::MAY_REUSE_ADDRESS)?;
    // Accepted connections inherit this option, so a delta does not wait until the one before it
    // has been acknowledged.
    socket.set_nodelay(true)?;

    let explain = |error: io::Error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!(
            "port {} is taken by another program: stop it, or choose another with --port or \
             server.port in the settings",
            settings.port
        ),
        _ => anyhow!("cannot listen on {address}: {error}"),
    };
    socket.bind(address).map_err(explain)?;
    socket.listen(BACKLOG).map_err(explain)
}

/// Prefers an IPv4 address if the host has both kinds.
async fn resolve(settings: &Server) -> anyhow::Result<SocketAddr> {
    let host = settings.host.trim_matches(['[', ']']);
    let addresses = tokio::net::lookup_host((host, settings.port))
        .await
        .with_context(|| format!("cannot find the address of \"{host}\""))?;
    addresses
        .min_by_key(|address| address.is_ipv6())
        .with_context(|| format!("\"{host}\" has no address"))
}
