//! The board in a few words: how many wait, are done and work.

use std::collections::BTreeMap;

use pitlane_shared::view::filter::Group;
use pitlane_shared::view::waiting::Cause;
use pitlane_shared::{Board, Session};

/// The groups that have any session, most urgent first, each with its words: `2 need you`.
pub fn of(board: &Board) -> Vec<(Group, String)> {
    let mut counts: BTreeMap<Group, usize> = BTreeMap::new();
    for session in &board.sessions {
        *counts.entry(group_of(session)).or_default() += 1;
    }
    counts.remove(&Group::Ended);
    // Those at rest are named only for lack of any other.
    if counts.len() > 1 {
        counts.remove(&Group::Idle);
    }
    if counts.is_empty() {
        return vec![(Group::Ended, "no agents".into())];
    }
    let in_words = |(group, count): (Group, usize)| (group, group.counted(count));
    counts.into_iter().map(in_words).collect()
}

/// It goes by the list of what waits, so a session that asked and then exited still needs you.
pub fn group_of(session: &Session) -> Group {
    match (Cause::of(session), Group::of(session)) {
        (Some(Cause::Request | Cause::Question | Cause::Unreachable), _) => Group::NeedsYou,
        (Some(Cause::Failure), _) => Group::Failed,
        (Some(Cause::Crash), _) => Group::Crashed,
        (Some(Cause::Finished), _) => Group::Done,
        (None, Group::Crashed) => Group::Ended,
        (None, Group::NeedsYou | Group::Failed | Group::Done) => Group::Idle,
        (_, group) => group,
    }
}
