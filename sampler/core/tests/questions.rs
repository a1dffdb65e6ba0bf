//! Measures the rule for "Asks you" on model-written, model-labelled endings that it was not tuned
//! on. Tuning it on these would make the figures worthless: write another set for that.

use pitlane_core::question;

#[derive(serde::Deserialize)]
struct Ending {
    language: String,
    asks: bool,
    text: String,
}

/// Precision and recall, in percent.
fn score(name: &str, endings: &[&Ending]) -> (f64, f64) {
    let count = |is_counted: &dyn Fn(&Ending) -> bool| {
        endings.iter().filter(|ending| is_counted(ending)).count() as f64
    };
    let is_found = |ending: &Ending| question::closing(&ending.text).is_some();
    let hits = count(&|ending| ending.asks && is_found(ending));
    let (found, asking) = (count(&is_found), count(&|ending| ending.asks));
    println!(
        "{name}: {} endings, {asking} ask, {found} found, {hits} rightly",
        endings.len()
    );
    (100.0 * hits / found, 100.0 * hits / asking)
}

#[test]
fn precision_and_recall_hold() {
    let lines = include_str!("endings.jsonl").lines();
    let endings: Vec<Ending> = lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let (english, others): (Vec<_>, Vec<_>) =
        endings.iter().partition(|ending| ending.language == "en");
    score("English", &english);
    score("Others", &others);
    let (precision, recall) = score("All", &[english, others].concat());
    assert!(precision >= 90.0 && recall >= 90.0, "{precision} {recall}");
}
