//! The tokens so far.

use std::ops::Range;

use crate::error::Fault;

/// The history is `earlier` and then `later`. It comes in two pieces, so that beams can share a prompt.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct History<'a> {
    pub earlier: &'a [u32],
    pub later: &'a [u32],
    /// How many of the first tokens are the prompt, if the caller has said.
    pub prompt_len: Option<usize>,
    /// How many tokens a context shift has dropped from it, and how many of those were output.
    pub forgotten: usize,
    pub forgotten_output: usize,
}

impl<'a> History<'a> {
    pub fn len(&self) -> usize {
        self.earlier.len() + self.later.len()
    }

    /// The places of the latest `count` tokens.
    pub fn latest(&self, count: usize) -> Range<usize> {
        self.len().saturating_sub(count)..self.len()
    }

    /// The tokens at these places, oldest first.
    pub fn span(&self, places: Range<usize>) -> impl DoubleEndedIterator<Item = u32> + use<'a> {
        let split = self.earlier.len();
        let earlier = &self.earlier[places.start.min(split)..places.end.min(split)];
        let later = &self.later[places.start.max(split) - split..places.end.max(split) - split];
        earlier.iter().chain(later).copied()
    }
}

/// Fails if the highest token that `what` names lies outside the vocabulary.
pub(super) fn require_known(
    what: &'static str,
    highest: Option<u32>,
    vocab: usize,
) -> Result<(), Fault> {
    match highest {
        Some(token) if token as usize >= vocab => Err(Fault::UnknownToken { what, token, vocab }),
        _ => Ok(()),
    }
}
