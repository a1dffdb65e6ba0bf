//! Terminal, iTerm2 and Ghostty on macOS, whose tabs AppleScript finds by tty. The tty is passed as
//! an argument, so it never becomes part of a script.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, ensure};
use pitlane_core::process::Process;

use super::pane::Pane;
use crate::desktop::mac_apps::bundle_id;
use crate::desktop::machine::{Machine, Os};
use crate::program::Call;

/// The limit is long because macOS asks the user for permission on the first use.
const SELECT_LIMIT: Duration = Duration::from_secs(8);

struct Scripts {
    /// Prints the tty of the tab that is in front.
    front_tty: &'static str,
    /// Selects the tab whose tty is its argument, and prints `found`.
    select: &'static str,
    /// The first version that takes these scripts, if earlier ones are still in use.
    since: Option<&'static str>,
}

const TERMINAL: Scripts = Scripts {
    front_tty: r#"tell application id "com.apple.Terminal" to get tty of selected tab of front window"#,
    select: r#"on run argv
tell application id "com.apple.Terminal"
repeat with w in windows
repeat with t in tabs of w
if tty of t is item 1 of argv then
set miniaturized of w to false
set selected of t to true
set index of w to 1
activate
return "found"
end if
end repeat
end repeat
end tell
end run"#,
    since: None,
};

const ITERM: Scripts = Scripts {
    front_tty: r#"tell application id "com.googlecode.iterm2" to get tty of current session of current window"#,
    select: r#"on run argv
tell application id "com.googlecode.iterm2"
repeat with w in windows
repeat with t in tabs of w
repeat with s in sessions of t
if tty of s is item 1 of argv then
select w
select t
select s
activate
return "found"
end if
end repeat
end repeat
end repeat
end tell
end run"#,
    since: None,
};

const GHOSTTY: Scripts = Scripts {
    front_tty: r#"tell application id "com.mitchellh.ghostty" to get tty of focused terminal of selected tab of front window"#,
    select: r#"on run argv
tell application id "com.mitchellh.ghostty"
repeat with t in terminals
if tty of t is item 1 of argv then
focus t
activate
return "found"
end if
end repeat
end tell
end run"#,
    since: Some("Ghostty 1.3.2"),
};

struct Tab<'a> {
    machine: &'a dyn Machine,
    scripts: Scripts,
    tty: String,
}

pub fn tab<'a>(process: &Process, machine: &'a dyn Machine) -> Option<Rc<dyn Pane + 'a>> {
    if machine.os() != Os::Mac {
        return None;
    }
    let scripts = match bundle_id(process)? {
        "com.apple.Terminal" => TERMINAL,
        "com.googlecode.iterm2" => ITERM,
        "com.mitchellh.ghostty" => GHOSTTY,
        _ => return None,
    };
    let tty = process.tty.as_ref()?.to_str()?.to_owned();
    Some(Rc::new(Tab {
        machine,
        scripts,
        tty,
    }))
}

impl Pane for Tab<'_> {
    fn is_showing(&self) -> anyhow::Result<Option<bool>> {
        let call = Call::new("osascript", ["-e", self.scripts.front_tty]);
        match self.machine.run(call) {
            Ok(front_tty) => Ok(Some(front_tty.trim() == self.tty)),
            Err(_) if self.scripts.since.is_some() => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn select(&self) -> anyhow::Result<()> {
        let call = Call::new("osascript", ["-e", self.scripts.select, &self.tty]);
        let answer = self.machine.run(call.with_time_limit(SELECT_LIMIT));
        let answer = match self.scripts.since {
            Some(version) => answer.with_context(|| format!("that takes {version} or later"))?,
            None => answer?,
        };
        ensure!(answer.trim() == "found", "no tab has {} any more", self.tty);
        Ok(())
    }

    fn raises_its_window(&self) -> bool {
        true
    }
}
