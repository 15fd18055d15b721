//! A config of ours, laid over a translation as if its keys had been among the tool's settings.

use super::mapping::Mapping;
use super::translation::{RULES, Translation};
use crate::config::presets::{NO_PRESET, PRESETS};
use crate::config::resolve;
use crate::text::{Range, Result, Section, Value, same_name};

/// The mappings that change key by key, and the key that a bare number stands for.
const SAMPLERS: [(&str, &str); 6] = [
    ("xtc", "probability"),
    ("dry", "multiplier"),
    ("dynamic_temperature", "range"),
    ("mirostat", "version"),
    ("adaptive_p", "target"),
    ("no_repeat_ngram", "size"),
];

pub(super) fn apply(overrides: &Section, translation: &mut Translation) -> Result<()> {
    let known = resolve::keys();
    overrides.check_keys(&known)?;
    let keys = &mut translation.keys;

    // A preset lies under the translation, as it does under any config's keys. But then a greedy
    // preset would do nothing, and neither would any preset under greedy settings.
    let preset = overrides.choice_or("preset", NO_PRESET, PRESETS)?;
    let mut temperature = keys.number("temperature").unwrap_or(1.0);
    let is_greedy = temperature == 0.0 && keys.get("dynamic_temperature").is_none();
    if preset.temperature == 0.0 {
        keys.take("dynamic_temperature");
        keys.take("xtc");
        temperature = 0.0;
    } else if is_greedy && overrides.get("preset").is_some() {
        temperature = preset.temperature;
    }
    temperature = overrides.number_or("temperature", temperature, Range::NON_NEGATIVE)?;
    keys.set("temperature", Value::Number(temperature));
    // llama.cpp is then greedy, while a config of ours refuses the pair.
    if temperature == 0.0 && keys.get("dynamic_temperature").is_none() {
        keys.take("mirostat");
        keys.take("adaptive_p");
    }

    if overrides.get("support").is_some() {
        RULES.iter().for_each(|(key, _)| drop(keys.take(key)));
        // With no rules to stand among, XTC follows the new ones.
        translation.order.retain(|&stage| stage != "xtc");
    }
    for (key, _) in RULES {
        if overrides.get(key).is_some() && !translation.order.contains(&key) {
            let order = &mut translation.order;
            let last_cut =
                order.iter().rposition(|&stage| stage != "temperature" && stage != "xtc");
            order.insert(last_cut.map_or(0, |index| index + 1), key);
        }
    }
    for key in known {
        if let Some(field) = overrides.get(key) {
            replace(translation, key, field.value);
        }
    }
    Ok(())
}

fn replace(Translation { keys, dormant, .. }: &mut Translation, key: &str, value: &Value) {
    let Some(&(_, first_key)) = SAMPLERS.iter().find(|(sampler, _)| *sampler == key) else {
        return keys.set(key, value.clone());
    };
    let mut new = match (value, value.as_number()) {
        (Value::Map(entries), _) => Mapping(entries.clone()),
        (_, Some(number)) => Mapping::of_numbers(&[(first_key, number)]),
        _ => return keys.set(key, value.clone()),
    };
    let old = keys.take_mapping(key);
    // A host gives its breakers with every request, whether or not that uses DRY.
    if old.is_none() && new.0.len() == 1 && new.get("breakers").is_some() {
        new.set(first_key, Value::Number(0.0));
    }
    for (name, old) in old.or_else(|| dormant.take_mapping(key)).unwrap_or_default().0 {
        if new.get(&name).is_none() {
            new.0.retain(|(null, _)| !same_name(null, &name));
            new.0.push((name, old));
        }
    }
    keys.set(key, new.into());
}
