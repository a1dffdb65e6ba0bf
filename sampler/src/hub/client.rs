//! The messages that are still to be sent to one client. Writes never wait: a full socket wakes the
//! client's own task when it has room.
//!
//! A `tokio` broadcast channel in its place took 14% more CPU with ten busy sessions.

use pitlane_core::time;
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use futures_util::{Sink, SinkExt};
use pitlane_shared::{KEEP_ALIVE_MS, ServerMessage};

use pitlane_host::clock;

/// A client that falls so many deltas behind gets a fresh snapshot instead.
const MAX_BACKLOG: usize = 256;
/// A client that takes nothing for so long is dropped, so that another can connect.
const SEND_TIMEOUT: Duration = Duration::from_secs(120);

/// Takes one message of JSON at a time.
pub type Outlet = Pin<Box<dyn Sink<Arc<str>, Error = ()> + Send>>;

pub struct Client {
    /// Whether it may be sent the words of conversations.
    pub reads_words: bool,
    outlet: Outlet,
    /// Wakes the client's own task.
    waker: Waker,
    backlog: VecDeque<Arc<str>>,
    needs_snapshot: bool,
    needs_flush: bool,
    is_broken: bool,
    /// When the outlet last took a message.
    sent_at: Instant,
}

pub fn encode(message: &ServerMessage) -> Option<Arc<str>> {
    serde_json::to_string(message).ok().map(Arc::from)
}

impl Client {
    pub fn new(outlet: Outlet, now: Instant) -> Self {
        Self {
            reads_words: true,
            outlet,
            waker: Waker::noop().clone(),
            backlog: VecDeque::new(),
            needs_snapshot: true,
            needs_flush: false,
            is_broken: false,
            sent_at: now,
        }
    }

    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    /// Queues a delta and writes as much as the outlet takes. It may be called from any thread.
    pub fn offer(&mut self, delta: &Arc<str>, now: Instant) {
        if self.backlog.len() == MAX_BACKLOG {
            self.backlog = VecDeque::new();
            self.needs_snapshot = true;
        }
        if self.needs_snapshot || self.is_broken {
            return;
        }
        self.backlog.push_back(delta.clone());
        if let Poll::Ready(Err(())) = self.write_backlog(now) {
            self.is_broken = true;
            self.waker.wake_by_ref();
        }
    }

    /// Writes the backlog, then a snapshot or a keep-alive if one is due. The client's own task
    /// calls it, with its `waker`.
    ///
    /// Returns the latest time at which to call it again, or `None` if the client is to be dropped.
    pub fn attend(
        &mut self,
        waker: &Waker,
        snapshot: impl Fn() -> ServerMessage,
        now: Instant,
    ) -> Option<Instant> {
        self.waker.clone_from(waker);
        if self.is_broken {
            return None;
        }
        loop {
            match self.write_backlog(now) {
                Poll::Ready(Ok(())) => {}
                Poll::Ready(Err(())) => return None,
                Poll::Pending => return self.deadline_while_blocked(now),
            }
            let keep_alive_at = self.sent_at + time::duration(KEEP_ALIVE_MS);
            let message = if self.needs_snapshot {
                self.needs_snapshot = false;
                snapshot()
            } else if now >= keep_alive_at {
                ServerMessage::KeepAlive { now: clock::now() }
            } else {
                return Some(keep_alive_at);
            };
            self.backlog.push_back(encode(&message)?);
        }
    }

    /// When to look again at an outlet that is full, or `None` if it has been full for too long.
    fn deadline_while_blocked(&self, now: Instant) -> Option<Instant> {
        let give_up_at = self.sent_at + SEND_TIMEOUT;
        if now >= give_up_at {
            return None;
        }
        // Another thread may get the backlog written meanwhile, and keep-alives are then due again.
        let keep_alive_at = now + time::duration(KEEP_ALIVE_MS);
        Some(give_up_at.min(keep_alive_at))
    }

    /// Hands over all waiting messages before it flushes, so that they go out in one write.
    fn write_backlog(&mut self, now: Instant) -> Poll<Result<(), ()>> {
        let context = &mut Context::from_waker(&self.waker);
        loop {
            if self.needs_flush {
                ready!(self.outlet.poll_flush_unpin(context))?;
                self.needs_flush = false;
            }
            if self.backlog.is_empty() {
                return Poll::Ready(Ok(()));
            }
            while let Some(text) = self.backlog.front() {
                ready!(self.outlet.poll_ready_unpin(context))?;
                self.outlet.start_send_unpin(text.clone())?;
                self.backlog.pop_front();
                self.needs_flush = true;
                self.sent_at = now;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use pitlane_shared::Board;

    use super::*;

    #[derive(Default)]
    struct FakeSocket {
        is_full: bool,
        is_closed: bool,
        /// The type of each JSON message that was sent, or the whole text of any other.
        sent: Vec<String>,
    }

    impl FakeSocket {
        fn poll_send(&mut self, text: &str) -> Poll<Result<(), ()>> {
            if self.is_closed {
                return Poll::Ready(Err(()));
            }
            if self.is_full {
                return Poll::Pending;
            }
            let message_type = text.split('"').nth(3).unwrap_or(text);
            self.sent.push(message_type.to_owned());
            Poll::Ready(Ok(()))
        }
    }

    fn connect(now: Instant) -> (Client, Arc<Mutex<FakeSocket>>) {
        let socket = Arc::<Mutex<FakeSocket>>::default();
        let send = |socket: Arc<Mutex<FakeSocket>>, text: Arc<str>| async move {
            std::future::poll_fn(|_| socket.lock().unwrap().poll_send(&text)).await?;
            Ok(socket)
        };
        let outlet = Box::pin(futures_util::sink::unfold(socket.clone(), send));
        let mut client = Client::new(outlet, now);
        attend(&mut client, now).unwrap();
        (client, socket)
    }

    fn attend(client: &mut Client, now: Instant) -> Option<Instant> {
        let snapshot = || ServerMessage::Snapshot {
            protocol: 1,
            build: String::new(),
            seq: 0,
            now: 0,
            board: Board::default(),
        };
        client.attend(Waker::noop(), snapshot, now)
    }

    #[test]
    fn a_delta_goes_out_at_once_and_puts_off_the_keep_alive() {
        let start = Instant::now();
        let gap = time::duration(KEEP_ALIVE_MS);
        let (mut client, socket) = connect(start);
        client.offer(&"delta".into(), start + gap / 2);
        assert_eq!(socket.lock().unwrap().sent, ["snapshot", "delta"]);
        assert_eq!(attend(&mut client, start + gap), Some(start + gap * 3 / 2));
        assert_eq!(
            attend(&mut client, start + gap * 3 / 2),
            Some(start + gap * 5 / 2)
        );
        assert_eq!(
            socket.lock().unwrap().sent,
            ["snapshot", "delta", "keep_alive"]
        );
    }

    #[test]
    fn a_backlog_is_sent_whole_up_to_the_limit_and_past_it_becomes_a_snapshot() {
        let sent_after_backlog_of = |deltas: usize| {
            let now = Instant::now();
            let (mut client, socket) = connect(now);
            socket.lock().unwrap().is_full = true;
            for _ in 0..deltas {
                client.offer(&"delta".into(), now);
            }
            socket.lock().unwrap().is_full = false;
            attend(&mut client, now).unwrap();
            socket.lock().unwrap().sent.clone()
        };

        // The outlet holds one delta besides the 256 in the backlog.
        let sent = sent_after_backlog_of(257);
        assert_eq!(sent.len(), 258);
        assert_eq!(sent[257], "delta");

        for deltas in [258, 9999] {
            let sent = sent_after_backlog_of(deltas);
            assert_eq!(sent.len(), 3);
            assert_eq!(sent[2], "snapshot");
        }
    }

    #[test]
    fn a_client_that_takes_nothing_for_two_minutes_or_has_gone_is_dropped() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let (mut client, socket) = connect(start);
        socket.lock().unwrap().is_full = true;
        client.offer(&"delta".into(), at(0));
        client.offer(&"delta".into(), at(100));
        assert_eq!(attend(&mut client, at(119)), Some(at(120)));
        assert_eq!(attend(&mut client, at(120)), None);

        let (mut client, socket) = connect(start);
        socket.lock().unwrap().is_closed = true;
        client.offer(&"delta".into(), start);
        assert_eq!(attend(&mut client, start), None);
    }
}
