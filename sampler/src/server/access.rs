//! Who may make a request. It must name an allowed host, must not come from another site's page,
//! and must carry the token.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use subtle::ConstantTimeEq;
use warp::http::{HeaderMap, HeaderValue, StatusCode, header};

use super::refusal::Refusal;
use crate::settings::Server;
use pitlane_core::text::one_line;

/// When more are issued, the oldest stop being valid.
const MAX_TICKETS: usize = 16;
const TICKET_LIFETIME: Duration = Duration::from_secs(30);

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Checks `Host` because another site can point its own name at 127.0.0.1, and `Origin` because
/// its page can simply post to that address.
pub fn check_site(headers: &HeaderMap, settings: &Server) -> Result<(), Refusal> {
    let host = header_text(headers, "host").unwrap_or_default();
    let name = without_port(host);
    if !is_loopback(name) && !is_listed(name, settings) {
        let message = format!(
            "\"{}\" is not an allowed host: add it to server.allowed_hosts",
            one_line(name)
        );
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    if let Some(origin) = headers.get(header::ORIGIN)
        && !origin_matches(origin, host)
    {
        let message = "the Origin does not match the Host";
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    Ok(())
}

fn is_loopback(name: &str) -> bool {
    name.eq_ignore_ascii_case("localhost")
        || name
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

fn is_listed(name: &str, settings: &Server) -> bool {
    let mut listed_hosts = settings.allowed_hosts.iter().chain([&settings.host]);
    listed_hosts.any(|listed| without_port(listed).eq_ignore_ascii_case(name))
}

fn origin_matches(origin: &HeaderValue, host: &str) -> bool {
    let Ok(origin) = origin.to_str() else {
        return false;
    };
    let origin_host = origin
        .strip_prefix("http://")
        .or_else(|| origin.strip_prefix("https://"));
    origin_host.is_some_and(|origin_host| origin_host.eq_ignore_ascii_case(host))
}

/// Also takes the brackets off an IPv6 address.
fn without_port(host: &str) -> &str {
    let is_port = |text: &str| text.parse::<u16>().is_ok();
    if let Some(bracketed) = host.strip_prefix('[')
        && let Some((address, rest)) = bracketed.split_once(']')
        && (rest.is_empty() || rest.strip_prefix(':').is_some_and(is_port))
    {
        return address;
    }
    match host.split_once(':') {
        Some((name, port)) if is_port(port) => name,
        _ => host,
    }
}

/// The WebSocket subprotocols that the client offers.
pub fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers
        .get_all(header::SEC_WEBSOCKET_PROTOCOL)
        .iter()
        .filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

/// Accepts the token in the `Authorization` header, or as a WebSocket subprotocol.
pub fn check_token(headers: &HeaderMap, token: &str) -> Result<(), Refusal> {
    if bearer_token(headers).is_some_and(|offered| secrets_match(offered, token)) {
        return Ok(());
    }
    for offered in subprotocols(headers) {
        if secrets_match(offered, &pitlane_shared::token_subprotocol(token)) {
            return Ok(());
        }
    }
    let message = "the token is missing or wrong: send `Authorization: Bearer TOKEN`, \
                   with the one that `pitlane token` prints";
    Err(Refusal::new(StatusCode::UNAUTHORIZED, message))
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header_text(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Compares in constant time, so that the time taken does not tell how much of a guess is right.
fn secrets_match(offered: &str, expected: &str) -> bool {
    offered.as_bytes().ct_eq(expected.as_bytes()).into()
}

/// Each ticket opens one WebSocket. They are for a browser behind a proxy that drops subprotocols,
/// as Trunk's does.
#[derive(Default)]
pub struct Tickets {
    newest_first: Mutex<VecDeque<Ticket>>,
}

struct Ticket {
    secret: String,
    issued_at: Instant,
}

impl Tickets {
    pub fn issue(&self) -> anyhow::Result<String> {
        let secret = crate::state::token::new_secret()?;
        let mut tickets = self
            .newest_first
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        tickets.push_front(Ticket {
            secret: secret.clone(),
            issued_at: Instant::now(),
        });
        tickets.truncate(MAX_TICKETS);
        Ok(secret)
    }

    /// Uses the ticket up, and returns whether it was valid.
    pub fn redeem(&self, offered: &str) -> bool {
        let mut tickets = self
            .newest_first
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let is_offered = |ticket: &Ticket| secrets_match(offered, &ticket.secret);
        let Some(index) = tickets.iter().position(is_offered) else {
            return false;
        };
        let ticket = tickets.remove(index);
        ticket.is_some_and(|ticket| ticket.issued_at.elapsed() < TICKET_LIFETIME)
    }
}
