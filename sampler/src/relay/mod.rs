//! Shares boards between samplers through a NATS server with JetStream. Nothing local waits for it.

mod broker;
pub mod message;
mod outbox;
mod peers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use async_nats::jetstream::consumer::push::OrderedConfig;
use async_nats::{Client, Event};
use futures_util::{FutureExt, StreamExt};
use pitlane_shared::{Millis, words};
use tokio::sync::mpsc;

use self::message::{Body, MAX_SESSIONS_A_HOST, Message, host_token};
pub use self::outbox::Outbox;
use self::peers::BEAT_MS;
pub use self::peers::Peers;
use crate::clock;
use crate::engine::{self, Observation};
use crate::files;
use crate::hub::Hub;
use crate::paths::Paths;
use crate::settings::{LiveSettings, Nats};

const RETRY: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(8)];
/// Every session is sent again after so many beats, well before the broker would forget it.
const BEATS_BETWEEN_RESENDS: u64 = 75;
/// Skipped messages count as a problem for so long after the last.
const SKIP_REPORT: Duration = Duration::from_secs(600);
/// Messages that are there already go to the engine together, so many at most.
const BATCH: usize = 256;

/// Shares boards for as long as the settings name a server, and starts afresh when they change.
pub async fn follow(
    paths: Paths,
    mut live: LiveSettings,
    host: String,
    hub: Hub,
    outbox: Arc<Outbox>,
) -> Option<()> {
    loop {
        let settings = live
            .wait_for(|settings| !settings.nats.url.0.is_empty())
            .await
            .ok()?
            .nats
            .clone();
        outbox.clear();
        hub.ask(|engine, _| engine.join_other_hosts());
        let mut relay = Relay::new(
            &paths,
            settings.clone(),
            host.clone(),
            hub.clone(),
            outbox.clone(),
        );
        tokio::select! {
            // Boxed, so that a sampler with no server does not carry its size.
            () = Box::pin(relay.run()) => {}
            changed = live.wait_for(|new| new.nats != settings).map(|changed| changed.map(drop)) => changed.ok()?,
        }
        hub.ask(|engine, _| engine.leave_other_hosts());
    }
}

struct Relay {
    settings: Nats,
    hub: Hub,
    outbox: Arc<Outbox>,
    host: String,
    /// `HOST.MACHINE`, as in subjects.
    machine: String,
    run: u64,
    peers: Peers,
    failure: Option<String>,
    told: (Vec<String>, u64),
    skipped_at: Option<Instant>,
    user_home: std::path::PathBuf,
}

impl Relay {
    fn new(paths: &Paths, settings: Nats, host: String, hub: Hub, outbox: Arc<Outbox>) -> Self {
        // It outlasts a restart, which is how a restart is told from a second host of the same name.
        let file = paths.state.join("machine.json");
        let id: u32 = files::load_json(&file).unwrap_or_else(|| fastrand::u32(..));
        files::save_json(&file, &id);
        let machine = format!("{}.{id:08x}", host_token(&host));
        let (run, user_home) = (fastrand::u64(..1 << 52), paths.home.clone());
        Self {
            settings,
            hub,
            outbox,
            host,
            machine,
            run,
            peers: Peers::default(),
            failure: None,
            skipped_at: None,
            told: Default::default(),
            user_home,
        }
    }

    async fn run(&mut self) {
        let mut pause = RETRY[0];
        loop {
            let Err(error) = self.join().await;
            pause = if self.failure.is_none() {
                RETRY[0]
            } else {
                (pause * 2).min(RETRY[1])
            };
            self.failure = Some(format!(
                "Other hosts cannot be reached through NATS: {error}."
            ));
            // Hosts fall silent meanwhile, and must be shown so.
            for _ in 0..pause.div_duration_f32(RETRY[0]) as u32 {
                self.check();
                tokio::time::sleep(RETRY[0]).await;
            }
        }
    }

    /// One connection. Each starts from the broker's whole board and sends ours whole, so nothing missed stays missed.
    async fn join(&mut self) -> anyhow::Result<std::convert::Infallible> {
        let (events, mut happened) = mpsc::channel(8);
        let client = broker::connect(&self.settings, &self.host, &self.user_home, events).await?;
        let mut stream = broker::stream(&self.settings, &client).await?;
        self.send(&client, true, true).await?;
        client.flush().await?;
        // The last message is ours or a later one, so its date is the broker's clock.
        let broker_lead = millis(
            stream
                .info()
                .await?
                .state
                .last_timestamp
                .unix_timestamp_nanos(),
        ) - clock::now();
        let (mut messages, mut is_caught_up) = (
            futures_util::stream::pending().boxed(),
            self.settings.publish_only,
        );
        if !self.settings.publish_only {
            let consumer = stream
                .create_consumer(OrderedConfig {
                    deliver_subject: client.new_inbox(),
                    ..OrderedConfig::default()
                })
                .await?;
            messages = consumer.messages().await?.boxed();
        }
        self.failure = None;
        let (mut seconds, outbox) = (
            tokio::time::interval(Duration::from_secs(1)),
            self.outbox.clone(),
        );
        seconds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let (mut ticks, beat_ticks) = (0_u64, BEAT_MS.unsigned_abs() / 1000);
        loop {
            tokio::select! {
                first = messages.next() => {
                    let ready: Vec<_> = std::iter::from_fn(|| messages.next().now_or_never().flatten()).take(BATCH).collect();
                    for message in std::iter::once(first.context("the server ended the stream")?).chain(ready) {
                        let message = message?;
                        let Ok(info) = message.info() else { continue };
                        // The past is dated by the broker. What is live is now, whatever any clock has done since.
                        let sent_at = if is_caught_up { clock::now() } else { (millis(info.published.unix_timestamp_nanos()) - broker_lead).min(clock::now()) };
                        self.peers.hear(&message.subject, &message.payload, sent_at, &self.machine);
                        if !is_caught_up && info.pending == 0 {
                            is_caught_up = true;
                            self.peers.check(clock::now());
                        }
                    }
                    if is_caught_up {
                        self.pass_on();
                    }
                }
                () = outbox.changed.notified() => self.send(&client, false, false).await?,
                _ = seconds.tick() => {
                    ticks += 1;
                    if ticks.is_multiple_of(beat_ticks) {
                        self.send(&client, true, ticks.is_multiple_of(beat_ticks * BEATS_BETWEEN_RESENDS)).await?;
                    }
                    if is_caught_up {
                        self.check();
                    }
                }
                Some(event) = happened.recv() => match event {
                    Event::Disconnected | Event::Closed => bail!("the connection was lost"),
                    Event::ServerError(error) => bail!("the server says: {error}"),
                    _ => {}
                },
            }
        }
    }

    async fn send(
        &self,
        client: &Client,
        with_beat: bool,
        with_everything: bool,
    ) -> anyhow::Result<()> {
        let (sessions, ids) = self.outbox.take(with_beat, with_everything);
        let sessions = sessions.into_iter().map(|session| {
            let shared = if self.settings.share_details {
                session
            } else {
                engine::private(session)
            };
            (shared.number.to_string(), Body::Session(Box::new(shared)))
        });
        // The list goes first, since it makes room for a session that was past the limit.
        let bodies: Vec<(String, Body)> = ids
            .map(|ids| ("beat".into(), Body::Ids(ids)))
            .into_iter()
            .chain(sessions)
            .collect();
        for (slot, body) in bodies {
            let payload =
                serde_json::to_vec(&Message::new(&self.host, self.run, clock::now(), body))?;
            let publish = client.publish(
                format!("{}.{}.{slot}", self.settings.prefix(), self.machine),
                payload.into(),
            );
            tokio::time::timeout(clock::duration(BEAT_MS), publish)
                .await
                .context("the server takes no messages")??;
        }
        Ok(())
    }

    fn pass_on(&mut self) {
        self.hub.observe(self.peers.take_changes());
    }

    fn check(&mut self) {
        self.peers.check(clock::now());
        self.pass_on();
        let namesakes = self
            .peers
            .namesakes(&self.host)
            .into_iter()
            .take(3)
            .map(|name| format!("Two hosts are called {name}: give one another --name."));
        let skipped = self.peers.skipped;
        if skipped != self.told.1 {
            self.skipped_at = Some(Instant::now());
        }
        let unread = self
            .skipped_at
            .filter(|at| at.elapsed() < SKIP_REPORT)
            .map(|_| {
                format!(
                    "Skipped {} from NATS, as malformed, too many or of another version.",
                    words::count(skipped, "message")
                )
            });
        let too_many = self.outbox.is_overfull().then(|| {
            format!("Other hosts are sent only {MAX_SESSIONS_A_HOST} of the sessions here, which is the limit.")
        });
        let standing = (
            self.failure
                .iter()
                .cloned()
                .chain(namesakes)
                .chain(unread)
                .chain(too_many)
                .collect::<Vec<_>>(),
            skipped,
        );
        if standing != self.told {
            self.failure
                .iter()
                .filter(|failure| !self.told.0.contains(failure))
                .for_each(|failure| tracing::warn!("{failure}"));
            self.told = standing.clone();
            self.hub.observe(vec![Observation::RelayIs {
                problems: standing.0,
                skipped,
            }]);
        }
    }
}

fn millis(nanoseconds: i128) -> Millis {
    (nanoseconds / 1_000_000) as Millis
}
