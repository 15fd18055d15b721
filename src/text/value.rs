//! The tree that JSON and YAML are both read into.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{Serialize, Serializer};

use super::message::quoted;

/// How many lists and mappings may enclose one another.
pub(crate) const MAX_NESTING: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    /// Integers too: every count in a config is exact in an `f64` or beyond any effect.
    Number(f64),
    Text(String),
    List(Vec<Value>),
    /// In the order written, repeats included: only the reader knows which keys are the same.
    Map(Vec<(String, Value)>),
    /// The value of a key that has no colon, such as the 5 of `{13: -2,5}`. YAML would make it null, which
    /// leaves a setting out. Every reader refuses it, so it is an error only if it is read.
    Missing {
        line: u32,
        column: u32,
    },
}

impl Value {
    /// The number, quoted or not. It may be NaN or infinite.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Value::Number(number) => Some(*number),
            Value::Text(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a tree with string keys always serialises")
    }
}

pub(crate) fn too_deep() -> String {
    format!("the config nests deeper than {MAX_NESTING} levels")
}

/// How a message shows the value: short, whatever its size.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.write_str("null"),
            Value::Bool(flag) => write!(f, "{flag}"),
            Value::Number(number) => match as_integer(*number) {
                Some(integer) => write!(f, "{integer}"),
                // `Debug` has an exponent where `Display` would write hundreds of digits.
                None => write!(f, "{number:?}"),
            },
            Value::Text(text) => f.write_str(&quoted(text)),
            Value::List(_) => f.write_str("a list"),
            Value::Map(_) => f.write_str("a mapping"),
            Value::Missing { line, column } => write!(
                f,
                "line {line}, column {column}: a key with no value; write \"key: value\", and a \
                 decimal point, not a comma"
            ),
        }
    }
}

fn as_integer(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() < 1e15).then_some(number as i64)
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null | Value::Missing { .. } => serializer.serialize_unit(),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            Value::Number(number) => match as_integer(*number) {
                Some(integer) => serializer.serialize_i64(integer),
                None => serializer.serialize_f64(*number),
            },
            Value::Text(text) => serializer.serialize_str(text),
            Value::List(items) => serializer.collect_seq(items),
            Value::Map(entries) => serializer.collect_map(entries.iter().map(|(k, v)| (k, v))),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        Builder { depth: 0, in_key: false }.deserialize(deserializer)
    }
}

/// Builds a value that lies inside `depth` lists and mappings.
#[derive(Clone, Copy)]
struct Builder {
    depth: usize,
    in_key: bool,
}

impl Builder {
    fn descend<E: de::Error>(self) -> Result<Builder, E> {
        if self.depth == MAX_NESTING {
            return Err(E::custom(too_deep()));
        }
        Ok(Builder { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Builder {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a scalar, a list or a mapping")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.descend()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        // The YAML parser buffers each key, so keys within keys would multiply its memory.
        if self.in_key {
            return Err(de::Error::custom("a mapping cannot be a key"));
        }
        let inner = self.descend()?;
        let key_builder = Builder { in_key: true, ..inner };
        let mut entries = Vec::new();
        while let Some((key, value)) = access.next_entry_seed(key_builder, inner)? {
            // Token ids are the only keys besides strings that have a meaning here.
            let key = match key {
                Value::Text(text) => text,
                other => other.to_string(),
            };
            entries.push((key, value));
        }
        Ok(Value::Map(entries))
    }
}

/// A computed number without its rounding noise: 0.3, not 0.30000000000000004.
pub(crate) fn rounded(number: f64) -> String {
    Value::Number(format!("{number:.8e}").parse().unwrap_or(number)).to_string()
}
