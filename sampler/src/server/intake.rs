//! The limits on what is posted.

use std::pin::pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use pitlane_shared::Millis;
use tokio::sync::{Semaphore, SemaphorePermit};
use warp::Buf;
use warp::http::{HeaderMap, StatusCode};

use super::access::header_text;
use super::refusal::Refusal;

/// This is large because hook payloads carry whole tool outputs, and files that were read or
/// written.
pub const MAX_BODY_BYTES: usize = 32 << 20;
/// For a post that needs no token. A larger one gets 413.
const MAX_SMALL_BODY_BYTES: usize = 4 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// So much of each body is read without asking, so that no post can hold up a small one.
const FREE_BYTES: usize = 64 << 10;
/// All bodies together may take this much more, and one of them as much as it needs.
const SHARED_BYTES: usize = 64 << 20;

/// A token bucket, kept as the time at which it will be full again.
pub struct Budget {
    noun: &'static str,
    each_second: Millis,
    /// How many are admitted at once after a quiet time.
    in_a_burst: Millis,
    full_at: Millis,
}

impl Budget {
    pub const POSTS: Self = Self {
        noun: "posts",
        each_second: 500,
        in_a_burst: 2000,
        full_at: 0,
    };
    pub const WRONG_CODES: Self = Self {
        noun: "wrong code",
        each_second: 1,
        in_a_burst: 10,
        full_at: 0,
    };

    pub fn admit(&mut self, now: Millis) -> Result<(), Refusal> {
        let latest_full_at = now + self.in_a_burst * self.cost_ms();
        self.full_at = self.full_at.clamp(now, latest_full_at);
        if self.full_at + self.cost_ms() > latest_full_at {
            let message = format!(
                "more than {} {} a second, which is the limit",
                self.each_second, self.noun
            );
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message));
        }
        self.full_at += self.cost_ms();
        Ok(())
    }

    /// Takes back the last admission.
    pub fn refund(&mut self) {
        self.full_at -= self.cost_ms();
    }

    /// How long the bucket takes to gain what one admission costs.
    fn cost_ms(&self) -> Millis {
        1000 / self.each_second
    }
}

/// Bounds the memory that bodies take. It counts the bytes that have come, so a post that stalls
/// holds only what it has sent.
pub struct BodyMemory {
    shared_bytes: Semaphore,
    /// Its holder may go past the shared bytes. Without that, large bodies could all wait for each other.
    overflow: Semaphore,
}

impl Default for BodyMemory {
    fn default() -> Self {
        Self {
            shared_bytes: Semaphore::new(SHARED_BYTES),
            overflow: Semaphore::new(1),
        }
    }
}

pub struct Body<'a> {
    pub bytes: Vec<u8>,
    pub memory: HeldMemory<'a>,
}

/// It is given back when this is dropped.
#[derive(Default)]
pub struct HeldMemory<'a> {
    shared_bytes: Option<SemaphorePermit<'a>>,
    overflow: Option<SemaphorePermit<'a>>,
}

impl<'a> HeldMemory<'a> {
    async fn grow(&mut self, bytes: usize, memory: &'a BodyMemory) {
        if self.overflow.is_some() {
            return;
        }
        let count = u32::try_from(bytes).unwrap_or(u32::MAX);
        match (
            memory.shared_bytes.try_acquire_many(count),
            &mut self.shared_bytes,
        ) {
            (Ok(more), Some(held)) => held.merge(more),
            (Ok(first), None) => self.shared_bytes = Some(first),
            (Err(_), _) => self.overflow = memory.overflow.acquire().await.ok(),
        }
    }
}

/// Reads a whole body, unless it is too large or too slow.
pub async fn read_body<'a>(
    headers: &HeaderMap,
    body: impl Stream<Item = Result<impl Buf, warp::Error>>,
    memory: &'a BodyMemory,
) -> Result<Body<'a>, Refusal> {
    if stated_length(headers).is_some_and(|length| length > MAX_BODY_BYTES) {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, read_chunks(body, memory)).await {
        Ok(result) => result,
        Err(_) => Err(too_slow()),
    }
}

/// For a post that needs no token, and so may take no memory from those that do.
pub async fn read_small_body(
    headers: &HeaderMap,
    body: impl Stream<Item = Result<impl Buf, warp::Error>>,
) -> Result<Vec<u8>, Refusal> {
    if stated_length(headers).is_none_or(|length| length > MAX_SMALL_BODY_BYTES)
        || headers.contains_key("transfer-encoding")
    {
        let message = "the body must state its length, and 4 KiB is the limit";
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(read_body(headers, body, &BodyMemory::default())
        .await?
        .bytes)
}

fn stated_length(headers: &HeaderMap) -> Option<usize> {
    header_text(headers, "content-length")?.parse().ok()
}

/// Counts as it reads, because a chunked body states no length.
async fn read_chunks<'a>(
    body: impl Stream<Item = Result<impl Buf, warp::Error>>,
    memory: &'a BodyMemory,
) -> Result<Body<'a>, Refusal> {
    let mut body = pin!(body);
    let mut bytes = Vec::new();
    let mut held = HeldMemory::default();
    while let Some(chunk) = body.next().await {
        let mut chunk =
            chunk.map_err(|error| Refusal::bad_request(format!("the body broke off: {error}")))?;
        let length = chunk.remaining();
        if bytes.len() + length > MAX_BODY_BYTES {
            return Err(too_large());
        }
        let chunk = chunk.copy_to_bytes(length);
        if bytes.len() + length > FREE_BYTES {
            held.grow(length, memory).await;
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Body {
        bytes,
        memory: held,
    })
}

fn too_large() -> Refusal {
    let message = format!(
        "the body is larger than {} MiB, which is the limit",
        MAX_BODY_BYTES >> 20
    );
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}

fn too_slow() -> Refusal {
    let message = format!("the body took more than {} seconds", BODY_TIMEOUT.as_secs());
    Refusal::new(StatusCode::REQUEST_TIMEOUT, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_admitted_and_a_flood_is_held_to_the_rate() {
        let mut budget = Budget::POSTS;
        let mut admitted_at = |now| (0..5000).filter(|_| budget.admit(now).is_ok()).count();
        assert_eq!(admitted_at(10_000), 2000);
        assert_eq!(admitted_at(11_000), 500);
        assert_eq!(admitted_at(99_000), 2000);
    }
}
