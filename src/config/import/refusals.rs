//! Refuses settings of which a translation would lose something.

use super::handover::Handover;
use super::keys::{
    DIALECTS, MAX_KEYS, SamplingKeys, is_a_tools_key, is_neutral, knows, lists, neutral_of,
    other_program, synonym,
};
use super::llama_sources::GGUF_MARK;
use super::translation::Dialect;
use crate::text::{MAX_MESSAGE_BYTES, Result, Section, Value, nearest, quoted};

/// A key that is spelt nearly like one of these is seldom a typo: files have `seq_length` and `num_tokens` of
/// their own.
const NEAR_TO_OTHER_KEYS: &str = "min_tokens min_new_tokens min_length allowed_token_ids";

pub(super) fn check(dialect: &Dialect, settings: &Section, handover: &Handover) -> Result<()> {
    let entries = settings.entries();
    if entries.len() > MAX_KEYS {
        return Err(format!("the settings have too many keys; the limit is {MAX_KEYS}"));
    }
    let is_request = entries.iter().any(|(key, _)| lists("prompt messages n_predict", key));
    for &(key, value) in entries {
        if let Value::Missing { .. } = value {
            return Err(value.to_string());
        }
        if let Some(message) = other_program(key, is_request).filter(|_| !handover.wants(key)) {
            return Err(format!("found the key {}. {message}", quoted(key)));
        }
        if lists(dialect.reads, key) {
            settings.check_not_repeated(key)?;
        }
    }
    let sampling_keys = SamplingKeys::new();
    check_places(dialect, settings, &sampling_keys)?;
    check_keys(dialect, settings, &sampling_keys)?;
    let is_known = |key| is_a_tools_key(key) || handover.wants(key);
    match entries.first() {
        Some((first, _)) if !entries.iter().any(|(key, _)| is_known(key)) => Err(format!(
            "the settings hold no key that the dialect {} knows (the first is {}), so they seem to be \
             another program's; write {{}} for the defaults",
            dialect.name,
            quoted(first)
        )),
        _ => Ok(()),
    }
}

/// Refuses a sampling key below the top level, whatever it is wrapped in.
fn check_places(dialect: &Dialect, settings: &Section, sampling_keys: &SamplingKeys) -> Result<()> {
    for &(key, value) in settings.entries() {
        let is_judged_whole = lists(dialect.reads, key) || neutral_of(key).is_some();
        if !is_judged_whole && let Some(found) = sampling_keys.find_under(key, &value.to_json()) {
            return Err(format!(
                "{} holds the setting {}, but the dialect {} reads settings only at the top level: \
                 move them there, or import that part alone",
                quoted(key),
                quoted(found),
                dialect.name
            ));
        }
    }
    Ok(())
}

/// Refuses, in one message, every top-level setting that would otherwise be lost.
fn check_keys(dialect: &Dialect, settings: &Section, sampling_keys: &SamplingKeys) -> Result<()> {
    const REMEDY: &str = ": remove them here, and apply them in the host or the overrides";
    let (mut refused, mut left_off) = (String::new(), 0);
    for &(key, value) in settings.entries() {
        let Some(note) = objection(dialect, settings, sampling_keys, key, value) else { continue };
        let item = format!(", {}{note}", quoted(key));
        if refused.len() + item.len() + REMEDY.len() + 64 <= MAX_MESSAGE_BYTES {
            refused += &item;
        } else {
            left_off += 1;
        }
    }
    let Some(refused) = refused.strip_prefix(", ") else { return Ok(()) };
    let more = if left_off > 0 { format!(" and {left_off} more") } else { String::new() };
    Err(format!("the dialect {} cannot honour the settings {refused}{more}{REMEDY}", dialect.name))
}

/// `None` if nothing is lost with this key, and otherwise what the message adds to its name.
fn objection(
    dialect: &Dialect,
    settings: &Section,
    sampling_keys: &SamplingKeys,
    key: &str,
    value: &Value,
) -> Option<String> {
    let (neutral, own_name) = (neutral_of(key), synonym(dialect, key));
    // A client that serves several tools sends a setting under each of its names.
    let is_repeat =
        own_name.and_then(|name| settings.get(name)).is_some_and(|own| own.value == value);
    let is_idle =
        *value == Value::Null || neutral.is_some_and(|neutral| is_neutral(value, neutral));
    if knows(dialect, key) || is_repeat || is_idle {
        return None;
    }
    let suggest = |meant| format!(" (did you mean \"{meant}\"?)");
    if neutral.is_some() {
        let reader = DIALECTS.iter().find(|other| lists(other.reads, key));
        let reader = reader.map(|other| format!(" (a key of the dialect {})", other.name));
        return Some(reader.or(own_name.map(suggest)).unwrap_or_default());
    }
    // A model's metadata describes its layers too, some of which have a `top_k`.
    if is_a_tools_key(key) || (key.contains('.') && settings.get(GGUF_MARK).is_some()) {
        return None;
    }
    // The tool would pass over a misspelt setting, but its author meant something by it.
    let settings = dialect.reads.split(' ').filter(|name| !lists(NEAR_TO_OTHER_KEYS, name));
    let meant = own_name.or_else(|| nearest(key, &Vec::from_iter(settings)));
    meant.map(suggest).or_else(|| sampling_keys.contains(key).then(String::new))
}
