//! YAML merge keys, as in `{<<: *shared, temperature: 0.7}`.

use std::collections::HashSet;

use super::names::folded;
use super::value::Value;

/// Replaces each `<<` with the entries it brings. A mapping's own keys win, then earlier sources.
pub(crate) fn expand_merge_keys(value: Value) -> Value {
    match value {
        Value::List(items) => Value::List(items.into_iter().map(expand_merge_keys).collect()),
        Value::Map(entries) => Value::Map(merged(entries)),
        scalar => scalar,
    }
}

fn merged(entries: Vec<(String, Value)>) -> Vec<(String, Value)> {
    let is_map = |value: &Value| matches!(value, Value::Map(_));
    let (mut own, mut sources) = (Vec::with_capacity(entries.len()), Vec::new());
    for (key, value) in entries {
        match expand_merge_keys(value) {
            source if key == "<<" && is_map(&source) => sources.push(source),
            Value::List(list) if key == "<<" && list.iter().all(is_map) => sources.extend(list),
            // A `<<` that holds anything else stays, to be reported as an unknown key.
            value => own.push((key, value)),
        }
    }
    if sources.is_empty() {
        return own;
    }
    let mut taken: HashSet<String> = own.iter().map(|(key, _)| folded(key)).collect();
    for source in sources {
        let Value::Map(mut entries) = source else {
            continue;
        };
        // A key repeated within one source stays repeated, to be reported as such.
        entries.retain(|(key, _)| !taken.contains(&folded(key)));
        taken.extend(entries.iter().map(|(key, _)| folded(key)));
        own.append(&mut entries);
    }
    own
}
