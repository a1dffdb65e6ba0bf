//! The state folder, and the files that Pitlane keeps in it.

pub mod board_file;
pub mod instance;
pub mod logging;
pub mod paths;
pub mod saver;
pub mod token;
pub mod tracked_file;
