//! Blocks of 256 logits, which are the unit of every pass over a row.

use super::values::Element;
use crate::simd::*;

pub(crate) const BLOCK_VECTORS: usize = 16;
pub(crate) const BLOCK: usize = BLOCK_VECTORS * LANES;
pub(crate) type Block = [Lanes; BLOCK_VECTORS];

/// A logit at or below this is masked.
pub(crate) const MASKED: f32 = -1e30;
pub(crate) const LOWEST_LOGIT: f32 = MASKED.next_up();

pub(crate) const MASK_WORD_BITS: usize = 32;
pub(super) const BLOCK_WORDS: usize = BLOCK / MASK_WORD_BITS;

/// Room for one converted block.
#[repr(align(64))]
pub(crate) struct BlockBuffer(pub Block);

impl BlockBuffer {
    #[inline(always)]
    pub fn new() -> Self {
        Self([[0.0; LANES]; BLOCK_VECTORS])
    }
}

/// Whether a grammar mask allows the entry at `position`.
#[inline(always)]
pub(crate) fn allows(mask: &[u32], position: usize) -> bool {
    mask[position / MASK_WORD_BITS] >> (position % MASK_WORD_BITS) & 1 == 1
}

/// A whole block in the caller's type, and its words of the grammar mask.
#[derive(Clone, Copy)]
pub(super) struct RawBlock<'a, T> {
    pub values: &'a [[T; LANES]; BLOCK_VECTORS],
    pub words: Option<&'a [u32; BLOCK_WORDS]>,
}

impl<T: Element> RawBlock<'_, T> {
    /// One vector, widened and masked.
    #[inline(always)]
    pub fn vector<S: Simd>(self, simd: S, index: usize) -> f32x16<S> {
        let logits = T::widen(simd, &self.values[index]);
        let Some(words) = self.words else { return logits };
        let halves: &[u16; BLOCK_VECTORS] = bytemuck::cast_ref(words);
        let bits = halves[index ^ usize::from(cfg!(target_endian = "big"))];
        mask_of(simd, bits).select(logits, splat(simd, f32::NEG_INFINITY))
    }
}

/// Converts the block at the start of `values`, which may end early.
#[inline(always)]
pub(super) fn widen_block<S: Simd, T: Element>(
    simd: S,
    values: &[T],
    words: Option<&[u32]>,
    out: &mut Block,
) {
    let (mut padded, mut padded_words);
    let block = match values.as_chunks().0.first_chunk() {
        Some(values) => RawBlock { values, words: words.map(|words| &words.as_chunks().0[0]) },
        None => {
            (padded, padded_words) = ([[T::MASKED; LANES]; BLOCK_VECTORS], [0; BLOCK_WORDS]);
            padded.as_flattened_mut()[..values.len()].copy_from_slice(values);
            if let Some(words) = words {
                let used = ..values.len().div_ceil(MASK_WORD_BITS);
                padded_words[used].copy_from_slice(&words[used]);
            }
            RawBlock { values: &padded, words: words.and(Some(&padded_words)) }
        }
    };
    for (index, lanes) in out.iter_mut().enumerate() {
        T::mask_lowest(block.vector(simd, index)).store_array(lanes);
    }
}
