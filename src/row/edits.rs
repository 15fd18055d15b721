//! The short list of logits that stand in for the caller's, after biases and penalties.

#[derive(Clone, Copy)]
pub(crate) struct Edit {
    pub position: u32,
    pub logit: f32,
    /// No less than `logit` or the caller's own logit. If this is below the block's peak, the edit cannot
    /// change that peak.
    pub highest: f32,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Edits<'a> {
    /// By ascending position.
    pub edits: &'a [Edit],
    /// Where each block's edits start, up to one past the last edited block.
    pub block_starts: &'a [u32],
}

impl<'a> Edits<'a> {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    #[inline(always)]
    pub fn in_block(&self, index: usize) -> &'a [Edit] {
        match self.block_starts.get(index..index + 2) {
            Some(&[start, end]) => &self.edits[start as usize..end as usize],
            _ => &[],
        }
    }
}
