//! How often each token occurs in a window of the history.
//!
//! Counting a window means sorting it. A sequence keeps the counts of a recent window instead, and
//! each row sorts only the few tokens that have entered or left since.

use std::ops::Range;

use super::history::{History, require_known};
use super::table::table_len;
use crate::error::{Fault, joined, reset, with_capacity};
use crate::limits::MAX_VOCAB;

#[derive(Clone, Copy, Debug)]
pub(super) struct Count {
    pub token: u32,
    pub in_prompt: u32,
    pub in_output: u32,
}

impl Count {
    fn occurs(&self) -> bool {
        self.in_prompt > 0 || self.in_output > 0
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    /// By ascending token. One that was taken back may stay, with a count of 0.
    counts: Vec<Count>,
    window: Range<usize>,
    /// The tokens before this place were counted as prompt. It is not past the window.
    prompt_end: usize,
}

/// A token that has entered or left is sorted as `token << 2 | IN_PROMPT | HAS_LEFT`.
const IN_PROMPT: u32 = 2;
const HAS_LEFT: u32 = 1;

/// A window of a history that has only grown, or has been cut with [`Tally::take_back`].
pub(super) struct Window<'a> {
    pub history: History<'a>,
    pub places: Range<usize>,
    pub prompt_end: usize,
}

impl Tally {
    pub(super) const EMPTY: &'static Self =
        &Self { counts: Vec::new(), window: 0..0, prompt_end: 0 };

    /// How many distinct tokens it has counted.
    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn try_clone(&self) -> Result<Self, Fault> {
        Ok(Self { counts: joined(&self.counts, &[])?, window: self.window.clone(), ..*self })
    }

    /// At most this many tokens occur in `window`.
    pub(super) fn most_tokens(&self, window: &Window<'_>) -> usize {
        let (tally, [entered, came_back, _]) = self.basis(window);
        tally.counts.len() + entered.len() + came_back.len()
    }

    /// The highest token of those that [`Self::for_each`] would have to sort.
    pub(super) fn highest_new(&self, window: &Window<'_>) -> Option<u32> {
        let (_, [entered, came_back, _]) = self.basis(window);
        window.history.span(entered).max().max(window.history.span(came_back).max())
    }

    /// Visits the count of each token in `window`, by ascending token. Ids must be below 2^30, since sorting
    /// adds two flags to each.
    #[inline]
    pub(super) fn for_each(
        &self,
        window: &Window<'_>,
        moves: &mut Vec<u32>,
        mut visit: impl FnMut(Count),
    ) -> Result<(), Fault> {
        let (tally, [entered, came_back, left]) = self.basis(window);
        reset(moves, entered.len() + came_back.len() + left.len())?;
        for (places, flag) in [(entered, 0), (came_back, 0), (left, HAS_LEFT)] {
            let split = window.prompt_end.clamp(places.start, places.end);
            for (part, flag) in [(places.start..split, flag | IN_PROMPT), (split..places.end, flag)]
            {
                moves.extend(window.history.span(part).map(|token| token << 2 | flag));
            }
        }
        let highest = || {
            let counted = tally.counts.last().map(|count| count.token);
            counted.max(moves.iter().max().map(|moved| moved >> 2))
        };
        if let Some(len) = table_len(moves.len(), highest) {
            let counts = tally.in_a_table(moves, len)?.iter().zip(0..);
            let counts = counts.map(|(&[in_output, in_prompt], token)| Count {
                token,
                in_prompt,
                in_output,
            });
            counts.filter(Count::occurs).for_each(visit);
            return Ok(());
        }
        moves.sort_unstable();

        let mut counts = tally.counts.iter().copied().filter(Count::occurs).peekable();
        for run in moves.chunk_by(|a, b| a >> 2 == b >> 2) {
            let token = run[0] >> 2;
            while let Some(unmoved) = counts.next_if(|count| count.token < token) {
                visit(unmoved);
            }
            let before = counts.next_if(|count| count.token == token);
            let mut count = before.unwrap_or(Count { token, in_prompt: 0, in_output: 0 });
            for moved in run {
                let part = if moved & IN_PROMPT == 0 {
                    &mut count.in_output
                } else {
                    &mut count.in_prompt
                };
                *part = if moved & HAS_LEFT == 0 { *part + 1 } else { *part - 1 };
            }
            if count.occurs() {
                visit(count);
            }
        }
        counts.for_each(visit);
        Ok(())
    }

    /// A table of the counts of `len` tokens, in the output and in the prompt, after `moves` are applied. The
    /// table is stored at the end of that same vector.
    fn in_a_table<'m>(&self, moves: &'m mut Vec<u32>, len: usize) -> Result<&'m [[u32; 2]], Fault> {
        let count = moves.len();
        moves.try_reserve(2 * len)?;
        moves.resize(count + 2 * len, 0);
        let (moves, table) = moves.split_at_mut(count);
        let table = table.as_chunks_mut().0;
        for count in &self.counts {
            table[count.token as usize] = [count.in_output, count.in_prompt];
        }
        for &moved in &*moves {
            let part = &mut table[moved as usize >> 2][usize::from(moved & IN_PROMPT != 0)];
            *part = if moved & HAS_LEFT == 0 { *part + 1 } else { *part - 1 };
        }
        Ok(table)
    }

    /// Catches up with `window` once that has moved far enough to repay it. On average that costs each
    /// new token a few dozen steps, and leaves a row to sort a thirty-second of the distinct tokens.
    pub(super) fn follow(&mut self, window: &Window<'_>) -> Result<(), Fault> {
        const FEWEST_MOVES: usize = 16;
        const COUNTS_FOR_EACH_MOVE: usize = 32;
        let moves: usize = self.basis(window).1.iter().map(Range::len).sum();
        if moves < FEWEST_MOVES + self.counts.len() / COUNTS_FOR_EACH_MOVE {
            return Ok(());
        }
        require_known("the history", self.highest_new(window), MAX_VOCAB)?;
        let mut counts = with_capacity(self.most_tokens(window))?;
        self.for_each(window, &mut Vec::new(), |count| counts.push(count))?;
        let prompt_end = window.prompt_end.min(window.places.end);
        *self = Self { counts, window: window.places.clone(), prompt_end };
        Ok(())
    }

    /// Uncounts the tokens of `history` from place `len` on, which are about to be cut off.
    pub fn take_back(&mut self, history: &[u32], len: usize) {
        if len <= self.window.start {
            *self = Self::default();
        }
        for (place, token) in history.iter().enumerate().take(self.window.end).skip(len) {
            let found = self.counts.binary_search_by_key(token, |count| count.token);
            let count = &mut self.counts[found.expect("each token of the window is counted")];
            *if place < self.prompt_end { &mut count.in_prompt } else { &mut count.in_output } -= 1;
        }
        self.window.end = self.window.end.min(len);
        self.prompt_end = self.prompt_end.min(len);
    }

    /// The tally from which to count `window`: this one, or an empty one if this cannot be brought up to date.
    /// With it come three ranges of places: those that have since entered the window at its end, come back at
    /// its start, and left it.
    fn basis(&self, window: &Window<'_>) -> (&Self, [Range<usize>; 3]) {
        let (old, new) = (&self.window, &window.places);
        let has_slid = new.start < old.end && old.end <= new.end;
        if has_slid && self.prompt_end == window.prompt_end.min(old.end) {
            let start = old.start.min(new.start);
            (self, [old.end..new.end, start..old.start, start..new.start])
        } else {
            (Self::EMPTY, [new.clone(), 0..0, 0..0])
        }
    }
}
