//! A tool's settings, less the bulk that cannot matter: prompts, images, schemas and the like.

use std::borrow::Cow;

use super::handover::Handover;
use super::keys::{self, MAX_KEYS, SamplingKeys, lists};
use super::translation::Dialect;
use crate::config::types::Config;
use crate::text::{self, MAX_NESTING, MAX_TEXT_BYTES, Result, Value, most_containers};

/// The longest text of a tool's settings.
pub(crate) const MAX_SETTINGS_BYTES: usize = 128 << 20;

/// Every key that we know is shorter than this, and so is every value that leaves a setting off.
const SHORT_BYTES: usize = 512;

/// This JSON takes the place of a long key or value. It turns no setting off, so no refusal is lost.
const STAND_IN: &str = r#""...""#;

pub(super) enum Document<'a> {
    /// The keys of a JSON object and their values, as JSON. Those that are long and unread have stand-ins.
    Members(Vec<(&'a str, Cow<'a, str>)>),
    /// Anything else is read whole, as a config is. That allows for YAML and Python's `Infinity`, and gives
    /// a mistyped text the same hints.
    Whole(&'a str),
}

impl<'a> Document<'a> {
    /// The most memory that [`Self::open`] can take.
    pub fn memory_to_open(text: &str) -> usize {
        const FIXED: usize = 64 << 10;
        const FOR_EACH_MEMBER: usize = 1 << 10;
        /// The JSON reader keeps a byte for each, in a vector that doubles.
        const FOR_EACH_LEVEL: usize = 3;
        if text.len() > MAX_SETTINGS_BYTES {
            return FIXED;
        }
        let members = (text.len() / r#""":0,"#.len()).min(MAX_KEYS + 1);
        FIXED + FOR_EACH_MEMBER * members + FOR_EACH_LEVEL * most_containers(text)
    }

    pub fn open(dialect: &Dialect, text: &'a str, handover: &mut Handover<'a>) -> Result<Self> {
        if text.len() > MAX_SETTINGS_BYTES {
            let length = text.len();
            return Err(format!(
                "the settings are {length} bytes long; the limit is {MAX_SETTINGS_BYTES} (128 MiB)"
            ));
        }
        // Of any other text, the JSON reader would build the first value for its message.
        let is_object = text.trim_start_matches('\u{feff}').trim_start().starts_with('{');
        let members = match is_object.then(|| text::members(text, MAX_KEYS + 1)) {
            Some(Ok(members)) => members,
            _ if text.len() <= MAX_TEXT_BYTES => return Ok(Self::Whole(text)),
            Some(Err(message)) => return Err(message),
            None => return Err("settings of over 1 MiB must be a JSON object".to_owned()),
        };
        let sampling_keys = SamplingKeys::new();
        let members = Result::<Vec<_>>::from_iter(members.into_iter().map(|(key, value)| {
            let name = (key.len() <= SHORT_BYTES)
                .then(|| serde_json::from_str::<String>(key).ok())
                .flatten();
            let key = if name.is_some() { key } else { STAND_IN };
            let name = name.unwrap_or_default();
            handover.keep_json(&name, value)?;
            if handover.wants(&name) && !lists(dialect.consults, &name) {
                return Ok((key, "null".into()));
            }
            Ok((key, shortened(dialect, &name, value, &sampling_keys)))
        }))?;
        let length = json_length(&members);
        if length > MAX_TEXT_BYTES {
            return Err(format!(
                "the settings that shape the distribution are {length} bytes long; the limit is \
                 {MAX_TEXT_BYTES} (1 MiB)"
            ));
        }
        Ok(Self::Members(members))
    }

    /// How many bytes [`Self::parse`] will read.
    pub fn len(&self) -> usize {
        match self {
            Self::Members(members) => json_length(members),
            Self::Whole(text) => text.len(),
        }
    }

    /// The most memory that [`Self::parse`] can take.
    pub fn memory_to_parse(&self) -> usize {
        match self {
            Self::Members(members) => Config::memory_to_parse_json(json_length(members)),
            Self::Whole(text) => Config::memory_to_parse(text),
        }
    }

    pub fn parse(self) -> Result<Value> {
        match self {
            Self::Members(members) => {
                let members =
                    Vec::from_iter(members.iter().map(|(key, value)| format!("{key}:{value}")));
                text::parse(&format!("{{{}}}", members.join(",")))
            }
            Self::Whole(text) => text::parse_with_free_text(text),
        }
    }
}

/// The length of the members as a JSON object, with a colon and a comma for each member, and the braces.
fn json_length(members: &[(&str, Cow<'_, str>)]) -> usize {
    1 + members.iter().map(|(key, value)| key.len() + value.len() + 2).sum::<usize>()
}

/// The JSON `value`, or a short one that the import treats alike.
fn shortened<'a>(
    dialect: &Dialect,
    key: &str,
    value: &'a str,
    sampling_keys: &SamplingKeys,
) -> Cow<'a, str> {
    // A `\u` escape may be half of a character, as in a text that was cut.
    let is_easy = value.len() <= SHORT_BYTES
        && most_containers(value) < MAX_NESTING
        && !value.contains("\\u");
    if is_easy || lists(dialect.reads, key) || lists(dialect.consults, key) {
        return value.into();
    }
    match sampling_keys.find_under(key, value).filter(|_| keys::neutral_of(key).is_none()) {
        // The end of a key is what makes it a sampling key.
        Some(found) => format!(r#"{{"{}":1}}"#, keys::last_part(found)).into(),
        None => STAND_IN.into(),
    }
}
