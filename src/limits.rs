//! Limits that several layers check.

/// The largest vocabulary. Token ids lie below it.
pub(crate) const MAX_VOCAB: usize = 1 << 24;

/// The most samples that belong together: a utility's K, a spread group, or a beam search's width.
pub(crate) const MAX_SAMPLES: usize = 4096;

/// The most tokens in one draft.
pub(crate) const MAX_DRAFT: usize = 1024;

/// The most end tokens that a host may give.
pub(crate) const MAX_END_TOKENS: usize = 4096;

/// The most entries in one row's own bias, which is one for each token of the largest vocabulary.
pub(crate) const MAX_BIAS_ENTRIES: usize = MAX_VOCAB;

/// The most rows that one call overwrites through a pointer for each. Finding whether two of them overlap, with
/// no allocation, takes time that grows with the square of their number.
pub(crate) const MAX_SCATTERED_OVERWRITES: usize = 1 << 18;

/// The most keys that a host may ask to be handed.
pub(crate) const MAX_HOST_KEYS: usize = 256;

/// The history that work is counted for, unless a host says how long its own get.
pub(crate) const DEFAULT_MAX_HISTORY: usize = 1 << 18;
