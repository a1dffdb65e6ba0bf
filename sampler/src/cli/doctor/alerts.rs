//! Whether alerts are on, and what the desktop can do with them.

use pitlane_host::desktop::{self, LocalMachine};
use pitlane_host::{clock, environment};
use pitlane_shared::{AlertSettings, Switch, words};

use super::report::Report;

pub fn check(alerts: &AlertSettings, notifications: anyhow::Result<String>, report: &mut Report) {
    report.section("Alerts");
    check_switches(alerts, report);
    match notifications {
        Ok(how) => report.ok(format!("notifications: {how}")),
        Err(error) if alerts.is_on(Switch::Enabled) && desktop::is_present_for(None) => report
            .problem(
                format!("no desktop notifications: {error:#}"),
                desktop::HOW_TO_GET_NOTIFICATIONS,
            ),
        Err(error) => report.note(format!(
            "no desktop notifications: {error:#}; the dashboard can show the browser's"
        )),
    }
    let abilities = desktop::abilities(&environment::variable, &LocalMachine);
    report.note(format!("focus: {abilities}"));
}

fn check_switches(alerts: &AlertSettings, report: &mut Report) {
    if !alerts.is_on(Switch::Enabled) {
        report.note("alerts are switched off, in the dashboard or by notify.enabled");
    } else if let Some(until) = alerts.snoozed_until {
        let remaining = words::duration(until - clock::now());
        report.note(format!("alerts are snoozed for another {remaining}"));
    } else {
        let threshold = words::duration(alerts.threshold_ms);
        report.ok(format!("alerts are on, for turns of {threshold} or more"));
    }
    if !alerts.off.is_empty() {
        // The switches are listed by the names that they have in JSON.
        let json = serde_json::to_string(&alerts.off).unwrap_or_default();
        let names = json.replace(['[', ']', '"'], "").replace(',', ", ");
        report.note(format!("switched off: {names}"));
    }
}
