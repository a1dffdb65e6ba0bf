//! Signs in to the NATS server, and finds or makes the stream that holds the boards.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow};
use async_nats::jetstream::stream::{Config, StorageType, Stream};
use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use pitlane_agents::kit::environment::expand_home;
use pitlane_core::time;
use tokio::sync::mpsc;

use super::message::MAX_MESSAGE_BYTES;
use super::peers::{BEAT_MS, MEMORY_MS};
use crate::settings::Nats;

/// The stream's bound in the broker's memory.
const STREAM_BYTES: i64 = 64 << 20;
/// How long the server may take to accept a connection or to answer a request.
const TIMEOUT: Duration = Duration::from_secs(2);
/// The client drops messages that come while so many wait to be read.
const MAX_UNREAD_MESSAGES: usize = 8192;

/// Connects, and from then on passes the client's events to `events` while that has room.
pub async fn connect(
    settings: &Nats,
    host: &str,
    user_home: &Path,
    events: mpsc::Sender<Event>,
) -> anyhow::Result<Client> {
    // The URL can hold a password, so no error may quote it.
    let address: ServerAddr = settings
        .url
        .0
        .parse()
        .ok()
        .context("nats.url is not an address such as nats://host:4222")?;
    let mut options = ConnectOptions::new()
        .name(format!("pitlane {host}"))
        .custom_inbox_prefix(format!("_INBOX.{}", settings.prefix()))
        .connection_timeout(TIMEOUT)
        .request_timeout(Some(TIMEOUT))
        .ping_interval(time::duration(BEAT_MS))
        .subscription_capacity(MAX_UNREAD_MESSAGES)
        .event_callback(move |event| {
            let _ = events.try_send(event);
            std::future::ready(())
        });
    options = with_password(options, settings, &address);
    options = with_token(options, settings, &address);
    if !settings.credentials_file.is_empty() {
        let file = expand_home(&settings.credentials_file, user_home);
        options = options
            .credentials_file(file)
            .await
            .context("nats.credentials_file cannot be read")?;
    }
    options = with_certificates(options, settings, user_home);
    crate::tls::choose_provider();
    Ok(options.connect(address).await?)
}

/// A user and password in the URL take precedence over those in the settings.
fn with_password(options: ConnectOptions, settings: &Nats, address: &ServerAddr) -> ConnectOptions {
    if let Some(user) = address.username()
        && let Some(password) = address.password()
    {
        options.user_and_password(user.into(), password.into())
    } else if !settings.user.is_empty() {
        options.user_and_password(settings.user.clone(), settings.password.0.clone())
    } else {
        options
    }
}

/// If the settings have no token, a user in the URL without a password is taken for one.
fn with_token(options: ConnectOptions, settings: &Nats, address: &ServerAddr) -> ConnectOptions {
    if !settings.token.0.is_empty() {
        options.token(settings.token.0.clone())
    } else if let Some(token) = address.username()
        && address.password().is_none()
    {
        options.token(token.into())
    } else {
        options
    }
}

fn with_certificates(
    mut options: ConnectOptions,
    settings: &Nats,
    user_home: &Path,
) -> ConnectOptions {
    if !settings.ca_file.is_empty() {
        let authority = expand_home(&settings.ca_file, user_home);
        options = options.add_root_certificates(authority).require_tls(true);
    }
    if !settings.cert_file.is_empty() {
        let certificate = expand_home(&settings.cert_file, user_home);
        let key = expand_home(&settings.key_file, user_home);
        options = options
            .add_client_certificate(certificate, key)
            .require_tls(true);
    }
    options
}

/// Finds the stream that holds the boards, or makes it.
pub async fn stream(settings: &Nats, client: &Client) -> anyhow::Result<Stream> {
    let prefix = settings.prefix();
    let config = Config {
        name: format!("PITLANE_{}", prefix.replace('.', "_")),
        subjects: vec![format!("{prefix}.*.*.*")],
        max_messages_per_subject: 1,
        max_age: time::duration(MEMORY_MS),
        max_bytes: STREAM_BYTES,
        max_message_size: MAX_MESSAGE_BYTES as i32,
        storage: StorageType::Memory,
        ..Config::default()
    };
    let jetstream = async_nats::jetstream::new(client.clone());
    let stream = jetstream.get_or_create_stream(config).await;
    stream.map_err(|error| {
        anyhow!(
            "the server must have JetStream, and let this user use the prefix {prefix} ({error})"
        )
    })
}
