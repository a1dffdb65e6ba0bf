//! Who may ask: the right host name, no other site's page, and the token.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use subtle::ConstantTimeEq;
use warp::http::{HeaderMap, StatusCode, header};

use super::Refusal;
use crate::settings::Server;
use crate::text::one_line;

/// Older ones are void.
const MAX_TICKETS: usize = 16;
const TICKET_LIFE: Duration = Duration::from_secs(30);

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// A page elsewhere can point its own name at 127.0.0.1, or simply post to it.
pub fn check_site(headers: &HeaderMap, settings: &Server) -> Result<(), Refusal> {
    let host = header_text(headers, "host").unwrap_or_default();
    let name = without_port(host);
    let is_loopback = name.eq_ignore_ascii_case("localhost")
        || name
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback());
    let is_listed = settings
        .allowed_hosts
        .iter()
        .chain([&settings.host])
        .any(|listed| without_port(listed).eq_ignore_ascii_case(name));
    if !is_loopback && !is_listed {
        let message = format!(
            "\"{}\" is not an allowed host: add it to server.allowed_hosts",
            one_line(name)
        );
        return Err(Refusal(StatusCode::FORBIDDEN, message));
    }
    let is_ours = |origin: &str| {
        ["http://", "https://"].iter().any(|scheme| {
            origin
                .strip_prefix(scheme)
                .is_some_and(|rest| rest.eq_ignore_ascii_case(host))
        })
    };
    match headers.get(header::ORIGIN) {
        Some(origin) if !origin.to_str().is_ok_and(is_ours) => Err(Refusal(
            StatusCode::FORBIDDEN,
            "the Origin does not match the Host".into(),
        )),
        _ => Ok(()),
    }
}

fn without_port(host: &str) -> &str {
    let is_port = |text: &str| text.parse::<u16>().is_ok();
    match host.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) if rest.is_empty() || rest.strip_prefix(':').is_some_and(is_port) => {
            address
        }
        _ => host
            .split_once(':')
            .filter(|(_, port)| is_port(port))
            .map_or(host, |(name, _)| name),
    }
}

pub fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers
        .get_all(header::SEC_WEBSOCKET_PROTOCOL)
        .iter()
        .filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

pub fn check_token(headers: &HeaderMap, token: &str) -> Result<(), Refusal> {
    let is_equal =
        |offered: &str, expected: &str| bool::from(offered.as_bytes().ct_eq(expected.as_bytes()));
    let bearer = header_text(headers, "authorization")
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let is_right = bearer.is_some_and(|(_, offered)| is_equal(offered.trim(), token))
        || subprotocols(headers)
            .any(|offered| is_equal(offered, &pitlane_shared::token_subprotocol(token)));
    let message = "the token is missing or wrong: send `Authorization: Bearer TOKEN`, with the one that `pitlane token` prints";
    if is_right {
        Ok(())
    } else {
        Err(Refusal(StatusCode::UNAUTHORIZED, message.into()))
    }
}

/// Each opens one WebSocket, for a browser behind a proxy that drops subprotocols, as Trunk's does.
#[derive(Default)]
pub struct Tickets(Mutex<VecDeque<(String, Instant)>>);

impl Tickets {
    pub fn issue(&self) -> anyhow::Result<String> {
        let (ticket, mut tickets) = (
            crate::instance::new_secret()?,
            self.0.lock().unwrap_or_else(PoisonError::into_inner),
        );
        tickets.push_front((ticket.clone(), Instant::now()));
        tickets.truncate(MAX_TICKETS);
        Ok(ticket)
    }

    pub fn redeem(&self, offered: &str) -> bool {
        let mut tickets = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = tickets
            .iter()
            .position(|(ticket, _)| bool::from(ticket.as_bytes().ct_eq(offered.as_bytes())));
        place
            .and_then(|place| tickets.remove(place))
            .is_some_and(|(_, issued_at)| issued_at.elapsed() < TICKET_LIFE)
    }
}
