//! Edits the `hooks` of an agent's JSON settings, and leaves every other byte as it was.

use anyhow::{Context, anyhow};
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};

/// Comments are kept, since some agents allow them. Any other liberty may be a half-made edit.
const STRICT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct SettingsText {
    byte_order_mark: &'static str,
    root: CstRootNode,
}

/// One of Pitlane's entries.
pub struct Hook {
    pub event: String,
    pub command: String,
    node: CstNode,
}

impl SettingsText {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let (byte_order_mark, text) = text
            .strip_prefix('\u{feff}')
            .map_or(("", text), |rest| ("\u{feff}", rest));
        let root = CstRootNode::parse(if text.trim().is_empty() { "{}\n" } else { text }, &STRICT)
            .map_err(|error| anyhow!("it is not valid JSON: {error}"))?;
        let object = root
            .object_value_or_create()
            .context("it does not hold a JSON object")?;
        anyhow::ensure!(
            object.get("hooks").is_none() || object.object_value("hooks").is_some(),
            "its \"hooks\" is not an object"
        );
        Ok(Self {
            byte_order_mark,
            root,
        })
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.byte_order_mark, self.root)
    }

    fn events(&self) -> Option<CstObject> {
        self.root.object_value()?.object_value("hooks")
    }

    pub fn hooks(&self, is_ours: impl Fn(&str) -> bool) -> Vec<Hook> {
        let mut found = Vec::new();
        for event in self.events().iter().flat_map(CstObject::properties) {
            let groups = event
                .array_value()
                .into_iter()
                .flat_map(|groups| groups.elements());
            for node in groups
                .filter_map(|group| group.as_object()?.array_value("hooks"))
                .flat_map(|hooks| hooks.elements())
            {
                let command = node.as_object().and_then(|hook| {
                    hook.get("command")?
                        .value()?
                        .as_string_lit()?
                        .decoded_value()
                        .ok()
                });
                found.extend(
                    command
                        .filter(|command| is_ours(command))
                        .zip(event.decoded_name())
                        .map(|(command, event)| Hook {
                            event,
                            command,
                            node,
                        }),
                );
            }
        }
        found
    }

    pub fn add(&self, event: &str, command: &str) -> anyhow::Result<()> {
        let groups = self
            .root
            .object_value_or_set()
            .object_value_or_set("hooks")
            .array_value_or_create(event);
        let command = CstInputValue::from(command);
        groups
            .with_context(|| format!("its \"hooks.{event}\" is not a list"))?
            .append(json!({"hooks": [{"type": "command", "command": command}]}));
        Ok(())
    }

    /// Takes with it whatever held nothing else.
    pub fn remove(&self, hook: Hook) {
        let list = hook.node.parent().and_then(|list| list.as_array());
        let group = hook
            .node
            .ancestors()
            .find_map(|ancestor| ancestor.as_object());
        hook.node.remove();
        if let Some(group) = group.filter(|_| list.is_some_and(|list| list.elements().is_empty())) {
            group.remove();
        }
        let Some(events) = self.events() else { return };
        if let Some(event) = events.get(&hook.event).filter(|event| {
            event
                .array_value()
                .is_some_and(|groups| groups.elements().is_empty())
        }) {
            event.remove();
        }
        if let Some(section) = self
            .root
            .object_value()
            .and_then(|root| root.get("hooks"))
            .filter(|_| events.properties().is_empty())
        {
            section.remove();
        }
    }
}
