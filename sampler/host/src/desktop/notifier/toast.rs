//! Notifications on Windows.

use anyhow::{Context, ensure};
use pitlane_core::alerts::Banner;
use pitlane_core::process::Process;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use windows::Data::Xml::Dom::XmlDocument;
use windows::UI::Notifications::{
    NotificationSetting, ToastNotification, ToastNotificationManager, ToastNotifier,
    ToastTemplateType,
};
use windows::core::{HSTRING, h};

use super::click::Click;
use super::reach::Reach;

/// Pitlane's name to the notification centre, and the group of all its toasts.
const APP_ID: &HSTRING = h!("Pitlane");
const NO_TOASTS: &str = "this Windows has no toasts";

/// A toast is known by its banner's number, so the next run needs nothing more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShownNotifications {}

pub struct Notifier {
    dashboard_url: String,
}

impl Notifier {
    /// A click comes back by way of the dashboard, even after a restart, so `_clicks` is not used.
    pub fn new(dashboard_url: String, _clicks: mpsc::Sender<Click>) -> Self {
        Self { dashboard_url }
    }

    pub fn show(&mut self, banner: &Banner, _process: Option<&Process>) -> anyhow::Result<Reach> {
        let notifier = toast_notifier()?;
        register_app().context("cannot register Pitlane for toasts")?;
        let toast = ToastNotification::CreateToastNotification(&self.content(banner)?)?;
        toast.SetTag(&banner.number.to_string().into())?;
        toast.SetGroup(APP_ID)?;
        // This succeeds even when toasts are off, and an app has no setting until its first one.
        notifier.Show(&toast)?;
        match notifier.Setting() {
            Ok(setting) => ensure_enabled(setting).map(|()| Reach::Confirmed),
            Err(_) => Ok(Reach::HandedTo("Windows")),
        }
    }

    /// The words go in as text nodes, so they cannot become markup.
    fn content(&self, banner: &Banner) -> windows::core::Result<XmlDocument> {
        let content = ToastNotificationManager::GetTemplateContent(ToastTemplateType::ToastText02)?;
        let lines = content.GetElementsByTagName(h!("text"))?;
        lines.Item(0)?.SetInnerText(&banner.title.as_str().into())?;
        lines.Item(1)?.SetInnerText(&banner.body.as_str().into())?;
        let session = banner.session.as_deref().unwrap_or_default();
        let link = format!("{}/#focus={session}", self.dashboard_url);
        let root = content.DocumentElement()?;
        root.SetAttribute(h!("activationType"), h!("protocol"))?;
        root.SetAttribute(h!("launch"), &link.into())?;
        Ok(content)
    }

    /// Does nothing, since showing a toast again would be a new alert.
    pub fn revise(&mut self, _banner: &Banner) -> anyhow::Result<()> {
        Ok(())
    }

    pub fn saved(&self) -> ShownNotifications {
        ShownNotifications {}
    }

    pub fn restore(&mut self, _saved: ShownNotifications) {}

    pub fn withdraw(&mut self, number: u64) -> anyhow::Result<()> {
        let tag = number.to_string().into();
        ToastNotificationManager::History()?.RemoveGroupedTagWithId(&tag, APP_ID, APP_ID)?;
        Ok(())
    }

    /// What notifications can do here, or why there are none.
    pub fn check(&self) -> anyhow::Result<String> {
        if let Ok(setting) = toast_notifier()?.Setting() {
            ensure_enabled(setting)?;
        }
        Ok("toasts".into())
    }
}

fn toast_notifier() -> anyhow::Result<ToastNotifier> {
    ToastNotificationManager::CreateToastNotifierWithId(APP_ID).context(NO_TOASTS)
}

fn ensure_enabled(setting: NotificationSetting) -> anyhow::Result<()> {
    ensure!(
        setting == NotificationSetting::Enabled,
        "toasts are turned off under Settings, System, Notifications"
    );
    Ok(())
}

/// Windows shows no toast of an app that it has no name for.
fn register_app() -> windows::core::Result<()> {
    let path = format!(r"Software\Classes\AppUserModelId\{APP_ID}");
    let key = windows_registry::CURRENT_USER.create(path)?;
    key.set_string("DisplayName", "Pitlane")
}
