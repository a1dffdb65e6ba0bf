//! Reads the settings from YAML and from the environment.

use std::collections::BTreeMap;

use anyhow::anyhow;
use pitlane_core::prices::Listing;
use pitlane_core::text::one_line;
use pitlane_shared::AlertSettings;

use super::keys::{KEYS, Key, PRICE_PARTS, PRICES_SECTION, WINDOWS_SECTION, usual_spelling};
use super::types::Settings;
use super::value::Value;
use super::yaml::{self, Entry, ParseError};

/// The sections whose keys are names of models.
const MODEL_SECTIONS: [&str; 2] = [WINDOWS_SECTION, PRICES_SECTION];

impl Settings {
    /// Returns `notify` with one of its keys set from an agent's own settings. A wrong key or value
    /// is logged, and changes nothing.
    pub fn with_alert_setting(notify: AlertSettings, key: &str, value: &str) -> AlertSettings {
        let mut settings = Self {
            notify,
            ..Self::default()
        };
        let key = format!("backgroundNotify.{key}");
        if let Err(cause) = settings.set(&key, &[value.to_owned()]) {
            tracing::warn!("in an agent's own settings, {cause}");
        }
        settings.notify
    }

    pub(super) fn parse(text: &str) -> Result<Self, ParseError> {
        let mut settings = Self::default();
        let mut lines_by_key: BTreeMap<String, usize> = BTreeMap::new();
        for Entry { key, values, line } in yaml::flatten(text)? {
            settings
                .set(&key, &values)
                .map_err(|message| ParseError::new(line, message))?;
            let earlier_line = lines_by_key.insert(canonical_key(&key), line);
            if let Some(earlier_line) = earlier_line
                && !values.is_empty()
            {
                let key = one_line(&key);
                let message = format!("`{key}` is set on line {earlier_line} already");
                return Err(ParseError::new(line, message));
            }
        }
        Ok(settings)
    }

    pub(super) fn read_environment(
        &mut self,
        variable: impl Fn(&str) -> Option<String>,
    ) -> anyhow::Result<()> {
        for key in KEYS.iter() {
            let name = variable_name(key);
            let Some(text) = variable(&name) else {
                continue;
            };
            let is_list = (key.show)(self).starts_with('[');
            let values: Vec<String> = if is_list {
                text.split(',').map(String::from).collect()
            } else {
                vec![text]
            };
            (key.read)(self, &Value(&values)).map_err(|cause| anyhow!("{name} {cause}"))?;
        }
        Ok(())
    }

    /// Sets `key`, however it is spelled. An error names the key as it was written.
    pub(super) fn set(&mut self, key: &str, values: &[String]) -> Result<(), String> {
        self.try_set(key, &Value(values))
            .map_err(|cause| format!("`{}` {cause}", one_line(key)))
    }

    fn try_set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let name = usual_spelling(key);
        let known = KEYS.iter().find(|known| known.name == name);
        let is_section = is_section(&name);
        // An empty value or section leaves the defaults.
        if value.is_empty() && (is_section || known.is_some()) {
            return Ok(());
        }
        if let Some(known) = known {
            return (known.read)(self, value);
        }
        if is_section {
            return Err("is a section: its keys go below it, indented".into());
        }
        match name.split_once('.') {
            Some((WINDOWS_SECTION, _)) => self.set_context_window(key, value),
            Some((PRICES_SECTION, _)) => self.set_price_part(key, &name, value),
            _ => {
                let nearest = nearest_key(&name);
                Err(format!("is not a setting; the nearest is `{nearest}`"))
            }
        }
    }

    /// `key` is `context_windows.MODEL`.
    fn set_context_window(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let window = value.whole_number(1..=1_000_000_000)?;
        let model = without_section(key);
        self.context_windows.insert(model.to_owned(), window);
        Ok(())
    }

    /// `key` is `prices.MODEL.PART` as it was written, and `name` is its usual spelling.
    fn set_price_part(&mut self, key: &str, name: &str, value: &Value) -> Result<(), String> {
        let wrong_key = || {
            let parts = PRICE_PARTS.join(", ");
            format!("needs some of {parts}, in dollars for a million tokens")
        };
        let (model, _) = without_section(key)
            .rsplit_once('.')
            .ok_or_else(wrong_key)?;
        let part_index = PRICE_PARTS
            .iter()
            .position(|part| *part == last_word(name))
            .ok_or_else(wrong_key)?;
        let dollars = value.dollars()?;
        // The parts that the user leaves out keep their listed price, or else are zero.
        let listed = Listing::of(model)
            .map(|listing| listing.base_price())
            .unwrap_or_default();
        let price = self.prices.entry(model.to_owned()).or_insert(listed);
        price[part_index] = dollars;
        Ok(())
    }
}

/// `PITLANE_MONITOR_POLL_INTERVAL` sets `monitor.poll_interval`, and `PITLANE_PORT` sets
/// `server.port`.
fn variable_name(key: &Key) -> String {
    let name = key.name.trim_start_matches("server.");
    format!("PITLANE_{}", name.replace('.', "_").to_uppercase())
}

fn is_section(name: &str) -> bool {
    MODEL_SECTIONS.contains(&name) || KEYS.iter().any(|key| key.section() == Some(name))
}

/// It is the same for two spellings of one key. A model's name is left exactly as it was written.
fn canonical_key(key: &str) -> String {
    let Some((section, rest)) = key.split_once('.') else {
        return usual_spelling(key);
    };
    let section = usual_spelling(section);
    if section == WINDOWS_SECTION {
        return format!("{section}.{rest}");
    }
    if section == PRICES_SECTION
        && let Some((model, part)) = rest.rsplit_once('.')
    {
        return format!("{section}.{model}.{}", usual_spelling(part));
    }
    usual_spelling(key)
}

/// The key that the user most likely meant by `name`.
fn nearest_key(name: &str) -> &'static str {
    let name = one_line(name);
    // The last word counts first, because the right word in the wrong section is as likely as a
    // typing mistake.
    let distance = |known: &&str| {
        let of_last_word = strsim::levenshtein(last_word(&name), last_word(known));
        let of_whole = strsim::levenshtein(&name, known);
        (of_last_word, of_whole)
    };
    KEYS.iter()
        .map(|key| key.name)
        .chain(MODEL_SECTIONS)
        .min_by_key(distance)
        .unwrap_or_default()
}

fn without_section(key: &str) -> &str {
    key.split_once('.').map_or(key, |(_, rest)| rest)
}

fn last_word(key: &str) -> &str {
    key.rsplit_once('.').map_or(key, |(_, word)| word)
}
