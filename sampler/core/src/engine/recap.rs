//! The cars that have ended and are kept for their user's return.

use std::collections::VecDeque;

use pitlane_shared::Session;

use crate::observation::CarId;

/// Past this many, the one that ended first goes.
const MAX_KEPT: usize = 100;

#[derive(Default)]
pub struct Recap(VecDeque<Kept>);

struct Kept {
    id: CarId,
    agent: String,
    session_id: Option<String>,
}

impl Recap {
    /// Follows a change in how a car is shown. Returns the kept cars that this makes stale.
    pub fn follow(
        &mut self,
        id: CarId,
        before: Option<&Session>,
        after: Option<&Session>,
    ) -> Vec<CarId> {
        let had_ended = before.is_some_and(|before| before.exit.is_some());
        let has_ended = after.is_some_and(|after| after.exit.is_some());
        if had_ended && !has_ended {
            self.0.retain(|kept| kept.id != id);
        }
        let Some(session) = after else {
            return Vec::new();
        };
        if has_ended && !had_ended {
            self.0.push_back(Kept {
                id,
                agent: session.agent_id.clone(),
                session_id: session.session_id.clone(),
            });
            let excess = self.0.len().saturating_sub(MAX_KEPT);
            return self.0.drain(..excess).map(|kept| kept.id).collect();
        }
        let is_newly_named = before.is_none_or(|before| before.session_id != session.session_id);
        if has_ended || !is_newly_named || session.session_id.is_none() {
            return Vec::new();
        }
        // Whoever resumes a session knows how it ended.
        let is_resumed =
            |kept: &&Kept| kept.agent == session.agent_id && kept.session_id == session.session_id;
        self.0
            .iter()
            .filter(is_resumed)
            .map(|kept| kept.id)
            .collect()
    }
}
