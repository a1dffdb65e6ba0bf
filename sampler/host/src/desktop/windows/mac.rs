//! macOS, which reports the app that is in front, but not which of its windows.

use anyhow::Context;
use pitlane_core::process::Process;

use super::frame::Frame;
use crate::desktop::mac_apps::bundle_id;
use crate::desktop::machine::Machine;
use crate::program::Call;

struct App<'a> {
    machine: &'a dyn Machine,
    bundle_id: String,
}

pub fn frame<'a>(process: &Process, machine: &'a dyn Machine) -> Option<Box<dyn Frame + 'a>> {
    let bundle_id = bundle_id(process)?.to_owned();
    Some(Box::new(App { machine, bundle_id }))
}

impl Frame for App<'_> {
    fn is_in_front(&self) -> anyhow::Result<Option<bool>> {
        let front_app = self.machine.run(Call::new("lsappinfo", ["front"]))?;
        let call = Call::new("lsappinfo", ["info", "-only", "bundleid", front_app.trim()]);
        let info = self.machine.run(call)?;
        let front_id = parse_bundle_id(&info).context("lsappinfo named no front app")?;
        Ok(Some(front_id == self.bundle_id))
    }

    /// Every app has windows, and macOS gives them tabs.
    fn may_have_tabs(&self) -> bool {
        true
    }

    fn raise(&self) -> anyhow::Result<()> {
        let script = "on run argv\ntell application id (item 1 of argv) to activate\nend run";
        let call = Call::new("osascript", ["-e", script, "--", &self.bundle_id]);
        self.machine.run(call)?;
        Ok(())
    }

    fn idle_ms(&self) -> Option<u64> {
        let call = Call::new("ioreg", ["-r", "-d", "1", "-c", "IOHIDSystem"]);
        parse_idle_ms(&self.machine.run(call).ok()?)
    }
}

fn parse_idle_ms(registry: &str) -> Option<u64> {
    let (_, after_key) = registry.split_once("\"HIDIdleTime\" =")?;
    let nanoseconds: u64 = after_key.split_whitespace().next()?.parse().ok()?;
    Some(nanoseconds / 1_000_000)
}

/// `lsappinfo` prints either `"CFBundleIdentifier"="com.apple.Terminal"`, or `bundleID="…"` among
/// other lines. An app without an id has `[ NULL ]` there, which is the id of no terminal.
fn parse_bundle_id(info: &str) -> Option<&str> {
    info.lines().find_map(|line| {
        let (key, value) = line.split_once('=')?;
        let is_the_id = ["\"CFBundleIdentifier\"", "bundleID"].contains(&key.trim());
        is_the_id.then(|| value.trim().trim_matches('"'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_of_lsappinfo_s_forms_give_the_bundle_id() {
        let short = "\"CFBundleIdentifier\"=\"com.apple.Terminal\"\n";
        let long = r#""BundleID Finder" ASN:0x0-0x2d02d: (in front)
    bundleID="com.apple.Terminal"
    bundle path="/System/Applications/Utilities/Terminal.app"
    pid = 612 type="Foreground" flavor=3 Version="453" fileType="APPL"
"#;
        assert_eq!(parse_bundle_id(short), Some("com.apple.Terminal"));
        assert_eq!(parse_bundle_id(long), Some("com.apple.Terminal"));
        let unbundled = "\"CFBundleIdentifier\"=[ NULL ] \n";
        assert_eq!(parse_bundle_id(unbundled), Some("[ NULL ]"));
        assert_eq!(parse_bundle_id(""), None);
    }

    #[test]
    fn ioreg_gives_the_idle_time_in_nanoseconds() {
        let registry = r#"+-o IOHIDSystem  <class IOHIDSystem, id 0x100000437, registered, matched, active, busy 0 (0 ms), retain 24>
    {
      "HIDParameters" = {"HIDClickTime"=500000000,"HIDKeyRepeat"=83333333}
      "HIDIdleTimeDelta" = 4000000
      "HIDIdleTime" = 61250083416
      "IOClass" = "IOHIDSystem"
    }
"#;
        assert_eq!(parse_idle_ms(registry), Some(61_250));
        assert_eq!(parse_idle_ms(""), None);
    }
}
