//! Works out which kind of desktop a process is on.

use pitlane_core::agent::Variables;

use super::machine::Os;

/// The desktops that can list their windows.
#[derive(Clone, Copy)]
pub enum Desktop {
    /// X11 and Windows, which Pitlane queries through its own helper.
    Native,
    Sway,
    Hyprland,
    Kde,
}

impl Desktop {
    pub fn of(variables: Variables, os: Os) -> Option<Self> {
        let has = |name| variables(name).is_some();
        if os == Os::Windows {
            Some(Self::Native)
        } else if has("SWAYSOCK") {
            Some(Self::Sway)
        } else if has("HYPRLAND_INSTANCE_SIGNATURE") {
            Some(Self::Hyprland)
        } else if has("WAYLAND_DISPLAY") && has("KDE_SESSION_VERSION") {
            Some(Self::Kde)
        } else if has("DISPLAY") && !has("WAYLAND_DISPLAY") {
            Some(Self::Native)
        } else {
            // Under any other Wayland desktop, X11 sees only some of the windows.
            None
        }
    }
}
