//! One WebSocket client: a snapshot, then deltas.

use std::sync::Arc;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use pitlane_shared::{ClientMessage, SUBPROTOCOL};
use warp::http::{HeaderMap, HeaderValue, StatusCode, header};
use warp::reply::{Reply, Response};
use warp::ws::{Message, WebSocket, Ws};

use super::{Context, Refusal, access, assets};
use crate::hub::Outlet;

pub const MAX_CLIENTS: usize = 256;
/// Clients only ever say whether their user is looking.
const MAX_MESSAGE_BYTES: usize = 4096;

pub fn upgrade(ws: Ws, headers: &HeaderMap, context: Arc<Context>) -> Result<Response, Refusal> {
    let place = context.clients.clone().try_acquire_owned();
    let place = place.map_err(|_| {
        Refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("{MAX_CLIENTS} clients are connected, which is the limit"),
        )
    })?;
    let ws = ws
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES);
    let serve = |socket: WebSocket| async move {
        let (outgoing, incoming) = socket.split();
        tokio::select! {
            () = context.hub.stream_to(outlet(outgoing), assets::BUILD) => {}
            () = hear(incoming, &context) => {}
        }
        drop(place);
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

async fn hear(mut incoming: SplitStream<WebSocket>, context: &Context) {
    let mut _onlooker = None;
    while let Some(Ok(message)) = incoming.next().await {
        if let Ok(ClientMessage::Presence { looking }) = serde_json::from_slice(message.as_bytes())
        {
            _onlooker = looking.then(|| context.alerts.onlooker());
        }
    }
}

fn outlet(outgoing: SplitSink<WebSocket, Message>) -> Outlet {
    let as_message =
        |text: Arc<str>| std::future::ready(Ok::<_, warp::Error>(Message::text(&*text)));
    Box::pin(outgoing.with(as_message).sink_map_err(drop))
}
