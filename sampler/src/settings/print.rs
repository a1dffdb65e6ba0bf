//! Prints the settings as YAML.

use super::keys::{KEYS, PRICE_PARTS, PRICES_SECTION, WINDOWS_SECTION};
use super::types::Settings;
use super::value::quoted;

impl Settings {
    /// The settings as a `config.yaml`. An example has every line explained and commented out.
    pub fn to_yaml(&self, is_example: bool) -> String {
        let mut text = self.keys_as_yaml(is_example);
        text += &self.context_windows_as_yaml(is_example);
        text += &self.prices_as_yaml(is_example);
        text
    }

    fn keys_as_yaml(&self, is_example: bool) -> String {
        let mut text = String::new();
        let mut current_section = "";
        for key in KEYS.iter() {
            let (section, name) = key.name.split_once('.').unwrap_or(("", key.name));
            if section != current_section {
                text += &format!("\n{section}:\n");
                current_section = section;
            }
            let indent = if section.is_empty() { "" } else { "  " };
            let value = (key.show)(self);
            if is_example {
                text += &format!("{indent}## {}\n", key.meaning);
                text += &format!("{indent}# {name}: {value}\n");
            } else {
                text += &format!("{indent}{name}: {value}\n");
            }
        }
        text
    }

    fn context_windows_as_yaml(&self, is_example: bool) -> String {
        let mut text = format!("\n{WINDOWS_SECTION}:\n");
        if is_example {
            text += "  ## Tokens that a model holds, by its name or the start of it\n";
            text += "  # my-local-model: 32768\n";
        }
        for (model, window) in &self.context_windows {
            text += &format!("  {}: {window}\n", quoted(model));
        }
        text
    }

    fn prices_as_yaml(&self, is_example: bool) -> String {
        let mut text = format!("\n{PRICES_SECTION}:\n");
        if is_example {
            text += "  ## Dollars for a million tokens, likewise\n";
            text += "  # my-local-model: ";
            text += "{input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}\n";
        }
        for (model, price) in &self.prices {
            let parts: Vec<String> = PRICE_PARTS
                .iter()
                .zip(price)
                .map(|(part, dollars)| format!("{part}: {dollars}"))
                .collect();
            text += &format!("  {}: {{{}}}\n", quoted(model), parts.join(", "));
        }
        text
    }
}
