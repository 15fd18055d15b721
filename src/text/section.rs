//! A mapping with a fixed set of keys.

use super::field::{Field, Range};
use super::message::Result;
use super::names::{Names, same_name, spellings};
use super::unknown::UnknownKeys;
use super::value::Value;

/// The paper's authors set a floor under probabilities with this key. There is no floor here, but their files
/// must load.
const UNUSED_KEY: &str = "eps";

pub(crate) struct Section<'a> {
    /// Empty at the top level.
    path: String,
    entries: Vec<(&'a str, &'a Value)>,
    unknown_keys: &'a UnknownKeys,
}

impl<'a> Section<'a> {
    /// Opens a mapping, or a bare name, which stands for `{name_key: name}`.
    pub fn open(field: &Field<'a>, name_key: &'static str) -> Result<Section<'a>> {
        let entries = match field.value {
            Value::Map(entries) => entries.iter().map(|(k, v)| (k.as_str(), v)).collect(),
            Value::Text(_) => vec![(name_key, field.value)],
            _ => return Err(field.refusal("a mapping or a name")),
        };
        Ok(Section { path: field.path.clone(), entries, unknown_keys: field.unknown_keys })
    }

    /// Makes this the top level, whose keys are named without a prefix.
    pub fn at_top_level(self) -> Section<'a> {
        Section { path: String::new(), ..self }
    }

    pub fn without(mut self, key: &str) -> Section<'a> {
        self.entries.retain(|(other, _)| !same_name(key, other));
        self
    }

    /// Every key and value as written, nulls included.
    pub fn entries(&self) -> &[(&'a str, &'a Value)] {
        &self.entries
    }

    /// Refuses repeated keys, and notes those not in `known`, which fail the document once it is
    /// read. That holds for a key set to null too, and for `{top_k:40}`, which YAML reads as one key.
    pub fn check_keys(&self, known: &[&str]) -> Result<()> {
        let mut result = Ok(());
        for &(key, value) in &self.entries {
            if same_name(key, UNUSED_KEY) || known.iter().any(|name| same_name(name, key)) {
                result = result.and_then(|()| self.check_not_repeated(key));
            } else if matches!(value, Value::Missing { .. }) && !key.contains(':') {
                result = result.and_then(|()| Err(value.to_string()));
            } else {
                self.unknown_keys.add(&self.path, key, known);
            }
        }
        result
    }

    pub fn check_not_repeated(&self, key: &str) -> Result<()> {
        match self.entries.iter().filter(|(other, _)| same_name(key, other)).nth(1) {
            Some((repeat, _)) => Err(format!("{} is given twice", self.path_to(repeat))),
            None => Ok(()),
        }
    }

    /// A key set to null counts as left out.
    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        let mut given = self.entries.iter().filter(|(_, value)| **value != Value::Null);
        let (written, value) = given.find(|(written, _)| same_name(written, key))?;
        Some(Field { path: self.path_to(written), value, unknown_keys: self.unknown_keys })
    }

    /// A setting that goes by several keys, of which at most one may be given.
    pub fn get_any(&self, keys: &[&str]) -> Result<Option<Field<'a>>> {
        let mut given = keys.iter().filter_map(|key| self.get(key));
        match (given.next(), given.next()) {
            (Some(a), Some(b)) => {
                Err(format!("{} and {} are the same setting, given twice", a.path, b.path))
            }
            (field, _) => Ok(field),
        }
    }

    pub fn read_or<T>(
        &self,
        key: &str,
        default: T,
        read: impl FnOnce(&Field<'a>) -> Result<T>,
    ) -> Result<T> {
        self.get(key).map_or(Ok(default), |field| read(&field))
    }

    pub fn number_or(&self, key: &str, default: f64, range: Range) -> Result<f64> {
        self.read_or(key, default, |field| field.number(range))
    }

    pub fn choice_or<T: Copy>(&self, key: &str, default: T, names: &Names<T>) -> Result<T> {
        self.read_or(key, default, |field| field.choice(names))
    }

    /// The `type` of a rule or regulariser, which has no default.
    pub fn required_type<T: Copy>(&self, names: &Names<T>) -> Result<T> {
        self.check_not_repeated("type")?;
        match self.get("type") {
            Some(field) => field.choice(names),
            None => {
                Err(format!("{} needs a type: one of {}", self.path, spellings(names).join(", ")))
            }
        }
    }

    fn path_to(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }
}
