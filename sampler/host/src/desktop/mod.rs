//! Finds a process's terminal, reports whether it is in front, and raises it.
//!
//! A terminal is in front only if all its layers are: the multiplexer's pane, the terminal's tab
//! and the window. Every query is a call to a program through a [`Machine`], so
//! each desktop's decisions can be tested on any machine.

mod ancestry;
mod bell;
mod description;
mod environment;
pub mod helper;
mod idle;
mod kind;
mod listing;
mod mac_apps;
mod machine;
mod notifier;
mod panes;
#[cfg(test)]
mod scripted;
mod terminal;
#[cfg(unix)]
mod tty;
mod windows;

pub use self::bell::ring;
pub use self::description::{HOW_TO_GET_NOTIFICATIONS, abilities, describe_terminal};
pub use self::environment::{VARIABLES, is_present_for};
pub use self::machine::{LocalMachine, Machine, Os};
pub use self::notifier::{Click, Notifier, Reach, ShownNotifications};
pub use self::panes::pane_title;
pub use self::terminal::Terminal;
