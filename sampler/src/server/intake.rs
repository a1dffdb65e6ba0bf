//! The limits on what is posted.

use std::pin::pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use pitlane_shared::Millis;
use warp::Buf;
use warp::http::{HeaderMap, StatusCode};

use super::Refusal;
use super::access::header_text;

/// Hook payloads carry whole tool outputs, and files that were read or written.
pub const MAX_BODY_BYTES: usize = 32 << 20;
const BODY_TIME: Duration = Duration::from_secs(10);
/// Further posts wait, which bounds the memory that bodies take.
pub const BODIES_AT_ONCE: usize = 4;
const POSTS_A_SECOND: Millis = 500;
const BURST: Millis = 2000;

/// A token bucket, kept as the time at which it will be full again.
#[derive(Default)]
pub struct PostBudget {
    full_at: Millis,
}

impl PostBudget {
    pub fn admit(&mut self, now: Millis) -> Result<(), Refusal> {
        let (cost, capacity) = (1000 / POSTS_A_SECOND, BURST * 1000 / POSTS_A_SECOND);
        self.full_at = self.full_at.clamp(now, now + capacity);
        if self.full_at + cost > now + capacity {
            return Err(Refusal(
                StatusCode::TOO_MANY_REQUESTS,
                format!("more than {POSTS_A_SECOND} posts a second, which is the limit"),
            ));
        }
        self.full_at += cost;
        Ok(())
    }
}

/// Counts as it reads, because a chunked body states no length.
pub async fn read_body(
    headers: &HeaderMap,
    body: impl Stream<Item = Result<impl Buf, warp::Error>>,
) -> Result<Vec<u8>, Refusal> {
    let too_large = || {
        Refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!(
                "the body is larger than {} MiB, which is the limit",
                MAX_BODY_BYTES >> 20
            ),
        )
    };
    if header_text(headers, "content-length").and_then(|length| length.parse::<usize>().ok())
        > Some(MAX_BODY_BYTES)
    {
        return Err(too_large());
    }
    let read = async {
        let (mut body, mut bytes) = (pin!(body), Vec::new());
        while let Some(chunk) = body.next().await {
            let mut chunk =
                chunk.map_err(|error| Refusal::bad(format!("the body broke off: {error}")))?;
            if bytes.len() + chunk.remaining() > MAX_BODY_BYTES {
                return Err(too_large());
            }
            bytes.extend_from_slice(&chunk.copy_to_bytes(chunk.remaining()));
        }
        Ok(bytes)
    };
    let too_slow = |_| {
        Refusal(
            StatusCode::REQUEST_TIMEOUT,
            format!("the body took more than {} seconds", BODY_TIME.as_secs()),
        )
    };
    tokio::time::timeout(BODY_TIME, read)
        .await
        .map_err(too_slow)?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_admitted_and_a_flood_is_held_to_the_rate() {
        let mut limit = PostBudget::default();
        let mut admitted = |now| (0..5000).filter(|_| limit.admit(now).is_ok()).count();
        assert_eq!(
            [admitted(10_000), admitted(11_000), admitted(99_000)],
            [2000, 500, 2000]
        );
    }
}
