//! One run of a plan, on rows in the host's memory.

use std::sync::Arc;

use super::super::plan::Plan;
use crate::row::Values;

/// Why the GPU could not do something.
pub(crate) type Failure = Arc<str>;

#[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "only a device reads it"))]
pub(crate) struct Job<'a> {
    /// A plan for rows of f32 that lie end to end.
    pub plan: &'a Plan,
    pub parameters: &'a [u8],
    /// Each row's logits and mask, and whether to read back its ln q.
    pub rows: Vec<(Values<'a>, Option<&'a [u32]>, bool)>,
    /// How many threads may share the copying of the rows.
    pub threads: usize,
}
