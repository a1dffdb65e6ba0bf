//! The board goes on when a folder hangs, the disk fails or posts stall.

#[cfg(target_os = "linux")]
mod hung_project;
mod stalled_posts;
// Windows lets no one delete a folder with open files in it.
#[cfg(unix)]
mod state_folder;

use std::fs::File;

use pitlane_tests::lab::Lab;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::wait_for;
use serde_json::json;

/// Only a hook tells of this session, so `status` can know of it only from the sampler.
fn assert_commands_and_hooks_find(sampler: &Sampler, lab: &Lab) {
    let worker = lab.agent("worker", "heard-of");
    let payload = json!({"event": "PreToolUse", "pid": worker.pid(), "tool": "Compile"});
    let payload = lab.write("payload", payload.to_string());
    // A hook gives up at once on a busy machine, and says nothing of it.
    wait_for("the hook to arrive", || {
        let input = File::open(&payload).unwrap();
        lab.run(lab.pitlane(&["hook"]).stdin(input)).succeeded();
        let sessions = sampler.board().sessions;
        sessions.iter().any(|session| session.name == "heard-of")
    });
    let status = lab.cli(&["status"]).succeeded();
    assert!(status.contains("heard-of"), "{status}");
}
