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
        Self { vocab: buffer.values().len(), buffer, ids: None, mask: None }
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

    pub(crate) fn check(&self) -> Result<(), Fault> {
        check_vocab(self.vocab)?;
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
            None => require_length("the row", len, self.vocab)?,
        }
        let words = self.vocab.div_ceil(MASK_WORD_BITS);
        self.mask.map_or(Ok(()), |mask| require_length("the mask", mask.len(), words))
    }
}

pub(crate) fn check_vocab(vocab: usize) -> Result<(), Fault> {
    if (1..=MAX_VOCAB).contains(&vocab) { Ok(()) } else { Err(Fault::Vocab(vocab)) }
}
