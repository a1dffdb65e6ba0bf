//! This browser's key: how it gets one, and when it may send it.

use leptos::prelude::*;
use pitlane_shared::device::{self, KEY_PREFIX};

use super::app::App;
use super::{json, page, token};

const SYSTEMS: [&str; 6] = ["iPhone", "iPad", "Android", "Mac", "Windows", "Linux"];

#[derive(serde::Serialize)]
struct Pairing<'a> {
    code: &'a str,
    name: &'a str,
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Paired {
    key: String,
    message: String,
}

pub fn key() -> Option<String> {
    page::remembered("key")
}

/// Exchanges a one-time code for a key, or for the token.
pub async fn redeem(app: App, code: &str) {
    let name = device_name();
    let reply = app
        .fetch("/api/pair", json::write(&Pairing { code, name }))
        .await;
    let Some(Paired { key, message }) = reply.and_then(|(_, text)| json::read(&text)) else {
        return app.tell("The sampler does not answer, so this browser is not paired.".into());
    };
    if key.starts_with(KEY_PREFIX) {
        page::remember("key", &key);
        app.tell("This browser is paired.".into());
    } else if key.is_empty() {
        app.tell(message);
    } else {
        // It may not be the one that is tried first, and so cannot wait to be taken.
        page::remember("token", &key);
        token::offer(app, &key);
    }
}

fn device_name() -> &'static str {
    let agent = window().navigator().user_agent().unwrap_or_default();
    SYSTEMS
        .into_iter()
        .find(|system| agent.contains(system))
        .unwrap_or("browser")
}

/// The key, if whoever answers on this port can show that it knows it already.
pub async fn proven_key(app: App) -> Option<String> {
    let key = key()?;
    let fingerprint = device::fingerprint(&key);
    let mut random = [0; 16];
    window()
        .crypto()
        .ok()?
        .get_random_values_with_u8_array(&mut random)
        .ok()?;
    let challenge = format!("{:x}", u128::from_le_bytes(random));
    let path = format!(
        "/api/proof?id={}&challenge={challenge}",
        device::key_id(&fingerprint)
    );
    let (_, proof) = app.fetch(&path, None).await?;
    (proof == device::proof(&fingerprint, &challenge)).then_some(key)
}
