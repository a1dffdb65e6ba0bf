//! Desktops that list their windows, each with its process.

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Frame;
use crate::agents::Variables;
use crate::desktop::{Machine, Os, call_for, helper};
use crate::outside::{self, Call};
use crate::process::Process;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub windows: Vec<Window>,
    pub idle_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    pub id: String,
    pub pid: u32,
    pub is_focused: bool,
}

#[derive(Clone, Copy)]
pub enum Desktop {
    /// X11 and Windows, which Pitlane speaks to itself.
    Native,
    Sway,
    Hyprland,
    Kde,
}

impl Desktop {
    pub fn of(variables: Variables, os: Os) -> Option<Self> {
        let has = |name| variables(name).is_some();
        match os {
            Os::Windows => Some(Self::Native),
            _ if has("SWAYSOCK") => Some(Self::Sway),
            _ if has("HYPRLAND_INSTANCE_SIGNATURE") => Some(Self::Hyprland),
            _ if has("WAYLAND_DISPLAY") && has("KDE_SESSION_VERSION") => Some(Self::Kde),
            // Under any other Wayland desktop, X11 sees only some of the windows.
            _ => (has("DISPLAY") && !has("WAYLAND_DISPLAY")).then_some(Self::Native),
        }
    }
}

struct Found<'a> {
    machine: &'a dyn Machine,
    guest: Process,
    desktop: Desktop,
    /// Those of the nearest ancestor that has any.
    listing: Listing,
}

pub fn frame<'a>(
    guest: &Process,
    machine: &'a dyn Machine,
) -> anyhow::Result<Option<Box<dyn Frame + 'a>>> {
    let Some(desktop) = Desktop::of(&|name| guest.variable(name).map(String::from), machine.os())
    else {
        return Ok(None);
    };
    let mut found = Found {
        machine,
        guest: guest.clone(),
        desktop,
        listing: Listing::default(),
    };
    found.listing = match found.list() {
        Err(error) if outside::is_missing(&error) => return Ok(None),
        listing => listing?,
    };
    let windows = &mut found.listing.windows;
    // On Windows every program descends from the shell that draws the desktop.
    let family = guest
        .ancestors
        .iter()
        .take_while(|ancestor| ancestor.name != "explorer.exe")
        .map(|ancestor| ancestor.id.pid);
    let Some(owner) = std::iter::once(guest.id.pid)
        .chain(family)
        .find(|&pid| windows.iter().any(|window| window.pid == pid))
    else {
        return Ok(None);
    };
    windows.retain(|window| window.pid == owner);
    if let Some(named) = windows
        .iter()
        .find(|window| Some(window.id.as_str()) == guest.variable("WINDOWID"))
    {
        *windows = vec![named.clone()];
    }
    Ok(Some(Box::new(found)))
}

impl Found<'_> {
    fn run(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let call = |program, variables| call_for(&self.guest, program, arguments, variables);
        let with_display = |call: Call, name: &&str| call.with(name, self.guest.variable(name));
        self.machine.run(match self.desktop {
            Desktop::Native => ["DISPLAY", "XAUTHORITY"]
                .iter()
                .fold(helper::call(arguments), with_display),
            Desktop::Sway => call("swaymsg", &["SWAYSOCK"]),
            Desktop::Hyprland => call("hyprctl", &["HYPRLAND_INSTANCE_SIGNATURE"]),
            Desktop::Kde => call(
                "kdotool",
                &["DBUS_SESSION_BUS_ADDRESS", "KDE_SESSION_VERSION"],
            ),
        })
    }

    fn json<T: serde::de::DeserializeOwned>(&self, arguments: &[&str]) -> anyhow::Result<T> {
        serde_json::from_str(&self.run(arguments)?)
            .context("the desktop's list of windows cannot be read")
    }

    fn list(&self) -> anyhow::Result<Listing> {
        let mut windows = Vec::new();
        match self.desktop {
            Desktop::Native => return self.json(&["windows"]),
            Desktop::Sway => collect_sway(&self.json(&["-r", "-t", "get_tree"])?, &mut windows),
            Desktop::Hyprland => {
                let active: Value = self.json(&["-j", "activewindow"])?;
                windows.extend(
                    self.json::<Vec<Value>>(&["-j", "clients"])?
                        .iter()
                        .filter_map(|client| {
                            Some(Window {
                                id: client["address"].as_str()?.into(),
                                pid: pid_of(client)?,
                                is_focused: client["address"] == active["address"],
                            })
                        }),
                );
            }
            Desktop::Kde => {
                let active = self.run(&["getactivewindow"])?;
                for ancestor in self
                    .guest
                    .ancestors
                    .iter()
                    .filter(|ancestor| !ancestor.is_shell())
                    .take(3)
                {
                    let ids = self
                        .run(&[
                            "search",
                            "--all",
                            "--pid",
                            &ancestor.id.pid.to_string(),
                            ".",
                        ])
                        .unwrap_or_default();
                    windows.extend(ids.split_whitespace().map(|id| Window {
                        id: id.into(),
                        pid: ancestor.id.pid,
                        is_focused: id == active.trim(),
                    }));
                }
            }
        }
        Ok(Listing {
            windows,
            idle_ms: None,
        })
    }
}

fn pid_of(window: &Value) -> Option<u32> {
    window["pid"].as_u64()?.try_into().ok()
}

fn collect_sway(node: &Value, windows: &mut Vec<Window>) {
    if let Some((id, pid)) = node["id"].as_u64().zip(pid_of(node)) {
        windows.push(Window {
            id: id.to_string(),
            pid,
            is_focused: node["focused"] == true,
        });
    }
    ["nodes", "floating_nodes"]
        .iter()
        .filter_map(|key| node[key].as_array())
        .flatten()
        .for_each(|child| collect_sway(child, windows));
}

impl Frame for Found<'_> {
    fn is_in_front(&self) -> anyhow::Result<Option<bool>> {
        let has_focus = self.listing.windows.iter().any(|window| window.is_focused);
        Ok((!has_focus || self.listing.windows.len() == 1).then_some(has_focus))
    }

    fn raise(&self) -> anyhow::Result<()> {
        let [Window { id, .. }] = self.listing.windows.as_slice() else {
            bail!(
                "its terminal has {} windows, and nothing says which it is in",
                self.listing.windows.len()
            );
        };
        ensure!(
            id.chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "{-}".contains(letter)),
            "the desktop gave its window an odd id"
        );
        match self.desktop {
            Desktop::Native => self.run(&["raise", id]).map(drop),
            Desktop::Sway => self.run(&[&format!("[con_id={id}]"), "focus"]).map(drop),
            Desktop::Kde => self.run(&["windowactivate", id]).map(drop),
            Desktop::Hyprland => {
                // It exits with 0 when it refuses, and a Lua configuration takes only the second form.
                let is_ok = |arguments: &[&str]| {
                    self.run(arguments).is_ok_and(|reply| reply.trim() == "ok")
                };
                let in_lua = format!("hl.dsp.focus({{ window = \"address:{id}\" }})");
                ensure!(
                    is_ok(&["dispatch", "focuswindow", &format!("address:{id}")])
                        || is_ok(&["dispatch", &in_lua]),
                    "Hyprland refused to focus its window"
                );
                Ok(())
            }
        }
    }

    fn idle_ms(&self) -> Option<u64> {
        self.listing.idle_ms
    }
}
