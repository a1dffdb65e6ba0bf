//! One WebSocket client: a snapshot, then deltas.

use std::sync::Arc;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use pitlane_shared::{ClientMessage, SUBPROTOCOL};
use warp::http::{HeaderMap, HeaderValue, StatusCode, header};
use warp::reply::{Reply, Response};
use warp::ws::{Message, WebSocket, Ws};

use super::caller::Caller;
use super::context::{Context, MAX_CLIENTS};
use super::refusal::Refusal;
use super::{access, assets};
use crate::hub::Outlet;

/// This is small because clients only ever say whether their user is looking.
const MAX_MESSAGE_BYTES: usize = 4096;

pub fn upgrade(
    ws: Ws,
    headers: &HeaderMap,
    caller: Caller,
    context: Arc<Context>,
) -> Result<Response, Refusal> {
    let Ok(permit) = context.client_permits.clone().try_acquire_owned() else {
        let message = format!("{MAX_CLIENTS} clients are connected, which is the limit");
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message));
    };
    let ws = ws
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES);
    let serve = |socket: WebSocket| async move {
        let (outgoing, incoming) = socket.split();
        tokio::select! {
            () = context.parts.hub.stream_to(as_outlet(outgoing), assets::BUILD, caller.reads_words()) => {}
            () = track_presence(incoming, &caller, &context) => {}
            () = context.keyring.until_revoked(&caller) => {}
        }
        drop(permit);
    };
    let mut response = ws.on_upgrade(serve).into_response();
    if access::subprotocols(headers).any(|offered| offered == SUBPROTOCOL) {
        response.headers_mut().insert(
            header::SEC_WEBSOCKET_PROTOCOL,
            HeaderValue::from_static(SUBPROTOCOL),
        );
    }
    Ok(response)
}

/// Reads the client's messages until its connection ends.
async fn track_presence(mut incoming: SplitStream<WebSocket>, caller: &Caller, context: &Context) {
    // The user counts as looking at the dashboard for as long as this holds a guard.
    let mut _presence_guard = None;
    while let Some(Ok(message)) = incoming.next().await {
        let message = serde_json::from_slice(message.as_bytes());
        if let Ok(ClientMessage::Presence { looking }) = message {
            let counts = looking && !caller.is_read_only();
            _presence_guard = counts.then(|| context.parts.alerts.onlooker());
        }
    }
}

fn as_outlet(outgoing: SplitSink<WebSocket, Message>) -> Outlet {
    let as_message = |text: Arc<str>| {
        let message = Message::text(&*text);
        std::future::ready(Ok::<_, warp::Error>(message))
    };
    Box::pin(outgoing.with(as_message).sink_map_err(drop))
}
