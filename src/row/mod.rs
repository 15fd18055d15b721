//! A row of logits as the kernels see it: blocks of 256 f32, whatever the caller's type, with the
//! grammar mask, the bias and the penalties already applied.

mod candidates;
mod edits;
mod list;
mod scan;
mod weigh;

use half::{bf16, f16};

pub(crate) use candidates::stage_candidates;
pub(crate) use edits::{EditBuffers, Edits};
pub(crate) use list::List;
pub(crate) use scan::Scanned;
pub(crate) use weigh::Weigher;

use crate::simd::*;

pub(crate) const BLOCK_VECTORS: usize = 16;
pub(crate) const BLOCK: usize = BLOCK_VECTORS * LANES;
pub(crate) type Block = [Lanes; BLOCK_VECTORS];

/// A logit at or below this is masked.
pub(crate) const MASKED: f32 = -1e30;
pub(crate) const LOWEST_LOGIT: f32 = MASKED.next_up();

pub(crate) const MASK_WORD_BITS: usize = 32;

/// Room for one converted block.
#[repr(align(64))]
pub(crate) struct BlockBuffer(pub Block);

impl BlockBuffer {
    #[inline(always)]
    pub fn new() -> Self {
        Self([[0.0; LANES]; BLOCK_VECTORS])
    }
}

/// The caller's numbers, in the caller's type.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    F32(&'a [f32]),
    F16(&'a [f16]),
    Bf16(&'a [bf16]),
}

impl Values<'_> {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F16(values) => values.len(),
            Self::Bf16(values) => values.len(),
        }
    }

    pub(crate) fn first(self, len: usize) -> Self {
        match self {
            Self::F32(values) => Self::F32(&values[..len]),
            Self::F16(values) => Self::F16(&values[..len]),
            Self::Bf16(values) => Self::Bf16(&values[..len]),
        }
    }

    #[inline]
    pub(crate) fn get(self, index: usize) -> f32 {
        match self {
            Self::F32(values) => values[index],
            Self::F16(values) => values[index].to_f32(),
            Self::Bf16(values) => values[index].to_f32(),
        }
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
        Self {
            values,
            adjustments,
            direct,
        }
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
        let whole = match self.values {
            Values::F32(values) => whole_block(values, index).map(
                #[inline(always)]
                |block| {
                    for (out, lanes) in out.iter_mut().zip(block) {
                        load(simd, lanes).store_array(out);
                    }
                },
            ),
            Values::F16(values) => whole_block(bytemuck::cast_slice(values), index).map(
                #[inline(always)]
                |block| {
                    for (out, bits) in out.iter_mut().zip(block) {
                        widen_f16(simd, bits).store_array(out);
                    }
                },
            ),
            Values::Bf16(values) => whole_block(bytemuck::cast_slice(values), index).map(
                #[inline(always)]
                |block| {
                    for (out, bits) in out.iter_mut().zip(block) {
                        widen_bf16(simd, bits).store_array(out);
                    }
                },
            ),
        };
        if whole.is_none() {
            self.copy_last_block(index, out);
        }
        for edit in self.adjustments.edits.in_block(index) {
            out.as_flattened_mut()[edit.token as usize % BLOCK] = edit.logit;
        }
        let masked = splat(simd, f32::NEG_INFINITY);
        if let Some(mask) = self.adjustments.mask {
            let words = &mask[index * (BLOCK / MASK_WORD_BITS)..];
            for (pair, &word) in out.as_chunks_mut::<2>().0.iter_mut().zip(words) {
                for (lanes, bits) in pair.iter_mut().zip([word, word >> LANES]) {
                    let allowed = mask32x16::from_bitmask(simd, bits.into());
                    allowed.select(load(simd, lanes), masked).store_array(lanes);
                }
            }
        }
        if self.adjustments.mask_nans {
            for lanes in out {
                let logits = load(simd, lanes);
                logits.is_nan().select(masked, logits).store_array(lanes);
            }
        }
    }

    fn copy_last_block(&self, index: usize, out: &mut Block) {
        let out = out.as_flattened_mut();
        out.fill(f32::NEG_INFINITY);
        for (out, token) in out.iter_mut().zip(index * BLOCK..self.values.len()) {
            *out = self.values.get(token);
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

#[inline(always)]
fn whole_block<T>(values: &[T], index: usize) -> Option<&[[T; LANES]; BLOCK_VECTORS]> {
    values.as_chunks().0.as_chunks().0.get(index)
}
