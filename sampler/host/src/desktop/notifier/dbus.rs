//! The freedesktop notification service, on the session bus.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use futures_util::StreamExt;
use pitlane_shared::AlertKind;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use zbus::{Connection, MessageStream};

use crate::alerts::Banner;
use crate::paths;
use crate::process::Process;

const SERVICE: &str = "org.freedesktop.Notifications";
const OBJECT: &str = "/org/freedesktop/Notifications";
const LIMIT: Duration = Duration::from_secs(2);
/// Older notifications are forgotten, and a click on one does nothing.
const MAX_SHOWN: usize = 128;

/// By banner number: the service's id, and the session that a click goes to.
type Shown = BTreeMap<u64, (u32, Option<String>)>;

pub struct Notifier {
    runtime: Handle,
    clicks: mpsc::Sender<String>,
    bus: Option<Bus>,
}

struct Bus {
    connection: Connection,
    reads_markup: bool,
    shown: Arc<Mutex<Shown>>,
    listener: tokio::task::AbortHandle,
}

impl Notifier {
    /// The id of each clicked session goes to `clicks`. The methods block, so they are for a thread of their own.
    pub fn new(_dashboard_url: String, clicks: mpsc::Sender<String>) -> Self {
        Self {
            runtime: Handle::current(),
            clicks,
            bus: None,
        }
    }

    /// A service may have started before the desktop did, so the agent's own bus stands in for ours.
    pub fn show(&mut self, banner: &Banner, process: Option<&Process>) -> anyhow::Result<()> {
        if self
            .bus
            .as_ref()
            .is_none_or(|bus| bus.connection.is_closed())
        {
            let address = address(&paths::variable)
                .or_else(|| address(&|name| process?.variable(name).map(String::from)));
            self.bus = Some(self.wait(Bus::join(
                &address.context("there is no desktop session (no D-Bus)")?,
                self.clicks.clone(),
            ))?);
        }
        self.bus
            .as_ref()
            .map_or(Ok(()), |bus| self.wait(bus.notify(banner)))
    }

    /// Changes a notification if it is still up.
    pub fn revise(&mut self, banner: &Banner) -> anyhow::Result<()> {
        let bus = self
            .bus
            .as_ref()
            .filter(|bus| lock(&bus.shown).contains_key(&banner.number));
        bus.map_or(Ok(()), |bus| self.wait(bus.notify(banner)))
    }

    pub fn withdraw(&mut self, number: u64) -> anyhow::Result<()> {
        let Some((bus, (id, _))) = self
            .bus
            .as_ref()
            .and_then(|bus| Some((bus, lock(&bus.shown).remove(&number)?)))
        else {
            return Ok(());
        };
        self.wait(async {
            Ok(bus
                .connection
                .call_method(
                    Some(SERVICE),
                    OBJECT,
                    Some(SERVICE),
                    "CloseNotification",
                    &id,
                )
                .await
                .map(drop)?)
        })
    }

    /// What notifications can do here, or why there are none.
    pub fn check(&self) -> anyhow::Result<String> {
        let address =
            address(&paths::variable).context("there is no desktop session (no D-Bus)")?;
        self.wait(Bus::join(&address, self.clicks.clone()))
            .map(|_| "a notification service answers on D-Bus".into())
    }

    fn wait<T>(&self, call: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        self.runtime
            .block_on(async { tokio::time::timeout(LIMIT, call).await })
            .context("the notification service gave no answer in time")?
    }
}

fn address(variable: crate::agents::Variables) -> Option<String> {
    let usual = || {
        Some(format!("{}/bus", variable("XDG_RUNTIME_DIR")?))
            .filter(|socket| std::path::Path::new(socket).exists())
    };
    variable("DBUS_SESSION_BUS_ADDRESS").or_else(|| Some(format!("unix:path={}", usual()?)))
}

fn lock(shown: &Mutex<Shown>) -> MutexGuard<'_, Shown> {
    shown.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remember(shown: &mut Shown, number: u64, notification: (u32, Option<String>)) {
    shown.insert(number, notification);
    if shown.len() > MAX_SHOWN {
        shown.pop_first();
    }
}

impl Bus {
    async fn join(address: &str, clicks: mpsc::Sender<String>) -> anyhow::Result<Self> {
        let connection = zbus::connection::Builder::address(address)
            .build()
            .await
            .context("cannot reach the session bus")?;
        let reply = connection
            .call_method(Some(SERVICE), OBJECT, Some(SERVICE), "GetCapabilities", &())
            .await;
        let abilities: Vec<String> = reply
            .context("no notification service is running")?
            .body()
            .deserialize()?;
        let rule = format!("type='signal',sender='{SERVICE}',interface='{SERVICE}'");
        let signals = MessageStream::for_match_rule(rule.as_str(), &connection, None).await?;
        let shown = Arc::default();
        let listener = tokio::spawn(listen(signals, Arc::clone(&shown), clicks)).abort_handle();
        Ok(Self {
            connection,
            reads_markup: abilities.iter().any(|ability| ability == "body-markup"),
            shown,
            listener,
        })
    }

    async fn notify(&self, banner: &Banner) -> anyhow::Result<()> {
        let replaces = lock(&self.shown)
            .get(&banner.number)
            .map_or(0, |&(id, _)| id);
        let body = if self.reads_markup {
            banner
                .body
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
        } else {
            banner.body.clone()
        };
        let actions: &[&str] = if banner.session.is_some() {
            &["default", "Go there"]
        } else {
            &[]
        };
        let hints: HashMap<&str, zbus::Variant> = HashMap::new();
        // A blocked agent stays blocked, so its notification stays until it is withdrawn.
        let expires_in: i32 = if banner.kind == AlertKind::NeedsYou {
            0
        } else {
            -1
        };
        let arguments = (
            "Pitlane",
            replaces,
            "utilities-terminal",
            &banner.title,
            body,
            actions,
            hints,
            expires_in,
        );
        let id: u32 = self
            .connection
            .call_method(Some(SERVICE), OBJECT, Some(SERVICE), "Notify", &arguments)
            .await?
            .body()
            .deserialize()?;
        remember(
            &mut lock(&self.shown),
            banner.number,
            (id, banner.session.clone()),
        );
        Ok(())
    }
}

impl Drop for Bus {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn listen(
    mut signals: MessageStream,
    shown: Arc<Mutex<Shown>>,
    clicks: mpsc::Sender<String>,
) {
    while let Some(Ok(signal)) = signals.next().await {
        let (header, body) = (signal.header(), signal.body());
        match header.member().map(|name| name.as_str()) {
            Some("ActionInvoked") => {
                let Ok((clicked, _action)) = body.deserialize::<(u32, String)>() else {
                    continue;
                };
                let session = lock(&shown)
                    .values()
                    .find(|(id, _)| *id == clicked)
                    .and_then(|(_, session)| session.clone());
                // A second click while the first is being carried out adds nothing.
                let _ = session.map(|session| clicks.try_send(session));
            }
            Some("NotificationClosed") => {
                if let Ok((closed, _reason)) = body.deserialize::<(u32, u32)>() {
                    lock(&shown).retain(|_, (id, _)| *id != closed);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_notifications_take_a_click() {
        let mut shown = Shown::new();
        (1..=130).for_each(|number| remember(&mut shown, number, (0, None)));
        assert_eq!((shown.len(), shown.keys().next()), (128, Some(&3)));
    }
}
