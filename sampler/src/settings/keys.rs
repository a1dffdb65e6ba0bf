//! Every setting: its name, its meaning, and how it is read and shown.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use pitlane_agents::all;
use pitlane_core::agent::Description;
use pitlane_history::DEFAULT_RETENTION;
use pitlane_shared::Switch;

use super::types::Settings;
use super::value::{DAY, Value, hidden, in_days, plain, quoted, with_unit};

type Read = dyn Fn(&mut Settings, &Value) -> Result<(), String> + Sync;

#[derive(Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    pub meaning: &'static str,
    /// Checks a value and puts it in the settings.
    pub read: &'static Read,
    /// Gives the present value as YAML.
    pub show: &'static (dyn Fn(&Settings) -> String + Sync),
}

impl Key {
    pub fn section(&self) -> Option<&'static str> {
        let (section, _) = self.name.split_once('.')?;
        Some(section)
    }
}

/// A key for one field of the settings, with the functions that read and show its value.
macro_rules! key {
    ($name:literal, $meaning:literal, $($field:ident).+ = $read:expr, $show:expr) => {
        Key {
            name: $name,
            meaning: $meaning,
            read: &|settings, value| {
                settings.$($field).+ = $read(value)?;
                Ok(())
            },
            show: &|settings| $show(&settings.$($field).+),
        }
    };
}

/// A key that turns one of the alert switches on or off.
macro_rules! switch {
    ($name:literal, $meaning:literal, $switch:ident) => {
        Key {
            name: $name,
            meaning: $meaning,
            read: &|settings, value| {
                settings.notify.set(Switch::$switch, value.flag()?);
                Ok(())
            },
            show: &|settings| settings.notify.is_on(Switch::$switch).to_string(),
        }
    };
}

/// The key that lists the further folders of one agent. It is made once, and lasts as the others
/// do.
fn folders_key(agent: &'static Description) -> Key {
    let usual = (agent.home)(Path::new("~"), &|_| None).unwrap_or_default();
    let usual = usual.to_string_lossy().replace('\\', "/");
    let read = |settings: &mut Settings, value: &Value| {
        settings.folders.insert(agent.id, value.list()?);
        Ok(())
    };
    let show = |settings: &Settings| quoted(&settings.further_folders(agent.id));
    Key {
        name: format!("folders.{}", agent.id).leak(),
        meaning: format!("Further {} folders, like {usual}", agent.title).leak(),
        read: Box::leak(Box::new(read)),
        show: Box::leak(Box::new(show)),
    }
}

const HOUR: Duration = Duration::from_secs(3600);
/// 365¼ days, as `humantime` counts it.
const YEAR: Duration = Duration::from_secs(31_557_600);
const POLL_INTERVAL_RANGE: RangeInclusive<Duration> = Duration::from_millis(50)..=HOUR;
const UP_TO_A_DAY: RangeInclusive<Duration> = Duration::ZERO..=DAY;
const STALL_RANGE: RangeInclusive<Duration> = Duration::from_secs(1)..=DAY;
const RETENTION_RANGE: RangeInclusive<Duration> = HOUR..=YEAR.saturating_mul(100);

/// They are printed in this order, so the keys of a section must stay together.
pub static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let folders = all::with_own_files().map(|agent| folders_key(agent.description));
    let mut keys = FIXED_KEYS.to_vec();
    let before_the_last_section = keys.len() - 1;
    keys.splice(before_the_last_section..before_the_last_section, folders);
    keys
});

static FIXED_KEYS: &[Key] = &[
    key!(
        "privacy",
        "Hide titles, prompts, replies, commands and paths, for screen sharing",
        privacy = Value::flag,
        plain
    ),
    key!(
        "excerpts",
        "Show the last prompt and reply; they are kept only in memory",
        hides_excerpts = |value: &Value| value.flag().map(|is_shown| !is_shown),
        |is_hidden: &bool| (!is_hidden).to_string()
    ),
    key!(
        "server.host",
        "The address to listen on (needs a restart)",
        server.host = Value::text,
        quoted
    ),
    key!(
        "server.port",
        "The port to listen on (needs a restart)",
        server.port = Value::port,
        plain
    ),
    key!(
        "server.allowed_hosts",
        "Names that the dashboard may be reached by, besides loopback ones",
        server.allowed_hosts = Value::list,
        quoted
    ),
    key!(
        "server.public_url",
        "Where a phone finds the dashboard, such as https://desk.example.com",
        server.public_url = Value::site,
        quoted
    ),
    key!(
        "server.allow_plain_keys",
        "Let a paired device's key cross the network without TLS",
        server.allows_plain_keys = Value::flag,
        plain
    ),
    key!(
        "monitor.poll_interval",
        "How often live files are checked, in case a file event is lost",
        monitor.poll_interval = |value: &Value| value.duration(POLL_INTERVAL_RANGE),
        with_unit
    ),
    key!(
        "monitor.process_poll_interval",
        "How often a working agent's CPU and sockets are sampled",
        monitor.process_poll_interval = |value: &Value| value.duration(POLL_INTERVAL_RANGE),
        with_unit
    ),
    key!(
        "monitor.churning_cpu_threshold",
        "Above this share of one core, in percent, a process is active",
        monitor.churning_cpu_threshold = Value::percent,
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
        monitor.stall_after = |value: &Value| value.duration(STALL_RANGE),
        with_unit
    ),
    switch!("notify.enabled", "Alert at all", Enabled),
    key!(
        "notify.threshold_ms",
        "A shorter turn ends without an alert",
        notify.threshold_ms = Value::milliseconds,
        plain
    ),
    switch!("notify.beep", "Ring the bell of the agent's terminal", Beep),
    switch!(
        "notify.bring_to_front",
        "Raise the terminal when a turn finishes",
        BringToFront
    ),
    switch!("notify.done", "Alert when a turn finishes", Done),
    switch!(
        "notify.needs_you",
        "Alert when an agent waits for you",
        NeedsYou
    ),
    switch!("notify.error", "Alert when a turn fails", Error),
    switch!("notify.crash", "Alert when an agent dies", Crash),
    switch!("notify.stall", "Alert when an agent stalls", Stall),
    switch!(
        "notify.context_full",
        "Alert when a context is nearly full",
        ContextFull
    ),
    key!(
        "notify.away_after",
        "With no input for so long, a terminal in front is not being watched",
        alert_timing.away_after = |value: &Value| value.duration(UP_TO_A_DAY),
        with_unit
    ),
    key!(
        "notify.raise_after_idle",
        "A raise that would take the keyboard waits for so long without input",
        alert_timing.raise_after_idle = |value: &Value| value.duration(UP_TO_A_DAY),
        with_unit
    ),
    key!(
        "notify.remind_after",
        "A wait that is still open so long after its alert gets one reminder; 0s for none",
        alert_timing.remind_after = |value: &Value| value.duration(UP_TO_A_DAY),
        with_unit
    ),
    key!(
        "history.retention",
        "How long history is kept",
        history.retention = |value: &Value| value.duration(RETENTION_RANGE).map(Some),
        |stated: &Option<Duration>| in_days(&stated.unwrap_or(DEFAULT_RETENTION))
    ),
    key!(
        "nats.url",
        "A NATS server with JetStream, to share one board between machines",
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
        read: &|settings, value| {
            settings.nats.prefix = value.name()?;
            Ok(())
        },
        show: &|settings| quoted(&settings.nats.prefix()),
    },
    key!(
        "nats.publish_only",
        "Send this machine's sessions, and show no others",
        nats.publish_only = Value::flag,
        plain
    ),
    key!(
        "nats.share_details",
        "Send titles, commands and paths too",
        nats.share_details = Value::flag,
        plain
    ),
    key!(
        "nats.user",
        "The user to sign in as",
        nats.user = Value::text,
        quoted
    ),
    key!(
        "nats.password",
        "That user's password",
        nats.password = Value::secret,
        hidden
    ),
    key!(
        "nats.token",
        "Or a token",
        nats.token = Value::secret,
        hidden
    ),
    key!(
        "nats.credentials_file",
        "Or a .creds file",
        nats.credentials_file = Value::text,
        quoted
    ),
    key!(
        "nats.ca_file",
        "The certificate to trust the server by; it turns TLS on",
        nats.ca_file = Value::text,
        quoted
    ),
    key!(
        "nats.cert_file",
        "A client certificate",
        nats.cert_file = Value::text,
        quoted
    ),
    key!(
        "nats.key_file",
        "Its key",
        nats.key_file = Value::text,
        quoted
    ),
    key!(
        "push.ntfy_url",
        "An ntfy topic to send alerts to",
        push.ntfy_url = |value: &Value| value.url(&["https", "http"]),
        hidden
    ),
    key!(
        "push.ntfy_token",
        "An access token for that topic",
        push.ntfy_token = Value::secret,
        hidden
    ),
    key!(
        "push.webhook_url",
        "An address to post alerts to as JSON",
        push.webhook_url = |value: &Value| value.url(&["https", "http"]),
        hidden
    ),
    key!(
        "push.webhook_token",
        "A bearer token for that address",
        push.webhook_token = Value::secret,
        hidden
    ),
    key!(
        "push.after",
        "Push only what is still unanswered after so long",
        push.after = |value: &Value| value.duration(UP_TO_A_DAY),
        with_unit
    ),
    key!(
        "push.share_details",
        "Send titles, commands and paths too",
        push.share_details = Value::flag,
        plain
    ),
    key!(
        "codex.use_daemon",
        "Ask Codex's daemon who waits for approval; \
         it then names Pitlane in your requests' User-Agent",
        use_codex_daemon = Value::flag,
        plain
    ),
];

/// In these two sections the user chooses the keys: each is a model's name, or the start of one.
pub const WINDOWS_SECTION: &str = "context_windows";
pub const PRICES_SECTION: &str = "prices";
/// The keys under a model in `prices`, in the order of the parts of a `Price`.
pub const PRICE_PARTS: [&str; 4] = ["input", "output", "cache_read", "cache_write"];

/// The name that a key is listed under. `backgroundNotify.thresholdMs` is `notify.threshold_ms`.
pub fn usual_spelling(key: &str) -> String {
    let name = snake_case(key);
    match name.strip_prefix("background_notify") {
        Some(rest) => format!("notify{rest}"),
        None => name,
    }
}

fn snake_case(key: &str) -> String {
    let mut name = String::new();
    let mut follows_lowercase = false;
    for letter in key.chars() {
        if letter.is_uppercase() && follows_lowercase {
            name.push('_');
        }
        if letter == '-' {
            name.push('_');
        } else {
            name.push(letter.to_ascii_lowercase());
        }
        follows_lowercase = letter.is_lowercase();
    }
    name
}
