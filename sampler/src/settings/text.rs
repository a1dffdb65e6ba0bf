//! The settings as text: read from YAML and the environment, and printed again.

use std::collections::BTreeMap;

use anyhow::anyhow;

use super::keys::{self, KEYS, PRICE_PARTS, PRICES_SECTION, WINDOWS_SECTION};
use super::value::Value;
use super::{Settings, yaml};
use crate::history::prices;
use crate::text::one_line;

impl Settings {
    pub(super) fn parse(text: &str) -> Result<Self, yaml::Fault> {
        let mut settings = Self::default();
        let mut lines: BTreeMap<String, usize> = BTreeMap::new();
        for yaml::Entry { key, values, line } in yaml::flatten(text)? {
            let fault = |message| yaml::Fault { line, message };
            settings.set(&key, &values).map_err(fault)?;
            if let Some(first) = lines
                .insert(identity(&key), line)
                .filter(|_| !values.is_empty())
            {
                return Err(fault(format!(
                    "`{}` is set on line {first} already",
                    one_line(&key)
                )));
            }
        }
        Ok(settings)
    }

    pub(super) fn set(&mut self, key: &str, values: &[String]) -> Result<(), String> {
        let (name, value) = (keys::usual_spelling(key), Value(values));
        let is_section = [WINDOWS_SECTION, PRICES_SECTION].contains(&name.as_str())
            || KEYS.iter().any(|known| {
                known
                    .name
                    .split_once('.')
                    .is_some_and(|(section, _)| section == name)
            });
        let result = match KEYS.iter().find(|known| known.name == name) {
            // An empty value or section leaves the defaults.
            known if values.is_empty() && (is_section || known.is_some()) => Ok(()),
            Some(known) => (known.read)(self, &value),
            None if is_section => Err("is a section: its keys go below it, indented".into()),
            None if name.starts_with(&format!("{WINDOWS_SECTION}.")) => {
                let model = key.split_once('.').map_or(key, |(_, model)| model);
                value
                    .whole(1..=1_000_000_000)
                    .map(|window| _ = self.context_windows.insert(model.to_owned(), window))
            }
            None if name.starts_with(&format!("{PRICES_SECTION}.")) => {
                let model = key
                    .split_once('.')
                    .and_then(|(_, rest)| rest.rsplit_once('.'))
                    .map(|(model, _)| model.to_owned());
                match model.zip(
                    PRICE_PARTS
                        .iter()
                        .position(|part| name.ends_with(&format!(".{part}"))),
                ) {
                    Some((model, part)) => value.dollars().map(|dollars| {
                        self.prices
                            .entry(model.clone())
                            .or_insert(prices::listed(&model).unwrap_or_default())[part] = dollars
                    }),
                    None => Err(format!(
                        "needs some of {}, in dollars for a million tokens",
                        PRICE_PARTS.join(", ")
                    )),
                }
            }
            None => Err(format!(
                "is not a setting; the nearest is `{}`",
                nearest(&name)
            )),
        };
        result.map_err(|cause| format!("`{}` {cause}", one_line(key)))
    }

    /// `PITLANE_MONITOR_POLL_INTERVAL` sets `monitor.poll_interval`, and `PITLANE_PORT` sets `server.port`.
    pub(super) fn read_environment(
        &mut self,
        variable: impl Fn(&str) -> Option<String>,
    ) -> anyhow::Result<()> {
        for key in KEYS {
            let name = format!(
                "PITLANE_{}",
                key.name
                    .trim_start_matches("server.")
                    .replace('.', "_")
                    .to_uppercase()
            );
            let Some(value) = variable(&name) else {
                continue;
            };
            let is_list = (key.show)(self).starts_with('[');
            let values: Vec<String> = if is_list {
                value.split(',').map(String::from).collect()
            } else {
                vec![value]
            };
            (key.read)(self, &Value(&values)).map_err(|cause| anyhow!("{name} {cause}"))?;
        }
        Ok(())
    }

    /// As a `config.yaml`. An example has every line explained and commented out.
    pub fn to_yaml(&self, is_example: bool) -> String {
        let off = if is_example { "# " } else { "" };
        let (mut text, mut section) = (String::new(), "");
        for key in KEYS {
            let (its_section, name) = key.name.split_once('.').unwrap_or(("", key.name));
            if std::mem::replace(&mut section, its_section) != its_section {
                text += &format!("\n{section}:\n");
            }
            let indent = if section.is_empty() { "" } else { "  " };
            if is_example {
                text += &format!("{indent}## {}\n", key.meaning);
            }
            text += &format!("{indent}{off}{name}: {}\n", (key.show)(self));
        }
        text += &format!("\n{WINDOWS_SECTION}:\n");
        if is_example {
            text += "  ## Tokens that a model holds, by its name or the start of it\n  # my-local-model: 32768\n";
        }
        for (model, window) in &self.context_windows {
            text += &format!("  {}: {window}\n", serde_json::Value::from(model.as_str()));
        }
        text += &format!("\n{PRICES_SECTION}:\n");
        if is_example {
            text += "  ## Dollars for a million tokens, likewise\n  # my-local-model: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}\n";
        }
        for (model, price) in &self.prices {
            let parts: Vec<String> = PRICE_PARTS
                .iter()
                .zip(price)
                .map(|(part, dollars)| format!("{part}: {dollars}"))
                .collect();
            text += &format!(
                "  {}: {{{}}}\n",
                serde_json::Value::from(model.as_str()),
                parts.join(", ")
            );
        }
        text
    }
}

/// Equal for two spellings of one key. A model's name is only ever itself.
fn identity(key: &str) -> String {
    let Some((section, rest)) = key.split_once('.') else {
        return keys::usual_spelling(key);
    };
    match (
        keys::usual_spelling(section).as_str(),
        rest.rsplit_once('.'),
    ) {
        (WINDOWS_SECTION, _) => format!("{WINDOWS_SECTION}.{rest}"),
        (PRICES_SECTION, Some((model, part))) => {
            format!("{PRICES_SECTION}.{model}.{}", keys::usual_spelling(part))
        }
        _ => keys::usual_spelling(key),
    }
}

fn nearest(name: &str) -> &'static str {
    let last = |name: &'_ str| name.rsplit('.').next().unwrap_or_default().to_owned();
    let name = one_line(name);
    // The right word in the wrong section is as likely as a slip of the finger.
    let distance = |known: &&str| {
        (
            strsim::levenshtein(&last(&name), &last(known)),
            strsim::levenshtein(&name, known),
        )
    };
    KEYS.iter()
        .map(|key| key.name)
        .chain([WINDOWS_SECTION, PRICES_SECTION])
        .min_by_key(distance)
        .unwrap_or_default()
}
