//! One row, what came before it, and what is wanted from it.

use super::recipe::Recipe;
use super::sequence::{DrawState, Pending, SequenceState};
use crate::adjust::Past;
use crate::error::Fault;
use crate::options::RankBy;
use crate::outcome::{Alternative, TokenProb};
use crate::output::{Parent, Shortlist, Trial};
use crate::row::Logits;

#[derive(Debug)]
pub(crate) struct Task<'a> {
    pub recipe: &'a Recipe,
    pub logits: Logits<'a>,
    /// If the caller gives one, it stands in for the sequence's own.
    pub past: Option<Past<'a>>,
    pub sequence: Link<'a>,
    pub wanted: Wanted<'a>,
}

/// The sequence that a row belongs to.
#[derive(Debug)]
pub(crate) enum Link<'a> {
    None,
    /// It stays at this step, until the caller accepts a token.
    Reads(&'a SequenceState),
    /// It accepts the row's token.
    Advances(&'a mut SequenceState),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Choice<'a> {
    Draw { seed: u64, step: u64 },
    Given(u32),
    Verify(&'a Trial<'a>),
}

#[derive(Debug, Default)]
pub(crate) struct Wanted<'a> {
    pub token: Option<Choice<'a>>,
    /// Nothing but the token will be read off the outcome, not even its log-probability.
    pub is_token_alone: bool,
    pub raw_log_prob: bool,
    pub sparse: Option<&'a mut [TokenProb]>,
    pub alternatives: Option<(&'a mut [Alternative], RankBy)>,
    pub metrics: bool,
    pub gap: bool,
    /// A beam's continuations, and the distribution that scores them.
    pub proposals: Option<(&'a Shortlist<'a>, Parent, RankBy)>,
}

impl Wanted<'_> {
    pub fn reads_the_raw_model(&self) -> bool {
        self.raw_log_prob
            || self.alternatives.is_some()
            || matches!(self.proposals, Some((.., RankBy::RawModel)))
    }
}

impl Link<'_> {
    pub fn get(&self) -> Option<&SequenceState> {
        match self {
            Self::None => None,
            Self::Reads(sequence) => Some(sequence),
            Self::Advances(sequence) => Some(sequence),
        }
    }

    pub(super) fn state(&self) -> DrawState {
        self.get().map_or_else(DrawState::default, |sequence| sequence.state)
    }

    /// Tells the sequence of its row's token, and of the state that goes with it.
    #[inline]
    pub(super) fn note(&mut self, recipe: &Recipe, token: Option<u32>, state: DrawState) {
        match (self, token) {
            (Self::Advances(sequence), Some(token)) => sequence.advance(recipe, token, state),
            (Self::Reads(sequence), token) => sequence.remember(recipe, Pending { token, state }),
            (Self::Advances(_) | Self::None, _) => {}
        }
    }

    /// `given`, or else the sequence's own.
    pub fn past<'s>(&'s self, given: Option<Past<'s>>) -> Past<'s> {
        given.or_else(|| self.get().map(SequenceState::past)).unwrap_or_default()
    }
}

impl<'a> Task<'a> {
    pub fn new(recipe: &'a Recipe, logits: Logits<'a>) -> Self {
        Self { recipe, logits, past: None, sequence: Link::None, wanted: Wanted::default() }
    }

    /// Finds all that can be wrong with it before its logits are read.
    pub fn check(&mut self) -> Result<(), Fault> {
        self.logits.check()?;
        let vocab = self.logits.vocab;
        match self.wanted.token {
            None if self.wanted.raw_log_prob => {
                return Err(Fault::Argument("a raw log-probability was asked for without a token"));
            }
            Some(Choice::Given(token)) if token as usize >= vocab => {
                return Err(Fault::UnknownToken { what: "the given token", token, vocab });
            }
            _ => {}
        }
        self.check_sequence()
    }

    /// The part of [`Self::check`] that concerns what came before the row.
    pub fn check_sequence(&mut self) -> Result<(), Fault> {
        let is_bare_length =
            |past: Past<'_>| past.history.prompt_len.is_some() && past.history.len() == 0;
        if self.sequence.get().is_some() && self.past.is_some_and(is_bare_length) {
            return Err(Fault::Argument(
                "a sampler knows where its prompt ends: give a prompt's length only with a history",
            ));
        }
        if self.past.is_some_and(|past| past.history.prompt_len > Some(past.history.len())) {
            return Err(Fault::Argument(
                "the prompt's length is more than that of the history given with it",
            ));
        }
        match &mut self.sequence {
            // Accepting comes after the outputs are written, so it must not fail then.
            Link::Advances(sequence) => sequence.reserve(1),
            Link::Reads(_) => Ok(()),
            Link::None => self.recipe.check_without_sampler(self.past.is_some()),
        }
    }
}
