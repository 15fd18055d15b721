//! Pieces of error messages that echo the user's text.

use super::names::folded;

/// The error is a message for the user: one line, of about 400 bytes at most.
pub(crate) type Result<T> = std::result::Result<T, String>;

/// How much of a key or value a message repeats.
const MAX_ECHO_BYTES: usize = 40;

/// At most `max_bytes` of the text, then "..." if there was more. Control characters are
/// escaped, since the message must stay one line and fit in a C string.
pub(crate) fn clipped(text: &str, max_bytes: usize) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        let fitted = shown.len();
        if character.is_control() {
            shown.extend(character.escape_debug());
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

pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", clipped(text, MAX_ECHO_BYTES))
}

/// The end of a message about an unknown key or name: the nearest known one, then all of them.
pub(crate) fn suggestion(unknown: &str, known: &[&str]) -> String {
    let unknown = folded(&clipped(unknown, MAX_ECHO_BYTES));
    let distance = |name: &str| -strsim::jaro_winkler(&unknown, &folded(name));
    let nearest = known.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
    format!("did you mean \"{}\"? Allowed: {}", nearest.unwrap_or(&""), known.join(", "))
}
