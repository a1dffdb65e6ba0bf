//! One WebSocket client: a snapshot, then deltas.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use pitlane_shared::{ClientMessage, KEEP_ALIVE_MS, SUBPROTOCOL, ServerMessage};
use tokio::sync::broadcast::error::RecvError;
use warp::http::{HeaderMap, HeaderValue, StatusCode, header};
use warp::reply::{Reply, Response};
use warp::ws::{Message, WebSocket, Ws};

use super::{Context, Refusal, access, assets};
use crate::clock;

pub const MAX_CLIENTS: usize = 256;
/// Clients only ever say whether their user is looking.
const MAX_MESSAGE_BYTES: usize = 4096;
/// A client that takes nothing for so long is dropped, and gives up its place.
const SEND_LIMIT: Duration = Duration::from_secs(120);

pub fn upgrade(ws: Ws, headers: &HeaderMap, context: Arc<Context>) -> Result<Response, Refusal> {
    let place = context.clients.clone().try_acquire_owned();
    let place = place.map_err(|_| {
        Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("{MAX_CLIENTS} clients are connected, which is the limit"))
    })?;
    let ws = ws.max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES);
    let serve = |socket: WebSocket| async move {
        let (outgoing, incoming) = socket.split();
        // A task of its own, or each delta would also try a read, and that clears a large buffer.
        let mut hearing = tokio::spawn(hear(incoming, context.clone()));
        tokio::select! {
            _ = tell(outgoing, &context) => hearing.abort(),
            _ = &mut hearing => {}
        }
        drop(place);
    };
    let mut response = ws.on_upgrade(serve).into_response();
    if access::subprotocols(headers).any(|offered| offered == SUBPROTOCOL) {
        response.headers_mut().insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(SUBPROTOCOL));
    }
    Ok(response)
}

async fn hear(mut incoming: SplitStream<WebSocket>, context: Arc<Context>) {
    let mut _onlooker = None;
    while let Some(Ok(message)) = incoming.next().await {
        if let Ok(ClientMessage::Presence { looking }) = serde_json::from_slice(message.as_bytes()) {
            _onlooker = looking.then(|| context.desk.onlooker());
        }
    }
}

async fn tell(mut outgoing: SplitSink<WebSocket, Message>, context: &Context) -> Option<()> {
    let (mut text, mut deltas) = context.hub.subscribe(assets::BUILD).await?;
    loop {
        // Deltas that are waiting go out in one write.
        let (message, is_last) = (Message::text(text), deltas.is_empty());
        let send = async { if is_last { outgoing.send(message).await } else { outgoing.feed(message).await } };
        tokio::time::timeout(SEND_LIMIT, send).await.ok()?.ok()?;
        text = match tokio::time::timeout(clock::duration(KEEP_ALIVE_MS), deltas.recv()).await {
            Ok(Ok(delta)) => delta.to_string(),
            Ok(Err(RecvError::Lagged(_))) => {
                let snapshot;
                (snapshot, deltas) = context.hub.subscribe(assets::BUILD).await?;
                snapshot
            }
            Ok(Err(RecvError::Closed)) => return None,
            Err(_) => serde_json::to_string(&ServerMessage::KeepAlive { now: clock::now() }).ok()?,
        };
    }
}
