//! A WebSocket client that can be used without `async`, and a copy of the board kept by one.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use pitlane_shared::{Board, Follower, ServerMessage, Update};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use crate::PATIENCE;
use crate::sampler::Sampler;

pub struct Socket {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    runtime: Runtime,
}

impl Socket {
    /// The HTTP status, if the upgrade is refused.
    pub fn open(url: &str, headers: &[(&'static str, &str)]) -> Result<Self, u16> {
        let mut request = url.into_client_request().unwrap();
        for &(name, value) in headers {
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let unlimited = WebSocketConfig::default()
            .max_frame_size(None)
            .max_message_size(None);
        let disables_nagle = true;
        let connect =
            tokio_tungstenite::connect_async_with_config(request, Some(unlimited), disables_nagle);
        match runtime.block_on(connect) {
            Ok((stream, _)) => Ok(Self { stream, runtime }),
            Err(Error::Http(response)) => Err(response.status().as_u16()),
            Err(error) => panic!("cannot connect to {url}: {error}"),
        }
    }

    pub fn send(&mut self, text: String) {
        self.runtime
            .block_on(self.stream.send(Message::text(text)))
            .unwrap();
    }

    /// `None` if nothing comes in time.
    pub fn receive(&mut self, limit: Duration) -> Option<String> {
        let message = self
            .runtime
            .block_on(async { tokio::time::timeout(limit, self.stream.next()).await })
            .ok()?;
        let message = message.expect("the socket has closed").unwrap();
        Some(message.into_text().unwrap().to_string())
    }

    /// Whether the other end closes it, whatever it sends first.
    pub fn is_closed_in_time(&mut self) -> bool {
        let drain = async { while let Some(Ok(_)) = self.stream.next().await {} };
        self.runtime
            .block_on(async { tokio::time::timeout(PATIENCE, drain).await })
            .is_ok()
    }
}

/// It follows the stream with the same code as the dashboard.
pub struct Mirror {
    pub socket: Socket,
    pub board: Board,
    pub snapshots: u32,
    pub bytes: usize,
    follower: Follower,
}

impl Mirror {
    pub fn of(sampler: &Sampler) -> Self {
        let socket = Socket::open(
            &sampler.socket_url(),
            &[("authorization", &sampler.bearer())],
        )
        .unwrap();
        let mut mirror = Self {
            socket,
            board: Board::default(),
            snapshots: 0,
            bytes: 0,
            follower: Follower::default(),
        };
        assert!(matches!(
            mirror.step(PATIENCE),
            Some(ServerMessage::Snapshot { .. })
        ));
        mirror
    }

    /// Takes in one message.
    pub fn step(&mut self, limit: Duration) -> Option<ServerMessage> {
        let text = self.socket.receive(limit)?;
        self.bytes += text.len();
        let update = self.follower.receive(&text, &mut self.board).unwrap();
        if matches!(update, Update::Snapshot { .. }) {
            self.snapshots += 1;
        }
        Some(serde_json::from_str(&text).unwrap())
    }

    #[track_caller]
    pub fn follow_until(&mut self, what: &str, is_so: impl Fn(&Board) -> bool) {
        crate::wait_until(what, || {
            while !is_so(&self.board) && self.step(Duration::from_millis(50)).is_some() {}
            if is_so(&self.board) {
                Ok(())
            } else {
                Err(self.board.sessions.clone())
            }
        });
    }
}
