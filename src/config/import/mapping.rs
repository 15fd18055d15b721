//! A mapping of a config that is being written.

use crate::text::{Value, same_name};

#[derive(Clone, Default)]
pub(super) struct Mapping(pub Vec<(String, Value)>);

impl Mapping {
    pub fn of_numbers(entries: &[(&str, f64)]) -> Mapping {
        let mut mapping = Mapping::default();
        for &(key, number) in entries {
            mapping.set(key, Value::Number(number));
        }
        mapping
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.position(key).map(|index| &self.0[index].1)
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.get(key)?.as_number()
    }

    pub fn set(&mut self, key: &str, value: Value) {
        self.take(key);
        self.0.push((key.to_owned(), value));
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.position(key).map(|index| self.0.remove(index).1)
    }

    /// Takes the key's value only if that is a mapping.
    pub fn take_mapping(&mut self, key: &str) -> Option<Mapping> {
        let index = self.position(key)?;
        let Value::Map(entries) = &mut self.0[index].1 else { return None };
        let entries = std::mem::take(entries);
        self.0.remove(index);
        Some(Mapping(entries))
    }

    pub fn scale(&mut self, key: &str, factor: f64) {
        if let Some(number) = self.number(key) {
            self.set(key, Value::Number(number * factor));
        }
    }

    /// A key set to null counts as left out.
    fn position(&self, key: &str) -> Option<usize> {
        self.0
            .iter()
            .position(|(other, value)| same_name(key, other) && !matches!(value, Value::Null))
    }
}

impl From<Mapping> for Value {
    fn from(mapping: Mapping) -> Value {
        Value::Map(mapping.0)
    }
}
