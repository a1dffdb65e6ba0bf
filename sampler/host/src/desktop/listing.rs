//! A desktop's windows. The helper prints these types as JSON, and its caller reads them back.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub windows: Vec<Window>,
    /// The time since the user last touched the keyboard or the mouse, where the desktop reports
    /// it.
    pub idle_ms: Option<u64>,
    /// On Windows, the id of the window that shows the console of the process that was asked about.
    #[serde(default)]
    pub console: Option<String>,
    /// That window is the console's own, and no terminal's.
    #[serde(default)]
    pub is_plain_console: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    pub id: String,
    /// The process that owns the window.
    pub pid: u32,
    pub is_focused: bool,
}
