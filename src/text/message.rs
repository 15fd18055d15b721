//! Pieces of error messages that echo the user's text.

use super::hints::lookalike;
use super::names::folded;

/// The error is a message for the user: one line, of [`MAX_MESSAGE_BYTES`] at most.
pub(crate) type Result<T> = std::result::Result<T, String>;

/// The C ABI has room for 511 bytes, and a caller may add a few words.
pub(crate) const MAX_MESSAGE_BYTES: usize = 480;

/// How much of a key or value a message repeats.
const MAX_ECHO_BYTES: usize = 40;

/// At most `max_bytes` of the text, then "..." if there was more. Control characters are
/// escaped, since the message must stay one line and fit in a C string. So are those that pass for
/// ASCII, which would hide the fault.
pub(crate) fn clipped(text: &str, max_bytes: usize) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        let fitted = shown.len();
        if character.is_control() {
            shown.extend(character.escape_debug());
        } else if lookalike(character).is_some() {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
        if shown.len() > max_bytes {
            shown.truncate(fitted);
            return shown + "...";
        }
    }
    shown
}

pub(super) fn clipped_echo(text: &str) -> String {
    clipped(text, MAX_ECHO_BYTES)
}

pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", clipped_echo(text))
}

/// The known name that `unknown` misspells or cuts short, if there is one.
pub(crate) fn nearest<'a>(unknown: &str, known: &[&'a str]) -> Option<&'a str> {
    const MAX_EDITS: usize = 3;
    const SHORTEST_ABBREVIATION: usize = 4;
    // YAML reads `{top_k:40}` as one key.
    let unknown = folded(&clipped_echo(unknown.split([':', '=']).next()?));
    let edits = |name: &str| {
        let name = folded(name);
        let edits = strsim::osa_distance(&unknown, &name);
        if edits <= MAX_EDITS.min(unknown.len().min(name.len()) / 3) {
            return Some(edits);
        }
        let abbreviates = unknown.len() >= SHORTEST_ABBREVIATION && name.starts_with(&unknown);
        abbreviates.then_some(MAX_EDITS + edits)
    };
    known
        .iter()
        .filter_map(|name| Some((edits(name)?, *name)))
        .min_by_key(|near| near.0)
        .map(|near| near.1)
}

/// The end of a message about an unknown name: a near one if there is one, then all of them.
pub(crate) fn suggestion(unknown: &str, known: &[&str]) -> String {
    let near = nearest(unknown, known).map(|name| format!("; did you mean \"{name}\"?"));
    format!("{} Allowed: {}", near.as_deref().unwrap_or("."), known.join(", "))
}
