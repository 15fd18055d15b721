//! One row of input, in whatever shape the host has it.

use half::{bf16, f16};

use crate::config::MAX_VOCAB;
use crate::error::{Fault, require_length};
use crate::output::ValuesMut;
use crate::row::{MASK_WORD_BITS, Values};

/// A type that logits come in: `f32`, [`half::f16`] or [`half::bf16`]. All are computed in `f32`.
pub trait Logit: sealed::Sealed + Copy + Send + Sync {}

mod sealed {
    pub trait Sealed: Sized {
        fn values(row: &[Self]) -> super::Values<'_>;
        fn values_mut(row: &mut [Self]) -> super::ValuesMut<'_>;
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

/// What is written over the logits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// ln q, and −inf where q is 0.
    LogProb,
    /// q.
    Prob,
}

/// One row of logits.
///
/// A logit of −inf, or at most −1e30, is masked. If any is +inf, those tokens are the only
/// candidates. A NaN fails the row.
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
}

impl Buffer<'_> {
    pub fn values(&self) -> Values<'_> {
        match self {
            Self::Read(values) => *values,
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
