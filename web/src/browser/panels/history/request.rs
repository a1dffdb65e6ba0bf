//! Asks the sampler for a report.

use pitlane_shared::{History, Millis, Reply};

use crate::browser::app::App;
use crate::browser::{calendar, json};

/// How much a report has besides its totals.
#[derive(Clone, PartialEq)]
pub enum Depth {
    Totals,
    Sessions,
    Timeline,
    /// The sessions that match these words.
    Search(String),
}

pub async fn fetch(app: App, from: Millis, to: Millis, depth: &Depth) -> Result<History, String> {
    let parameter = |name, value: &str| {
        format!(
            "&{name}={}",
            js_sys::encode_uri_component(value)
                .as_string()
                .unwrap_or_default()
        )
    };
    let zone = calendar::zone()
        .map(|zone| parameter("zone", &zone))
        .unwrap_or_default();
    let depth = match depth {
        Depth::Totals => "&totals".to_owned(),
        Depth::Sessions => String::new(),
        Depth::Timeline => "&timeline".to_owned(),
        Depth::Search(words) => parameter("search", words),
    };
    let path = format!("/api/history?from={from}&to={to}{zone}{depth}");
    let (status, body) = app
        .fetch(&path, None)
        .await
        .ok_or("The sampler does not answer.")?;
    let refusal = || match json::read(&body) {
        Some(Reply::Error { message }) => message,
        _ => "The sampler's answer cannot be read.".into(),
    };
    json::read(&body)
        .filter(|_| status == 200)
        .ok_or_else(refusal)
}
