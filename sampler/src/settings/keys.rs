//! Every setting: its name, its meaning, and how it is read and shown.

use std::ops::RangeInclusive;
use std::time::Duration;

use pitlane_shared::{Agent, Switch};

use super::{Secret, Settings};
use crate::text::one_line;

type Read = fn(&mut Settings, &Value) -> Result<(), String>;

pub struct Key {
    pub name: &'static str,
    pub meaning: &'static str,
    pub read: Read,
    /// As YAML.
    pub show: fn(&Settings) -> String,
}

macro_rules! key {
    ($name:literal, $meaning:literal, $($field:ident).+ = $read:expr, $show:expr) => {
        Key {
            name: $name,
            meaning: $meaning,
            read: |settings, value| $read(value).map(|value| settings.$($field).+ = value),
            show: |settings| $show(&settings.$($field).+),
        }
    };
}

macro_rules! switch {
    ($name:literal, $meaning:literal, $switch:ident) => {
        Key {
            name: $name,
            meaning: $meaning,
            read: |settings, value| value.flag().map(|on| settings.notify.set(Switch::$switch, on)),
            show: |settings| settings.notify.is_on(Switch::$switch).to_string(),
        }
    };
}

macro_rules! folders {
    ($name:literal, $meaning:literal, $agent:ident) => {
        Key {
            name: $name,
            meaning: $meaning,
            read: |settings, value| value.list().map(|list| drop(settings.folders.insert(Agent::$agent, list))),
            show: |settings| quoted(settings.folders.get(&Agent::$agent).unwrap_or(&Vec::new())),
        }
    };
}

const INTERVAL: RangeInclusive<Duration> = Duration::from_millis(50)..=Duration::from_secs(3600);
const LONG_TIME: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(86_400);

const RETENTION: RangeInclusive<Duration> = Duration::from_secs(3600)..=Duration::from_secs(100 * 31_557_600);

pub static KEYS: &[Key] = &[
    key!("privacy", "Hide titles, commands and paths, for screen sharing", privacy = Value::flag, plain),
    key!("server.host", "The address to listen on (needs a restart)", server.host = Value::text, quoted),
    key!(
        "server.port",
        "The port to listen on (needs a restart)",
        server.port = |value: &Value| value.whole(0..=65_535).map(|port| port as u16),
        plain
    ),
    key!(
        "server.allowed_hosts",
        "Names that the dashboard may be reached by, besides loopback ones",
        server.allowed_hosts = Value::list,
        quoted
    ),
    key!(
        "monitor.poll_interval",
        "How often live files are checked, in case a file event is lost",
        monitor.poll_interval = |value: &Value| value.duration(INTERVAL),
        span
    ),
    key!(
        "monitor.process_poll_interval",
        "How often a working agent's CPU and sockets are sampled",
        monitor.process_poll_interval = |value: &Value| value.duration(INTERVAL),
        span
    ),
    key!(
        "monitor.churning_cpu_threshold",
        "Above this share of one core, in percent, a process is active",
        monitor.churning_cpu_threshold = |value: &Value| value.percent(),
        plain
    ),
    key!(
        "monitor.churning_requires_network",
        "CPU alone does not make a process active",
        monitor.churning_requires_network = Value::flag,
        plain
    ),
    key!(
        "monitor.stall_after",
        "A thinking agent that shows no life for so long is stalled",
        monitor.stall_after = |value: &Value| value.duration(LONG_TIME),
        span
    ),
    switch!("notify.enabled", "Alert at all", Enabled),
    key!(
        "notify.threshold_ms",
        "A shorter turn ends without an alert",
        notify.threshold_ms = Value::milliseconds,
        plain
    ),
    switch!("notify.beep", "Ring the bell of the agent's terminal", Beep),
    switch!("notify.bring_to_front", "Raise the terminal when a turn finishes", BringToFront),
    switch!("notify.done", "Alert when a turn finishes", Done),
    switch!("notify.needs_you", "Alert when an agent waits for you", NeedsYou),
    switch!("notify.error", "Alert when a turn fails", Error),
    switch!("notify.crash", "Alert when an agent dies", Crash),
    switch!("notify.stall", "Alert when an agent stalls", Stall),
    switch!("notify.context_full", "Alert when a context is nearly full", ContextFull),
    key!(
        "history.retention",
        "How long history is kept",
        history.retention = |value: &Value| value.duration(RETENTION),
        days
    ),
    key!(
        "nats.url",
        "A NATS server with JetStream, to share one board between machines (needs a restart)",
        nats.url = |value: &Value| value.url(&["nats", "tls"]),
        hidden
    ),
    key!(
        "nats.name",
        "This machine's name on the board, if not its host name (needs a restart)",
        nats.name = Value::name,
        quoted
    ),
    Key {
        name: "nats.prefix",
        meaning: "Samplers with the same subject prefix share a board",
        read: |settings, value| value.name().map(|prefix| settings.nats.prefix = prefix),
        show: |settings| quoted(&settings.nats.prefix()),
    },
    key!(
        "nats.publish_only",
        "Send this machine's sessions, and show no others",
        nats.publish_only = Value::flag,
        plain
    ),
    key!("nats.share_details", "Send titles, commands and paths too", nats.share_details = Value::flag, plain),
    key!("nats.user", "The user to sign in as", nats.user = Value::text, quoted),
    key!("nats.password", "That user's password", nats.password = Value::secret, hidden),
    key!("nats.token", "Or a token", nats.token = Value::secret, hidden),
    key!("nats.credentials_file", "Or a .creds file", nats.credentials_file = Value::text, quoted),
    key!("nats.ca_file", "The certificate to trust the server by; it turns TLS on", nats.ca_file = Value::text, quoted),
    key!("nats.cert_file", "A client certificate", nats.cert_file = Value::text, quoted),
    key!("nats.key_file", "Its key", nats.key_file = Value::text, quoted),
    key!(
        "push.ntfy_url",
        "An ntfy topic to send alerts to",
        push.ntfy_url = |value: &Value| value.url(&["https", "http"]),
        hidden
    ),
    key!(
        "push.webhook_url",
        "An address to post alerts to as JSON",
        push.webhook_url = |value: &Value| value.url(&["https", "http"]),
        hidden
    ),
    key!("push.token", "A bearer token for them", push.token = Value::secret, hidden),
    key!(
        "push.after",
        "Push only what is still unanswered after so long",
        push.after = |value: &Value| value.duration(Duration::ZERO..=*LONG_TIME.end()),
        span
    ),
    key!("push.share_details", "Send titles, commands and paths too", push.share_details = Value::flag, plain),
    folders!("folders.claude", "Further Claude Code folders, like ~/.claude", Claude),
    folders!("folders.codex", "Further Codex folders, like ~/.codex", Codex),
    folders!("folders.gemini", "Further Gemini CLI folders, like ~/.gemini", Gemini),
    folders!("folders.pi", "Further pi folders, like ~/.pi/agent", Pi),
    folders!("folders.opencode", "Further opencode folders, like ~/.local/share/opencode", Opencode),
    key!(
        "codex.use_daemon",
        "Ask Codex's daemon who waits for approval; it then names Pitlane in your requests' User-Agent",
        use_codex_daemon = Value::flag,
        plain
    ),
];

/// The sections whose keys are the user's own: a model, or the start of its name.
pub const WINDOWS_SECTION: &str = "context_windows";
pub const PRICES_SECTION: &str = "prices";
pub const PRICE_PARTS: [&str; 4] = ["input", "output", "cache_read", "cache_write"];

/// The name that a key is listed under. `backgroundNotify.thresholdMs` is `notify.threshold_ms`.
pub fn usual_spelling(key: &str) -> String {
    let mut name = String::new();
    for (before, letter) in std::iter::once('.').chain(key.chars()).zip(key.chars()) {
        if letter.is_uppercase() && before.is_lowercase() {
            name.push('_');
        }
        name.push(if letter == '-' { '_' } else { letter.to_ascii_lowercase() });
    }
    name.strip_prefix("background_notify").map_or(name.clone(), |rest| format!("notify{rest}"))
}

/// A value as written: one word, or the items of a list.
pub struct Value<'a>(pub &'a [String]);

impl Value<'_> {
    fn word(&self) -> Result<&str, String> {
        match self.0 {
            [word] => Ok(word.trim()),
            _ => Err("must be one value, not a list".into()),
        }
    }

    fn refuse<T>(&self, expected: &str) -> Result<T, String> {
        Err(format!("must be {expected}, not `{}`", one_line(self.word()?)))
    }

    fn text(&self) -> Result<String, String> {
        self.word().map(str::to_owned)
    }

    fn secret(&self) -> Result<Secret, String> {
        self.text().map(Secret)
    }

    /// It may hold a secret, so a complaint does not quote it.
    fn url(&self, schemes: &[&str]) -> Result<Secret, String> {
        let url = self.word()?;
        let is_sound = url.is_empty()
            || (url.split_once("://").is_some_and(|(scheme, rest)| schemes.contains(&scheme) && !rest.is_empty())
                && !url.contains(' '));
        if is_sound {
            self.secret()
        } else {
            Err(format!("must be an address that starts with {}://", schemes.join(":// or ")))
        }
    }

    fn name(&self) -> Result<String, String> {
        let name = self.word()?;
        let is_sound = name.is_empty()
            || (name == crate::relay::message::plain_name(name) && name.split('.').all(|part| !part.is_empty()));
        if is_sound { self.text() } else { self.refuse("up to 64 letters, digits, dots, dashes and underscores") }
    }

    fn list(&self) -> Result<Vec<String>, String> {
        Ok(self.0.iter().map(|item| item.trim().to_owned()).collect())
    }

    pub fn flag(&self) -> Result<bool, String> {
        match self.word()?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => self.refuse("true or false"),
        }
    }

    fn number(&self) -> Option<f64> {
        self.word().ok()?.replace('_', "").parse().ok()
    }

    pub fn whole(&self, range: RangeInclusive<u64>) -> Result<u64, String> {
        let whole = self.number().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as u64);
        whole
            .filter(|number| range.contains(number))
            .map_or_else(|| self.refuse(&format!("a whole number from {} to {}", range.start(), range.end())), Ok)
    }

    fn percent(&self) -> Result<f32, String> {
        let number = self.word()?.trim_end_matches('%').trim_end().parse().ok();
        number
            .filter(|number| (0.0..=10_000.0).contains(number))
            .map_or_else(|| self.refuse("a percentage from 0 to 10000, such as 15"), Ok)
    }

    pub fn dollars(&self) -> Result<f64, String> {
        let number = self.word()?.trim_start_matches('$').parse().ok();
        number.filter(|number| (0.0..=1e6).contains(number)).map_or_else(|| self.refuse("a price such as 3.75"), Ok)
    }

    /// A bare number is refused: it could be seconds or milliseconds.
    fn duration(&self, range: RangeInclusive<Duration>) -> Result<Duration, String> {
        let duration = humantime::parse_duration(self.word()?).ok().filter(|duration| range.contains(duration));
        duration.map_or_else(
            || self.refuse(&format!("a time with its unit, from {} to {}", span(range.start()), span(range.end()))),
            Ok,
        )
    }

    pub fn milliseconds(&self) -> Result<i64, String> {
        let with_unit = self.duration(Duration::ZERO..=*LONG_TIME.end()).map(crate::clock::span);
        with_unit.or_else(|_| self.whole(0..=86_400_000).map(u64::cast_signed))
    }
}

fn plain(value: &impl ToString) -> String {
    value.to_string()
}

/// JSON is YAML.
fn quoted(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

fn span(duration: &Duration) -> String {
    humantime::format_duration(*duration).to_string()
}

/// Not as months, whose length is an odd number of hours.
fn days(duration: &Duration) -> String {
    if duration.as_secs().is_multiple_of(86_400) { format!("{}d", duration.as_secs() / 86_400) } else { span(duration) }
}

fn hidden(secret: &Secret) -> String {
    format!("{secret:?}")
}
