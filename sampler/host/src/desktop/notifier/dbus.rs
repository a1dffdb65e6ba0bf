//! The freedesktop notification service, on the session bus.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use futures_util::StreamExt;
use pitlane_core::alerts::Banner;
use pitlane_core::process::Process;
use pitlane_core::text::escape_xml;
use pitlane_shared::{AlertKind, Decision, Millis};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use zbus::{Connection, MessageStream};

use super::click::Click;
use super::reach::Reach;
use super::sequence;
use crate::desktop::ancestry::is_under;
use crate::desktop::environment::is_present_for;
use crate::{clock, environment};

const SERVICE: &str = "org.freedesktop.Notifications";
const OBJECT: &str = "/org/freedesktop/Notifications";
const ANSWER_LIMIT: Duration = Duration::from_secs(2);
/// Older notifications are forgotten, and a click on one does nothing.
const MAX_SHOWN: usize = 128;
/// A click so soon after a notification has changed its request was aimed at the one before.
const AIMING_MS: Millis = 700;
const BUTTONS: [(Decision, &str); 2] = [(Decision::Allow, "Allow"), (Decision::Deny, "Deny")];
const NO_BUS: &str = "there is no desktop session (no D-Bus)";

// The specification gives these values of `Notify`'s arguments a special meaning.
const REPLACES_NOTHING: u32 = 0;
const NEVER_EXPIRES: i32 = 0;
const DEFAULT_EXPIRY: i32 = -1;
/// The action of a click on the notification itself.
const DEFAULT_ACTION: &str = "default";

/// The notifications that are on the screen, by banner number.
type Shown = BTreeMap<u64, Notification>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Notification {
    /// The id that the service gave it.
    id: u32,
    /// The session that a click goes to.
    session: Option<String>,
    /// The service's own name on the bus. Any program can send a signal, and only those from this
    /// one count.
    server: String,
    /// The request that its buttons answer.
    request: Option<String>,
    /// Its buttons do nothing before this time.
    armed_at: Millis,
}

impl Notification {
    fn click(&self, action: &str, now: Millis) -> Option<Click> {
        if action == DEFAULT_ACTION {
            let session = self.session.clone()?;
            return Some(Click::GoTo { session });
        }
        let request = self.request.clone()?;
        let mut decisions = BUTTONS.into_iter().map(|(decision, _)| decision);
        let decision = decisions.find(|&decision| action_key(decision, &request) == action)?;
        (now >= self.armed_at).then_some(Click::Decide { request, decision })
    }
}

/// It names the request, so that a click on words that have since been replaced does nothing.
fn action_key(decision: Decision, request: &str) -> String {
    format!("{} {request}", decision.key())
}

/// Each action's key followed by its label, as `Notify` takes them. `request` gets buttons.
fn actions(banner: &Banner, request: Option<&str>) -> Vec<String> {
    let mut actions = Vec::new();
    if banner.session.is_some() {
        actions.extend([DEFAULT_ACTION.to_owned(), "Go there".to_owned()]);
    }
    if let Some(request) = request {
        for (decision, label) in BUTTONS {
            actions.extend([action_key(decision, request), label.to_owned()]);
        }
    }
    actions
}

/// What the next run needs to revise and withdraw the notifications that this one has shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShownNotifications {
    address: String,
    service: String,
    shown: Shown,
}

pub struct Notifier {
    runtime: Handle,
    clicks: mpsc::Sender<Click>,
    bus: Option<Bus>,
}

struct Bus {
    address: String,
    /// Names this run of the service on this run of the bus. Any other gives the same ids to
    /// other programs' notifications.
    service: String,
    connection: Connection,
    /// The service reads a notification's body as markup.
    reads_markup: bool,
    shows_body_and_buttons: bool,
    shown: Arc<Mutex<Shown>>,
    listener: tokio::task::AbortHandle,
}

impl Notifier {
    /// Each click goes to `clicks`. The methods block, so call them on a
    /// thread of their own.
    pub fn new(_dashboard_url: String, clicks: mpsc::Sender<Click>) -> Self {
        Self {
            runtime: Handle::current(),
            clicks,
            bus: None,
        }
    }

    /// Where the user may be at another machine's desktop, their terminal is asked to notify.
    pub fn show(&mut self, banner: &Banner, process: Option<&Process>) -> anyhow::Result<Reach> {
        let on_bus = self.show_on_bus(banner, process);
        let mut by_terminal = None;
        if let Some(process) = process {
            let has_no_desktop = on_bus.is_err() && !is_present_for(Some(process));
            if has_no_desktop || is_under(process, "sshd") {
                by_terminal = sequence::send(banner, process);
            }
        }
        match on_bus {
            Ok(()) => Ok(Reach::Confirmed),
            Err(error) => by_terminal.ok_or(error),
        }
    }

    /// Pitlane may have started as a service before the desktop did, so if it has no bus of its own
    /// it uses that of the agent's `process`.
    fn show_on_bus(&mut self, banner: &Banner, process: Option<&Process>) -> anyhow::Result<()> {
        if let Some(bus) = &self.bus
            && !bus.connection.is_closed()
        {
            return self.block_on(bus.notify(banner));
        }
        let agent_variable = |name: &str| process?.variable(name).map(String::from);
        let address = bus_address(&environment::variable)
            .or_else(|| bus_address(&agent_variable))
            .context(NO_BUS)?;
        let bus = self.connect(&address)?;
        let result = self.block_on(bus.notify(banner));
        self.bus = Some(bus);
        result
    }

    /// Changes a notification if it is still on the screen.
    pub fn revise(&mut self, banner: &Banner) -> anyhow::Result<()> {
        let Some(bus) = &self.bus else {
            return Ok(());
        };
        let is_shown = lock(&bus.shown).contains_key(&banner.number);
        if is_shown {
            self.block_on(bus.notify(banner))?;
        }
        Ok(())
    }

    pub fn withdraw(&mut self, number: u64) -> anyhow::Result<()> {
        let Some(bus) = &self.bus else {
            return Ok(());
        };
        let removed = lock(&bus.shown).remove(&number);
        if let Some(notification) = removed {
            self.block_on(bus.close_notification(notification.id))?;
        }
        Ok(())
    }

    pub fn saved(&self) -> ShownNotifications {
        let Some(bus) = &self.bus else {
            return ShownNotifications::default();
        };
        ShownNotifications {
            address: bus.address.clone(),
            service: bus.service.clone(),
            shown: lock(&bus.shown).clone(),
        }
    }

    /// Takes over an earlier run's notifications, if the service that shows them still runs.
    pub fn restore(&mut self, saved: ShownNotifications) {
        if saved.shown.is_empty() {
            return;
        }
        if let Ok(bus) = self.connect(&saved.address)
            && bus.service == saved.service
        {
            *lock(&bus.shown) = saved.shown;
            self.bus = Some(bus);
        }
    }

    /// What notifications can do here, or why there are none.
    pub fn check(&self) -> anyhow::Result<String> {
        let address = bus_address(&environment::variable).context(NO_BUS)?;
        self.connect(&address)?;
        Ok("a notification service answers on D-Bus".into())
    }

    fn connect(&self, address: &str) -> anyhow::Result<Bus> {
        self.block_on(Bus::connect(address, self.clicks.clone()))
    }

    /// Waits for a call, but no longer than [`ANSWER_LIMIT`].
    fn block_on<T>(&self, call: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        self.runtime
            .block_on(async { tokio::time::timeout(ANSWER_LIMIT, call).await })
            .context("the notification service gave no answer in time")?
    }
}

fn bus_address(variable: pitlane_core::agent::Variables) -> Option<String> {
    if let Some(address) = variable("DBUS_SESSION_BUS_ADDRESS") {
        return Some(address);
    }
    let usual_socket = format!("{}/bus", variable("XDG_RUNTIME_DIR")?);
    let exists = std::path::Path::new(&usual_socket).exists();
    exists.then(|| format!("unix:path={usual_socket}"))
}

fn lock(shown: &Mutex<Shown>) -> MutexGuard<'_, Shown> {
    shown.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remember(shown: &mut Shown, number: u64, notification: Notification) {
    shown.insert(number, notification);
    if shown.len() > MAX_SHOWN {
        shown.pop_first();
    }
}

impl Bus {
    async fn connect(address: &str, clicks: mpsc::Sender<Click>) -> anyhow::Result<Self> {
        let connection = zbus::connection::Builder::address(address)
            .build()
            .await
            .context("cannot reach the session bus")?;
        let reply = connection
            .call_method(Some(SERVICE), OBJECT, Some(SERVICE), "GetCapabilities", &())
            .await
            .context("no notification service is running")?;
        let capabilities: Vec<String> = reply.body().deserialize()?;
        let can = |capability: &str| capabilities.iter().any(|name| name == capability);
        let service = format!("{} {}", connection.server_guid(), sender_of(&reply));

        let rule = format!("type='signal',sender='{SERVICE}',interface='{SERVICE}'");
        let signals = MessageStream::for_match_rule(rule.as_str(), &connection, None).await?;
        let shown = Arc::default();
        let listener = tokio::spawn(listen(signals, Arc::clone(&shown), clicks)).abort_handle();
        Ok(Self {
            address: address.to_owned(),
            service,
            connection,
            reads_markup: can("body-markup"),
            shows_body_and_buttons: can("body") && can("actions"),
            shown,
            listener,
        })
    }

    /// Shows a banner, in place of any earlier one with the same number.
    async fn notify(&self, banner: &Banner) -> anyhow::Result<()> {
        let earlier = lock(&self.shown).get(&banner.number).cloned();
        let replaced_id = earlier
            .as_ref()
            .map_or(REPLACES_NOTHING, |earlier| earlier.id);
        let body = if self.reads_markup {
            escape_xml(&banner.body)
        } else {
            banner.body.clone()
        };
        let request = banner
            .request
            .clone()
            .filter(|_| self.shows_body_and_buttons);
        let actions = actions(banner, request.as_deref());
        let hints: HashMap<&str, zbus::Variant> = HashMap::new();
        // A blocked agent stays blocked, so its notification stays until it is withdrawn.
        let expiry = if banner.kind == AlertKind::NeedsYou {
            NEVER_EXPIRES
        } else {
            DEFAULT_EXPIRY
        };
        let app_name = "Pitlane";
        let icon = "utilities-terminal";
        let arguments = (
            app_name,
            replaced_id,
            icon,
            &banner.title,
            body,
            actions,
            hints,
            expiry,
        );
        let reply = self
            .connection
            .call_method(Some(SERVICE), OBJECT, Some(SERVICE), "Notify", &arguments)
            .await?;
        let same_request = earlier.filter(|earlier| earlier.request == request);
        let notification = Notification {
            id: reply.body().deserialize()?,
            session: banner.session.clone(),
            server: sender_of(&reply),
            request,
            armed_at: same_request.map_or(clock::now() + AIMING_MS, |earlier| earlier.armed_at),
        };
        remember(&mut lock(&self.shown), banner.number, notification);
        Ok(())
    }

    async fn close_notification(&self, id: u32) -> anyhow::Result<()> {
        let method = "CloseNotification";
        self.connection
            .call_method(Some(SERVICE), OBJECT, Some(SERVICE), method, &id)
            .await?;
        Ok(())
    }
}

impl Drop for Bus {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

/// Passes clicks on, and forgets the notifications that have been closed.
async fn listen(mut signals: MessageStream, shown: Arc<Mutex<Shown>>, clicks: mpsc::Sender<Click>) {
    while let Some(Ok(signal)) = signals.next().await {
        let header = signal.header();
        let body = signal.body();
        let sender = sender_of(&signal);
        let is_meant = |notification: &Notification, id| {
            notification.id == id && notification.server == sender
        };
        match header.member().map(|name| name.as_str()) {
            Some("ActionInvoked") => {
                if let Ok((id, action)) = body.deserialize::<(u32, String)>()
                    && let Some(clicked) = lock(&shown).values().find(|one| is_meant(one, id))
                    && let Some(click) = clicked.click(&action, clock::now())
                {
                    // A second click while the first is being carried out adds nothing.
                    let _ = clicks.try_send(click);
                }
            }
            Some("NotificationClosed") => {
                if let Ok((id, _reason)) = body.deserialize::<(u32, u32)>() {
                    lock(&shown).retain(|_, notification| !is_meant(notification, id));
                }
            }
            _ => {}
        }
    }
}

fn sender_of(message: &zbus::Message) -> String {
    let header = message.header();
    header.sender().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_button_answers_only_the_request_that_has_been_shown_for_a_moment() {
        let notification = Notification {
            request: Some("c1r2-b".into()),
            armed_at: 700,
            ..Notification::default()
        };
        assert_eq!(notification.click("allow c1r1-a", 9000), None);
        assert_eq!(notification.click("allow c1r2-b", 699), None);
        assert_eq!(notification.click("allow_always c1r2-b", 700), None);
        let denial = Click::Decide {
            request: "c1r2-b".into(),
            decision: Decision::Deny,
        };
        assert_eq!(notification.click("deny c1r2-b", 700), Some(denial));
    }

    #[test]
    fn only_the_latest_notifications_take_a_click() {
        let mut shown = Shown::new();
        for number in 1..=130 {
            remember(&mut shown, number, Notification::default());
        }
        assert_eq!(shown.len(), 128);
        assert_eq!(shown.keys().next(), Some(&3));
    }
}
