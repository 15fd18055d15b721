//! Pieces of error messages that echo the user's text.

use super::field::folded;
use super::value::Value;

/// How much of a key or value a message repeats.
const MAX_ECHO_BYTES: usize = 40;

/// At most `max_bytes` of the text, then "..." if there was more. Control characters are
/// escaped, since the message must stay one line and fit in a C string.
pub(super) fn clipped(text: &str, max_bytes: usize) -> String {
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

pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", clipped(text, MAX_ECHO_BYTES))
}

/// The end of a message about an unknown key or name: the nearest known one, then all of them.
pub(super) fn suggestion(unknown: &str, known: &[&str]) -> String {
    let unknown = folded(&clipped(unknown, MAX_ECHO_BYTES));
    let distance = |name: &str| -strsim::jaro_winkler(&unknown, &folded(name));
    let nearest = known.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
    format!("did you mean \"{}\"? Allowed: {}", nearest.unwrap_or(&""), known.join(", "))
}

/// A computed number without its rounding noise: 0.3, not 0.30000000000000004.
pub(super) fn rounded(number: f64) -> String {
    Value::Number(format!("{number:.8e}").parse().unwrap_or(number)).to_string()
}
