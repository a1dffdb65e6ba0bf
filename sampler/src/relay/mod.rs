//! Shares boards between samplers through a NATS server with JetStream. Nothing local waits for it.

pub mod message;
mod peers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, bail};
use async_nats::jetstream::consumer::push::OrderedConfig;
use async_nats::jetstream::stream::{Config, StorageType, Stream};
use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use futures_util::{FutureExt, StreamExt};
use pitlane_shared::{Millis, Session, words};
use tokio::sync::{Notify, mpsc};

use self::message::{Body, MAX_MESSAGE_BYTES, MAX_SESSIONS_A_HOST, Message, host_token};
use self::peers::{BEAT_MS, MEMORY_MS, Peers};
use crate::clock;
use crate::engine::{self, Observation};
use crate::hub::Hub;
use crate::paths::{self, Paths};
use crate::settings::{LiveSettings, Nats};

const RETRY: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(8)];
/// Every session is sent again after so many beats, well before the broker would forget it.
const BEATS_BETWEEN_RESENDS: u64 = 75;
/// The stream's bound in the broker's memory.
const STREAM_BYTES: i64 = 64 << 20;
/// Messages that are there already go to the engine together, so many at most.
const BATCH: usize = 256;

/// This host's sessions. Only the latest of each is kept, so it cannot grow while the broker is away.
#[derive(Default)]
pub struct Outbox {
    board: Mutex<OwnBoard>,
    changed: Notify,
}

#[derive(Default)]
struct OwnBoard {
    sessions: BTreeMap<String, Session>,
    unsent: BTreeSet<String>,
}

impl Outbox {
    /// `None` takes it off the board.
    pub fn put(&self, id: String, session: Option<Box<Session>>) {
        let mut board = self.lock();
        match session {
            Some(session) if board.sessions.len() < MAX_SESSIONS_A_HOST || board.sessions.contains_key(&id) => {
                board.sessions.insert(id.clone(), *session);
                board.unsent.insert(id);
            }
            Some(_) => return,
            None => {
                board.sessions.remove(&id);
                board.unsent.remove(&id);
                // The empty id stands for the list of them all.
                board.unsent.insert(String::new());
            }
        }
        self.changed.notify_one();
    }

    fn lock(&self) -> MutexGuard<'_, OwnBoard> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Relay {
    live: LiveSettings,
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
    user_home: std::path::PathBuf,
}

impl Relay {
    pub fn new(paths: &Paths, live: LiveSettings, host: String, hub: Hub, outbox: Arc<Outbox>) -> Self {
        // It outlasts a restart, which is how a restart is told from a second host of the same name.
        let file = paths.state.join("machine.json");
        let id: u32 = paths::load_json(&file).unwrap_or_else(|| fastrand::u32(..));
        paths::save_json(&file, &id);
        let (machine, settings) = (format!("{}.{id:08x}", host_token(&host)), live.borrow().nats.clone());
        let (run, user_home) = (fastrand::u64(..1 << 52), paths.home.clone());
        Self {
            live,
            settings,
            hub,
            outbox,
            host,
            machine,
            run,
            peers: Peers::default(),
            failure: None,
            told: Default::default(),
            user_home,
        }
    }

    pub async fn run(mut self) {
        let mut pause = RETRY[0];
        loop {
            let Err(error) = self.join().await;
            pause = if self.failure.is_none() { RETRY[0] } else { (pause * 2).min(RETRY[1]) };
            self.failure = Some(format!("Other hosts cannot be reached through NATS: {error}."));
            // Hosts fall silent meanwhile, and must be shown so.
            for _ in 0..pause.div_duration_f32(RETRY[0]) as u32 {
                self.check().await;
                tokio::time::sleep(RETRY[0]).await;
            }
            self.settings = self.live.borrow().nats.clone();
        }
    }

    async fn connect(&self, events: mpsc::Sender<Event>) -> anyhow::Result<Client> {
        let settings = &self.settings;
        // The URL can hold a password, so no error may quote it.
        let address: ServerAddr =
            settings.url.0.parse().ok().context("nats.url is not an address such as nats://host:4222")?;
        let file = |path: &str| paths::expand(path, &self.user_home);
        let mut options = ConnectOptions::new()
            .name(format!("pitlane {}", self.host))
            .custom_inbox_prefix(format!("_INBOX.{}", settings.prefix()));
        options = options
            .connection_timeout(Duration::from_secs(2))
            .request_timeout(Some(Duration::from_secs(2)))
            .ping_interval(clock::duration(BEAT_MS))
            .subscription_capacity(8192);
        let in_url = address.username().zip(address.password());
        let in_settings = (!settings.user.is_empty()).then_some((settings.user.as_str(), settings.password.0.as_str()));
        if let Some((user, password)) = in_url.or(in_settings) {
            options = options.user_and_password(user.into(), password.into());
        }
        if let Some(token) = Some(settings.token.0.as_str())
            .filter(|token| !token.is_empty())
            .or(address.username().filter(|_| in_url.is_none()))
        {
            options = options.token(token.into());
        }
        if !settings.credentials_file.is_empty() {
            options = options
                .credentials_file(file(&settings.credentials_file))
                .await
                .context("nats.credentials_file cannot be read")?;
        }
        if !settings.ca_file.is_empty() {
            options = options.add_root_certificates(file(&settings.ca_file)).require_tls(true);
        }
        if !settings.cert_file.is_empty() {
            options =
                options.add_client_certificate(file(&settings.cert_file), file(&settings.key_file)).require_tls(true);
        }
        crate::tuning::choose_tls_provider();
        Ok(options
            .event_callback(move |event| {
                let _ = events.try_send(event);
                std::future::ready(())
            })
            .connect(address)
            .await?)
    }

    async fn stream(&self, client: &Client) -> anyhow::Result<Stream> {
        let config = Config {
            name: format!("PITLANE_{}", self.settings.prefix().replace('.', "_")),
            subjects: vec![format!("{}.*.*.*", self.settings.prefix())],
            max_messages_per_subject: 1,
            max_age: clock::duration(MEMORY_MS),
            max_bytes: STREAM_BYTES,
            max_message_size: MAX_MESSAGE_BYTES as i32,
            storage: StorageType::Memory,
            ..Config::default()
        };
        let stream = async_nats::jetstream::new(client.clone()).get_or_create_stream(config).await;
        stream.map_err(|error| {
            anyhow::anyhow!(
                "the server must have JetStream, and let this user use the prefix {} ({error})",
                self.settings.prefix()
            )
        })
    }

    /// One connection. Each starts from the broker's whole board and sends ours whole, so nothing missed stays missed.
    async fn join(&mut self) -> anyhow::Result<std::convert::Infallible> {
        let (events, mut happened) = mpsc::channel(8);
        let client = self.connect(events).await?;
        let mut stream = self.stream(&client).await?;
        self.send(&client, true, true).await?;
        client.flush().await?;
        // The last message is ours or a later one, so its date is the broker's clock.
        let broker_lead = millis(stream.info().await?.state.last_timestamp.unix_timestamp_nanos()) - clock::now();
        let (mut messages, mut is_caught_up) = (futures_util::stream::pending().boxed(), self.settings.publish_only);
        if !self.settings.publish_only {
            let consumer = stream
                .create_consumer(OrderedConfig { deliver_subject: client.new_inbox(), ..OrderedConfig::default() })
                .await?;
            messages = consumer.messages().await?.boxed();
        }
        self.failure = None;
        let (mut seconds, outbox) = (tokio::time::interval(Duration::from_secs(1)), self.outbox.clone());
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
                        self.pass_on().await;
                    }
                }
                () = outbox.changed.notified() => self.send(&client, false, false).await?,
                _ = seconds.tick() => {
                    ticks += 1;
                    if ticks.is_multiple_of(beat_ticks) {
                        self.send(&client, true, ticks.is_multiple_of(beat_ticks * BEATS_BETWEEN_RESENDS)).await?;
                    }
                    if is_caught_up {
                        self.check().await;
                    }
                    if self.live.borrow().nats != self.settings {
                        bail!("its settings have changed");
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

    async fn send(&self, client: &Client, with_beat: bool, with_everything: bool) -> anyhow::Result<()> {
        let mut bodies: Vec<(String, Body)> = Vec::new();
        {
            let OwnBoard { sessions, unsent } = &mut *self.outbox.lock();
            let unsent = std::mem::take(unsent);
            for session in sessions.values().filter(|session| with_everything || unsent.contains(&session.id)) {
                let shared =
                    if self.settings.share_details { session.clone() } else { engine::private(session.clone()) };
                bodies.push((session.number.to_string(), Body::Session(Box::new(shared))));
            }
            bodies.extend(
                (with_beat || unsent.contains(""))
                    .then(|| ("beat".into(), Body::Ids(sessions.keys().cloned().collect()))),
            );
        }
        for (slot, body) in bodies {
            let payload = serde_json::to_vec(&Message::new(&self.host, self.run, clock::now(), body))?;
            let publish = client.publish(format!("{}.{}.{slot}", self.settings.prefix(), self.machine), payload.into());
            tokio::time::timeout(clock::duration(BEAT_MS), publish).await.context("the server takes no messages")??;
        }
        Ok(())
    }

    async fn pass_on(&mut self) {
        let changes = self.peers.take_changes();
        if !changes.is_empty() {
            self.hub.ask(|engine, now| changes.into_iter().for_each(|change| engine.observe(change, now))).await;
        }
    }

    async fn check(&mut self) {
        self.peers.check(clock::now());
        self.pass_on().await;
        let namesakes = self
            .peers
            .namesakes(&self.host)
            .into_iter()
            .take(3)
            .map(|name| format!("Two hosts are called {name}: give one another --name."));
        let skipped = self.peers.skipped;
        let unread = (skipped > 0).then(|| {
            format!(
                "Skipped {} from NATS, as malformed, too many or of another version.",
                words::count(skipped, "message")
            )
        });
        let standing = (self.failure.iter().cloned().chain(namesakes).chain(unread).collect::<Vec<_>>(), skipped);
        if standing != self.told {
            self.failure
                .iter()
                .filter(|failure| !self.told.0.contains(failure))
                .for_each(|failure| tracing::warn!("{failure}"));
            self.told = standing.clone();
            self.hub
                .ask(move |engine, now| engine.observe(Observation::RelayIs { problems: standing.0, skipped }, now))
                .await;
        }
    }
}

fn millis(nanoseconds: i128) -> Millis {
    (nanoseconds / 1_000_000) as Millis
}
