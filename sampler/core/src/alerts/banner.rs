//! Desktop notifications, each for one alert or a burst of them.

use std::collections::BTreeMap;

use pitlane_shared::AlertKind;

use super::alert::Alert;
use super::delivery::AlertId;

/// A banner names so many sessions besides its first.
const MAX_LISTED: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Banner {
    /// Showing a banner with the same number again replaces it.
    pub number: AlertId,
    pub kind: AlertKind,
    /// Where a click goes.
    pub session: Option<String>,
    pub title: String,
    pub body: String,
}

impl Banner {
    /// The most urgent of the `alerts` leads. `None` if there are none.
    pub fn of(number: AlertId, mut alerts: Vec<&Alert>) -> Option<Self> {
        alerts.sort_by_key(|alert| (alert.kind, alert.id));
        let (first, others) = alerts.split_first()?;
        let session = Some(first.session.id.clone()).filter(|_| first.kind != AlertKind::Test);
        let mut banner = Self {
            number,
            kind: first.kind,
            session,
            title: first.title(),
            body: first.body(),
        };
        if !others.is_empty() {
            banner.title += &format!(", and {} more", others.len());
        }
        for other in others.iter().take(MAX_LISTED) {
            banner.body += &format!("\n{}", other.line());
        }
        Some(banner)
    }
}

/// The alerts that have been told, by the number of their banner.
pub fn banners(alerts: &[Alert]) -> BTreeMap<AlertId, Vec<&Alert>> {
    let mut banners: BTreeMap<AlertId, Vec<&Alert>> = BTreeMap::new();
    for alert in alerts {
        if let Some(told) = alert.delivery.told() {
            banners.entry(told.banner).or_default().push(alert);
        }
    }
    banners
}
