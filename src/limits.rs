//! Limits that several layers check.

/// The largest vocabulary. Token ids lie below it.
pub(crate) const MAX_VOCAB: usize = 1 << 24;

/// The most samples that belong together: a utility's K, a spread group, or a beam search's width.
pub(crate) const MAX_SAMPLES: usize = 4096;

/// The most tokens in one draft.
pub(crate) const MAX_DRAFT: usize = 1024;
