//! Desktop notifications, each for one alert or a burst of them.

use std::collections::BTreeMap;

use pitlane_shared::{AlertKind, Request};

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
    /// The id of a request that it shows whole, and so may have Allow and Deny for.
    pub request: Option<String>,
    pub title: String,
    pub body: String,
}

impl Banner {
    /// The most urgent of the `alerts` leads. `None` if there are none.
    pub fn of(number: AlertId, mut alerts: Vec<&Alert>) -> Option<Self> {
        alerts.sort_by_key(|alert| (alert.kind, alert.id));
        let (first, others) = alerts.split_first()?;
        let session = first.session_id().map(String::from);
        let mut banner = Self {
            number,
            kind: first.kind,
            session,
            request: None,
            title: first.title(),
            body: first.body(),
        };
        if let Some((request, folder)) = brief_request(first).filter(|_| others.is_empty()) {
            banner.request = Some(request.id.clone());
            let reason = first.reason();
            let with_folder = format!("{reason}\nin {folder}");
            banner.body = banner.body.replacen(&reason, &with_folder, 1);
        }
        if !others.is_empty() {
            banner.title += &format!(", and {} more", others.len());
        }
        for other in others.iter().take(MAX_LISTED) {
            banner.body += &format!("\n{}", other.line());
        }
        Some(banner)
    }
}

/// The request that an alert names, with its folder, if one line says all of it.
fn brief_request(alert: &Alert) -> Option<(&Request, &str)> {
    let request = alert
        .session
        .requests
        .first()
        .filter(|request| alert.is_wait() && request.is_brief)?;
    Some((request, alert.session.cwd.as_deref()?))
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
