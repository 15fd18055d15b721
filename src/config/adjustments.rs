//! What changes the logits before the support is chosen: the bias and the penalties.

use super::field::{Field, Range};
use super::message::quoted;
use super::section::Section;
use super::value::Value;
use super::{MAX_VOCAB, Penalties, Result};

const DEFAULT_WINDOW: usize = 64;

const BIAS: Range = Range { allowed: "a finite 32-bit float or \"-inf\"", contains: fits_f32 };
const PENALTY: Range = Range { allowed: "a finite 32-bit float", contains: fits_f32 };
const REPETITION_PENALTY: Range =
    Range { allowed: "a finite 32-bit float above 0", contains: |x| fits_f32(x) && x as f32 > 0.0 };

fn fits_f32(number: f64) -> bool {
    (number as f32).is_finite()
}

/// A tiny negative number rounds to -0, which adding zero turns into 0.
fn narrowed(number: f64) -> f32 {
    number as f32 + 0.0
}

/// The biases by ascending token id.
pub(super) fn logit_bias(field: &Field) -> Result<Vec<(u32, f32)>> {
    let Value::Map(entries) = field.value else {
        return Err(field.refusal("a mapping from token id to bias"));
    };
    let mut biases = Vec::with_capacity(entries.len());
    for (key, value) in entries {
        let id = token_id(key)?;
        if *value != Value::Null {
            biases.push((id, bias(&Field { path: format!("logit_bias.{id}"), value })?));
        }
    }
    biases.sort_unstable_by_key(|&(id, _)| id);
    match biases.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(format!("logit_bias.{} is given twice", pair[0].0)),
        None => Ok(biases),
    }
}

fn token_id(key: &str) -> Result<u32> {
    key.parse().ok().filter(|&id| (id as usize) < MAX_VOCAB).ok_or_else(|| {
        let (last, key) = (MAX_VOCAB - 1, quoted(key));
        format!("a key of logit_bias must be a token id from 0 to {last}, but is {key}")
    })
}

fn bias(field: &Field) -> Result<f32> {
    if field.unchecked_number() == Some(f64::NEG_INFINITY) {
        return Ok(f32::NEG_INFINITY);
    }
    field.number(BIAS).map(narrowed)
}

pub(super) fn penalties(top: &Section) -> Result<Penalties> {
    // -1 asks for the whole history, and so does a window too long to count.
    let window = |field: &Field| Ok(usize::try_from(field.integer_from(-1)?).unwrap_or(usize::MAX));
    Ok(Penalties {
        repetition: narrowed(top.number_or("repetition_penalty", 1.0, REPETITION_PENALTY)?),
        frequency: narrowed(top.number_or("frequency_penalty", 0.0, PENALTY)?),
        presence: narrowed(top.number_or("presence_penalty", 0.0, PENALTY)?),
        window: top.read_or("penalty_window", DEFAULT_WINDOW, window)?,
    })
}
