//! Decides what is too old. Reports leave that out at once, but it is deleted only when another run
//! agrees a week later, so that no one run's clock or settings can erase anything.

use std::time::{Duration, Instant};

use pitlane_core::time;
use pitlane_shared::Millis;

use super::store::{Fact, Store};

const DAY: Duration = Duration::from_secs(86_400);
pub const DEFAULT_RETENTION: Duration = DAY.saturating_mul(90);
const GRACE: Duration = DAY.saturating_mul(7);
/// A sampler that is never restarted may agree with itself once it has really run for so long.
const GRACE_IN_ONE_RUN: Duration = DAY.saturating_mul(30);

#[derive(Default)]
pub struct Retention {
    /// A command's settings may differ from the sampler's, and it keeps all that the sampler would.
    pub is_of_command: bool,
    /// When this run proposed the standing cutoff, if it did.
    proposed_at: Option<Instant>,
}

/// How far back logs are read.
#[derive(Clone, Copy)]
pub struct Reach {
    /// A log that has not changed since then is left unread, and is still there for a later run.
    pub logs_from: Millis,
    /// What a log has from before then is passed over for good, so no clock has a say in this.
    pub records_from: Millis,
}

impl Retention {
    /// `stated` is the setting, if there is one.
    pub fn settle(
        &mut self,
        store: &Store,
        stated: Option<Duration>,
        now: Millis,
    ) -> anyhow::Result<Reach> {
        let cutoff = now - self.in_force(store, stated)?;
        let deleted_before = store.fact(Fact::DeletedBefore)?.min(cutoff).max(0);
        store.put_fact(Fact::DeletedBefore, deleted_before)?;
        let records_from = deleted_before.max(store.fact(Fact::ClearedAt)?);
        Ok(Reach {
            logs_from: cutoff.max(records_from),
            records_from,
        })
    }

    /// Call it after `settle`.
    pub fn expire(&mut self, store: &Store, now: Millis) -> anyhow::Result<()> {
        let cutoff = now - store.fact(Fact::RetentionInForce)?;
        let proposed_cutoff = store.fact(Fact::ProposedCutoff)?;
        let proposed_at = store.fact(Fact::ProposedAt)?;
        let is_agreed = proposed_cutoff > 0 && proposed_cutoff <= cutoff && proposed_at <= now;
        if is_agreed {
            let is_own_and_recent = self
                .proposed_at
                .is_some_and(|at| at.elapsed() < GRACE_IN_ONE_RUN);
            if now < proposed_at + time::span(GRACE) || is_own_and_recent {
                return Ok(());
            }
            store.delete_before(proposed_cutoff)?;
        }
        if !store.has_any_before(cutoff)? {
            return store.put_fact(Fact::ProposedCutoff, 0);
        }
        self.proposed_at = Some(Instant::now());
        store.transact(|| {
            store.put_fact(Fact::ProposedCutoff, cutoff)?;
            store.put_fact(Fact::ProposedAt, now)
        })
    }

    /// Settings that say nothing of it may be the wrong file, so they shorten nothing.
    fn in_force(&self, store: &Store, stated: Option<Duration>) -> anyhow::Result<Millis> {
        let of_sampler = store.fact(Fact::SamplerRetention)?;
        let mut retention = match stated {
            Some(stated) => {
                store.put_fact(Fact::StatedRetention, time::span(stated))?;
                time::span(stated)
            }
            None => time::span(DEFAULT_RETENTION)
                .max(store.fact(Fact::StatedRetention)?)
                .max(of_sampler),
        };
        if self.is_of_command {
            retention = retention.max(of_sampler);
        } else {
            store.put_fact(Fact::SamplerRetention, retention)?;
        }
        store.put_fact(Fact::RetentionInForce, retention)?;
        Ok(retention)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::Profile;

    const DAY_MS: Millis = 86_400_000;

    /// A session ends on day 1000. Each run looks on its days, with its retention in days.
    fn is_kept_after(runs: &[(&[Millis], Option<u32>)]) -> bool {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("history.db")).unwrap();
        let at = 1000 * DAY_MS;
        store
            .put_session(&Profile {
                started_at: at,
                ended_at: at,
                ..Profile::default()
            })
            .unwrap();
        for (days, stated) in runs {
            let mut retention = Retention::default();
            for day in *days {
                retention
                    .settle(&store, stated.map(|days| DAY * days), day * DAY_MS)
                    .unwrap();
                retention.expire(&store, day * DAY_MS).unwrap();
            }
        }
        store.has_any_before(at + 1).unwrap()
    }

    #[test]
    fn it_is_deleted_when_a_second_run_agrees_a_week_later() {
        assert!(is_kept_after(&[(&[1091], None), (&[1097], None)]));
        assert!(!is_kept_after(&[(&[1091], None), (&[1098], None)]));
    }

    #[test]
    fn no_one_run_erases_it_whatever_its_clock_does() {
        assert!(is_kept_after(&[(&[1365, 1400, 2000], None)]));
        assert!(is_kept_after(&[
            (&[1365], None),
            (&[1001], None),
            (&[1400], None)
        ]));
    }

    #[test]
    fn missing_settings_shorten_nothing_and_a_mistake_can_be_put_right() {
        assert!(is_kept_after(&[
            (&[1001], Some(365)),
            (&[1200], None),
            (&[1300], None)
        ]));
        assert!(is_kept_after(&[
            (&[1010], Some(1)),
            (&[1011], Some(365)),
            (&[1100], Some(365))
        ]));
    }
}
