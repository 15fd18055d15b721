//! The top-level keys that a host honours itself. They are taken out of a text before it is read, and kept as JSON.

use std::borrow::Cow;

use crate::error::Fault;
use crate::text::{Result, Value, quoted, same_name};

pub(crate) struct Handover<'a> {
    keys: &'a [&'a str],
    /// The JSON that was found for each key.
    values: Vec<Option<Cow<'a, str>>>,
}

impl<'a> Handover<'a> {
    pub fn new(keys: &'a [&'a str]) -> Self {
        Self { keys, values: vec![None; keys.len()] }
    }

    pub fn wants(&self, key: &str) -> bool {
        self.index_of(key).is_some()
    }

    /// Keeps a wanted key's value as it was written, which leaves a schema's order and a seed's digits as they are.
    pub fn keep_json(&mut self, key: &str, json: &'a str) -> Result<()> {
        let Some(index) = self.index_of(key).filter(|_| json != "null") else { return Ok(()) };
        match self.values[index].replace(json.into()) {
            Some(_) => Err(given_twice(key)),
            None => Ok(()),
        }
    }

    /// Keeps the value of each wanted key of `entries`, unless [`Self::keep_json`] has.
    pub fn keep_values(&mut self, entries: &[(String, Value)]) -> Result<()> {
        let mut is_seen = vec![false; self.keys.len()];
        for (key, value) in entries.iter().filter(|(_, value)| *value != Value::Null) {
            let Some(index) = self.index_of(key) else { continue };
            if std::mem::replace(&mut is_seen[index], true) {
                return Err(given_twice(key));
            } else if self.values[index].is_none() {
                require_json(key, value)?;
                self.values[index] = Some(value.to_json().into());
            }
        }
        Ok(())
    }

    /// Takes the wanted keys out of a config of ours, which was parsed from `text`. They replace earlier ones.
    pub fn take_from_config(&mut self, text: &'a str, document: &mut Value) -> Result<()> {
        let (Value::Map(entries), false) = (document, self.keys.is_empty()) else { return Ok(()) };
        let mut own = Self::new(self.keys);
        for (key, json) in crate::text::members(text, usize::MAX).unwrap_or_default() {
            own.keep_json(&serde_json::from_str::<String>(key).unwrap_or_default(), json)?;
        }
        own.keep_values(entries)?;
        entries.retain(|(key, _)| !self.wants(key));
        for (value, own) in self.values.iter_mut().zip(own.values) {
            *value = own.or(value.take());
        }
        Ok(())
    }

    /// One JSON object, with the keys as the host spells them.
    pub fn into_json(self) -> std::result::Result<String, Fault> {
        let found = self.keys.iter().zip(&self.values);
        let found = Vec::from_iter(
            found.filter_map(|(key, json)| Some((Value::text(key).to_json(), json.as_deref()?))),
        );
        let mut object = String::new();
        let length: usize = found.iter().map(|(key, json)| key.len() + json.len() + 2).sum();
        object.try_reserve_exact(length + 2)?;
        object.push('{');
        for (index, (key, json)) in found.iter().enumerate() {
            object.extend([if index == 0 { "" } else { "," }, key, ":", json]);
        }
        object.push('}');
        Ok(object)
    }

    fn index_of(&self, key: &str) -> Option<usize> {
        self.keys.iter().position(|wanted| same_name(wanted, key))
    }
}

fn given_twice(key: &str) -> String {
    format!("{} is given twice", quoted(key))
}

/// Refuses what JSON would turn into null.
fn require_json(key: &str, value: &Value) -> Result<()> {
    match value {
        Value::Missing { .. } => Err(format!("{}: {value}", quoted(key))),
        Value::Number(number) if !number.is_finite() => {
            Err(format!("{} holds the number {value}, which JSON does not have", quoted(key)))
        }
        Value::List(items) => items.iter().try_for_each(|item| require_json(key, item)),
        Value::Map(entries) => entries.iter().try_for_each(|(_, item)| require_json(key, item)),
        _ => Ok(()),
    }
}
