//! Who may make a request. It must name an allowed host, must not come from another site's page,
//! and must carry the token or a device's key.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use pitlane_shared::device::KEY_PREFIX;
use subtle::ConstantTimeEq;
use warp::http::{HeaderMap, HeaderValue, StatusCode, header};

use super::caller::{Caller, Ends, Way};
use super::keyring::Keyring;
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
    let public_host = settings.public_url.split_once("://").map(|(_, host)| host);
    let named = settings.allowed_hosts.iter().chain([&settings.host]);
    let mut listed_hosts = named.map(String::as_str).chain(public_host);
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

/// A proxy on this machine connects from here, and gives itself away by the host that it names or
/// the headers that it adds.
pub fn way(headers: &HeaderMap, ends: Ends) -> Way {
    let (peer, own) = (ends.peer.to_canonical(), ends.own.to_canonical());
    let host = without_port(header_text(headers, "host").unwrap_or_default());
    let is_forwarded = ["forwarded", "x-forwarded-for", "x-forwarded-proto"]
        .iter()
        .any(|name| headers.contains_key(*name));
    if !peer.is_loopback() && peer != own {
        Way::Plain
    } else if header_text(headers, "x-forwarded-proto") == Some("https") {
        Way::Encrypted
    } else if !is_forwarded && (is_loopback(host) || host.parse() == Ok(own)) {
        Way::Local
    } else {
        Way::Plain
    }
}

pub fn check_way_of_key(way: Way, settings: &Server) -> Result<(), Refusal> {
    if way != Way::Plain || settings.allows_plain_keys {
        return Ok(());
    }
    let message =
        "A key must not cross the network in the clear: use https, or set server.allow_plain_keys.";
    Err(Refusal::new(StatusCode::FORBIDDEN, message))
}

/// Accepts the token or a key in the `Authorization` header, or as a WebSocket subprotocol.
pub fn identify(
    headers: &HeaderMap,
    way: Way,
    token: &str,
    keyring: &Keyring,
) -> Result<Caller, Refusal> {
    let is_token = bearer_token(headers).is_some_and(|offered| secrets_match(offered, token))
        || subprotocols(headers)
            .any(|offered| secrets_match(offered, &pitlane_shared::token_subprotocol(token)));
    if is_token {
        return Ok(Caller::Token {
            is_local: way == Way::Local,
        });
    }
    // A key has only characters that a subprotocol may have, so it is offered as it is.
    let mut offers = bearer_token(headers)
        .into_iter()
        .chain(subprotocols(headers));
    let message = match offers.find(|offered| offered.starts_with(KEY_PREFIX)) {
        Some(key) => match keyring.holder_of(key) {
            Some(holder) => return Ok(Caller::Device(holder)),
            None => "this key is wrong or has been revoked: `pitlane pair` makes a new one",
        },
        None => {
            "the token is missing or wrong: send `Authorization: Bearer TOKEN`, \
                 with the one that `pitlane token` prints"
        }
    };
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
    caller: Caller,
    issued_at: Instant,
}

impl Tickets {
    pub fn issue(&self, caller: Caller) -> anyhow::Result<String> {
        let secret = crate::state::token::new_secret()?;
        let mut tickets = self
            .newest_first
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        tickets.push_front(Ticket {
            secret: secret.clone(),
            caller,
            issued_at: Instant::now(),
        });
        tickets.truncate(MAX_TICKETS);
        Ok(secret)
    }

    /// Uses the ticket up, and returns who it was issued to if it is valid.
    pub fn redeem(&self, offered: &str) -> Option<Caller> {
        let mut tickets = self
            .newest_first
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let is_offered = |ticket: &Ticket| secrets_match(offered, &ticket.secret);
        let index = tickets.iter().position(is_offered)?;
        let ticket = tickets.remove(index)?;
        (ticket.issued_at.elapsed() < TICKET_LIFETIME).then_some(ticket.caller)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_proxy_on_this_machine_is_believed_about_tls() {
        let way_from = |peer: &str, headers: &[(&'static str, &'static str)]| {
            let header = |&(name, value)| {
                (
                    header::HeaderName::from_static(name),
                    HeaderValue::from_static(value),
                )
            };
            let ends = Ends {
                peer: peer.parse().unwrap(),
                own: "10.0.0.1".parse().unwrap(),
            };
            way(&headers.iter().map(header).collect(), ends)
        };
        let (localhost, tls) = (("host", "localhost:7223"), ("x-forwarded-proto", "https"));
        assert_eq!(way_from("::ffff:127.0.0.1", &[localhost]), Way::Local);
        assert_eq!(
            way_from("10.0.0.1", &[("host", "10.0.0.1:7223")]),
            Way::Local
        );
        assert_eq!(
            way_from("127.0.0.1", &[("host", "desk"), tls]),
            Way::Encrypted
        );
        assert_eq!(way_from("127.0.0.1", &[("host", "desk")]), Way::Plain);
        assert_eq!(
            way_from("127.0.0.1", &[localhost, ("x-forwarded-for", "10.0.0.2")]),
            Way::Plain
        );
        assert_eq!(way_from("10.0.0.2", &[localhost]), Way::Plain);
        assert_eq!(way_from("10.0.0.2", &[localhost, tls]), Way::Plain);
    }
}
