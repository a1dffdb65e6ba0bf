//! `board.json`, which carries the board over a restart.

use std::io;
use std::path::Path;

use pitlane_agents::kit::files;
use pitlane_core::engine::SavedBoard;
use pitlane_host::clock::SMALLEST_JUMP_MS;
use pitlane_host::os::{self, Boot};
use pitlane_shared::Millis;
use serde::{Deserialize, Serialize};

/// A file of any other format counts as damaged.
const FORMAT: u32 = 1;
/// JavaScript can hold any smaller number exactly.
const RUN_LIMIT: u64 = 1 << 52;

#[derive(Serialize, Deserialize)]
struct Contents {
    format: u32,
    run: u64,
    boot: Boot,
    board: SavedBoard,
}

/// What the last sampler left.
pub struct Restored {
    /// A random number that stays the same for as long as the board's ids go on counting up.
    pub run: u64,
    pub board: SavedBoard,
    /// How far the clock has been set since the board was saved.
    pub clock_step: Millis,
}

/// With a missing or damaged file, the board starts afresh.
pub fn load(path: &Path) -> Restored {
    let contents = files::load_json::<Contents>(path).filter(|contents| contents.format == FORMAT);
    let Some(Contents {
        run,
        boot,
        mut board,
        ..
    }) = contents
    else {
        if path.exists() {
            tracing::warn!(
                "{} is damaged, so the board's marks are lost",
                path.display()
            );
        }
        return Restored {
            run: fastrand::u64(..RUN_LIMIT),
            board: SavedBoard::default(),
            clock_step: 0,
        };
    };
    let current = Boot::current();
    let mut clock_step = 0;
    if boot.id != current.id {
        board.forget_processes();
    } else if current.id.is_some() {
        clock_step = clock_step_between(&boot, &current);
    }
    Restored {
        run,
        board,
        clock_step,
    }
}

/// It is not synced to the disk, because what it says of processes does not outlast a power cut.
pub fn save(path: &Path, run: u64, board: SavedBoard) -> io::Result<()> {
    let contents = Contents {
        format: FORMAT,
        run,
        boot: Boot::current(),
        board,
    };
    let json = serde_json::to_vec(&contents)?;
    // Not every system or file system can swap.
    os::replace_by_swapping(path, &path.with_extension("spare"), &json)
        .or_else(|_| files::write_unsynced(path, &json))
}

/// Within one boot, the time of that boot moves only when the clock is set.
fn clock_step_between(then: &Boot, now: &Boot) -> Millis {
    let step = now
        .at
        .zip(then.at)
        .map_or(0, |(now, then)| now.saturating_sub(then));
    if step.saturating_abs() >= SMALLEST_JUMP_MS {
        step
    } else {
        0
    }
}
