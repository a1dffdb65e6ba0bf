//! What a stand-in writes to be taken for a session, in `pitlane doctor --self-test`.

use std::io;
use std::path::Path;

use pitlane_shared::{Millis, State};
use serde_json::json;

/// Says in the registry under `user_home` that the process is in this state.
pub fn rehearse(user_home: &Path, pid: u32, state: State, now: Millis) -> io::Result<()> {
    let status = match state {
        State::Thinking => "busy",
        State::NeedsYou => "waiting",
        _ => "idle",
    };
    let entry = json!({
        "pid": pid,
        "sessionId": "self-test",
        "cwd": user_home.join("Pitlane's self-test"),
        "status": status,
        "statusUpdatedAt": now,
        "waitingFor": "permission prompt",
    });
    let folder = user_home.join(".claude/sessions");
    std::fs::create_dir_all(&folder)?;
    // In place, as Claude Code does: Windows may refuse to replace a file that is being read.
    std::fs::write(folder.join(format!("{pid}.json")), entry.to_string())
}
