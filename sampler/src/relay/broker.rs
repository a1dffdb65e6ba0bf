//! Signs in to the NATS server, and finds or makes the stream that holds the boards.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use async_nats::jetstream::stream::{Config, StorageType, Stream};
use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use tokio::sync::mpsc;

use super::message::MAX_MESSAGE_BYTES;
use super::peers::{BEAT_MS, MEMORY_MS};
use crate::settings::Nats;
use crate::{clock, paths};

/// The stream's bound in the broker's memory.
const STREAM_BYTES: i64 = 64 << 20;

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
    let file = |path: &str| paths::expand(path, user_home);
    let mut options = ConnectOptions::new()
        .name(format!("pitlane {host}"))
        .custom_inbox_prefix(format!("_INBOX.{}", settings.prefix()));
    options = options
        .connection_timeout(Duration::from_secs(2))
        .request_timeout(Some(Duration::from_secs(2)))
        .ping_interval(clock::duration(BEAT_MS))
        .subscription_capacity(8192);
    let in_url = address.username().zip(address.password());
    let in_settings = (!settings.user.is_empty())
        .then_some((settings.user.as_str(), settings.password.0.as_str()));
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
        options = options
            .add_root_certificates(file(&settings.ca_file))
            .require_tls(true);
    }
    if !settings.cert_file.is_empty() {
        options = options
            .add_client_certificate(file(&settings.cert_file), file(&settings.key_file))
            .require_tls(true);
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

pub async fn stream(settings: &Nats, client: &Client) -> anyhow::Result<Stream> {
    let config = Config {
        name: format!("PITLANE_{}", settings.prefix().replace('.', "_")),
        subjects: vec![format!("{}.*.*.*", settings.prefix())],
        max_messages_per_subject: 1,
        max_age: clock::duration(MEMORY_MS),
        max_bytes: STREAM_BYTES,
        max_message_size: MAX_MESSAGE_BYTES as i32,
        storage: StorageType::Memory,
        ..Config::default()
    };
    let stream = async_nats::jetstream::new(client.clone())
        .get_or_create_stream(config)
        .await;
    stream.map_err(|error| {
        anyhow::anyhow!(
            "the server must have JetStream, and let this user use the prefix {} ({error})",
            settings.prefix()
        )
    })
}
