//! What an adjustment has to provide, and the arithmetic that all of them share.

use super::history::History;
use super::tally::Tally;
use crate::error::{Fault, reset};
use crate::row::{LOWEST_LOGIT, List, MASKED, TokenBias};

/// What happens to one token's logit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Change {
    pub token: u32,
    /// Divides a positive logit, and multiplies any other.
    pub damping: f32,
    /// Added after that. −inf bans the token, even a forced one.
    pub shift: f32,
}

impl Change {
    pub fn shift(token: u32, shift: f32) -> Self {
        Self { token, damping: 1.0, shift }
    }

    /// The changed logit, by llama.cpp's arithmetic in its order and precision. A masked, +inf or NaN logit
    /// stays as it is, except that a ban masks +inf.
    #[inline]
    pub fn of(&self, logit: f32) -> f32 {
        if self.shift == f32::NEG_INFINITY && !logit.is_nan() {
            return f32::NEG_INFINITY;
        }
        let damped = if logit <= 0.0 { logit * self.damping } else { logit / self.damping };
        let changed = (damped.clamp(f32::MIN, f32::MAX) + self.shift).min(f32::MAX);
        if logit > MASKED && logit < f32::INFINITY { changed } else { logit }
    }
}

/// Reused from row to row. Their sizes follow the settings and the windows.
#[derive(Default)]
pub(crate) struct Buffers {
    /// An adjustment's result: by ascending token, and each token once.
    pub changes: Vec<Change>,
    pub(super) tokens: Vec<u32>,
    pub(super) lengths: Vec<u32>,
    pub(super) repeats: Vec<u64>,
}

impl Buffers {
    /// Replaces `changes` with a row's own bias. A token that comes twice keeps both entries, in their order.
    pub fn list_bias(&mut self, bias: &[TokenBias]) -> Result<(), Fault> {
        let order = &mut self.repeats;
        reset(order, bias.len())?;
        order.extend(bias.iter().zip(0..).map(|(entry, index)| u64::from(entry.id) << 40 | index));
        order.sort_unstable();
        reset(&mut self.changes, bias.len())?;
        let entries = order.iter().map(|key| bias[(key & ((1 << 40) - 1)) as usize]);
        self.changes.extend(entries.map(|entry| Change::shift(entry.id, entry.bias)));
        Ok(())
    }

    /// The latest `count` tokens in one slice. They are copied only if they lie in both pieces of the history.
    pub fn latest<'s>(
        &'s mut self,
        history: History<'s>,
        count: usize,
    ) -> Result<&'s [u32], Fault> {
        let places = history.latest(count);
        if history.later.is_empty() {
            return Ok(&history.earlier[places]);
        }
        reset(&mut self.tokens, places.len())?;
        self.tokens.extend(history.span(places));
        Ok(&self.tokens)
    }

    /// Makes the changes to the tokens that the rules have kept so far, all of which stay.
    pub fn change_list(&self, kept: &mut List<'_>) {
        /// A search skips about this many changes in the time that it takes to step over them.
        const SKIPPED_BY_SEARCH: usize = 16;
        let (mut rest, searches) =
            (&self.changes[..], self.changes.len() > SKIPPED_BY_SEARCH * kept.len);
        for (&id, logit) in kept.positions[..kept.len].iter().zip(kept.logits.iter_mut()) {
            let is_before = |change: &Change| change.token < id;
            rest = &rest[if searches {
                rest.partition_point(is_before)
            } else {
                rest.iter().take_while(|change| is_before(change)).count()
            }..];
            if let Some(change) = rest.first().filter(|change| change.token == id) {
                *logit = change.of(*logit).max(LOWEST_LOGIT);
            }
        }
    }
}

/// The tokens that came before a row.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Past<'a> {
    pub history: History<'a>,
    /// The penalties' counts, if someone keeps them for this history.
    pub tally: Option<&'a Tally>,
}

impl Past<'_> {
    /// How many tokens have come after the prompt. It is 0 if nobody has said where that ends.
    pub fn output_len(&self) -> usize {
        self.history.prompt_len.map_or(0, |prompt| self.history.len() - prompt)
            + self.history.forgotten_output
    }

    /// How many tokens there have been, the prompt's included.
    pub fn total_len(&self) -> usize {
        self.history.len() + self.history.forgotten
    }
}

/// What an adjustment does for one row, in tokens.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effort {
    /// Tokens that it sorts by id.
    pub ordered: u64,
    pub compared: u64,
    /// Changes that it lists, besides those to the tokens that its settings name.
    pub changes: u64,
}

pub(crate) trait Adjustment {
    /// The config key that a message calls it by, when it is on.
    fn key(&self) -> &'static str;

    /// Whether it can change any logit.
    fn is_on(&self) -> bool;

    /// How many of the latest tokens it reads, when it is on.
    fn window(&self) -> usize;

    /// The most work that it does for a row, after at most `history` tokens.
    fn effort(&self, history: usize) -> Effort {
        let read = self.window().min(history) as u64;
        Effort { ordered: read, compared: 0, changes: read }
    }

    /// Whether it can make a logit higher. If none can, a host need not fetch the tokens that they touch.
    fn can_raise(&self) -> bool {
        true
    }

    /// Visits the tokens that it may change although the history does not hold them.
    fn name_tokens(&self, visit: &mut dyn FnMut(u32));

    /// The highest token id in its settings, and the name of that setting for a message.
    fn highest_token(&self) -> Option<(&'static str, u32)> {
        None
    }

    /// Replaces `buffers.changes` with this row's changes.
    fn list_changes(
        &self,
        past: Past<'_>,
        vocab: usize,
        buffers: &mut Buffers,
    ) -> Result<(), Fault>;
}
