//! The messages that are still to be sent to one client. Writes never wait: a full socket wakes the
//! client's own task when it has room.
//!
//! A `tokio` broadcast channel in its place takes 14% more CPU with ten busy sessions.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{Sink, SinkExt};
use pitlane_core::time;
use pitlane_host::clock;
use pitlane_shared::{KEEP_ALIVE_MS, ServerMessage};

/// A client that falls so many deltas behind gets a fresh snapshot instead.
const MAX_BACKLOG: usize = 256;
/// A client that takes nothing for so long is dropped, so that another can connect.
const SEND_TIMEOUT: Duration = Duration::from_secs(120);
/// A client that is hidden is sent its deltas this often, unless one gives a notice.
const HIDDEN_INTERVAL: Duration = Duration::from_secs(2);

/// One message of JSON, in parts that clients share.
pub type Text = Vec<Bytes>;
pub type Outlet = Pin<Box<dyn Sink<Text, Error = ()> + Send>>;

pub struct Client {
    /// Whether it may be sent the words of conversations.
    pub reads_words: bool,
    outlet: Outlet,
    /// Wakes the client's own task.
    waker: Waker,
    backlog: VecDeque<Text>,
    is_hidden: bool,
    needs_snapshot: bool,
    needs_flush: bool,
    is_broken: bool,
    /// When the outlet last took a message.
    sent_at: Instant,
}

pub fn encode(message: &ServerMessage) -> Option<Text> {
    Some(vec![serde_json::to_vec(message).ok()?.into()])
}

impl Client {
    pub fn new(outlet: Outlet, reads_words: bool, now: Instant) -> Self {
        Self {
            reads_words,
            outlet,
            waker: Waker::noop().clone(),
            backlog: VecDeque::new(),
            is_hidden: false,
            needs_snapshot: true,
            needs_flush: false,
            is_broken: false,
            sent_at: now,
        }
    }

    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    pub fn set_hidden(&mut self, is_hidden: bool) {
        self.is_hidden = is_hidden;
        self.waker.wake_by_ref();
    }

    pub fn drop_if_blocked(&mut self) {
        self.is_broken |= self.write_backlog(Instant::now()).is_pending();
        self.waker.wake_by_ref();
    }

    /// Queues a delta and writes as much as the outlet takes. It may be called from any thread.
    pub fn offer(&mut self, delta: &Text, is_urgent: bool, now: Instant) {
        if self.backlog.len() == MAX_BACKLOG {
            self.backlog = VecDeque::new();
            self.needs_snapshot = true;
        }
        if self.needs_snapshot || self.is_broken {
            return;
        }
        self.backlog.push_back(delta.clone());
        if self.is_hidden && !is_urgent && self.backlog.len() < MAX_BACKLOG / 2 {
            return;
        }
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
        mut snapshot: impl FnMut() -> Option<Text>,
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
                encode(&ServerMessage::KeepAlive { now: clock::now() })
            } else if self.is_hidden {
                return Some(now + HIDDEN_INTERVAL);
            } else {
                return Some(keep_alive_at);
            };
            self.backlog.push_back(message?);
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
    use std::sync::{Arc, Mutex};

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
        let send = |socket: Arc<Mutex<FakeSocket>>, text: Text| async move {
            let text = String::from_utf8(text.concat()).unwrap();
            std::future::poll_fn(|_| socket.lock().unwrap().poll_send(&text)).await?;
            Ok(socket)
        };
        let outlet = Box::pin(futures_util::sink::unfold(socket.clone(), send));
        let mut client = Client::new(outlet, true, now);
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
        client.attend(Waker::noop(), || encode(&snapshot()), now)
    }

    #[test]
    fn a_delta_goes_out_at_once_and_puts_off_the_keep_alive() {
        let start = Instant::now();
        let gap = time::duration(KEEP_ALIVE_MS);
        let (mut client, socket) = connect(start);
        client.offer(&vec!["delta".into()], false, start + gap / 2);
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
    fn a_hidden_client_gets_its_deltas_together_or_with_a_notice() {
        let now = Instant::now();
        let (mut client, socket) = connect(now);
        let count = || socket.lock().unwrap().sent.len() - 1;
        client.set_hidden(true);
        client.offer(&vec!["delta".into()], false, now);
        assert_eq!(count(), 0);
        client.offer(&vec!["notice".into()], true, now);
        client.offer(&vec!["delta".into()], false, now);
        assert_eq!(count(), 2);
        assert_eq!(attend(&mut client, now), Some(now + HIDDEN_INTERVAL));
        assert_eq!(count(), 3);
    }

    #[test]
    fn a_backlog_is_sent_whole_up_to_the_limit_and_past_it_becomes_a_snapshot() {
        let sent_after_backlog_of = |deltas: usize| {
            let now = Instant::now();
            let (mut client, socket) = connect(now);
            socket.lock().unwrap().is_full = true;
            for _ in 0..deltas {
                client.offer(&vec!["delta".into()], false, now);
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
        client.offer(&vec!["delta".into()], false, at(0));
        client.offer(&vec!["delta".into()], false, at(100));
        assert_eq!(attend(&mut client, at(119)), Some(at(120)));
        assert_eq!(attend(&mut client, at(120)), None);

        let (mut client, socket) = connect(start);
        socket.lock().unwrap().is_closed = true;
        client.offer(&vec!["delta".into()], false, start);
        assert_eq!(attend(&mut client, start), None);
    }
}
