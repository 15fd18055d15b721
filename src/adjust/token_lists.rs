//! Sequences of token ids in a config.

use crate::limits::MAX_VOCAB;
use crate::text::{self, Field, Range, Value};

/// The most tokens in a sequence. A longer one would cost every row, and never match.
pub(super) const LONGEST: usize = 256;

const TOKEN_ID: Range = Range {
    allowed: "a token id from 0 to 16777215",
    contains: |id| id.fract() == 0.0 && (0.0..MAX_VOCAB as f64).contains(&id),
};

/// A list of ids, or one id alone. Text is never an id here, even if it is all digits.
pub(crate) fn read_ids(field: &Field) -> text::Result<Vec<u32>> {
    let id = |field: &Field| match field.value {
        Value::Text(_) => Err(field.refusal("a token id: text has to be tokenised first")),
        _ => Ok(field.number(TOKEN_ID)? as u32),
    };
    match field.items() {
        None => Ok(vec![id(field)?]),
        Some(items) => items.map(|item| id(&item)).collect(),
    }
}

/// As [`read_ids`], for tokens that follow one another in a text.
pub(super) fn read_sequence(field: &Field) -> text::Result<Vec<u32>> {
    match field.items().map(|items| items.len()) {
        Some(len) if !(1..=LONGEST).contains(&len) => {
            Err(format!("{} must have 1 to {LONGEST} tokens, but has {len}", field.path))
        }
        _ => read_ids(field),
    }
}

pub(super) fn read_sequences(field: &Field) -> text::Result<Vec<Vec<u32>>> {
    let items = field.items().ok_or_else(|| field.refusal("a list of lists of token ids"))?;
    items.map(|item| read_sequence(&item)).collect()
}

pub(super) fn write_sequence(tokens: &[u32]) -> Value {
    Value::List(tokens.iter().map(|&token| Value::Number(token.into())).collect())
}
