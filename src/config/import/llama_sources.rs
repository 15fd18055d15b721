//! The places besides a request where llama.cpp keeps settings: its server's replies, and a model's metadata.

use super::mapping::Mapping;
use crate::text::{Value, same_name};

/// The keys under which `/props`, `/slots` and a completion's reply hold the settings in use.
pub(super) const WRAPPERS: &str = "default_generation_settings generation_settings params";

/// Every GGUF file has this key.
pub(super) const GGUF_MARK: &str = "general.architecture";
pub(super) const GGUF_PREFIX: &str = "general.sampling.";

/// What may follow the prefix, and the request's key for it.
const GGUF_KEYS: [(&str, &str); 12] = [
    ("sequence", "samplers"),
    ("top_k", "top_k"),
    ("top_p", "top_p"),
    ("min_p", "min_p"),
    ("xtc_probability", "xtc_probability"),
    ("xtc_threshold", "xtc_threshold"),
    ("temp", "temperature"),
    ("penalty_last_n", "repeat_last_n"),
    ("penalty_repeat", "repeat_penalty"),
    ("mirostat", "mirostat"),
    ("mirostat_tau", "mirostat_tau"),
    ("mirostat_eta", "mirostat_eta"),
];

/// The settings as a request would give them. A model's settings are defaults, so a request's key beside them
/// wins.
pub(super) fn as_request(settings: Mapping) -> Mapping {
    let mut request = Mapping::default();
    lift(settings.0, &mut request);
    for (name, key) in GGUF_KEYS {
        let Some(value) = request.take(&format!("{GGUF_PREFIX}{name}")) else { continue };
        let value = match value {
            Value::Text(names) if name == "sequence" => {
                Value::List(names.split_terminator(';').map(Value::text).collect())
            }
            other => other,
        };
        if request.get(key).is_none() {
            request.0.retain(|(null, _)| !same_name(null, key));
            request.set(key, value);
        }
    }
    request
}

fn lift(entries: Vec<(String, Value)>, request: &mut Mapping) {
    for (key, value) in entries {
        match value {
            Value::Map(inner) if WRAPPERS.split(' ').any(|wrapper| wrapper == key) => {
                lift(inner, request)
            }
            value => request.0.push((key, value)),
        }
    }
}
