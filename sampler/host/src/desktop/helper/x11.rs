//! X11, through the window manager's standard hints.

use anyhow::Context;
use x11rb::connection::Connection;
use x11rb::protocol::screensaver::ConnectionExt as _;
use x11rb::protocol::xproto::{
    AtomEnum, ClientMessageEvent, ConnectionExt as _, EventMask, StackMode,
};
use x11rb::rust_connection::RustConnection;

use crate::desktop::listing::{Listing, Window};

/// No more values than this are read from a property, so further windows are not listed.
const MAX_WINDOWS: u32 = 4096;
/// The `_NET_WM_DESKTOP` of a window that is on every desktop.
const ALL_DESKTOPS: u32 = u32::MAX;
/// Marks a request as a pager's. Window managers grant a pager what they refuse an application.
const FROM_A_PAGER: u32 = 2;

pub fn list(_pid: Option<u32>) -> anyhow::Result<Listing> {
    let display = Display::open()?;
    let active_id = display.first_value(display.root, display.atom("_NET_ACTIVE_WINDOW")?)?;
    let pid_property = display.atom("_NET_WM_PID")?;
    let ids = display.values(display.root, display.atom("_NET_CLIENT_LIST")?)?;
    let mut windows = Vec::new();
    for id in ids {
        // An error is ignored, because a window can close after it has been listed.
        if let Ok(Some(pid)) = display.first_value(id, pid_property) {
            windows.push(Window {
                id: id.to_string(),
                pid,
                is_focused: active_id == Some(id),
            });
        }
    }
    Ok(Listing {
        windows,
        idle_ms: display.idle_ms(),
        ..Listing::default()
    })
}

pub fn raise(window: u32) -> anyhow::Result<()> {
    let display = Display::open()?;
    let desktop = display.first_value(window, display.atom("_NET_WM_DESKTOP")?)?;
    if let Some(desktop) = desktop
        && desktop != ALL_DESKTOPS
    {
        display.ask_window_manager(
            "_NET_CURRENT_DESKTOP",
            display.root,
            [desktop, x11rb::CURRENT_TIME, 0],
        )?;
    }
    display.ask_window_manager(
        "_NET_ACTIVE_WINDOW",
        window,
        [FROM_A_PAGER, x11rb::CURRENT_TIME, 0],
    )
}

/// Restacks it, which leaves the keyboard alone. Returns false if that would not show it.
pub fn bring_forward(window: u32) -> anyhow::Result<bool> {
    const RESTACK: &str = "_NET_RESTACK_WINDOW";
    let display = Display::open()?;
    let supported = display.values(display.root, display.atom("_NET_SUPPORTED")?)?;
    let current = display.first_value(display.root, display.atom("_NET_CURRENT_DESKTOP")?)?;
    let desktop = display.first_value(window, display.atom("_NET_WM_DESKTOP")?)?;
    let is_on_this_desktop = desktop == current || desktop == Some(ALL_DESKTOPS);
    let states = display.values(window, display.atom("_NET_WM_STATE")?)?;
    let is_minimised = states.contains(&display.atom("_NET_WM_STATE_HIDDEN")?);
    if !supported.contains(&display.atom(RESTACK)?) || !is_on_this_desktop || is_minimised {
        return Ok(false);
    }
    let above_all = [FROM_A_PAGER, x11rb::NONE, StackMode::ABOVE.into()];
    display.ask_window_manager(RESTACK, window, above_all)?;
    Ok(true)
}

struct Display {
    connection: RustConnection,
    root: u32,
}

impl Display {
    fn open() -> anyhow::Result<Self> {
        let (connection, screen_number) =
            RustConnection::connect(None).context("cannot reach the X server")?;
        let screens = &connection.setup().roots;
        let screen = screens
            .get(screen_number)
            .context("the X server has no such screen")?;
        let root = screen.root;
        Ok(Self { connection, root })
    }

    fn atom(&self, name: &str) -> anyhow::Result<u32> {
        let request = self.connection.intern_atom(false, name.as_bytes())?;
        Ok(request.reply()?.atom)
    }

    /// The 32-bit values of a window's property.
    fn values(&self, window: u32, property: u32) -> anyhow::Result<Vec<u32>> {
        let reply = self
            .connection
            .get_property(false, window, property, AtomEnum::ANY, 0, MAX_WINDOWS)?
            .reply()?;
        Ok(reply.value32().map(Vec::from_iter).unwrap_or_default())
    }

    fn first_value(&self, window: u32, property: u32) -> anyhow::Result<Option<u32>> {
        Ok(self.values(window, property)?.first().copied())
    }

    fn idle_ms(&self) -> Option<u64> {
        let request = self.connection.screensaver_query_info(self.root).ok()?;
        let info = request.reply().ok()?;
        Some(info.ms_since_user_input.into())
    }

    fn ask_window_manager(
        &self,
        request: &str,
        window: u32,
        values: [u32; 3],
    ) -> anyhow::Result<()> {
        let [first, second, third] = values;
        let data = [first, second, third, 0, 0];
        let event = ClientMessageEvent::new(32, window, self.atom(request)?, data);
        let mask = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
        self.connection
            .send_event(false, self.root, mask, event)?
            .check()?;
        Ok(())
    }
}
