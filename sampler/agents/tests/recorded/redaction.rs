//! Every log of every case, redacted.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pitlane_agents::recognise::read_any;
use pitlane_agents::redact;
use pitlane_core::reading::Reading;

use crate::case::Case;
use crate::files;

/// Parts of the prompts, replies, commands, titles and paths in the cases.
const PRIVATE_WORDS: [&str; 9] = [
    "do:", "Mock", "parser", "hold", "touch", "Mend", "/work", "colour", "Child",
];

/// All of a reading that is not the user's text.
fn outline(reading: &Reading) -> String {
    let calls = reading.open_calls.iter();
    let calls: Vec<_> = calls
        .map(|call| (call.kind, call.summary.is_some()))
        .collect();
    let tasks: Vec<_> = reading.tasks.iter().map(|task| task.kind).collect();
    let turn = (
        reading.phase,
        reading.phase_at,
        reading.detour,
        reading.turns_closed,
    );
    let counts = (
        reading.tool_calls,
        reading.output_tokens,
        reading.compactions,
        reading.skipped_lines,
    );
    let context = (
        reading.context_tokens,
        reading.window,
        &reading.model,
        &reading.version,
    );
    let kind = (
        reading.is_subagent,
        reading.title.is_some(),
        reading.has_automatic_reviewer,
    );
    format!("{:?}", (calls, tasks, turn, counts, context, kind))
}

/// Returns whether the file is a log.
fn check(log: &Path, scratch: &Path, case: &Case) -> bool {
    let Ok((agent, mut readings)) = read_any(log) else {
        return false;
    };
    let mut redacted = Vec::new();
    redact::write(log, &mut redacted).unwrap();
    std::fs::write(scratch, &redacted).unwrap();
    let text = String::from_utf8(redacted).unwrap();
    // This key is Copilot's own, and has one of the words inside it.
    let searched = text.replace("large_output_threshold_bytes", "");
    for word in PRIVATE_WORDS {
        let line = searched.lines().find(|line| line.contains(word));
        assert_eq!(line, None, "{} keeps {word}", case.name);
    }
    let (same_agent, copies) = read_any(scratch).unwrap();
    assert_eq!(same_agent.description, agent.description, "{}", case.name);
    // A store with several sessions gives only one.
    if readings.len() == 1 {
        let copies: Vec<String> = copies.iter().map(outline).collect();
        assert_eq!(
            copies,
            [outline(&readings.remove(0))],
            "{}:\n{text}",
            case.name
        );
    }
    true
}

#[test]
fn a_redacted_log_has_none_of_the_words_and_reads_the_same() {
    for case in Case::all() {
        let home = tempfile::tempdir().unwrap();
        let scratch = home.path().join("redacted");
        let mut changed: BTreeSet<PathBuf> = BTreeSet::new();
        let mut logs = 0;
        for step in case.steps(home.path()) {
            changed.extend(files::change(&step.act, case.agent(), home.path(), step.at));
            if matches!(step.act, crate::case::Act::Right(_)) {
                for file in std::mem::take(&mut changed) {
                    let is_log = check(&file, &scratch, &case);
                    logs += usize::from(is_log);
                }
            }
        }
        assert!(logs > 0 || !case.name.ends_with("compact"), "{}", case.name);
    }
}
