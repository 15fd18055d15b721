//! One row, what came before it, and what is wanted from it.

use super::drafted::DraftRow;
use super::draw_state::DrawState;
use super::recipe::Recipe;
use super::sequence::SequenceState;
use crate::adjust::{Buffers, Past};
use crate::error::Fault;
use crate::objective::Position;
use crate::options::RankBy;
use crate::outcome::{Alternative, TokenProb};
use crate::output::{Parent, Shortlist};
use crate::row::Logits;

#[derive(Debug)]
pub(crate) struct Task<'a> {
    pub recipe: &'a Recipe,
    pub logits: Logits<'a>,
    /// A history from the caller. It stands in for the sequence's own.
    pub past: Option<Past<'a>>,
    pub sequence: Link<'a>,
    pub wanted: Wanted<'a>,
    /// What custom terms are told of the row: its place in the caller's batch, and its step if it has no sequence.
    pub row: Option<usize>,
    pub step: Option<u64>,
}

/// The sequence that a row belongs to.
#[derive(Debug)]
pub(crate) enum Link<'a> {
    None,
    /// The sequence stays at this step, until the caller accepts a token.
    Reads(&'a SequenceState),
    /// The sequence takes the row's token.
    Advances(&'a mut SequenceState),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Choice<'a> {
    Draw {
        seed: u64,
        step: u64,
    },
    Given(u32),
    /// Verifies a drafted token by rejection. `draft` is `None` for the row after the draft's last token.
    Verify {
        seed: u64,
        step: u64,
        draft: Option<&'a DraftRow<'a>>,
    },
}

#[derive(Debug, Default)]
pub(crate) struct Wanted<'a> {
    pub token: Option<Choice<'a>>,
    /// The token's log-probability is not wanted.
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
    /// Whether the caller wants anything of q but a token and that token's log-probabilities.
    #[inline]
    pub fn reads_all_of_q(&self) -> bool {
        // Each output is named, so that a new one has to be considered here.
        let Self {
            token: _,
            is_token_alone: _,
            raw_log_prob: _,
            sparse,
            alternatives,
            metrics,
            gap,
            proposals,
        } = self;
        sparse.is_some() || alternatives.is_some() || *metrics || *gap || proposals.is_some()
    }

    /// Whether the caller wants a token and nothing else, which may spare the row from being weighed.
    #[inline]
    pub fn is_only_a_token(&self) -> bool {
        self.is_token_alone && !self.raw_log_prob && !self.reads_all_of_q()
    }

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
        self.get().map_or_else(DrawState::default, SequenceState::state)
    }

    /// Tells the sequence of its row's token, and of the state that goes with it.
    #[inline]
    pub(super) fn note(&mut self, recipe: &Recipe, token: Option<u32>, state: DrawState) {
        match (self, token) {
            (Self::Advances(sequence), Some(token)) => sequence.advance(recipe, token, state),
            (Self::Reads(sequence), token) => sequence.preview(token, state),
            (Self::Advances(_) | Self::None, _) => {}
        }
    }

    /// The history that the caller has `given`, or else the sequence's own.
    pub fn past<'s>(&'s self, given: Option<Past<'s>>) -> Past<'s> {
        given.or_else(|| self.get().map(SequenceState::past)).unwrap_or_default()
    }
}

impl<'a> Task<'a> {
    pub fn new(recipe: &'a Recipe, logits: Logits<'a>) -> Self {
        Self {
            recipe,
            logits,
            past: None,
            sequence: Link::None,
            wanted: Wanted::default(),
            row: None,
            step: None,
        }
    }

    /// Where the row stands, with as much of the history as its custom terms read.
    #[inline]
    pub(super) fn position<'s>(&'s self, buffers: &'s mut Buffers) -> Result<Position<'s>, Fault> {
        let mix = self.recipe.objective().mix;
        if mix.customs.is_empty() {
            return Ok(Position::NOWHERE);
        }
        let whole = self.sequence.past(self.past).history;
        let history = buffers.latest(whole, mix.history())?;
        Ok(Position {
            row: self.row.unwrap_or(0),
            step: self.sequence.get().map(SequenceState::step).or(self.step),
            history,
            prompt_length: whole
                .prompt_len
                .map(|length| length.saturating_sub(whole.len() - history.len())),
        })
    }

    /// Makes every check of the task that does not read its logits.
    pub fn check(&mut self) -> Result<(), Fault> {
        self.logits.check()?;
        if let (Some(key), None) = (self.recipe.second_row_key(), &self.logits.second) {
            return Err(Fault::NeedsSecondRow(key));
        }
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
