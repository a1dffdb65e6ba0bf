//! Notifications on macOS, through other programs. Text goes in as arguments, never as part of a
//! script.

#![cfg_attr(
    target_os = "linux",
    allow(dead_code, reason = "it is built here only for its tests")
)]

use pitlane_core::alerts::Banner;
use pitlane_core::process::Process;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::click::Click;
use super::reach::Reach;
use super::sequence;
use crate::desktop::machine::{LocalMachine, Machine};
use crate::program::{self, Call};

const NOTIFIER: &str = "terminal-notifier";
/// From this version on it fails when it is not allowed to notify. Earlier ones succeed regardless.
const FIRST_VERSION_TO_REPORT_FAILURE: u32 = 3;

/// A notification is known by its banner's number, so the next run needs nothing more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShownNotifications {}

pub struct Notifier;

impl Notifier {
    /// A click runs `pitlane focus`, so neither argument is used.
    pub fn new(_dashboard_url: String, _clicks: mpsc::Sender<Click>) -> Self {
        Self
    }

    pub fn show(&mut self, banner: &Banner, process: Option<&Process>) -> anyhow::Result<Reach> {
        let pitlane = std::env::current_exe()?;
        let call = terminal_notifier(banner, &pitlane.to_string_lossy());
        let agent_path = process.and_then(|process| process.variable("PATH"));
        let by_terminal = || sequence::send(banner, process?);
        show_by_best_way(
            banner,
            call.with_variable("PATH", agent_path),
            by_terminal,
            &LocalMachine,
        )
    }

    /// Does nothing. macOS does not report whether a notification is still on the screen, and
    /// showing it again would be a new alert.
    pub fn revise(&mut self, _banner: &Banner) -> anyhow::Result<()> {
        Ok(())
    }

    pub fn saved(&self) -> ShownNotifications {
        ShownNotifications {}
    }

    pub fn restore(&mut self, _saved: ShownNotifications) {}

    pub fn withdraw(&mut self, number: u64) -> anyhow::Result<()> {
        match Call::new(NOTIFIER, ["-remove", &tag(number)]).run() {
            Err(error) if program::has_timed_out(&error) => Err(error),
            // If it is missing or not allowed to notify, it has shown nothing.
            _ => Ok(()),
        }
    }

    /// What notifications can do here.
    pub fn check(&self) -> anyhow::Result<String> {
        let description = if reports_failure(Call::new(NOTIFIER, [""; 0]), &LocalMachine) {
            "through terminal-notifier"
        } else {
            "through the terminal or osascript, which do not say whether one was shown; \
             terminal-notifier 3 does"
        };
        Ok(description.into())
    }
}

/// A way that tells of its failure comes first, and then those whose click leads to the session.
fn show_by_best_way(
    banner: &Banner,
    notifier: Call,
    by_terminal: impl FnOnce() -> Option<Reach>,
    machine: &dyn Machine,
) -> anyhow::Result<Reach> {
    let reports_failure = reports_failure(notifier.clone(), machine);
    if reports_failure && machine.run(notifier.clone()).is_ok() {
        return Ok(Reach::Confirmed);
    }
    if let Some(reach) = by_terminal() {
        return Ok(reach);
    }
    if !reports_failure && machine.run(notifier).is_ok() {
        return Ok(Reach::HandedTo(NOTIFIER));
    }
    // The banner belongs to Script Editor, and is dropped in silence until that app may notify.
    machine.run(apple_script(banner))?;
    Ok(Reach::HandedTo("Script Editor"))
}

fn reports_failure(mut notifier: Call, machine: &dyn Machine) -> bool {
    notifier.arguments = vec!["-version".into()];
    let version = machine.run(notifier).unwrap_or_default();
    let mut numbers = version
        .split([' ', '.'])
        .filter_map(|word| word.parse().ok());
    numbers.next() >= Some(FIRST_VERSION_TO_REPORT_FAILURE)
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
    Call::new(NOTIFIER, arguments)
}

fn apple_script(banner: &Banner) -> Call {
    let script =
        "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
    Call::new(
        "osascript",
        ["-e", script, "--", &banner.title, &banner.body],
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::desktop::machine::Os;
    use crate::desktop::scripted::machine;

    fn banner() -> Banner {
        Banner {
            number: 3,
            kind: pitlane_shared::AlertKind::Done,
            session: Some("c7".into()),
            request: None,
            title: "-x\"; $(rm) '<b> is done".into(),
            body: "Finished".into(),
        }
    }

    #[test]
    fn a_name_never_becomes_part_of_a_script() {
        let banner = banner();
        assert_eq!(
            apple_script(&banner).arguments[2..],
            ["--", &banner.title, "Finished"]
        );
        let arguments = terminal_notifier(&banner, "/My Tools/pitlane").arguments;
        assert_eq!(arguments[3], format!("\\{}", banner.title));
        assert_eq!(arguments[6..], ["-execute", "'/My Tools/pitlane' focus c7"]);
    }

    #[test]
    fn only_a_program_that_could_have_refused_confirms_a_notification() {
        let reach = |answers: &[_], by_terminal| {
            let call = terminal_notifier(&banner(), "pitlane");
            show_by_best_way(&banner(), call, || by_terminal, &machine(Os::Mac, answers)).ok()
        };
        let old = ("-version", "terminal-notifier 2.0.0.\n");
        let new = ("-version", "terminal-notifier 3.0.1.\n");
        let (notifies, script) = (("-message", ""), ("osascript", ""));
        let ghostty = Some(Reach::HandedTo("Ghostty"));
        let script_editor = Some(Reach::HandedTo("Script Editor"));
        assert_eq!(reach(&[new, notifies], ghostty), Some(Reach::Confirmed));
        assert_eq!(reach(&[new, script], ghostty), ghostty);
        assert_eq!(reach(&[new, script], None), script_editor);
        assert_eq!(reach(&[old, notifies], ghostty), ghostty);
        assert_eq!(
            reach(&[old, notifies], None),
            Some(Reach::HandedTo(NOTIFIER))
        );
        assert_eq!(reach(&[script], None), script_editor);
        assert_eq!(reach(&[], None), None);
    }
}
