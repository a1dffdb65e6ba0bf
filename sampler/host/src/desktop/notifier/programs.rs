//! Notifications on macOS and Windows, through their own programs. Text goes in as arguments or
//! variables, never as part of a script.

#![cfg_attr(
    target_os = "linux",
    allow(dead_code, reason = "only its calls are built here, for the tests")
)]

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::click::Click;
use crate::program::{self, Call};
use pitlane_core::alerts::Banner;
use pitlane_core::process::Process;

/// PowerShell is slow to start.
const TOAST_LIMIT: Duration = Duration::from_secs(6);
const TOAST_SET_UP: &str = r"$ErrorActionPreference = 'Stop'
$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]
$app = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe'
";
const TOAST_SHOW: &str = r"$xml = $manager::GetTemplateContent('ToastText02')
$lines = $xml.GetElementsByTagName('text')
$lines.Item(0).InnerText = $env:TOAST_TITLE
$lines.Item(1).InnerText = $env:TOAST_BODY
$xml.DocumentElement.SetAttribute('activationType', 'protocol')
$xml.DocumentElement.SetAttribute('launch', $env:TOAST_LINK)
$toast = [Windows.UI.Notifications.ToastNotification]::new($xml)
$toast.Tag = $env:TOAST_TAG
$toast.Group = 'pitlane'
$manager::CreateToastNotifier($app).Show($toast)";
const TOAST_REMOVE: &str = "$manager::History.Remove($env:TOAST_TAG, 'pitlane', $app)";

/// These programs know a notification by its banner's number, so the next run needs nothing more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShownNotifications {}

pub struct Notifier {
    dashboard_url: String,
}

impl Notifier {
    /// A click comes back by way of `pitlane focus` or the dashboard, so `_clicks` is not used.
    pub fn new(dashboard_url: String, _clicks: mpsc::Sender<Click>) -> Self {
        Self { dashboard_url }
    }

    pub fn show(&mut self, banner: &Banner, process: Option<&Process>) -> anyhow::Result<()> {
        if cfg!(windows) {
            toast(banner, &self.dashboard_url).run()?;
            return Ok(());
        }
        let pitlane = std::env::current_exe()?;
        let agent_path = process.and_then(|process| process.variable("PATH"));
        let call =
            terminal_notifier(banner, &pitlane.to_string_lossy()).with_variable("PATH", agent_path);
        match call.run() {
            Ok(_) => Ok(()),
            Err(error) if program::is_missing(&error) => {
                apple_script(banner).run()?;
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    /// Does nothing. Neither system reports whether a notification is still on the screen, and
    /// showing it again would be a new alert.
    pub fn revise(&mut self, _banner: &Banner) -> anyhow::Result<()> {
        Ok(())
    }

    pub fn saved(&self) -> ShownNotifications {
        ShownNotifications {}
    }

    pub fn restore(&mut self, _saved: ShownNotifications) {}

    pub fn withdraw(&mut self, number: u64) -> anyhow::Result<()> {
        let call = if cfg!(windows) {
            powershell(TOAST_REMOVE, number)
        } else {
            Call::new("terminal-notifier", ["-remove", &tag(number)])
        };
        match call.run() {
            Ok(_) => Ok(()),
            Err(error) if program::is_missing(&error) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// What notifications can do here, or why there are none.
    pub fn check(&self) -> anyhow::Result<String> {
        if cfg!(windows) {
            powershell("", 0).run()?;
            return Ok("toasts, through PowerShell".into());
        }
        let is_missing = Call::new("terminal-notifier", ["-version"])
            .run()
            .is_err_and(|error| program::is_missing(&error));
        let description = if is_missing {
            "through osascript; install terminal-notifier for a click that goes there"
        } else {
            "through terminal-notifier"
        };
        Ok(description.into())
    }
}

/// The name by which a notification can be withdrawn.
fn tag(number: u64) -> String {
    format!("pitlane-{number}")
}

/// `pitlane` is the path of the program that a click runs.
fn terminal_notifier(banner: &Banner, pitlane: &str) -> Call {
    // terminal-notifier misreads a value that starts with a bracket, a quote or a dash. It drops
    // one leading backslash, so a backslash protects any text.
    let title = format!("\\{}", banner.title);
    let body = format!("\\{}", banner.body);
    let mut arguments = vec![
        "-group".into(),
        tag(banner.number),
        "-title".into(),
        title,
        "-message".into(),
        body,
    ];
    if let Some(session) = &banner.session
        && let Ok(click_command) = shlex::try_join([pitlane, "focus", session])
    {
        arguments.push("-execute".into());
        arguments.push(click_command);
    }
    Call::new("terminal-notifier", arguments)
}

fn apple_script(banner: &Banner) -> Call {
    let script =
        "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
    Call::new(
        "osascript",
        ["-e", script, "--", &banner.title, &banner.body],
    )
}

fn powershell(script: &str, number: u64) -> Call {
    let arguments = [
        "-NoProfile",
        "-NonInteractive",
        "-Command",
        &format!("{TOAST_SET_UP}{script}"),
    ];
    Call::new("powershell.exe", arguments)
        .with_variable("TOAST_TAG", Some(&tag(number)))
        .with_time_limit(TOAST_LIMIT)
}

fn toast(banner: &Banner, dashboard_url: &str) -> Call {
    let session = banner.session.as_deref().unwrap_or_default();
    let link = format!("{dashboard_url}/#focus={session}");
    powershell(TOAST_SHOW, banner.number)
        .with_variable("TOAST_TITLE", Some(&banner.title))
        .with_variable("TOAST_BODY", Some(&banner.body))
        .with_variable("TOAST_LINK", Some(&link))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_never_becomes_part_of_a_script() {
        let title = "-x\"; $(rm) '<b> is done".to_owned();
        let banner = Banner {
            number: 3,
            kind: pitlane_shared::AlertKind::Done,
            session: Some("c7".into()),
            request: None,
            title: title.clone(),
            body: "Finished".into(),
        };

        let call = toast(&banner, "http://127.0.0.1:7223");
        assert!(
            call.arguments
                .iter()
                .all(|argument| !argument.contains("$(rm)"))
        );
        assert!(
            call.variables
                .contains(&("TOAST_TITLE".into(), title.clone()))
        );
        assert!(call.variables.contains(&(
            "TOAST_LINK".into(),
            "http://127.0.0.1:7223/#focus=c7".into()
        )));

        assert_eq!(
            apple_script(&banner).arguments[2..],
            ["--", &title, "Finished"]
        );
        let arguments = terminal_notifier(&banner, "/My Tools/pitlane").arguments;
        assert_eq!(arguments[3], format!("\\{title}"));
        assert_eq!(arguments[6..], ["-execute", "'/My Tools/pitlane' focus c7"]);
    }
}
