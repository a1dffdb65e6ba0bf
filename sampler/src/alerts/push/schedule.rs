//! Which alert goes to which target next, and when one that failed is tried again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pitlane_core::alerts::{Alert, AlertId, PushTarget, rules};
use pitlane_core::time;
use pitlane_shared::Millis;

use super::request::{self, Failure};
use crate::settings::Push;

/// The pause before each retry. The last one repeats for as long as the alert is owed.
const RETRY_PAUSES: [Duration; 4] = [
    Duration::from_secs(1),
    Duration::from_secs(5),
    Duration::from_secs(30),
    Duration::from_secs(60),
];
/// A refusal, of a token say, is unlikely to pass soon.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(300);
/// A longer `Retry-After` is cut to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);
/// A target is a problem once it has refused a push, or failed so often in a row.
const FAILURES_TO_LIST: usize = 3;

#[derive(Default)]
pub struct Pushes {
    settings: Push,
    states: BTreeMap<PushTarget, TargetState>,
}

/// One target. It is sent one push at a time, so a slow one holds up only itself.
#[derive(Default)]
struct TargetState {
    is_busy: bool,
    failures_in_a_row: usize,
    paused_until: Option<Instant>,
    /// The server may refuse one alert for its own sake, so the others go before it.
    refused: BTreeMap<AlertId, Instant>,
    problem: Option<String>,
}

/// What a round has left to do.
#[derive(Default)]
pub struct Backlog {
    pub owed: usize,
    pub next_in: Option<Duration>,
}

impl Pushes {
    /// New settings may have mended what was wrong, so everything is tried again at once.
    pub fn configure(&mut self, settings: &Push) {
        if self.settings == *settings {
            return;
        }
        self.settings = settings.clone();
        for state in self.states.values_mut() {
            *state = TargetState {
                is_busy: state.is_busy,
                ..TargetState::default()
            };
        }
    }

    pub fn targets(&self) -> Vec<PushTarget> {
        let is_set_up = |target: &PushTarget| request::is_set_up(*target, &self.settings);
        PushTarget::ALL.into_iter().filter(is_set_up).collect()
    }

    /// Starts the most urgent push that is due for each target. `wanted` is in order of urgency.
    pub fn advance<Report: FnOnce(Result<(), Failure>) + Send + 'static>(
        &mut self,
        wanted: &[&Alert],
        now: Millis,
        report: impl Fn(AlertId, PushTarget) -> Report,
    ) -> Backlog {
        let mut backlog = Backlog::default();
        for target in self.targets() {
            let state = self.states.entry(target).or_default();
            state.refused.retain(|_, until| *until > Instant::now());
            let mut next = None;
            for &alert in wanted {
                let Some(due_at) = rules::push_due_at(alert, target, self.settings.after) else {
                    continue;
                };
                backlog.owed += 1;
                let due_in = time::duration(due_at - now).max(state.held_for(alert.id));
                if due_in.is_zero() {
                    next = next.or(Some(alert));
                } else {
                    backlog.next_in =
                        Some(backlog.next_in.map_or(due_in, |other| other.min(due_in)));
                }
            }
            if !state.is_busy
                && let Some(alert) = next
            {
                state.is_busy = true;
                self.send(alert, target, report(alert.id, target));
            }
        }
        backlog
    }

    /// Sends it now, whatever else is waiting. The outcome is reported from another thread.
    pub fn send(
        &self,
        alert: &Alert,
        target: PushTarget,
        report: impl FnOnce(Result<(), Failure>) + Send + 'static,
    ) {
        let alert = alert.clone();
        let settings = self.settings.clone();
        std::thread::spawn(move || report(request::send(&alert, target, &settings)));
    }

    pub fn take_outcome(&mut self, id: AlertId, target: PushTarget, outcome: Result<(), Failure>) {
        let state = self.states.entry(target).or_default();
        let is_test = id == Alert::TEST_ID;
        if !is_test {
            state.is_busy = false;
        }
        match outcome {
            Ok(()) => state.note_success(is_test),
            Err(failure) => {
                tracing::warn!("a push to {} failed: {}", target.title(), failure.cause);
                state.note_failure(id, target, &failure);
            }
        }
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.states
            .values()
            .filter_map(|state| state.problem.clone())
    }
}

impl TargetState {
    fn held_for(&self, id: AlertId) -> Duration {
        let until = self.paused_until.max(self.refused.get(&id).copied());
        until.map_or(Duration::ZERO, |until| {
            until.saturating_duration_since(Instant::now())
        })
    }

    fn note_success(&mut self, is_test: bool) {
        // What was refused may have been refused only for what has since been mended.
        if is_test || self.failures_in_a_row > 1 {
            self.refused.clear();
        }
        self.failures_in_a_row = 0;
        self.paused_until = None;
        self.problem = None;
    }

    fn note_failure(&mut self, id: AlertId, target: PushTarget, failure: &Failure) {
        if failure.is_temporary {
            let usual_pause = RETRY_PAUSES[self.failures_in_a_row.min(RETRY_PAUSES.len() - 1)];
            let pause = failure.retry_after.map_or(usual_pause, time::duration);
            let pause = pause.clamp(RETRY_PAUSES[0], LONGEST_PAUSE);
            self.paused_until = Some(Instant::now() + pause);
        } else {
            self.refused
                .insert(id, Instant::now() + PAUSE_AFTER_REFUSAL);
        }
        self.failures_in_a_row += 1;
        let is_paused_for_long = self.held_for(id) > RETRY_PAUSES[1];
        if is_paused_for_long || self.failures_in_a_row >= FAILURES_TO_LIST {
            self.problem = Some(format!(
                "Alerts do not reach {}: {}. Check `push` in the settings.",
                target.title(),
                failure.cause
            ));
        }
    }
}
