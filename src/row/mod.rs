//! A row of logits as the kernels see it: blocks of 256 f32, whatever the caller's type, with the
//! grammar mask, the bias and the penalties already applied.

mod candidates;
mod edits;
mod list;
mod scan;
mod values;
mod weigh;

pub(crate) use candidates::stage_candidates;
pub(crate) use edits::{EditBuffers, Edits};
pub(crate) use list::List;
pub(crate) use scan::Scanned;
pub(crate) use values::Values;
use values::{Element, typed};
pub(crate) use weigh::Weigher;

use crate::simd::*;

pub(crate) const BLOCK_VECTORS: usize = 16;
pub(crate) const BLOCK: usize = BLOCK_VECTORS * LANES;
pub(crate) type Block = [Lanes; BLOCK_VECTORS];

/// A logit at or below this is masked.
pub(crate) const MASKED: f32 = -1e30;
pub(crate) const LOWEST_LOGIT: f32 = MASKED.next_up();

pub(crate) const MASK_WORD_BITS: usize = 32;
const BLOCK_WORDS: usize = BLOCK / MASK_WORD_BITS;

/// Room for one converted block.
#[repr(align(64))]
pub(crate) struct BlockBuffer(pub Block);

impl BlockBuffer {
    #[inline(always)]
    pub fn new() -> Self {
        Self([[0.0; LANES]; BLOCK_VECTORS])
    }
}

/// What stands between the caller's numbers and the logits that are solved.
#[derive(Clone, Copy, Default)]
pub(crate) struct Adjustments<'a> {
    /// One bit for each token; a clear bit masks it.
    pub mask: Option<&'a [u32]>,
    pub edits: Edits<'a>,
    /// Reads NaN as masked. The raw model needs it for a NaN that the grammar mask excuses.
    pub mask_nans: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub values: Values<'a>,
    pub adjustments: Adjustments<'a>,
    /// The whole blocks that need no conversion and no mask.
    direct: &'a [Block],
}

impl<'a> Row<'a> {
    #[inline]
    pub fn new(values: Values<'a>, adjustments: Adjustments<'a>) -> Self {
        let direct = match values {
            Values::F32(values) if adjustments.mask.is_none() && !adjustments.mask_nans => {
                vectors(values).as_chunks().0
            }
            _ => &[],
        };
        Self { values, adjustments, direct }
    }

    #[inline]
    pub fn plain(values: &'a [f32]) -> Self {
        Self::new(Values::F32(values), Adjustments::default())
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
            let slot = edit.token as usize % BLOCK;
            if words.is_none_or(|words| {
                words[slot / MASK_WORD_BITS] >> (slot % MASK_WORD_BITS) & 1 == 1
            }) {
                out.as_flattened_mut()[slot] = edit.logit;
            }
        }
        if self.adjustments.mask_nans {
            for lanes in out {
                let logits = load(simd, lanes);
                logits.is_nan().select(splat(simd, f32::NEG_INFINITY), logits).store_array(lanes);
            }
        }
    }

    /// One adjusted logit; −inf past the end of the row.
    pub fn get<S: Simd>(&self, simd: S, position: usize) -> f32 {
        if position >= self.values.len() {
            return f32::NEG_INFINITY;
        }
        let buffer = &mut BlockBuffer::new();
        self.block(simd, position / BLOCK, buffer).as_flattened()[position % BLOCK]
    }
}

/// A whole block in the caller's type, and its words of the grammar mask.
#[derive(Clone, Copy)]
struct RawBlock<'a, T> {
    values: &'a [[T; LANES]; BLOCK_VECTORS],
    words: Option<&'a [u32; BLOCK_WORDS]>,
}

impl<T: Element> RawBlock<'_, T> {
    /// Hands each widened and masked vector to `visit`, with its index.
    #[inline(always)]
    fn for_each<S: Simd>(self, simd: S, mut visit: impl FnMut(usize, f32x16<S>)) {
        let Some(words) = self.words else {
            for (index, lanes) in self.values.iter().enumerate() {
                visit(index, T::widen(simd, lanes));
            }
            return;
        };
        let halves: &[u16; BLOCK_VECTORS] = bytemuck::cast_ref(words);
        for (index, lanes) in self.values.iter().enumerate() {
            let bits = halves[index ^ usize::from(cfg!(target_endian = "big"))];
            let allowed = mask32x16::from_bitmask(simd, bits.into());
            visit(index, allowed.select(T::widen(simd, lanes), splat(simd, f32::NEG_INFINITY)));
        }
    }
}

/// Converts the block at the start of `values`, which may end early.
#[inline(always)]
fn widen_block<S: Simd, T: Element>(simd: S, values: &[T], words: Option<&[u32]>, out: &mut Block) {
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
    block.for_each(
        simd,
        #[inline(always)]
        |index, logits| logits.store_array(&mut out[index]),
    );
}
