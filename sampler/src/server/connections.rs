//! Accepts connections, and bounds how many there are. Connecting takes no token, so no connection
//! may be able to lock others out.

use std::collections::VecDeque;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use warp::Filter;
use warp::reply::Response;

use super::caller::Ends;

/// When there are more, the oldest is closed. One that has become a WebSocket no longer counts.
const MAX_CONNECTIONS: usize = 256;
/// This leaves room for the cookies of every other program on `localhost`.
const MAX_HEAD_BYTES: usize = 408 << 10;
/// Without a pause the loop would spin: with no descriptor left, accepting fails again at once.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub async fn accept<Routes>(listener: TcpListener, routes: impl Fn(Ends) -> Routes)
where
    Routes: Filter<Extract = (Response,), Error = warp::Rejection> + Clone + Send + Sync + 'static,
{
    let mut open: VecDeque<JoinHandle<_>> = VecDeque::new();
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        let Ok(own) = stream.local_addr() else {
            continue;
        };
        let ends = Ends {
            peer: peer.ip(),
            own: own.ip(),
        };
        open.retain(|connection| !connection.is_finished());
        if open.len() == MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
        let service = TowerToHyperService::new(warp::service(routes(ends)));
        let connection = http1::Builder::new()
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        open.push_back(tokio::spawn(connection.with_upgrades()));
    }
}
