//! What the windows of all desktops have in common.

/// The window, or on macOS the app, that a terminal is in.
pub trait Frame {
    /// This is `None` if the terminal is in one of several windows, and one of those is in front.
    fn is_in_front(&self) -> anyhow::Result<Option<bool>>;

    fn raise(&self) -> anyhow::Result<()>;

    /// The time since the user last touched the keyboard or the mouse.
    fn idle_ms(&self) -> Option<u64>;
}
