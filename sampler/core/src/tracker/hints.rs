//! What hook posts have said of sessions. Those with a process are remembered across restarts.

use pitlane_shared::{Agent, Millis};
use serde::{Deserialize, Serialize};

use super::Watcher;
use crate::agents::LogRef;
use crate::engine::CarKey;
use crate::files;
use crate::process::ProcessId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hint {
    pub process: Option<ProcessId>,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub log: Option<LogRef>,
    #[serde(skip)]
    pub heard_at: Millis,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedHint {
    agent: Agent,
    key: CarKey,
    hint: Hint,
}

impl Watcher {
    pub(super) fn save_hints(&mut self) {
        let of_scout = |scout: &super::Scout| {
            let tracked = scout
                .hints
                .iter()
                .filter(|(_, hint)| hint.process.is_some());
            let save = |(key, hint): (&CarKey, &Hint)| SavedHint {
                agent: scout.adapter.agent(),
                key: key.clone(),
                hint: Hint {
                    heard_at: 0,
                    ..hint.clone()
                },
            };
            tracked.map(save).collect::<Vec<_>>()
        };
        let mut hints: Vec<SavedHint> = self.scouts.iter().flat_map(of_scout).collect();
        hints.sort_by(|a, b| a.key.cmp(&b.key));
        if hints != self.saved_hints {
            files::save_json(
                &self.paths.tracked(),
                &(sysinfo::System::boot_time().ok(), &hints),
            );
            self.saved_hints = hints;
        }
    }

    pub(super) fn restore_hints(&mut self) {
        /// The boot time is worked out from the clock, so it wanders.
        const BOOT_SLACK_S: u64 = 120;
        let (booted_at, hints): (Option<u64>, Vec<SavedHint>) =
            files::load_json(&self.paths.tracked()).unwrap_or_default();
        // On Linux a start counts from boot, so after a reboot another process can have the same identity.
        let is_same_boot = booted_at
            .zip(sysinfo::System::boot_time().ok())
            .is_none_or(|(then, now)| then.abs_diff(now) < BOOT_SLACK_S);
        for saved in hints
            .iter()
            .filter(|saved| is_same_boot && saved.hint.process.is_some_and(ProcessId::is_alive))
        {
            if let Some(scout) = self
                .scouts
                .iter_mut()
                .find(|scout| scout.adapter.agent() == saved.agent)
            {
                scout.hints.insert(saved.key.clone(), saved.hint.clone());
            }
        }
        self.saved_hints = hints;
    }
}
