//! Pitlane's mod for Claude Code. It always measures, and answers only if the user has asked for
//! that.

use std::path::Path;

use pitlane_core::observation::Measure;
use pitlane_core::quotas::LimitsReport;
use pitlane_core::text::one_line;
use pitlane_shared::{Millis, RateLimit};

use super::usage::window_and_scope;
use crate::kit::plugin::Plugin;
use crate::log::json::{Json, Object};

const MANIFEST: &str = r#"{"name": "pitlane", "version": "1.0.0", "description": "Connects this session to Pitlane"}
"#;
const MODULES: &str = r#"{"modules": ["./register.js"]}
"#;

pub fn measuring(home: &Path) -> Plugin {
    with_source(
        home,
        concat!(include_str!("meter.js"), include_str!("meter_alone.js")),
    )
}

pub fn answering(home: &Path) -> Plugin {
    with_source(
        home,
        concat!(include_str!("meter.js"), include_str!("answers.js")),
    )
}

fn with_source(home: &Path, source: &'static str) -> Plugin {
    let folder = home.join("skills/pitlane");
    Plugin {
        script: folder.join("hooks/register.js"),
        source,
        manifests: vec![
            (folder.join("hooks/hooks.json"), MODULES),
            (folder.join(".claude-plugin/plugin.json"), MANIFEST),
        ],
        root: home.to_owned(),
    }
}

/// Reads what `meter.js` posts.
pub fn read_measure(agent_id: &str, figures: &Object, now: Millis) -> Option<Measure> {
    let report_of = |limit: Object| {
        let kind = limit.text("kind");
        let (minutes, scope) = window_and_scope(&kind)?;
        let limit = RateLimit {
            used_percent: limit.get("percentUsed").number()?,
            window_minutes: Some(minutes),
            resets_at: limit.get("resetsAt").time(),
        };
        Some(LimitsReport {
            scope: one_line(scope),
            limits: vec![limit],
            seen_at: now,
        })
    };
    let limits = figures.get("rateLimits").items().map(Json::object);
    Some(Measure {
        agent_id: agent_id.to_owned(),
        session_id: figures.get("session_id").line()?,
        total_cost: figures
            .object("cost")
            .get("usd")
            .number()
            .filter(|&dollars| dollars > 0.0),
        reports: limits.filter_map(report_of).collect(),
    })
}
