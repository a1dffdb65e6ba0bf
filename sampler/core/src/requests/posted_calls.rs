//! The calls that hooks have said to be open, on every thread. A request's hook often gives no
//! call id, so these are what tie it to the post that ends it.

use std::sync::Arc;

use pitlane_shared::Millis;
use serde::{Deserialize, Serialize};

use crate::event::ToolKind;
use crate::post::PostedCall;

/// Past this the oldest is forgotten.
const MAX_CALLS: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PostedCalls {
    calls: Vec<Call>,
    keys_made: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    /// Its id, or one made up for it.
    pub key: String,
    pub has_id: bool,
    pub subagent: Option<String>,
    pub tool: Option<String>,
    #[serde(skip)]
    pub summary: Option<String>,
    #[serde(skip)]
    pub input: Option<Arc<str>>,
    pub kind: ToolKind,
    pub started_at: Millis,
}

impl PostedCalls {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.calls.iter()
    }

    /// Returns the call's key, or `None` if the post repeats an earlier one.
    pub fn start(
        &mut self,
        posted: &PostedCall,
        subagent: Option<&str>,
        now: Millis,
    ) -> Option<String> {
        let is_repeat = |call: &Call| match &posted.id {
            Some(id) => call.key == *id && call.summary == posted.summary,
            None => {
                posted.summary.is_some()
                    && call.summary == posted.summary
                    && call.tool == posted.tool
            }
        };
        if self.on_thread(subagent).any(is_repeat) {
            return None;
        }
        if self.calls.len() == MAX_CALLS {
            self.calls.remove(0);
        }
        self.keys_made += 1;
        let key = posted
            .id
            .clone()
            .unwrap_or_else(|| format!("posted {}", self.keys_made));
        self.calls.push(Call {
            key: key.clone(),
            has_id: posted.id.is_some(),
            subagent: subagent.map(String::from),
            tool: posted.tool.clone(),
            summary: posted.summary.clone(),
            input: posted.input.clone(),
            kind: posted.kind,
            started_at: now,
        });
        Some(key)
    }

    /// Returns the key of the call that has ended, if it was known. `asked_about` are the keys of
    /// those with a request.
    pub fn end(
        &mut self,
        posted: &PostedCall,
        subagent: Option<&str>,
        asked_about: &[String],
    ) -> Option<String> {
        let mut suspects = self.matching(posted, subagent);
        // Calls that lost their summaries in a restart look alike. In doubt, the request stays.
        let is_in_doubt = |call: &Call| {
            call.summary.is_none() && posted.summary.is_some() && asked_about.contains(&call.key)
        };
        if !suspects.iter().all(|call| is_in_doubt(call)) {
            suspects.retain(|call| !is_in_doubt(call));
        }
        // Calls without ids end in the reverse order, as a subagent's do within the call that
        // started it.
        let key = suspects.last()?.key.clone();
        let is_it = |call: &Call| call.key == key && call.subagent.as_deref() == subagent;
        let index = self.calls.iter().rposition(is_it)?;
        Some(self.calls.remove(index).key)
    }

    /// The calls of a thread that fit all that a post tells of one.
    pub fn matching(&self, posted: &PostedCall, subagent: Option<&str>) -> Vec<&Call> {
        let fits = |call: &&Call| match &posted.id {
            Some(id) => call.key == *id,
            None => is_same_or_unknown(&call.tool, &posted.tool) && fits_summary(call, posted),
        };
        let mut calls: Vec<&Call> = self.on_thread(subagent).filter(fits).collect();
        // One that lost its summary in a restart gives way to one that is known to fit.
        if posted.summary.is_some() && calls.iter().any(|call| call.summary.is_some()) {
            calls.retain(|call| call.summary.is_some());
        }
        calls
    }

    pub fn end_thread(&mut self, subagent: Option<&str>) {
        self.calls
            .retain(|call| call.subagent.as_deref() != subagent);
    }

    pub fn clear(&mut self) {
        self.calls.clear();
    }

    pub fn shift(&mut self, by: Millis) {
        for call in &mut self.calls {
            call.started_at += by;
        }
    }

    fn on_thread(&self, subagent: Option<&str>) -> impl Iterator<Item = &Call> {
        self.calls
            .iter()
            .filter(move |call| call.subagent.as_deref() == subagent)
    }
}

pub(super) fn is_same_or_unknown(one: &Option<String>, other: &Option<String>) -> bool {
    one.is_none() || other.is_none() || one == other
}

/// A call that was saved has no summary. It is then known by its tool, unless it is a command.
fn fits_summary(call: &Call, posted: &PostedCall) -> bool {
    let Some(wanted) = &posted.summary else {
        return true;
    };
    let Some(own) = &call.summary else {
        return !call.kind.is_command() && call.tool == posted.tool;
    };
    // A dialog can give the whole path of a file that the call named from its folder.
    let is_same_file = !call.kind.is_command() && wanted.ends_with(&format!("/{own}"));
    own == wanted || is_same_file
}
