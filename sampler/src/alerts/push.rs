//! Sends alerts on to an ntfy topic or a JSON webhook. Their addresses and tokens are secrets, and
//! stay out of the log.

use std::sync::Arc;
use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use pitlane_shared::{AlertKind, Millis, Session};
use serde_json::json;

use crate::hub::queue::{Queue, Receiver, Sender};
use crate::settings::{LiveSettings, Push};
use crate::tls;
use pitlane_core::alerts::Alert;
use pitlane_core::{privacy, time};
use pitlane_host::clock;

/// When so many deliveries are waiting, further alerts are dropped, and that is logged.
const MAX_WAITING: usize = 64;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause before each retry, unless the server asks for another.
const RETRY_PAUSES_MS: [Millis; 3] = [1000, 5000, 30_000];
/// A delivery is given up if the server asks for a longer pause than this.
const LONGEST_RETRY_AFTER_MS: Millis = 15 * 60_000;

type Response = ureq::http::Response<ureq::Body>;

/// A handle on the thread that sends.
pub struct Pusher {
    jobs: Sender<Job>,
    settings: LiveSettings,
}

enum Job {
    Send(Box<Alert>),
    /// The deliveries about this session that are still waiting take its present words.
    Reword(Arc<Session>),
    /// The alert no longer applies, so its deliveries that are still waiting are cancelled.
    Resolved {
        session: String,
        kind: AlertKind,
    },
}

impl Pusher {
    pub fn start(settings: LiveSettings) -> Self {
        let (jobs, inbox) = Queue::Push.open(4 * MAX_WAITING);
        let thread_settings = settings.clone();
        std::thread::spawn(move || run(inbox, thread_settings));
        Self { jobs, settings }
    }

    /// Whether pushes are delayed. If they are, an alert is pushed even when its terminal is in
    /// front, because the user may have walked away.
    pub fn waits_for_an_answer(&self) -> bool {
        !self.settings.borrow().push.after.is_zero()
    }

    pub fn send(&self, alert: &Alert) {
        if !self.has_target() {
            return;
        }
        let is_queued = self.jobs.offer(Job::Send(Box::new(alert.clone())));
        if !is_queued {
            tracing::warn!("a push was dropped: too many are waiting");
        }
    }

    pub fn reword(&self, session: &Arc<Session>) {
        if self.has_target() {
            self.jobs.offer(Job::Reword(session.clone()));
        }
    }

    pub fn resolved(&self, session: &str, kind: AlertKind) {
        if self.has_target() {
            let session = session.to_owned();
            self.jobs.offer(Job::Resolved { session, kind });
        }
    }

    fn has_target(&self) -> bool {
        let settings = &self.settings.borrow().push;
        Target::ALL.iter().any(|target| target.is_set_up(settings))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Ntfy,
    Webhook,
}

impl Target {
    const ALL: [Self; 2] = [Self::Ntfy, Self::Webhook];

    fn is_set_up(self, settings: &Push) -> bool {
        !self.url(settings).is_empty()
    }

    fn url(self, settings: &Push) -> &str {
        match self {
            Self::Ntfy => &settings.ntfy_url.0,
            Self::Webhook => &settings.webhook_url.0,
        }
    }

    fn token(self, settings: &Push) -> &str {
        match self {
            Self::Ntfy => &settings.ntfy_token.0,
            Self::Webhook => &settings.webhook_token.0,
        }
    }
}

/// One alert that is to be sent to one target.
struct Delivery {
    alert: Alert,
    target: Target,
    due_at: Millis,
    retries: usize,
}

/// The loop of the thread that sends. It ends when the [`Pusher`] is dropped.
fn run(inbox: Receiver<Job>, live_settings: LiveSettings) {
    let mut waiting: Vec<Delivery> = Vec::new();
    while let Some(jobs) = inbox.take(time_until_due(&waiting), usize::MAX) {
        let settings = live_settings.borrow().push.clone();
        for job in jobs {
            match job {
                Job::Send(alert) => schedule(*alert, &mut waiting, &settings),
                Job::Reword(session) => reword(&session, &mut waiting),
                Job::Resolved { session, kind } => cancel(&session, kind, &mut waiting),
            }
        }
        // Only one is sent in each round, so a job that comes meanwhile can still cancel the rest.
        let is_due = |delivery: &Delivery| delivery.due_at <= clock::now();
        if let Some(index) = waiting.iter().position(is_due) {
            let delivery = waiting.remove(index);
            if let Some(retry) = deliver(delivery, &settings) {
                waiting.push(retry);
            }
        }
    }
}

fn time_until_due(waiting: &[Delivery]) -> Duration {
    match waiting.iter().map(|delivery| delivery.due_at).min() {
        Some(due_at) => time::duration(due_at - clock::now()),
        None => Duration::MAX,
    }
}

/// Adds a delivery for each target that is set up.
fn schedule(alert: Alert, waiting: &mut Vec<Delivery>, settings: &Push) {
    if waiting.len() >= MAX_WAITING {
        tracing::warn!("a push was dropped: {MAX_WAITING} are waiting");
        return;
    }
    let delay = if alert.kind == AlertKind::Test {
        0
    } else {
        time::span(settings.after)
    };
    let due_at = clock::now() + delay;
    for target in Target::ALL {
        if target.is_set_up(settings) {
            waiting.push(Delivery {
                alert: alert.clone(),
                target,
                due_at,
                retries: 0,
            });
        }
    }
}

fn reword(session: &Arc<Session>, waiting: &mut [Delivery]) {
    for delivery in waiting {
        if delivery.alert.session.id == session.id {
            delivery.alert.session = session.clone();
        }
    }
}

fn cancel(session: &str, kind: AlertKind, waiting: &mut Vec<Delivery>) {
    waiting.retain(|delivery| !delivery.alert.is_about(session, kind));
}

/// Returns the delivery if it is to be tried again.
fn deliver(delivery: Delivery, settings: &Push) -> Option<Delivery> {
    let failure = match post(&delivery, settings) {
        Ok(response) if response.status().is_success() => return None,
        Ok(response) => Failure::from_response(&response),
        Err(error) => Failure::from_error(&error),
    };
    let pause = failure.pause_before_retry(delivery.retries);
    let next_step = match pause {
        Some(_) => "it will be tried again",
        None => "giving up",
    };
    tracing::warn!(
        "a push to {:?} failed: {}; {next_step}",
        delivery.target,
        failure.cause
    );
    let pause = pause?;
    Some(Delivery {
        due_at: clock::now() + pause,
        retries: delivery.retries + 1,
        ..delivery
    })
}

struct Failure {
    /// This is logged, so it must not hold the address or the token.
    cause: String,
    is_temporary: bool,
    /// The pause that the server asked for.
    retry_after: Option<Millis>,
}

impl Failure {
    fn from_response(response: &Response) -> Self {
        let status = response.status();
        let header = response.headers().get("retry-after");
        let header_text = header.and_then(|value| value.to_str().ok());
        Self {
            cause: format!("it answered {status}"),
            // 408 is Request Timeout, and 429 is Too Many Requests.
            is_temporary: status.is_server_error() || matches!(status.as_u16(), 408 | 429),
            retry_after: header_text.and_then(|text| parse_retry_after(text, clock::now())),
        }
    }

    /// The error's own message is not used, because it can quote the address.
    fn from_error(error: &ureq::Error) -> Self {
        let cause = match error {
            ureq::Error::Io(error) => error.kind().to_string(),
            ureq::Error::Timeout(_) => "it gave no answer".into(),
            _ => "its address or certificate is wrong, or it cannot be reached".into(),
        };
        Self {
            cause,
            is_temporary: true,
            retry_after: None,
        }
    }

    /// Returns `None` if the delivery is to be given up.
    fn pause_before_retry(&self, retries_so_far: usize) -> Option<Millis> {
        if !self.is_temporary {
            return None;
        }
        let usual_pause = *RETRY_PAUSES_MS.get(retries_so_far)?;
        let pause = self.retry_after.unwrap_or(usual_pause);
        (pause <= LONGEST_RETRY_AFTER_MS).then_some(pause)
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

fn post(delivery: &Delivery, settings: &Push) -> Result<Response, ureq::Error> {
    tls::choose_provider();
    let agent = ureq::Agent::config_builder()
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(REQUEST_TIMEOUT))
        .build()
        .new_agent();
    let mut request = agent.post(delivery.target.url(settings));
    let token = delivery.target.token(settings);
    if !token.is_empty() {
        request = request.header("authorization", format!("Bearer {token}"));
    }

    let mut alert = delivery.alert.clone();
    alert.session = Arc::new(privacy::for_sending(&alert.session, settings.share_details));
    let title = alert.title();
    let body = alert.body();
    match delivery.target {
        Target::Ntfy => {
            let priority = match alert.kind {
                AlertKind::NeedsYou => "high",
                _ => "default",
            };
            // In the query a title can be any text, which it could not be in a header.
            request
                .query("title", &title)
                .query("priority", priority)
                .send(body)
        }
        Target::Webhook => {
            let message = json!({
                "kind": alert.kind,
                "title": title,
                "body": body,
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
