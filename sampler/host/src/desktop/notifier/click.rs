//! What the user can do with a notification.

use pitlane_shared::Decision;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Click {
    GoTo { session: String },
    Decide { request: String, decision: Decision },
}
