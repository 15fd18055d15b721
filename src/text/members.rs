//! Looks into JSON of any size and depth without building it, in time linear in its length.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::message::Result;
use super::syntax::json_error;

/// The first `most` keys of a JSON object and their values, each as the JSON text that it was written in.
/// All of the text is checked, but for what its numbers and `\u` escapes stand for.
pub(crate) fn members(text: &str, most: usize) -> Result<Vec<(&str, &str)>> {
    let mut reader =
        serde_json::Deserializer::from_str(text.strip_prefix('\u{feff}').unwrap_or(text));
    let members = reader.deserialize_map(Members { most });
    members.and_then(|members| reader.end().map(|()| members)).map_err(json_error)
}

struct Members {
    most: usize,
}

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(&'de str, &'de str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(
        self,
        mut access: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = access.next_entry::<&RawValue, &RawValue>()? {
            if members.len() < self.most {
                members.push((key.get(), value.get()));
            }
        }
        Ok(members)
    }
}

/// How many lists and objects `json` can have at most, and so how deep they can nest.
pub(crate) fn most_containers(json: &str) -> usize {
    json.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count()
}

/// The first key, at any depth of valid `json`, that `is_wanted` and not set to null. It does not look into
/// a value that `is_closed`, which gets the key and the text from the value's start on.
pub(crate) fn find_key(
    json: &str,
    is_wanted: impl Fn(&str) -> bool,
    is_closed: impl Fn(&str, &str) -> bool,
) -> Option<&str> {
    let bytes = json.as_bytes();
    // While a closed value is passed over, this is the depth of its key.
    let mut closed_at = None;
    let (mut at, mut depth) = (0, 0usize);
    while let Some(byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => {
                depth -= 1;
                closed_at = closed_at.filter(|&closed| closed < depth);
            }
            b'"' => {
                let start = at;
                while bytes[at] != b'"' {
                    at += if bytes[at] == b'\\' { 2 } else { 1 };
                }
                let string = &json[start..at];
                at += 1;
                let value = json[at..].trim_start().strip_prefix(':').map(str::trim_start);
                let Some(value) = value.filter(|_| closed_at.is_none()) else { continue };
                if value.starts_with(['[', '{']) && is_closed(string, value) {
                    closed_at = Some(depth);
                } else if !value.starts_with("null") && is_wanted(string) {
                    return Some(string);
                }
            }
            _ => {}
        }
    }
    None
}
