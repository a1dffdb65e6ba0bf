//! Exchanges a one-time code for a key, and proves to a page that this is its sampler.

use std::sync::PoisonError;

use pitlane_host::clock;
use pitlane_shared::device;
use serde::Deserialize;
use warp::http::StatusCode;

use super::access;
use super::caller::Way;
use super::context::Context;
use super::refusal::{Refusal, run_blocking};
use crate::state::codes::{self, Grant};
use crate::state::devices::{self, Device};

#[derive(Deserialize)]
struct Pairing {
    code: String,
    #[serde(default)]
    name: String,
}

/// Returns the key, or the token if that is what the code stands for.
pub async fn pair(body: &[u8], way: Way, context: &Context) -> Result<String, Refusal> {
    let Pairing { code, name } = serde_json::from_slice(body).map_err(|error| {
        Refusal::bad_request(format!("the body is not a code and a name: {error}"))
    })?;
    // It is spent first, since one that has come in the clear may have been overheard.
    let grant = spend(&code, context)?;
    if grant == Grant::Token {
        return Ok(context.parts.token.clone());
    }
    access::check_way_of_key(way, &context.parts.settings.borrow().server)?;
    let key = devices::new_key().map_err(Refusal::unavailable)?;
    let Grant::Device {
        is_read_only,
        parent,
    } = grant
    else {
        context.keyring.add_command_key(&key);
        return Ok(key);
    };
    let paths = context.parts.paths.clone();
    if parent
        .as_ref()
        .is_some_and(|parent| devices::find(&paths, parent).is_none())
    {
        return Err(wrong_code());
    }
    let device = Device {
        fingerprint: device::fingerprint(&key),
        name,
        is_read_only,
        paired_at: clock::now(),
        parent,
    };
    // One at a time, so that two devices cannot take one name.
    let _turn = context.pairing_permit.acquire().await;
    run_blocking(move || devices::add(&paths, device)).await?;
    Ok(key)
}

fn spend(code: &str, context: &Context) -> Result<Grant, Refusal> {
    let mut wrong_codes = context
        .wrong_codes
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    wrong_codes.admit(clock::now())?;
    let grant = codes::spend(&context.parts.paths, code, clock::now());
    let grant = grant.filter(|grant| *grant == Grant::Token || !context.is_demo());
    let grant = grant.ok_or_else(wrong_code)?;
    wrong_codes.refund();
    Ok(grant)
}

fn wrong_code() -> Refusal {
    let message = "This code is wrong, used or too old: “pitlane pair” makes a new one.";
    Refusal::new(StatusCode::FORBIDDEN, message)
}

pub fn proof(key_id: &str, challenge: &str, context: &Context) -> Result<String, Refusal> {
    let mut devices = devices::all(&context.parts.paths).into_iter();
    match devices.find(|device| device::key_id(&device.fingerprint) == key_id) {
        Some(device) => Ok(device::proof(&device.fingerprint, challenge)),
        None => Err(Refusal::new(
            StatusCode::NOT_FOUND,
            "no device has this key",
        )),
    }
}
