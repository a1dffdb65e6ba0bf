//! Keeps the desktop's notifications in step with the alerts that have been told.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use pitlane_agents::kit::files;
use pitlane_core::alerts::{Alert, AlertId, Banner, Standing, banners};
use pitlane_core::process::Process;
use pitlane_host::desktop::{self, Notifier, Reach, ShownNotifications};
use serde::{Deserialize, Serialize};

/// While the desktop does not take notifications, it is tried this often.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

pub struct Notifications {
    notifier: Notifier,
    file: PathBuf,
    /// The words of each notification that is up. They are `None` for one of an earlier run.
    up: BTreeMap<AlertId, Option<Banner>>,
    saved: Saved,
    failing: Option<Failing>,
}

struct Failing {
    retry_at: Instant,
    /// Set from the second failure on.
    lasting_error: Option<String>,
}

/// `notifications.json`. It holds ids, and none of the words.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Saved {
    up: Vec<AlertId>,
    shown: ShownNotifications,
}

impl Notifications {
    /// The notifications that are up are kept in `file` for the next run.
    pub fn new(notifier: Notifier, file: PathBuf) -> Self {
        Self {
            notifier,
            file,
            up: BTreeMap::new(),
            saved: Saved::default(),
            failing: None,
        }
    }

    /// Takes over the last run's notifications.
    pub fn restore(&mut self) {
        self.saved = files::load_json(&self.file).unwrap_or_default();
        self.notifier.restore(self.saved.shown.clone());
        self.up = self.saved.up.iter().map(|&number| (number, None)).collect();
    }

    pub fn show(&mut self, banner: Banner, process: Option<&Process>) -> anyhow::Result<Reach> {
        let shown = self.notifier.show(&banner, process);
        match &shown {
            Ok(_) => {
                self.failing = None;
                // A test has no cause that could go.
                if banner.number != Alert::TEST_ID {
                    self.up.insert(banner.number, Some(banner));
                }
                self.save();
            }
            Err(error) if desktop::is_present_for(process) => {
                tracing::warn!("cannot show a notification: {error:#}");
                self.failing = Some(Failing {
                    retry_at: Instant::now() + RETRY_INTERVAL,
                    lasting_error: self.failing.as_ref().map(|_| format!("{error:#}")),
                });
            }
            // With no desktop, the bell and the dashboard are all that there is.
            Err(_) => {}
        }
        shown
    }

    pub fn is_up(&self, number: AlertId) -> bool {
        self.up.contains_key(&number)
    }

    /// How soon a notification that is still owed to the desktop is to be tried. `None` if the
    /// desktop has not been failing.
    pub fn retry_in(&self) -> Option<Duration> {
        let failing = self.failing.as_ref()?;
        Some(failing.retry_at.saturating_duration_since(Instant::now()))
    }

    /// Withdraws each notification whose causes have gone, and rewords the others.
    pub fn follow(&mut self, standing: &Standing) {
        let mut by_number = banners(&standing.alerts);
        let mut has_failed = false;
        self.up.retain(|&number, shown| {
            let banner = by_number
                .remove(&number)
                .and_then(|alerts| Banner::of(number, alerts));
            let is_awaited = standing.awaited_banners.contains(&number);
            if has_failed || is_awaited || (banner.is_some() && banner == *shown) {
                return true;
            }
            let revised = match &banner {
                Some(banner) => self.notifier.revise(banner),
                None => self.notifier.withdraw(number),
            };
            // Each further call to a hung desktop would wait as long, so they are left for the next
            // round.
            if let Err(error) = revised {
                tracing::warn!("cannot revise a notification: {error:#}");
                has_failed = true;
            }
            *shown = banner;
            shown.is_some()
        });
        self.save();
    }

    pub fn problem(&self) -> Option<String> {
        let error = self.failing.as_ref()?.lasting_error.as_ref()?;
        Some(format!("Notifications do not reach the desktop: {error}."))
    }

    fn save(&mut self) {
        let current = Saved {
            up: self.up.keys().copied().collect(),
            shown: self.notifier.saved(),
        };
        if current != self.saved {
            files::save_json(&self.file, &current);
            self.saved = current;
        }
    }
}
