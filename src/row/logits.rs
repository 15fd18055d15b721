//! One row of input, in whatever shape the host has it.

use half::{bf16, f16};

use super::blocks::MASK_WORD_BITS;
use super::values::{Values, ValuesMut};
use crate::error::{Fault, require_length};
use crate::limits::MAX_VOCAB;
use crate::options::Form;

/// A type that logits come in: `f32`, [`half::f16`] or [`half::bf16`]. All are computed in `f32`.
pub trait Logit: sealed::Sealed + Copy + Send + Sync {}

mod sealed {
    use crate::row::values::{Values, ValuesMut};

    pub trait Sealed: Sized {
        fn values(row: &[Self]) -> Values<'_>;
        fn values_mut(row: &mut [Self]) -> ValuesMut<'_>;
    }
}

macro_rules! logit {
    ($($type:ty => $variant:ident),*) => {$(
        impl Logit for $type {}

        impl sealed::Sealed for $type {
            fn values(row: &[Self]) -> Values<'_> {
                Values::$variant(row)
            }

            fn values_mut(row: &mut [Self]) -> ValuesMut<'_> {
                ValuesMut::$variant(row)
            }
        }
    )*};
}
logit!(f32 => F32, f16 => F16, bf16 => Bf16);

/// One row of logits.
///
/// A logit of −inf, at most −1e30, or f16's lowest finite value in an f16 row is masked. If any is
/// +inf, those tokens are the only candidates. A NaN fails the row.
#[derive(Debug)]
#[must_use]
pub struct Logits<'a> {
    pub(crate) buffer: Buffer<'a>,
    pub(crate) vocab: usize,
    pub(crate) ids: Option<&'a [u32]>,
    pub(crate) mask: Option<&'a [u32]>,
    pub(crate) bias: &'a [TokenBias],
    pub(crate) totals: Option<&'a Totals>,
    pub(crate) second: Option<SecondRow<'a>>,
}

/// A number to add to one token's logit. See [`Logits::bias`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct TokenBias {
    /// The token.
    pub id: u32,
    /// −inf bans it.
    pub bias: f32,
}

/// What a list of candidates leaves out of its row. See [`Logits::totals`].
///
/// Each describes the logits z as the model gave them, before any mask, bias or penalty. NaN is "not known".
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Totals {
    /// ln Σ exp(z) over the whole row, for the raw model's outputs.
    pub raw_log_total: f64,
    /// ln Σ exp(z / T) over the whole row, for a leading top-p. T is its
    /// [`total_temperature`](crate::Selection::total_temperature).
    pub log_total: f64,
    /// No token that is left out has a higher logit. With NaN, you vouch for a list that
    /// [is certain](crate::Selection::is_certain).
    pub ceiling: f64,
}

#[derive(Debug)]
pub(crate) enum Buffer<'a> {
    Read(Values<'a>),
    Overwrite(ValuesMut<'a>, Form),
    /// The logits, and where their distribution goes.
    Apart(Values<'a>, ValuesMut<'a>, Form),
}

impl Buffer<'_> {
    pub fn values(&self) -> Values<'_> {
        match self {
            Self::Read(values) | Self::Apart(values, ..) => *values,
            Self::Overwrite(values, _) => values.shared(),
        }
    }
}

/// A second row as the caller has it: dense, or a list with these `ids`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SecondRow<'a> {
    pub values: Values<'a>,
    pub ids: Option<&'a [u32]>,
}

impl SecondRow<'_> {
    fn check(&self, vocab: usize) -> Result<(), Fault> {
        let len = self.values.len();
        match self.ids {
            Some(ids) if ids.len() != len => Err(Fault::Length {
                what: "the second row's id list",
                found: ids.len(),
                needed: len,
            }),
            Some(_) => Ok(()),
            None => require_length("the second row", len, vocab),
        }
    }
}

impl<'a> Logits<'a> {
    /// A row that is only read.
    pub fn new<T: Logit>(row: &'a [T]) -> Self {
        Self::of(Buffer::Read(T::values(row)))
    }

    /// A row that is overwritten with the solved distribution. If the row fails, it is untouched.
    pub fn in_place<T: Logit>(row: &'a mut [T], form: Form) -> Self {
        Self::of(Buffer::Overwrite(T::values_mut(row), form))
    }

    /// A row that is only read, whose solved distribution is written to `destination`. That has the
    /// row's length, and is untouched if the row fails.
    pub fn with_destination<T: Logit>(row: &'a [T], destination: &'a mut [T], form: Form) -> Self {
        Self::of(Buffer::Apart(T::values(row), T::values_mut(destination), form))
    }

    fn of(buffer: Buffer<'a>) -> Self {
        Self {
            vocab: buffer.values().len(),
            buffer,
            ids: None,
            mask: None,
            bias: &[],
            totals: None,
            second: None,
        }
    }

    /// Sets the true vocabulary. Entries from there on are padding: never read, and given no mass.
    pub fn vocab(self, vocab: usize) -> Self {
        Self { vocab, ..self }
    }

    /// Makes the row a list of candidates in any order: entry `i` is the logit of token `ids[i]`,
    /// and every token that is not listed is masked. Ids from `vocab` on are padding.
    pub fn candidates(self, ids: &'a [u32], vocab: usize) -> Self {
        Self { ids: Some(ids), vocab, ..self }
    }

    /// Sets a grammar mask: token `t` is allowed if bit `t % 32` of word `t / 32` is set.
    pub fn mask(self, words: &'a [u32]) -> Self {
        Self { mask: Some(words), ..self }
    }

    /// Adds to some logits, before all that the decoder does. The row itself stays as it is, and so does the raw
    /// model. The entries may be in any order, and those of one token are added one after another.
    pub fn bias(self, bias: &'a [TokenBias]) -> Self {
        Self { bias, ..self }
    }

    /// Makes a list of [candidates](Self::candidates) stand for its whole row. Every output is then the whole
    /// row's, or the row fails with [`ListTooShort`](crate::ErrorKind::ListTooShort).
    /// [`Decoder::selection`](crate::Decoder::selection) says which tokens to list.
    pub fn totals(self, totals: &'a Totals) -> Self {
        Self { totals: Some(totals), ..self }
    }

    /// Gives another model's or prompt's logits over the same vocabulary, for `guidance` and for
    /// `base_distribution: second_row`. They are read only on the support, where one that is masked, infinite or
    /// NaN fails the row. A decoder with neither setting does not read them.
    pub fn second_row<T: Logit>(self, row: &'a [T]) -> Self {
        Self { second: Some(SecondRow { values: T::values(row), ids: None }), ..self }
    }

    /// As [`Self::second_row`], for a list in any order: entry `i` of `logits` is that of token `ids[i]`. It
    /// must list every token of the support. Ids from the vocabulary on are padding.
    pub fn second_candidates<T: Logit>(self, ids: &'a [u32], logits: &'a [T]) -> Self {
        Self { second: Some(SecondRow { values: T::values(logits), ids: Some(ids) }), ..self }
    }

    pub(crate) fn check(&self) -> Result<(), Fault> {
        check_vocab(self.vocab)?;
        for &TokenBias { id, bias } in self.bias {
            if id as usize >= self.vocab {
                return Err(Fault::UnknownToken {
                    what: "the row's bias",
                    token: id,
                    vocab: self.vocab,
                });
            } else if bias.is_nan() {
                return Err(Fault::Argument("the row's bias holds a NaN"));
            }
        }
        self.second.map_or(Ok(()), |second| second.check(self.vocab))?;
        let len = self.buffer.values().len();
        if let Buffer::Apart(_, destination, _) = &self.buffer
            && let found = destination.shared().len()
            && found != len
        {
            return Err(Fault::Length { what: "the destination", found, needed: len });
        }
        match self.ids {
            Some(ids) if ids.len() != len => {
                return Err(Fault::Length { what: "the id list", found: ids.len(), needed: len });
            }
            Some(_) => {}
            None if self.totals.is_some() => {
                return Err(Fault::Argument(
                    "totals go with a list of candidates, and this row is dense",
                ));
            }
            None => require_length("the row", len, self.vocab)?,
        }
        let words = self.vocab.div_ceil(MASK_WORD_BITS);
        self.mask.map_or(Ok(()), |mask| require_length("the mask", mask.len(), words))
    }
}

pub(crate) fn check_vocab(vocab: usize) -> Result<(), Fault> {
    if (1..=MAX_VOCAB).contains(&vocab) { Ok(()) } else { Err(Fault::Vocab(vocab)) }
}
