//! What one client is owed. Writes never wait: a full socket wakes the client's own task when it has room.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use futures_util::{Sink, SinkExt};
use pitlane_shared::{KEEP_ALIVE_MS, ServerMessage};

use crate::clock;

/// A client that falls so many deltas behind gets a fresh snapshot instead.
const MAX_BACKLOG: usize = 256;
/// A client that takes nothing for so long is dropped, and gives up its place.
const SEND_LIMIT: Duration = Duration::from_secs(120);

/// Takes one message of JSON at a time.
pub type Outlet = Pin<Box<dyn Sink<Arc<str>, Error = ()> + Send>>;

pub struct Client {
    outlet: Outlet,
    task: Waker,
    backlog: VecDeque<Arc<str>>,
    needs_snapshot: bool,
    is_unflushed: bool,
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
            outlet,
            task: Waker::noop().clone(),
            backlog: VecDeque::new(),
            needs_snapshot: true,
            is_unflushed: false,
            is_broken: false,
            sent_at: now,
        }
    }

    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    /// From any thread.
    pub fn offer(&mut self, delta: &Arc<str>, now: Instant) {
        if self.backlog.len() == MAX_BACKLOG {
            (self.backlog, self.needs_snapshot) = (VecDeque::new(), true);
        }
        if !self.needs_snapshot && !self.is_broken {
            self.backlog.push_back(delta.clone());
            if let Poll::Ready(Err(())) = self.write(now) {
                self.is_broken = true;
                self.task.wake_by_ref();
            }
        }
    }

    /// From the client's own `task`. Returns when to come again at the latest, or `None` to drop the client.
    pub fn attend(
        &mut self,
        task: &Waker,
        snapshot: impl Fn() -> ServerMessage,
        now: Instant,
    ) -> Option<Instant> {
        self.task.clone_from(task);
        while !self.is_broken {
            let Poll::Ready(written) = self.write(now) else {
                // Another thread may clear the jam, and keep-alives are then due again.
                let until = (self.sent_at + SEND_LIMIT).min(now + clock::duration(KEEP_ALIVE_MS));
                return (now < until).then_some(until);
            };
            written.ok()?;
            let keep_alive_at = self.sent_at + clock::duration(KEEP_ALIVE_MS);
            let next = match std::mem::take(&mut self.needs_snapshot) {
                true => snapshot(),
                false if now >= keep_alive_at => ServerMessage::KeepAlive { now: clock::now() },
                false => return Some(keep_alive_at),
            };
            self.backlog.push_back(encode(&next)?);
        }
        None
    }

    /// Messages that are waiting go out in one write.
    fn write(&mut self, now: Instant) -> Poll<Result<(), ()>> {
        let task = &mut Context::from_waker(&self.task);
        loop {
            if self.is_unflushed {
                ready!(self.outlet.poll_flush_unpin(task))?;
                self.is_unflushed = false;
            }
            if self.backlog.is_empty() {
                return Poll::Ready(Ok(()));
            }
            while let Some(text) = self.backlog.front() {
                ready!(self.outlet.poll_ready_unpin(task))?;
                self.outlet.start_send_unpin(text.clone())?;
                self.backlog.pop_front();
                (self.is_unflushed, self.sent_at) = (true, now);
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
    struct Wire {
        is_jammed: bool,
        is_cut: bool,
        sent: Vec<String>,
    }

    fn connect(now: Instant) -> (Client, Arc<Mutex<Wire>>) {
        let wire = Arc::<Mutex<Wire>>::default();
        let send = |wire: Arc<Mutex<Wire>>, text: Arc<str>| {
            std::future::poll_fn(move |_| match &mut *wire.lock().unwrap() {
                Wire { is_cut: true, .. } => Poll::Ready(Err(())),
                Wire {
                    is_jammed: true, ..
                } => Poll::Pending,
                Wire { sent, .. } => {
                    sent.push(text.split('"').nth(3).unwrap_or(&text).to_owned());
                    Poll::Ready(Ok(wire.clone()))
                }
            })
        };
        let mut client = Client::new(
            Box::pin(futures_util::sink::unfold(wire.clone(), send)),
            now,
        );
        attend(&mut client, now).unwrap();
        (client, wire)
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
        let (start, gap) = (Instant::now(), clock::duration(KEEP_ALIVE_MS));
        let (mut client, wire) = connect(start);
        client.offer(&"delta".into(), start + gap / 2);
        assert_eq!(wire.lock().unwrap().sent, ["snapshot", "delta"]);
        assert_eq!(attend(&mut client, start + gap), Some(start + gap * 3 / 2));
        assert_eq!(
            attend(&mut client, start + gap * 3 / 2),
            Some(start + gap * 5 / 2)
        );
        assert_eq!(
            wire.lock().unwrap().sent,
            ["snapshot", "delta", "keep_alive"]
        );
    }

    #[test]
    fn a_backlog_is_sent_whole_up_to_the_limit_and_past_it_becomes_a_snapshot() {
        // One more is in the outlet.
        for (deltas, sent, last) in [
            (257, 258, "delta"),
            (258, 3, "snapshot"),
            (9999, 3, "snapshot"),
        ] {
            let now = Instant::now();
            let (mut client, wire) = connect(now);
            wire.lock().unwrap().is_jammed = true;
            (0..deltas).for_each(|_| client.offer(&"delta".into(), now));
            wire.lock().unwrap().is_jammed = false;
            attend(&mut client, now).unwrap();
            let wire = wire.lock().unwrap();
            assert_eq!(
                (wire.sent.len(), wire.sent[sent - 1].as_str()),
                (sent, last)
            );
        }
    }

    #[test]
    fn a_client_that_takes_nothing_for_two_minutes_or_has_gone_is_dropped() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let (mut client, wire) = connect(start);
        wire.lock().unwrap().is_jammed = true;
        [0, 100]
            .into_iter()
            .for_each(|seconds| client.offer(&"delta".into(), at(seconds)));
        assert_eq!(
            [attend(&mut client, at(119)), attend(&mut client, at(120))],
            [Some(at(120)), None]
        );

        let (mut client, wire) = connect(start);
        wire.lock().unwrap().is_cut = true;
        client.offer(&"delta".into(), start);
        assert_eq!(attend(&mut client, start), None);
    }
}
