//! What the panes of all multiplexers and the tabs of all terminals have in common.

use std::rc::Rc;

use pitlane_core::process::Process;

/// A multiplexer's pane or a terminal's tab.
pub trait Pane {
    /// Whether it is the one that its window or client shows. `None` if this version cannot tell.
    fn is_showing(&self) -> anyhow::Result<Option<bool>>;

    fn select(&self) -> anyhow::Result<()>;

    /// Whether it has the keyboard focus, or `None` if it does not know.
    fn has_focus(&self) -> Option<bool> {
        None
    }

    /// The time since the user last typed into it.
    fn idle_ms(&self) -> Option<u64> {
        None
    }

    /// Whether selecting it also asks the desktop to raise its window.
    fn raises_its_window(&self) -> bool {
        false
    }
}

/// A multiplexer's pane as one client shows it.
pub struct View<'a> {
    pub pane: Rc<dyn Pane + 'a>,
    /// The client's process, if one is attached and known.
    pub client: Option<Process>,
}
