//! X11, through the window manager's standard hints.

use anyhow::Context;
use x11rb::connection::Connection;
use x11rb::protocol::screensaver::ConnectionExt as _;
use x11rb::protocol::xproto::{AtomEnum, ClientMessageEvent, ConnectionExt as _, EventMask};
use x11rb::rust_connection::RustConnection;

use crate::desktop::windows::{Listing, Window};

const MAX_WINDOWS: u32 = 4096;

struct Display {
    connection: RustConnection,
    root: u32,
}

impl Display {
    fn open() -> anyhow::Result<Self> {
        let (connection, screen) =
            RustConnection::connect(None).context("cannot reach the X server")?;
        let root = connection
            .setup()
            .roots
            .get(screen)
            .context("the X server has no such screen")?
            .root;
        Ok(Self { connection, root })
    }

    fn atom(&self, name: &str) -> anyhow::Result<u32> {
        Ok(self
            .connection
            .intern_atom(false, name.as_bytes())?
            .reply()?
            .atom)
    }

    fn numbers(&self, window: u32, property: u32) -> anyhow::Result<Vec<u32>> {
        let reply = self
            .connection
            .get_property(false, window, property, AtomEnum::ANY, 0, MAX_WINDOWS)?
            .reply()?;
        Ok(reply.value32().into_iter().flatten().collect())
    }
}

pub fn list() -> anyhow::Result<Listing> {
    let display = Display::open()?;
    let active = display.numbers(display.root, display.atom("_NET_ACTIVE_WINDOW")?)?;
    let pid_property = display.atom("_NET_WM_PID")?;
    // A window can close between the two questions.
    let window = |id: u32| {
        Some(Window {
            id: id.to_string(),
            pid: *display.numbers(id, pid_property).ok()?.first()?,
            is_focused: active.first() == Some(&id),
        })
    };
    let windows = display
        .numbers(display.root, display.atom("_NET_CLIENT_LIST")?)?
        .into_iter()
        .filter_map(window)
        .collect();
    let idle = display
        .connection
        .screensaver_query_info(display.root)
        .ok()
        .and_then(|cookie| cookie.reply().ok());
    Ok(Listing {
        windows,
        idle_ms: idle.map(|info| info.ms_since_user_input.into()),
    })
}

pub fn raise(window: u32) -> anyhow::Result<()> {
    /// Window managers grant a pager what they would refuse an application.
    const FROM_A_PAGER: u32 = 2;
    let display = Display::open()?;
    let desktop = display
        .numbers(window, display.atom("_NET_WM_DESKTOP")?)?
        .first()
        .copied()
        .filter(|&desktop| desktop != u32::MAX);
    let go_to_desktop = desktop.map(|desktop| ("_NET_CURRENT_DESKTOP", display.root, desktop));
    for (request, subject, value) in
        go_to_desktop
            .into_iter()
            .chain([("_NET_ACTIVE_WINDOW", window, FROM_A_PAGER)])
    {
        let event = ClientMessageEvent::new(
            32,
            subject,
            display.atom(request)?,
            [value, x11rb::CURRENT_TIME, 0, 0, 0],
        );
        display
            .connection
            .send_event(
                false,
                display.root,
                EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY,
                event,
            )?
            .check()?;
    }
    Ok(())
}
