//! How far a notification is known to have got.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The system has said that it shows it.
    Confirmed,
    /// It went to this program, which never says whether it did.
    HandedTo(&'static str),
}
