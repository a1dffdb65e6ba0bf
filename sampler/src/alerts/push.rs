//! Sends alerts on to an ntfy topic or a JSON webhook. Their addresses and tokens are secrets, and stay out of the log.

use std::time::Duration;

use pitlane_shared::{AlertKind, Millis};
use serde_json::json;

use super::rules::{headline, particulars};
use crate::engine::{self, Incident};
use crate::queue::{Queue, Sender};
use crate::settings::{LiveSettings, Push};
use crate::{clock, tuning};

/// Further ones are dropped, and logged.
const MAX_WAITING: usize = 64;
const LIMIT: Duration = Duration::from_secs(10);
/// The pause before each retry, unless the server asks for another.
const RETRY_PAUSES_MS: [Millis; 3] = [1000, 5000, 30_000];
/// A server that asks for longer is given up on.
const LONGEST_RETRY_AFTER_MS: Millis = 15 * 60_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Ntfy,
    Webhook,
}

struct Letter {
    incident: Incident,
    target: Target,
    due: Millis,
    retries: usize,
}

enum Job {
    Send(Box<Incident>),
    Resolved(String, AlertKind),
}

/// A handle on the thread that sends.
pub struct Pusher(Sender<Job>, LiveSettings);

impl Pusher {
    pub fn start(settings: LiveSettings) -> Self {
        let (jobs, inbox) = Queue::Push.open(4 * MAX_WAITING);
        let live = settings.clone();
        std::thread::spawn(move || {
            let mut letters: Vec<Letter> = Vec::new();
            let patience = |letters: &[Letter]| {
                letters
                    .iter()
                    .map(|letter| clock::duration(letter.due - clock::now()))
                    .min()
                    .unwrap_or(Duration::MAX)
            };
            while let Some(jobs) = inbox.take(patience(&letters), usize::MAX) {
                let settings = live.borrow().push.clone();
                jobs.into_iter()
                    .for_each(|job| take(job, &mut letters, &settings));
                if let Some(place) = letters.iter().position(|letter| letter.due <= clock::now()) {
                    let letter = letters.remove(place);
                    letters.extend(deliver(letter, &settings));
                }
            }
        });
        Self(jobs, settings)
    }

    fn is_on(&self) -> bool {
        let push = &self.1.borrow().push;
        !push.ntfy_url.0.is_empty() || !push.webhook_url.0.is_empty()
    }

    /// With a delay set, even a terminal in front counts: its user may have walked away.
    pub fn waits_for_an_answer(&self) -> bool {
        !self.1.borrow().push.after.is_zero()
    }

    pub fn send(&self, incident: &Incident) {
        if self.is_on() && !self.0.offer(Job::Send(Box::new(incident.clone()))) {
            tracing::warn!("a push was dropped: too many are waiting");
        }
    }

    pub fn resolved(&self, session: &str, kind: AlertKind) {
        if self.is_on() {
            self.0.offer(Job::Resolved(session.to_owned(), kind));
        }
    }
}

fn take(job: Job, letters: &mut Vec<Letter>, settings: &Push) {
    match job {
        Job::Resolved(session, kind) => letters
            .retain(|letter| letter.incident.kind != kind || letter.incident.session.id != session),
        Job::Send(_) if letters.len() >= MAX_WAITING => {
            tracing::warn!("a push was dropped: {MAX_WAITING} are waiting")
        }
        Job::Send(mut incident) => {
            if !settings.share_details {
                incident.session = engine::private(incident.session);
            }
            let due = clock::now()
                + if incident.kind == AlertKind::Test {
                    0
                } else {
                    clock::span(settings.after)
                };
            let targets = [
                (Target::Ntfy, &settings.ntfy_url),
                (Target::Webhook, &settings.webhook_url),
            ]
            .into_iter()
            .filter(|(_, url)| !url.0.is_empty());
            letters.extend(targets.map(|(target, _)| Letter {
                incident: (*incident).clone(),
                target,
                due,
                retries: 0,
            }));
        }
    }
}

/// Returns the letter if it is to be tried again.
fn deliver(letter: Letter, settings: &Push) -> Option<Letter> {
    let (cause, asked_pause) = match post(&letter, settings) {
        Ok(response) if response.status().is_success() => return None,
        Ok(response) => {
            let (status, header) = (
                response.status(),
                response
                    .headers()
                    .get("retry-after")
                    .and_then(|value| value.to_str().ok()),
            );
            let is_passing = status.is_server_error() || [408, 429].contains(&status.as_u16());
            (
                format!("it answered {status}"),
                if is_passing {
                    header.and_then(|value| retry_after(value, clock::now()))
                } else {
                    Some(Millis::MAX)
                },
            )
        }
        // The error's own words can quote the address.
        Err(ureq::Error::Io(error)) => (error.kind().to_string(), None),
        Err(ureq::Error::Timeout(_)) => ("it gave no answer".into(), None),
        Err(_) => (
            "its address or certificate is wrong, or it cannot be reached".into(),
            None,
        ),
    };
    let pause = RETRY_PAUSES_MS
        .get(letter.retries)
        .map(|&usual| asked_pause.unwrap_or(usual))
        .filter(|&pause| pause <= LONGEST_RETRY_AFTER_MS);
    tracing::warn!(
        "a push to {:?} failed: {cause}; {}",
        letter.target,
        if pause.is_some() {
            "it will be tried again"
        } else {
            "giving up"
        }
    );
    Some(Letter {
        due: clock::now() + pause?,
        retries: letter.retries + 1,
        ..letter
    })
}

/// Seconds, or a date.
fn retry_after(value: &str, now: Millis) -> Option<Millis> {
    let date = || {
        Some(
            jiff::fmt::rfc2822::DateTimeParser::new()
                .parse_timestamp(value.trim())
                .ok()?
                .as_millisecond()
                - now,
        )
    };
    value
        .trim()
        .parse::<u32>()
        .ok()
        .map(|seconds| Millis::from(seconds) * 1000)
        .or_else(date)
}

fn post(letter: &Letter, settings: &Push) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
    tuning::choose_tls_provider();
    let agent = ureq::Agent::config_builder()
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(LIMIT))
        .build()
        .new_agent();
    let (url, token) = match letter.target {
        Target::Ntfy => (&settings.ntfy_url.0, &settings.ntfy_token.0),
        Target::Webhook => (&settings.webhook_url.0, &settings.webhook_token.0),
    };
    let mut request = agent.post(url);
    if !token.is_empty() {
        request = request.header("authorization", format!("Bearer {token}"));
    }
    let (
        Incident {
            kind,
            session,
            duration_ms,
            ..
        },
        title,
        body,
    ) = (
        &letter.incident,
        headline(&letter.incident),
        particulars(&letter.incident),
    );
    match letter.target {
        // In the query a title can be any text, which it could not in a header.
        Target::Ntfy => request
            .query("title", &title)
            .query(
                "priority",
                if *kind == AlertKind::NeedsYou {
                    "high"
                } else {
                    "default"
                },
            )
            .send(body),
        Target::Webhook => {
            let alert = json!({"kind": kind, "title": title, "body": body, "durationMs": duration_ms, "session": session});
            request
                .content_type("application/json")
                .send(alert.to_string())
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(
            ["7", "Thu, 01 Jan 1970 00:01:00 GMT", "soon"]
                .map(|value| super::retry_after(value, 1000)),
            [Some(7000), Some(59_000), None]
        );
    }
}
