//! Looks a model up in one of the user's own tables.

use std::collections::BTreeMap;

/// The entry of the longest name that `model` starts with.
pub fn by_start_of_name<T: Copy>(table: &BTreeMap<String, T>, model: &str) -> Option<T> {
    let (_, value) = table
        .iter()
        .rev()
        .find(|(name, _)| model.starts_with(name.as_str()))?;
    Some(*value)
}
