//! How a host's logits lie on its device, and what it wants from them.

use crate::error::Fault;
use crate::row::MASK_WORD_BITS;

/// A search orders tokens by 54 bits, of which 22 are for the id.
pub(super) const MAX_VOCAB: usize = 1 << 22;

/// Every API allows this many workgroups along an axis.
pub(super) const MAX_ROWS: usize = 65_535;

/// What one of a plan's buffers is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BufferRole {
    /// What [`GpuPlan::write_step`](crate::GpuPlan::write_step) wrote.
    Parameters,
    /// The host's logits.
    Logits,
    /// The host's grammar masks. Without [`GpuOptions::masks`] it is bound, and never read.
    Masks,
    /// Each row's result.
    Results,
    /// Working memory. It may start with any contents, and keeps nothing from step to step.
    Scratch,
}

/// Each binding of `shaders/common/layout.wgsl`, and whether the shaders declare it read-only.
pub(super) const BINDINGS: [(BufferRole, bool); 8] = [
    (BufferRole::Parameters, true),
    (BufferRole::Logits, false),
    (BufferRole::Masks, true),
    (BufferRole::Results, false),
    (BufferRole::Scratch, false),
    (BufferRole::Scratch, false),
    (BufferRole::Scratch, false),
    (BufferRole::Scratch, false),
];

/// The type of logits that lie on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dtype {
    /// IEEE single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// bfloat16.
    Bf16,
}

/// The batches that a [`GpuPlan`](crate::GpuPlan) is for. Start from [`Self::new`], and set the fields that differ.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GpuOptions {
    /// The most rows in a step: 1 to 65,535.
    pub rows: usize,
    /// The true vocabulary: 1 to 2^22.
    pub vocab: usize,
    /// The logits' type.
    pub dtype: Dtype,
    /// The entries in a row, if there are more than `vocab`. The rest are padding: never read, and given no mass.
    pub width: Option<usize>,
    /// The entries from the start of one row to the start of the next, if that is more than the width.
    pub stride: Option<usize>,
    /// Whether every row has a grammar mask on the device.
    pub masks: bool,
    /// The words from one row's mask to the next, if that is more than a mask needs.
    pub mask_stride: Option<usize>,
    /// The most tokens in a row's history. It only makes the parameters' buffer smaller.
    pub history: Option<usize>,
    /// Whether to fill in [`GpuResult::raw_log_prob`](crate::GpuResult::raw_log_prob).
    pub raw_log_prob: bool,
    /// Whether to overwrite each row that is solved with ln q. That takes one more dispatch.
    pub overwrite: bool,
    /// Stops at each row's best tokens, for the CPU to finish: as many as the decoders need, or this many if that
    /// is more, up to 512. It excludes `raw_log_prob` and `overwrite`.
    pub candidates: Option<usize>,
}

/// Where a step's first row lies in the buffers that are bound. Hosts pool their buffers, so this may change from
/// step to step.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct GpuOffsets {
    /// The first row's offset in the logits, in entries of their type.
    pub logits: usize,
    /// The first row's offset in the masks, in words.
    pub masks: usize,
}

impl GpuOffsets {
    /// The logits' offset in entries, and the masks' in words.
    pub fn new(logits: usize, masks: usize) -> Self {
        Self { logits, masks }
    }
}

impl GpuOptions {
    /// Rows of f32 that lie end to end, and a token for each.
    pub fn new(rows: usize, vocab: usize) -> Self {
        Self {
            rows,
            vocab,
            dtype: Dtype::F32,
            width: None,
            stride: None,
            masks: false,
            mask_stride: None,
            history: None,
            raw_log_prob: false,
            overwrite: false,
            candidates: None,
        }
    }

    pub(super) fn row_width(&self) -> usize {
        self.width.unwrap_or(self.vocab)
    }

    pub(super) fn row_stride(&self) -> usize {
        self.stride.unwrap_or(self.row_width())
    }

    pub(super) fn mask_words(&self) -> usize {
        self.vocab.div_ceil(MASK_WORD_BITS)
    }

    pub(super) fn words_between_masks(&self) -> usize {
        self.mask_stride.unwrap_or(self.mask_words())
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        let problem = if !(1..=MAX_ROWS).contains(&self.rows) {
            "a GPU plan's rows must be from 1 to 65535"
        } else if !(1..=MAX_VOCAB).contains(&self.vocab) {
            "a GPU plan's vocabulary must be from 1 to 4194304"
        } else if !(self.vocab..=2 * MAX_VOCAB).contains(&self.row_width()) {
            "a GPU plan's width must be from its vocabulary to 8388608"
        } else if self.row_stride() < self.row_width() {
            "a GPU plan's stride is shorter than a row"
        } else if self.words_between_masks() < self.mask_words() {
            "a GPU plan's mask stride is shorter than a mask"
        } else if self.candidates.is_some() && (self.raw_log_prob || self.overwrite) {
            "a GPU plan that stops at candidates gives no raw log-probability and overwrites nothing"
        } else {
            return self.extent(self.rows, GpuOffsets::default()).map(drop);
        };
        Err(Fault::Argument(problem))
    }

    /// The entries of the logits, and the words of the masks, up to the end of the last of these rows. The
    /// shaders count both in 32 bits.
    pub(super) fn extent(&self, rows: usize, offsets: GpuOffsets) -> Result<[usize; 2], Fault> {
        let end = |offset: usize, stride: usize, width: usize| {
            let end = stride.checked_mul(rows.saturating_sub(1))?.checked_add(offset)?;
            end.checked_add(width).filter(|&end| end.max(stride) < 1 << 30)
        };
        let logits = end(offsets.logits, self.row_stride(), self.row_width());
        let masks = end(offsets.masks, self.words_between_masks(), self.mask_words());
        logits.zip(masks).map(Into::into).ok_or(Fault::Argument(
            "a GPU plan's logits and masks must each end within 2^30 entries of the start of their binding",
        ))
    }
}
