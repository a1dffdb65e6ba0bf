//! One push: what is posted, and what the answer means.

use std::sync::Arc;
use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use pitlane_core::alerts::{Alert, PushTarget};
use pitlane_core::privacy;
use pitlane_host::clock;
use pitlane_shared::{AlertKind, Millis};
use serde_json::json;
use ureq::http::StatusCode;

use crate::settings::Push;
use crate::tls;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

type Response = ureq::http::Response<ureq::Body>;

pub fn is_set_up(target: PushTarget, settings: &Push) -> bool {
    let (url, _) = url_and_token(target, settings);
    !url.is_empty()
}

/// Blocks until the target has answered.
pub fn send(alert: &Alert, target: PushTarget, settings: &Push) -> Result<(), Failure> {
    match post(alert, target, settings) {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => Err(Failure::from_response(&response)),
        Err(error) => Err(Failure::from_error(&error)),
    }
}

fn url_and_token(target: PushTarget, settings: &Push) -> (&str, &str) {
    match target {
        PushTarget::Ntfy => (&settings.ntfy_url.0, &settings.ntfy_token.0),
        PushTarget::Webhook => (&settings.webhook_url.0, &settings.webhook_token.0),
    }
}

#[derive(Clone)]
pub struct Failure {
    /// This is logged and shown, so it must not hold the address or the token.
    pub cause: String,
    pub(super) is_temporary: bool,
    /// The pause that the server asked for.
    pub(super) retry_after: Option<Millis>,
}

impl Failure {
    fn from_response(response: &Response) -> Self {
        let status = response.status();
        let header = response.headers().get("retry-after");
        let header_text = header.and_then(|value| value.to_str().ok());
        Self {
            cause: format!("it answered {status}"),
            is_temporary: status.is_server_error()
                || status == StatusCode::REQUEST_TIMEOUT
                || status == StatusCode::TOO_MANY_REQUESTS,
            retry_after: header_text.and_then(|text| parse_retry_after(text, clock::now())),
        }
    }

    /// The error's own message is not used, because it can quote the address.
    fn from_error(error: &ureq::Error) -> Self {
        let cause = match error {
            ureq::Error::Io(error) => {
                pitlane_host::os::explain_network_failure(error.kind().to_string())
            }
            ureq::Error::Timeout(_) => "it gave no answer".into(),
            _ => "its address or certificate is wrong, or it cannot be reached".into(),
        };
        Self {
            cause,
            is_temporary: true,
            retry_after: None,
        }
    }
}

/// The `Retry-After` header holds either a number of seconds or a date.
fn parse_retry_after(value: &str, now: Millis) -> Option<Millis> {
    let value = value.trim();
    if let Ok(seconds) = value.parse::<u32>() {
        return Some(Millis::from(seconds) * 1000);
    }
    let date = DateTimeParser::new().parse_timestamp(value).ok()?;
    Some(date.as_millisecond() - now)
}

fn post(alert: &Alert, target: PushTarget, settings: &Push) -> Result<Response, ureq::Error> {
    tls::choose_provider();
    let agent = ureq::Agent::config_builder()
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(REQUEST_TIMEOUT))
        .build()
        .new_agent();
    let (url, token) = url_and_token(target, settings);
    let mut request = agent.post(url);
    if !token.is_empty() {
        request = request.header("authorization", format!("Bearer {token}"));
    }

    let mut alert = alert.clone();
    alert.session = Arc::new(privacy::for_sending(&alert.session, settings.share_details));
    let title = alert.title();
    let body = alert.body();
    let board_url = settings.board_url.as_ref();
    let link = board_url.map(|url| match alert.session_id() {
        Some(id) => format!("{url}/#session={id}"),
        None => format!("{url}/"),
    });
    match target {
        PushTarget::Ntfy => {
            let priority = match alert.kind {
                AlertKind::NeedsYou => "high",
                _ => "default",
            };
            // In the query a title can be any text, which it could not be in a header.
            request
                .query("title", &title)
                .query("priority", priority)
                .query_pairs(link.map(|link| ("click", link)))
                .send(body)
        }
        PushTarget::Webhook => {
            let message = json!({
                "kind": alert.kind,
                "topic": alert.topic(),
                "title": title,
                "body": body,
                "link": link,
                "durationMs": alert.turn_ms,
                "session": *alert.session,
            });
            request
                .content_type("application/json")
                .send(message.to_string())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = 1000;
        assert_eq!(parse_retry_after("7", now), Some(7000));
        assert_eq!(
            parse_retry_after("Thu, 01 Jan 1970 00:01:00 GMT", now),
            Some(59_000)
        );
        assert_eq!(parse_retry_after("soon", now), None);
    }
}
