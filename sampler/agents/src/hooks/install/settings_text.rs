//! Edits the `hooks` of an agent's JSON settings, and leaves every other byte as it was.
//!
//! Each event has a list of groups, and each group has a list of hooks:
//! `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "..."}]}]}}`.

use anyhow::{Context, anyhow, ensure};
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use jsonc_parser::{ParseOptions, json};

/// Comments are accepted, since some agents allow them. Any other departure from JSON is refused,
/// because it may be a half-made edit.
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
    /// Blank text counts as an empty object.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let byte_order_mark = if text.starts_with('\u{feff}') {
            "\u{feff}"
        } else {
            ""
        };
        let mut json = &text[byte_order_mark.len()..];
        if json.trim().is_empty() {
            json = "{}\n";
        }
        let root = CstRootNode::parse(json, &STRICT)
            .map_err(|error| anyhow!("it is not valid JSON: {error}"))?;
        let object = root
            .object_value_or_create()
            .context("it does not hold a JSON object")?;
        ensure!(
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

    /// The hooks whose command `is_ours` accepts.
    pub fn hooks(&self, is_ours: impl Fn(&str) -> bool) -> Vec<Hook> {
        let Some(events) = self.events() else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for property in events.properties() {
            let Some(event) = property.decoded_name() else {
                continue;
            };
            for node in hook_nodes(&property) {
                if let Some(command) = command_of(&node)
                    && is_ours(&command)
                {
                    found.push(Hook {
                        event: event.clone(),
                        command,
                        node,
                    });
                }
            }
        }
        found
    }

    /// Adds a hook in a group of its own.
    pub fn add(&self, event: &str, command: &str) -> anyhow::Result<()> {
        let events = self.root.object_value_or_set().object_value_or_set("hooks");
        let groups = events
            .array_value_or_create(event)
            .with_context(|| format!("its \"hooks.{event}\" is not a list"))?;
        let command = CstInputValue::from(command);
        groups.append(json!({"hooks": [{"type": "command", "command": command}]}));
        Ok(())
    }

    /// Removes a hook, and then its group, its event and the whole section if they are left empty.
    pub fn remove(&self, hook: Hook) {
        remove_from_group(hook.node);
        let Some(events) = self.events() else {
            return;
        };
        if let Some(event) = events.get(&hook.event)
            && let Some(groups) = event.array_value()
            && groups.elements().is_empty()
        {
            event.remove();
        }
        if events.properties().is_empty()
            && let Some(root) = self.root.object_value()
            && let Some(section) = root.get("hooks")
        {
            section.remove();
        }
    }

    fn events(&self) -> Option<CstObject> {
        self.root.object_value()?.object_value("hooks")
    }
}

/// The hooks in all of an event's groups.
fn hook_nodes(event: &CstObjectProp) -> Vec<CstNode> {
    let Some(groups) = event.array_value() else {
        return Vec::new();
    };
    let mut nodes = Vec::new();
    for group in groups.elements() {
        if let Some(group) = group.as_object()
            && let Some(hooks) = group.array_value("hooks")
        {
            nodes.extend(hooks.elements());
        }
    }
    nodes
}

fn command_of(hook: &CstNode) -> Option<String> {
    let command = hook.as_object()?.get("command")?.value()?;
    command.as_string_lit()?.decoded_value().ok()
}

/// Removes a hook, and its group too if that held no other.
fn remove_from_group(hook: CstNode) {
    let list = hook.parent().and_then(|parent| parent.as_array());
    let group = hook.ancestors().find_map(|ancestor| ancestor.as_object());
    hook.remove();
    if let Some(list) = list
        && list.elements().is_empty()
        && let Some(group) = group
    {
        group.remove();
    }
}
