//! Writes a distribution over the caller's logits, in the caller's type.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{Distribution, ToLogProb};
use crate::logits::Form;
use crate::row::{Adjustments, BLOCK, Block, BlockBuffer, Row, Values};
use crate::simd::*;
use crate::support::{Compact, Tokens};

#[derive(Debug)]
pub enum ValuesMut<'a> {
    F32(&'a mut [f32]),
    F16(&'a mut [f16]),
    Bf16(&'a mut [bf16]),
}

impl ValuesMut<'_> {
    pub(crate) fn shared(&self) -> Values<'_> {
        match self {
            Self::F32(values) => Values::F32(values),
            Self::F16(values) => Values::F16(values),
            Self::Bf16(values) => Values::Bf16(values),
        }
    }

    /// The most negative finite value of the type.
    fn lowest(&self) -> f32 {
        match self {
            Self::F32(_) => f32::MIN,
            Self::F16(_) => f16::MIN.to_f32(),
            Self::Bf16(_) => bf16::MIN.to_f32(),
        }
    }

    #[inline]
    pub(crate) fn set(&mut self, index: usize, value: f32) {
        match self {
            Self::F32(values) => values[index] = value,
            Self::F16(values) => values[index] = f16::from_f32(value),
            Self::Bf16(values) => values[index] = bf16::from_f32(value),
        }
    }

    #[inline(always)]
    fn set_run(&mut self, start: usize, run: &[f32]) {
        let span = start..start + run.len();
        match self {
            Self::F32(values) => values[span].copy_from_slice(run),
            Self::F16(values) => values[span].convert_from_f32_slice(run),
            Self::Bf16(values) => values[span].convert_from_f32_slice(run),
        }
    }

    #[inline(always)]
    fn fill_from(&mut self, start: usize, value: f32) {
        match self {
            Self::F32(values) => fill_aligned(&mut values[start..], value),
            Self::F16(values) => fill_aligned(&mut values[start..], f16::from_f32(value)),
            Self::Bf16(values) => fill_aligned(&mut values[start..], bf16::from_f32(value)),
        }
    }
}

/// A vector store that straddles two cache lines costs as much as two.
#[inline(always)]
fn fill_aligned<T: Copy>(values: &mut [T], value: T) {
    let (head, body) = values.split_at_mut(values.as_ptr().align_offset(64).min(values.len()));
    head.fill(value);
    body.fill(value);
}

/// A distribution without its borrow of the row, so that it can be written over that row.
pub(crate) struct Detached<'a> {
    /// `None` when the scores are the row's own adjusted logits.
    compact: Option<Compact<'a>>,
    to_log_prob: ToLogProb,
}

impl<'a> Distribution<'_, 'a> {
    pub fn detach(self) -> Detached<'a> {
        let compact = match self.scores {
            Tokens::Whole(_) => None,
            Tokens::Kept(compact) => Some(compact),
        };
        Detached { compact, to_log_prob: self.to_log_prob }
    }
}

pub(crate) struct Overwrite<'a> {
    answer: Detached<'a>,
    form: Form,
    /// A finite ln q must stay finite in the caller's type.
    lowest: f32,
    /// Those that the row was solved under.
    adjustments: Adjustments<'a>,
}

impl<'a> Overwrite<'a> {
    pub fn new(
        answer: Detached<'a>,
        target: &ValuesMut<'_>,
        form: Form,
        adjustments: Adjustments<'a>,
    ) -> Self {
        Self { answer, form, lowest: target.lowest(), adjustments }
    }

    /// Writes over a list of candidates, by way of the dense row that they were staged in.
    pub fn candidates<S: Simd>(
        &self,
        simd: S,
        values: &mut ValuesMut<'_>,
        ids: &[u32],
        staged: &mut [f32],
    ) {
        let len = staged.len();
        self.dense(simd, &mut ValuesMut::F32(staged), len);
        for (index, &id) in ids.iter().enumerate() {
            values.set(index, staged.get(id as usize).copied().unwrap_or(self.nothing()));
        }
    }

    /// Writes over a dense row, which is padding from `vocab` on.
    #[simd]
    pub fn dense<S: Simd>(&self, simd: S, row: &mut ValuesMut<'_>, vocab: usize) {
        let buffer = &mut BlockBuffer::new();
        let Some(compact) = self.answer.compact else {
            for index in 0..vocab.div_ceil(BLOCK) {
                Row::new(row.shared().first(vocab), self.adjustments).copy_block(
                    simd,
                    index,
                    &mut buffer.0,
                );
                self.convert(simd, &mut buffer.0);
                let start = index * BLOCK;
                row.set_run(start, &buffer.0.as_flattened()[..BLOCK.min(vocab - start)]);
            }
            return row.fill_from(vocab, self.nothing());
        };
        row.fill_from(0, self.nothing());
        for (index, ids) in compact.ids.chunks(BLOCK).enumerate() {
            compact.scanned.row.copy_block(simd, index, &mut buffer.0);
            self.convert(simd, &mut buffer.0);
            for (&id, &value) in ids.iter().zip(buffer.0.as_flattened()) {
                row.set(id as usize, value);
            }
        }
    }

    /// What a token with no mass gets.
    fn nothing(&self) -> f32 {
        match self.form {
            Form::LogProb => f32::NEG_INFINITY,
            Form::Prob => 0.0,
        }
    }

    #[inline(always)]
    fn convert<S: Simd>(&self, simd: S, scores: &mut Block) {
        for lanes in scores {
            let ln_q = self.answer.to_log_prob.of_vector(load(simd, lanes));
            let converted = match self.form {
                Form::LogProb => ln_q.simd_ge(f32::MIN).select(ln_q.max(self.lowest), ln_q),
                Form::Prob => ln_q.exp(),
            };
            converted.store_array(lanes);
        }
    }
}
