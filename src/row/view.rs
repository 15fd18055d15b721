//! A row of logits as the kernels see it: blocks of 256 f32, whatever the caller's type, with the
//! grammar mask, the bias and the penalties already applied.

use super::blocks::{BLOCK, BLOCK_WORDS, Block, BlockBuffer, MASK_WORD_BITS, allows, widen_block};
use super::edits::Edits;
use super::places::Places;
use super::values::{Values, typed};
use crate::simd::*;

/// What stands between the caller's numbers and the logits that are solved.
#[derive(Clone, Copy, Default)]
pub(crate) struct Adjustments<'a> {
    /// One bit for each position; a clear bit masks it.
    pub mask: Option<&'a [u32]>,
    pub edits: Edits<'a>,
    /// Reads NaN, and any logit above this, as masked. The raw model (the softmax of the unadjusted row) needs
    /// that for a NaN or a +inf that the grammar mask hides.
    pub ceiling: Option<f32>,
}

impl Adjustments<'_> {
    pub fn are_none(&self) -> bool {
        self.mask.is_none() && self.edits.is_empty() && self.ceiling.is_none()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub values: Values<'a>,
    pub places: Places<'a>,
    pub adjustments: Adjustments<'a>,
    /// The whole blocks that need no conversion and no mask.
    direct: &'a [Block],
}

impl<'a> Row<'a> {
    #[inline]
    pub fn new(values: Values<'a>, places: Places<'a>, adjustments: Adjustments<'a>) -> Self {
        debug_assert!(
            adjustments.mask.is_none_or(|mask| mask.len() * MASK_WORD_BITS >= values.len())
        );
        let direct = match values {
            Values::F32(values) if adjustments.mask.is_none() && adjustments.ceiling.is_none() => {
                vectors(values).as_chunks().0
            }
            _ => &[],
        };
        Self { values, places, adjustments, direct }
    }

    #[inline]
    pub fn plain(values: &'a [f32]) -> Self {
        Self::new(Values::F32(values), Places::default(), Adjustments::default())
    }

    #[inline]
    pub fn blocks(&self) -> usize {
        self.values.len().div_ceil(BLOCK)
    }

    /// Block `index`, in place if possible. Past the end of the row it holds −inf.
    #[inline(always)]
    pub fn block<'b, S: Simd>(
        &'b self,
        simd: S,
        index: usize,
        buffer: &'b mut BlockBuffer,
    ) -> &'b Block {
        match self.direct.get(index) {
            Some(block) if self.adjustments.edits.in_block(index).is_empty() => block,
            _ => {
                self.copy_block(simd, index, &mut buffer.0);
                &buffer.0
            }
        }
    }

    #[simd]
    pub fn copy_block<S: Simd>(&self, simd: S, index: usize, out: &mut Block) {
        let words = self.adjustments.mask.map(|mask| &mask[index * BLOCK_WORDS..]);
        typed!(self.values, values => widen_block(simd, &values[index * BLOCK..], words, out));
        for edit in self.adjustments.edits.in_block(index) {
            let slot = edit.position as usize % BLOCK;
            if words.is_none_or(|words| allows(words, slot)) {
                out.as_flattened_mut()[slot] = edit.logit;
            }
        }
        if let Some(ceiling) = self.adjustments.ceiling {
            for lanes in out {
                let logits = load(simd, lanes);
                logits
                    .simd_le(ceiling)
                    .select(logits, splat(simd, f32::NEG_INFINITY))
                    .store_array(lanes);
            }
        }
    }

    /// One adjusted logit; −inf past the end of the row.
    pub fn get<S: Simd>(&self, simd: S, position: usize) -> f32 {
        if position >= self.values.len() {
            return f32::NEG_INFINITY;
        } else if self.adjustments.are_none() {
            return self.values.get(position);
        }
        let buffer = &mut BlockBuffer::new();
        self.block(simd, position / BLOCK, buffer).as_flattened()[position % BLOCK]
    }
}
