//! The state folder, and the files that Pitlane keeps in it.

pub mod board_file;
pub mod codes;
pub mod devices;
pub mod instance;
pub mod logging;
pub mod paths;
pub mod program;
pub mod saver;
pub mod switches;
pub mod token;
pub mod tracked_file;
