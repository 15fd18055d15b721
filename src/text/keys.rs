//! Finds the keys that YAML accepts, and that nobody can have meant.
//!
//! The parser does not say how a key was written, so this looks for its spelling in the text, between commas,
//! braces and line ends.

use std::collections::HashMap;

use super::hints::hint;
use super::message::{Result, quoted};
use super::value::Value;

/// Refuses a key that has swallowed a comment or a no-break space, since no reader would look for it. Gives a key
/// with no colon the value [`Value::Missing`].
pub(super) fn check_keys(value: &mut Value, text: &str) -> Result<()> {
    check(value, text, &mut None)
}

/// Few texts have a key in doubt, so the `spellings` are collected only at the first.
fn check(value: &mut Value, text: &str, spellings: &mut Option<Spellings>) -> Result<()> {
    let entries = match value {
        Value::List(items) => {
            return items.iter_mut().try_for_each(|it| check(it, text, spellings));
        }
        Value::Map(entries) => entries,
        _ => return Ok(()),
    };
    for (key, value) in entries {
        let hint = hint(key);
        if hint.is_some() || *value == Value::Null {
            let spellings = spellings.get_or_insert_with(|| spellings_in(text));
            if let Some(hint) = hint
                && !spellings.contains_key(&(Form::Quoted, first_word(key).into()))
                && let Some((line, _)) = spellings.get(&(Form::Unquoted, first_word(key).into()))
            {
                return Err(format!("the key {} on line {line} has {hint}", quoted(key)));
            }
            if *value == Value::Null
                && !spellings.contains_key(&(Form::WithNull, key.clone()))
                && let Some(&(line, column)) = spellings.get(&(Form::Alone, key.clone()))
            {
                *value = Value::Missing { line, column };
            }
        }
        check(value, text, spellings)?;
    }
    Ok(())
}

/// The line and column at which each was first written.
type Spellings = HashMap<(Form, String), (u32, u32)>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    /// With no colon after it. An item of a list looks the same.
    Alone,
    /// With a colon, and then a null or nothing.
    WithNull,
    /// The first word of something that has a [`hint`], and no quote before it.
    Unquoted,
    /// The first word after a quote. In quotes, anything may be meant.
    Quoted,
}

fn spellings_in(text: &str) -> Spellings {
    let mut spellings = Spellings::new();
    for (line, content) in (1..).zip(text.lines()) {
        let mut column = 1;
        for piece in content.split(['{', '}', ',', '\r']) {
            let place = (line, column + (piece.len() - piece.trim_ascii_start().len()) as u32);
            column += piece.chars().count() as u32 + 1;
            let piece = piece.split('#').next().unwrap_or_default().trim_ascii();
            let mut note = |form, written: &str| {
                spellings.entry((form, written.to_owned())).or_insert(place);
            };
            if let Some(inside) = piece.strip_prefix(['"', '\'']) {
                note(Form::Quoted, first_word(inside));
            } else if hint(piece).is_some() {
                note(Form::Unquoted, first_word(piece));
            }
            let (form, key) = match piece.split_once(": ").or(piece.strip_suffix(':').zip(Some("")))
            {
                None => (Form::Alone, piece),
                Some((key, value)) if NULLS.contains(&value.trim_ascii()) => (Form::WithNull, key),
                Some(_) => continue,
            };
            let key = key.trim_ascii().trim_matches(['"', '\'']);
            note(form, key);
            // The parser reads the 05 of `{13: -2,05}` as 5.
            if let Ok(number) = key.parse() {
                note(form, &Value::Number(number).to_string());
            }
        }
    }
    spellings
}

const NULLS: [&str; 5] = ["", "~", "null", "Null", "NULL"];

fn first_word(text: &str) -> &str {
    text.split([' ', '\t', ':']).next().unwrap_or_default()
}
