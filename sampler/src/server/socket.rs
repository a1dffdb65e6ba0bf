//! One WebSocket client: a snapshot, then deltas.
//!
//! warp's own socket cannot send a message in pieces, so each slow client would hold a copy of its snapshot.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use pitlane_shared::{ClientMessage, SUBPROTOCOL, Visibility};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{Message, Role, WebSocketConfig};
use warp::http::{HeaderMap, HeaderValue, Request, StatusCode, header};
use warp::reply::Response;

use super::caller::Caller;
use super::context::{Context, MAX_CLIENTS};
use super::refusal::Refusal;
use super::{access, assets};
use crate::hub::{Outlet, Seat, Text};

/// This is small because clients only ever say whether their user is looking.
const MAX_MESSAGE_BYTES: usize = 4096;
/// A longer message goes out in several frames, so this is about all that a connection holds of it.
const FRAME_BYTES: usize = 16 << 10;

type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub fn upgrade(
    upgrade: Option<OnUpgrade>,
    headers: &HeaderMap,
    caller: Caller,
    context: Arc<Context>,
) -> Result<Response, Refusal> {
    let mut request = Request::new(());
    *request.headers_mut() = headers.clone();
    let (Some(upgrade), Ok(mut response)) = (
        upgrade,
        create_response_with_body(&request, Default::default),
    ) else {
        return Err(Refusal::bad_request("/ws takes only WebSocket connections"));
    };
    let Ok(permit) = context.client_permits.clone().try_acquire_owned() else {
        let message = format!("{MAX_CLIENTS} clients are connected, which is the limit");
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message));
    };
    tokio::spawn(async move {
        if let Ok(connection) = upgrade.await {
            serve(connection, &caller, &context).await;
        }
        drop(permit);
    });
    if access::subprotocols(headers).any(|offered| offered == SUBPROTOCOL) {
        let chosen = HeaderValue::from_static(SUBPROTOCOL);
        response
            .headers_mut()
            .insert(header::SEC_WEBSOCKET_PROTOCOL, chosen);
    }
    Ok(response)
}

async fn serve(connection: Upgraded, caller: &Caller, context: &Context) {
    let limits = WebSocketConfig::default()
        .read_buffer_size(MAX_MESSAGE_BYTES)
        .write_buffer_size(FRAME_BYTES)
        .max_message_size(Some(MAX_MESSAGE_BYTES))
        .max_frame_size(Some(MAX_MESSAGE_BYTES));
    let socket =
        Socket::from_raw_socket(TokioIo::new(connection), Role::Server, Some(limits)).await;
    let (outgoing, incoming) = socket.split();
    let _client_guard = context.parts.history.count_client();
    let seat = context
        .parts
        .hub
        .seat(as_outlet(outgoing), caller.reads_words());
    tokio::select! {
        () = seat.stream(assets::BUILD) => {}
        () = listen(incoming, &seat, caller, context) => {}
        () = context.keyring.until_revoked(caller) => {}
    }
}

/// Reads the client's messages until its connection ends.
async fn listen(
    mut incoming: SplitStream<Socket>,
    seat: &Seat<'_>,
    caller: &Caller,
    context: &Context,
) {
    // The user counts as looking at the dashboard for as long as this holds a guard.
    let mut _presence_guard = None;
    while let Some(Ok(message)) = incoming.next().await {
        let json = message.into_data();
        if let Ok(ClientMessage::Presence { looking }) = serde_json::from_slice(&json) {
            let counts = looking && !caller.is_read_only();
            _presence_guard = counts.then(|| context.parts.alerts.onlooker());
        } else if let Ok(Visibility { hidden }) = serde_json::from_slice(&json) {
            seat.set_hidden(hidden);
        }
    }
}

fn as_outlet(outgoing: SplitSink<Socket, Message>) -> Outlet {
    let frames = |text: Text| stream::iter(frames_of(text).map(Ok));
    Box::pin(outgoing.with_flat_map(frames).sink_map_err(drop))
}

/// The frames share the text's bytes.
fn frames_of(text: Text) -> impl Iterator<Item = Message> {
    let mut pieces = text.into_iter().flat_map(pieces_of).peekable();
    let mut kind = Data::Text;
    std::iter::from_fn(move || {
        let piece = pieces.next()?;
        let is_last = pieces.peek().is_none();
        let kind = std::mem::replace(&mut kind, Data::Continue);
        Some(Message::Frame(Frame::message(
            piece,
            OpCode::Data(kind),
            is_last,
        )))
    })
}

fn pieces_of(mut part: Bytes) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || {
        (!part.is_empty()).then(|| part.split_to(part.len().min(FRAME_BYTES)))
    })
}
