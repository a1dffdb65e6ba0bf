//! What the windows of all desktops have in common.

/// The window, or on macOS the app, that a terminal is in.
pub trait Frame {
    /// This is `None` if the terminal is in one of several windows, and one of those is in front.
    fn is_in_front(&self) -> anyhow::Result<Option<bool>>;

    /// Whether it can hold other terminals besides this one.
    fn may_have_tabs(&self) -> bool;

    /// Brings it forward and gives it the keyboard.
    fn raise(&self) -> anyhow::Result<()>;

    /// Brings it forward without the keyboard. Returns false if this desktop cannot.
    fn bring_forward(&self) -> anyhow::Result<bool> {
        Ok(false)
    }

    /// The time since the user last touched the keyboard or the mouse.
    fn idle_ms(&self) -> Option<u64>;
}
