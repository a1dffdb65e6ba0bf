//! One connection to the broker, from signing in until it fails.
//!
//! Each starts by reading the broker's whole board and sending ours whole, so nothing that was
//! missed in between stays missed.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, bail};
use async_nats::jetstream::consumer::push::{OrderedConfig, OrderedError};
use async_nats::jetstream::stream::Stream;
use async_nats::{Client, Event, jetstream};
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use pitlane_core::privacy;
use pitlane_core::time;
use pitlane_host::clock;
use pitlane_shared::Millis;
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;

use super::broker;
use super::message::{Body, Message};
use super::outbox::Scope;
use super::peers::BEAT_MS;
use super::state::Relay;

const TICK: Duration = Duration::from_secs(1);
const TICKS_BETWEEN_BEATS: u64 = BEAT_MS.unsigned_abs() / 1000;
/// Every session is sent again after this many beats, well before the broker would forget it.
const BEATS_BETWEEN_RESENDS: u64 = 75;
/// Up to this many messages that have already arrived go to the engine together with the first.
const MAX_BATCH: usize = 256;

type Delivery = Result<jetstream::Message, OrderedError>;
type Inbox = BoxStream<'static, Delivery>;

/// Connects, and exchanges boards until something fails.
pub async fn run(relay: &mut Relay) -> anyhow::Result<Infallible> {
    let (event_sender, events) = mpsc::channel(8);
    let settings = &relay.settings;
    let client = broker::connect(settings, &relay.host, &relay.user_home, event_sender).await?;
    let mut stream = broker::stream(settings, &client).await?;
    send(relay, &client, Scope::Everything).await?;
    client.flush().await?;
    let broker_lead = measure_broker_lead(&mut stream).await?;
    let inbox = if settings.publish_only {
        futures_util::stream::pending().boxed()
    } else {
        subscribe(&stream, &client).await?
    };

    relay.failure = None;
    let connection = Connection {
        is_caught_up: relay.settings.publish_only,
        relay,
        client,
        broker_lead,
        ticks: 0,
    };
    connection.exchange(inbox, events).await
}

struct Connection<'a> {
    relay: &'a mut Relay,
    client: Client,
    /// How far the broker's clock is ahead of ours.
    broker_lead: Millis,
    /// Whether the messages that the broker had stored have all been read.
    is_caught_up: bool,
    ticks: u64,
}

impl Connection<'_> {
    async fn exchange(
        mut self,
        mut inbox: Inbox,
        mut events: mpsc::Receiver<Event>,
    ) -> anyhow::Result<Infallible> {
        let outbox = self.relay.outbox.clone();
        let mut ticker = tokio::time::interval(TICK);
        ticker.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                first = inbox.next() => self.receive_batch(first, &mut inbox)?,
                () = outbox.changed.notified() => self.send(Scope::Changes).await?,
                _ = ticker.tick() => self.tick().await?,
                Some(event) = events.recv() => fail_if_fatal(event)?,
            }
        }
    }

    /// Takes in `first`, and the messages that are already waiting behind it.
    fn receive_batch(&mut self, first: Option<Delivery>, inbox: &mut Inbox) -> anyhow::Result<()> {
        let first = first.context("the server ended the stream")?;
        let waiting = take_waiting(inbox);
        self.receive(&first?);
        for delivery in waiting {
            self.receive(&delivery?);
        }
        if self.is_caught_up {
            self.relay.report_changes();
        }
        Ok(())
    }

    fn receive(&mut self, message: &jetstream::Message) {
        let Ok(info) = message.info() else {
            return;
        };
        // A stored message is dated by the broker. A live one is dated now, whatever any clock has
        // done since the lead was measured.
        let sent_at = if self.is_caught_up {
            clock::now()
        } else {
            let published_at = to_millis(info.published.unix_timestamp_nanos());
            (published_at - self.broker_lead).min(clock::now())
        };
        let Relay { peers, machine, .. } = &mut *self.relay;
        peers.hear(&message.subject, &message.payload, sent_at, machine);
        if !self.is_caught_up && info.pending == 0 {
            self.is_caught_up = true;
            peers.check(clock::now());
        }
    }

    async fn tick(&mut self) -> anyhow::Result<()> {
        const TICKS_BETWEEN_RESENDS: u64 = TICKS_BETWEEN_BEATS * BEATS_BETWEEN_RESENDS;
        self.ticks += 1;
        // A stream that another host was still making may have missed what was sent first.
        let is_first_beat = self.ticks == TICKS_BETWEEN_BEATS;
        if is_first_beat || self.ticks.is_multiple_of(TICKS_BETWEEN_RESENDS) {
            self.send(Scope::Everything).await?;
        } else if self.ticks.is_multiple_of(TICKS_BETWEEN_BEATS) {
            self.send(Scope::ChangesAndIds).await?;
        }
        if self.is_caught_up {
            self.relay.check();
        }
        Ok(())
    }

    async fn send(&self, scope: Scope) -> anyhow::Result<()> {
        send(self.relay, &self.client, scope).await
    }
}

/// This is called just after sending. The stream's last message is then ours or a later one, so
/// its date shows the broker's clock.
async fn measure_broker_lead(stream: &mut Stream) -> anyhow::Result<Millis> {
    let info = stream.info().await?;
    let broker_now = to_millis(info.state.last_timestamp.unix_timestamp_nanos());
    Ok(broker_now - clock::now())
}

async fn subscribe(stream: &Stream, client: &Client) -> anyhow::Result<Inbox> {
    let config = OrderedConfig {
        deliver_subject: client.new_inbox(),
        ..OrderedConfig::default()
    };
    let consumer = stream.create_consumer(config).await?;
    let messages = consumer.messages().await?;
    Ok(messages.boxed())
}

fn take_waiting(inbox: &mut Inbox) -> Vec<Delivery> {
    let mut waiting = Vec::new();
    while waiting.len() < MAX_BATCH
        && let Some(Some(delivery)) = inbox.next().now_or_never()
    {
        waiting.push(delivery);
    }
    waiting
}

fn fail_if_fatal(event: Event) -> anyhow::Result<()> {
    match event {
        Event::Disconnected | Event::Closed => bail!("the connection was lost"),
        Event::ServerError(error) => bail!("the server says: {error}"),
        _ => Ok(()),
    }
}

/// Publishes what is due from the outbox.
async fn send(relay: &Relay, client: &Client, scope: Scope) -> anyhow::Result<()> {
    let due = relay.outbox.take(scope);
    // The list goes first, since it makes room for a session that was past the limit.
    if let Some(ids) = due.ids {
        publish(relay, client, "beat", Body::Ids(ids)).await?;
    }
    for session in due.sessions {
        let session = privacy::for_sending(&session, relay.settings.share_details);
        let slot = session.number.to_string();
        let body = Body::Session(Box::new(session));
        publish(relay, client, &slot, body).await?;
    }
    Ok(())
}

/// `slot` is the last part of the subject.
async fn publish(relay: &Relay, client: &Client, slot: &str, body: Body) -> anyhow::Result<()> {
    let subject = format!("{}.{}.{slot}", relay.settings.prefix(), relay.machine);
    let message = Message::new(&relay.host, relay.run, clock::now(), body);
    let payload = serde_json::to_vec(&message)?;
    let publishing = client.publish(subject, payload.into());
    tokio::time::timeout(time::duration(BEAT_MS), publishing)
        .await
        .context("the server takes no messages")??;
    Ok(())
}

fn to_millis(nanoseconds: i128) -> Millis {
    (nanoseconds / 1_000_000) as Millis
}
