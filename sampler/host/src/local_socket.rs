//! Sockets that are files, for which the OS says who is at the other end. Windows has none.

use std::io;
use std::path::Path;

use tokio::io::{AsyncRead, AsyncWrite};

/// The longest path that a socket can have on both Linux and macOS.
pub const MAX_PATH_BYTES: usize = 103;
pub const IS_SUPPORTED: bool = cfg!(unix);

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// A connection to a process of this user's.
pub struct Connection {
    pub stream: Box<dyn Duplex>,
    pub pid: u32,
}

#[cfg(unix)]
pub struct Listener(tokio::net::UnixListener);

#[cfg(not(unix))]
pub enum Listener {}

#[cfg(unix)]
impl Listener {
    /// It takes the place of any socket that a killed process has left at `path`.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let _ = std::fs::remove_file(path);
        tokio::net::UnixListener::bind(path).map(Self)
    }

    pub async fn accept(&self) -> io::Result<Connection> {
        let (stream, _) = self.0.accept().await?;
        Connection::checked(stream)
    }
}

#[cfg(not(unix))]
impl Listener {
    pub fn bind(_path: &Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn accept(&self) -> io::Result<Connection> {
        match *self {}
    }
}

#[cfg(unix)]
impl Connection {
    pub async fn open(path: &Path) -> io::Result<Self> {
        // A link can lead to a path that is short enough for a socket when its own is not.
        Self::checked(tokio::net::UnixStream::connect(path.canonicalize()?).await?)
    }

    fn checked(stream: tokio::net::UnixStream) -> io::Result<Self> {
        let peer = stream.peer_cred()?;
        let is_own = peer.uid() == rustix::process::getuid().as_raw();
        let pid = peer.pid().filter(|_| is_own);
        Ok(Self {
            stream: Box::new(stream),
            pid: pid.ok_or(io::ErrorKind::PermissionDenied)?.unsigned_abs(),
        })
    }
}

#[cfg(not(unix))]
impl Connection {
    pub async fn open(_path: &Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
