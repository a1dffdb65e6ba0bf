//! `cargo xtask prices`: makes the list of prices and context windows from LiteLLM's map.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use serde_json::{Map, Value, json};

use crate::commands::run;

/// The oldest first. The map drops a model when it is retired, but old logs still name it.
const VERSIONS: [&str; 3] = ["1.81.0", "1.100.0", "1.115.1"];
const MAP: &str = "litellm/model_prices_and_context_window_backup.json";
const FOLDER: &str = "sampler/core/src/prices";

/// Where two have one name, the later one's entry stands.
const MAKERS: [&str; 11] = [
    "dashscope",
    "minimax",
    "moonshot",
    "zai",
    "mistral",
    "deepseek",
    "xai",
    "vertex_ai-language-models",
    "gemini",
    "openai",
    "anthropic",
];
/// Of these only the models of Anthropic and OpenAI are taken, under the names that they have
/// there.
const CLOUDS: [&str; 4] = [
    "bedrock_mantle",
    "bedrock",
    "bedrock_converse",
    "vertex_ai-anthropic_models",
];
/// Each tier, with the ending of its keys in the map.
const TIERS: [(&str, &str); 5] = [
    ("standard", ""),
    ("priority", "_priority"),
    ("ultrafast", "_ultrafast"),
    ("flex", "_flex"),
    ("batch", "_batches"),
];
const INPUT: &str = "input_cost_per_token";
const OUTPUT: &str = "output_cost_per_token";
const CACHE_READ: &str = "cache_read_input_token_cost";
const CACHE_WRITE: &str = "cache_creation_input_token_cost";
const HOUR_CACHE_WRITE: &str = "cache_creation_input_token_cost_above_1hr";
const PARTS: [&str; 5] = [INPUT, OUTPUT, CACHE_READ, CACHE_WRITE, HOUR_CACHE_WRITE];

type Entry = Map<String, Value>;

pub fn make() -> anyhow::Result<()> {
    let mut listings = BTreeMap::new();
    let mut licence = String::new();
    for version in VERSIONS {
        let folder = tempfile::tempdir()?;
        let wheel = download(version, folder.path())?;
        let map = serde_json::from_str(&read(&wheel, |name| name == MAP)?)?;
        listings.extend(listings_in(&map));
        licence = read(&wheel, |name| {
            name.contains(".dist-info/") && name.ends_with("/LICENSE")
        })?;
    }
    let mut names_by_listing: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (name, listing) in &listings {
        let names = names_by_listing.entry(listing.to_string()).or_default();
        names.push(name);
    }
    let mut lines = Vec::new();
    for (listing, names) in names_by_listing {
        lines.push(format!("[{},{listing}]", json!(names)));
    }
    lines.sort();
    let source = json!({
        "source": "LiteLLM's model_prices_and_context_window.json",
        "versions": VERSIONS,
        "licence": "MIT: see LICENSE-LITELLM",
        "madeBy": "cargo xtask prices",
    });
    let list = format!("{source}\n{}\n", lines.join("\n"));
    std::fs::write(Path::new(FOLDER).join("list.jsonl"), list)?;
    std::fs::write(Path::new(FOLDER).join("LICENSE-LITELLM"), licence)?;
    println!("{} names are priced in {FOLDER}", listings.len());
    Ok(())
}

fn download(version: &str, folder: &Path) -> anyhow::Result<std::path::PathBuf> {
    run(Command::new("python3")
        .args(["-m", "pip", "download", "--quiet", "--no-deps"])
        .args(["--only-binary", ":all:", "--dest"])
        .arg(folder)
        .arg(format!("litellm=={version}")))?;
    let wheel = folder.read_dir()?.next().context("pip fetched nothing")?;
    Ok(wheel?.path())
}

fn read(wheel: &Path, is_wanted: impl Fn(&str) -> bool) -> anyhow::Result<String> {
    let mut archive = zip::ZipArchive::new(std::fs::File::open(wheel)?)?;
    let name = archive.file_names().find(|name| is_wanted(name));
    let name = name
        .context("LiteLLM has moved its map or its licence")?
        .to_owned();
    let mut text = String::new();
    archive.by_name(&name)?.read_to_string(&mut text)?;
    Ok(text)
}

fn listings_in(map: &BTreeMap<String, Entry>) -> BTreeMap<String, Value> {
    let mut listings = BTreeMap::new();
    for provider in CLOUDS.into_iter().chain(MAKERS) {
        for (key, entry) in map {
            let is_its = entry.get("litellm_provider") == Some(&json!(provider));
            let mode = entry.get("mode").and_then(Value::as_str);
            if is_its
                && matches!(mode, Some("chat" | "responses"))
                && let Some(name) = name_of(key, provider)
                && let Some(listing) = listing_of(&with_flat_tiers(entry))
            {
                listings.insert(name, listing);
            }
        }
    }
    listings
}

/// The name that an agent would log. A key with a region or a plan in its path has none.
fn name_of(key: &str, provider: &str) -> Option<String> {
    let name = key.split_once('/').map_or(key, |(_, name)| name);
    let is_offered =
        MAKERS.contains(&provider) || name.contains("claude") || name.contains("openai.");
    let is_plain = !name.contains('/') && !name.starts_with("ft:");
    (is_offered && is_plain).then(|| name.to_lowercase())
}

/// Some entries give their prices as a list, by ranges of a prompt's size.
fn with_flat_tiers(entry: &Entry) -> Entry {
    let mut flat = entry.clone();
    let ranges = entry.get("tiered_pricing").and_then(Value::as_array);
    for range in ranges.into_iter().flatten() {
        let ending = match range["range"][0].as_f64().unwrap_or(0.0) as u64 / 1000 {
            0 => String::new(),
            thousands => format!("_above_{thousands}k_tokens"),
        };
        for part in PARTS.into_iter().filter(|part| range[part].is_number()) {
            flat.entry(format!("{part}{ending}"))
                .or_insert(range[part].clone());
        }
    }
    flat
}

fn listing_of(entry: &Entry) -> Option<Value> {
    let base = base_rates(entry)?;
    let mut rates = Vec::new();
    for (tier, tier_ending) in TIERS {
        if !entry.contains_key(&format!("{INPUT}{tier_ending}")) {
            continue;
        }
        let of_tier = rates_with_ending(entry, tier_ending, base);
        rates.push(json!([tier, 0, of_tier]));
        for thousands in thresholds(entry) {
            let size_ending = format!("_above_{thousands}k_tokens");
            let of_size = rates_with_ending(entry, &size_ending, base);
            let implied = std::array::from_fn(|part| of_size[part] * of_tier[0] / base[0]);
            let of_both = rates_with_ending(entry, &format!("{size_ending}{tier_ending}"), implied);
            rates.push(json!([tier, thousands * 1000, of_both]));
        }
    }
    let mut listing = json!({"rates": rates});
    let search = entry.get("search_context_cost_per_query");
    let optional = [
        (
            "window",
            entry
                .get("max_input_tokens")
                .filter(|window| window.is_u64()),
        ),
        ("factors", entry.get("provider_specific_entry")),
        (
            "search",
            search.and_then(|sizes| sizes.get("search_context_size_medium")),
        ),
    ];
    for (name, value) in optional {
        if let Some(value) = value {
            listing[name] = value.clone();
        }
    }
    Some(listing)
}

/// A cache with no price of its own costs what other input does.
fn base_rates(entry: &Entry) -> Option<[f64; 5]> {
    let input = per_million(entry, INPUT).filter(|&dollars| dollars > 0.0)?;
    let cache_write = per_million(entry, CACHE_WRITE).filter(|&dollars| dollars > 0.0);
    let cache_write = cache_write.unwrap_or(input);
    Some([
        input,
        per_million(entry, OUTPUT)?,
        per_million(entry, CACHE_READ).unwrap_or(input),
        cache_write,
        per_million(entry, HOUR_CACHE_WRITE).unwrap_or(cache_write),
    ])
}

/// A part that has no key with this ending rises from `usual` in step with input.
fn rates_with_ending(entry: &Entry, ending: &str, usual: [f64; 5]) -> [f64; 5] {
    let stated = PARTS.map(|part| per_million(entry, &format!("{part}{ending}")));
    // The map has zeros for some prices that it does not know.
    let stated = stated.map(|dollars| dollars.filter(|&dollars| dollars > 0.0));
    let rise = stated[0].map_or(1.0, |input| input / usual[0]);
    std::array::from_fn(|part| stated[part].unwrap_or(rounded(usual[part] * rise)))
}

/// The sizes of a prompt, in thousands of tokens, above which it costs more.
fn thresholds(entry: &Entry) -> BTreeSet<u64> {
    let threshold_in = |key: &String| {
        let size = key.strip_prefix(INPUT)?.strip_prefix("_above_")?;
        size.strip_suffix("k_tokens")?.parse().ok()
    };
    entry.keys().filter_map(threshold_in).collect()
}

fn per_million(entry: &Entry, key: &str) -> Option<f64> {
    Some(rounded(entry.get(key)?.as_f64()? * 1e6))
}

fn rounded(dollars: f64) -> f64 {
    (dollars * 1e6).round() / 1e6
}
