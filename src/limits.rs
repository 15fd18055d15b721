//! Limits that several layers check.

/// The largest vocabulary. Token ids lie below it.
pub(crate) const MAX_VOCAB: usize = 1 << 24;

/// The most samples that belong together: a utility's K, a spread group, or a beam search's width.
pub(crate) const MAX_SAMPLES: usize = 4096;

/// The most tokens in one draft.
pub(crate) const MAX_DRAFT: usize = 1024;

/// The most end tokens that a host may give.
pub(crate) const MAX_END_TOKENS: usize = 4096;

/// The most keys that a host may ask to be handed.
pub(crate) const MAX_HOST_KEYS: usize = 256;

/// The history that work is counted for, unless a host says how long its own get.
pub(crate) const DEFAULT_MAX_HISTORY: usize = 1 << 18;
