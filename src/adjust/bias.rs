//! `logit_bias`: a number to add to each of some tokens.

use super::change::{Adjustment, Buffers, Change, Past};
use super::unknown_tokens::UnknownTokens;
use crate::error::{Fault, reset};
use crate::heapsort::heapsort_by;
use crate::limits::MAX_VOCAB;
use crate::text::{self, Entries, Field, Range, Section, Setting, Value, quoted};

/// By ascending token id. Negative infinity bans the token.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LogitBias(pub Vec<(u32, f32)>, UnknownTokens);

impl Setting for LogitBias {
    const KEYS: &'static [&'static str] = &["logit_bias", UnknownTokens::KEY];

    fn read(top: &Section) -> text::Result<Self> {
        Ok(Self(top.read_or("logit_bias", Vec::new(), read_biases)?, UnknownTokens::read(top)?))
    }

    fn write(&self, entries: &mut Entries) {
        let biases = self.0.iter().map(|&(id, bias)| (id.to_string(), write_bias(bias)));
        entries.push(("logit_bias", Value::Map(biases.collect())));
        self.1.write(entries);
    }

    fn values_written(&self) -> usize {
        self.0.len()
    }
}

impl LogitBias {
    /// The config's `skip_unknown_tokens`, which is written with the biases.
    pub fn skips_unknown_tokens(&self) -> bool {
        self.1.are_skipped()
    }
}

impl Adjustment for LogitBias {
    fn key(&self) -> &'static str {
        "logit_bias"
    }

    fn is_on(&self) -> bool {
        !self.0.is_empty()
    }

    fn window(&self) -> usize {
        0
    }

    fn can_raise(&self) -> bool {
        self.0.iter().any(|&(_, bias)| bias > 0.0)
    }

    fn name_tokens(&self, visit: &mut dyn FnMut(u32)) {
        self.0.iter().for_each(|&(token, _)| visit(token));
    }

    fn highest_token(&self) -> Option<(&'static str, u32)> {
        self.0.last().map(|&(token, _)| (self.key(), token))
    }

    fn list_changes(&self, _: Past<'_>, vocab: usize, buffers: &mut Buffers) -> Result<(), Fault> {
        let biases = self.1.within("logit_bias", &self.0, |&(token, _)| token, vocab)?;
        reset(&mut buffers.changes, biases.len())?;
        buffers.changes.extend(biases.iter().map(|&(token, bias)| Change::shift(token, bias)));
        Ok(())
    }
}

fn read_biases(field: &Field) -> text::Result<Vec<(u32, f32)>> {
    let Value::Map(entries) = field.value else {
        return Err(field.refusal("a mapping from token id to bias"));
    };
    let mut biases = Vec::with_capacity(entries.len());
    for (key, value) in entries {
        let id = token_id(key)?;
        if *value != Value::Null {
            biases.push((id, read_bias(&field.child(format!("logit_bias.{id}"), value))?));
        }
    }
    heapsort_by(&mut biases, |a, b| a.0.cmp(&b.0));
    match biases.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(format!("logit_bias.{} is given twice", pair[0].0)),
        None => Ok(biases),
    }
}

fn token_id(key: &str) -> text::Result<u32> {
    key.parse().ok().filter(|&id| (id as usize) < MAX_VOCAB).ok_or_else(|| {
        let (last, key) = (MAX_VOCAB - 1, quoted(key));
        format!("a key of logit_bias must be a token id from 0 to {last}, but is {key}")
    })
}

pub(super) fn read_bias(field: &Field) -> text::Result<f32> {
    if field.unchecked_number() == Some(f64::NEG_INFINITY) {
        return Ok(f32::NEG_INFINITY);
    }
    field.single(Range { allowed: "a finite 32-bit float or \"-inf\"", ..Range::SINGLE })
}

pub(super) fn write_bias(bias: f32) -> Value {
    if bias == f32::NEG_INFINITY { Value::text("-inf") } else { Value::single(bias) }
}
