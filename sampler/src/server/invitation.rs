//! Makes the link and the QR code that pair a device.

use std::time::Duration;

use pitlane_host::clock;
use pitlane_shared::device::Invitation;
use qrcodegen::{QrCode, QrCodeEcc};
use warp::http::{StatusCode, Uri};

use super::caller::KeyHolder;
use super::context::Context;
use super::refusal::{Refusal, run_blocking};
use crate::settings::Server;
use crate::state::codes::{self, Grant};

const CONNECT_WITHIN: Duration = Duration::from_secs(2);

pub async fn make(
    inviter: &KeyHolder,
    is_read_only: bool,
    context: &Context,
) -> Result<Invitation, Refusal> {
    if context.is_demo() {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            "A demo pairs no devices.",
        ));
    }
    let grant = Grant::Device {
        is_read_only,
        parent: inviter.fingerprint.clone(),
    };
    let paths = context.parts.paths.clone();
    let code = run_blocking(move || codes::make(&paths, grant, clock::now())).await?;

    let address = context.parts.address;
    let settings = context.parts.settings.borrow().server.clone();
    let (site, advice) = match outside_site(&settings, address.port()) {
        Ok(site) => {
            let advice = check_reach(&site, address.port()).await.err();
            (site, advice)
        }
        Err(advice) => (format!("http://{address}"), Some(advice)),
    };
    let link = format!("{site}/#pair={code}");
    Ok(Invitation {
        qr: qr_rows(&link),
        link,
        code,
        advice,
    })
}

/// Where a phone can pair, or else what to do about it.
fn outside_site(settings: &Server, port: u16) -> Result<String, String> {
    let remedy = format!(
        "Put TLS in front of the sampler, as “tailscale serve --bg {port}” does, and set server.public_url to that address."
    );
    match settings.outside_url(port) {
        Some(site) if site.starts_with("https://") || settings.allows_plain_keys => Ok(site),
        Some(site) => Err(format!(
            "A phone cannot pair yet, since at {site} its key would cross the network in the clear. \
             {remedy} On a network that you trust, server.allow_plain_keys will do."
        )),
        None => Err(format!("A phone cannot reach the sampler yet. {remedy}")),
    }
}

/// It only connects, since the proxy's certificate may be one that only the phone trusts.
async fn check_reach(site: &str, own_port: u16) -> Result<(), String> {
    let uri: Uri = site.parse().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let usual_port = if site.starts_with("https://") {
        443
    } else {
        80
    };
    let connecting = tokio::net::TcpStream::connect((host, uri.port_u16().unwrap_or(usual_port)));
    match tokio::time::timeout(CONNECT_WITHIN, connecting).await {
        Ok(Ok(_)) => Ok(()),
        _ => Err(format!(
            "From this machine, nothing answers at {site}. Start the proxy that leads to port {own_port}, or correct server.public_url."
        )),
    }
}

fn qr_rows(link: &str) -> Vec<String> {
    let Ok(code) = QrCode::encode_text(link, QrCodeEcc::Low) else {
        return Vec::new();
    };
    let square = |x, y| if code.get_module(x, y) { '#' } else { ' ' };
    let row = |y| (0..code.size()).map(|x| square(x, y)).collect();
    (0..code.size()).map(row).collect()
}
