//! Takes a row through one rule after another.

use super::min_keep::MinKeep;
use super::rule::Listed;
use super::table::Rule;
use super::xtc::all_but_best;
use crate::row::{Compact, List, Scanned, Tokens};
use crate::scratch::{Arena, Footprint};
use crate::select::TOP_K_FOOTPRINT;
use crate::simd::*;

/// The tokens that the rules so far have kept.
pub(crate) struct Chain<'r, 'a> {
    start: Tokens<'r, 'a>,
    /// The tokens kept, with their ids as positions. `None` until a rule has run.
    kept: Option<List<'a>>,
    /// The length that llama.cpp's candidate list would have here: see [`Listed`].
    pub listed: usize,
}

impl<'r, 'a: 'r> Chain<'r, 'a> {
    /// The list of kept tokens, and a second list that each later rule fills. XTC takes a third.
    pub const FOOTPRINT: Footprint = Compact::FOOTPRINT.then(
        List::FOOTPRINT.then(Rule::FOOTPRINT.or(List::FOOTPRINT.then(TOP_K_FOOTPRINT))).scoped(),
    );

    /// Starts from the row's +inf tokens, each with a logit of 0, if it has any. Otherwise it starts from all
    /// the unmasked tokens.
    #[inline]
    pub fn new<S: Simd>(simd: S, row: Scanned<'r>, vocab: usize, arena: &mut Arena<'a>) -> Self {
        let mut chain = Self::from(Tokens::Whole(row), vocab);
        if row.max == f32::INFINITY {
            chain.narrow(simd, arena, &mut |row, forced, _| {
                row.collect(simd, f32::INFINITY, forced);
                forced.logits[..forced.len].fill(0.0);
            });
        }
        chain
    }

    #[inline]
    pub fn from(start: Tokens<'r, 'a>, listed: usize) -> Self {
        Self { start, kept: None, listed }
    }

    #[inline]
    pub fn apply<S: Simd>(
        &mut self,
        simd: S,
        rule: &Rule,
        MinKeep(min_keep): MinKeep,
        arena: &mut Arena<'a>,
    ) {
        let kept = self.narrow(simd, arena, &mut |row, kept, arena| {
            rule.select(simd, min_keep, row, kept, arena)
        });
        self.listed = self.listed.min(match rule.kind.facts().listed {
            Listed::Kept => kept.max(min_keep),
            Listed::Cut => rule.value as usize,
            Listed::Unchanged => usize::MAX,
        });
    }

    /// Drops the `count` best tokens. The chain must have more than that.
    pub fn drop_best<S: Simd>(&mut self, simd: S, count: usize, arena: &mut Arena<'a>) {
        self.narrow(simd, arena, &mut |row, kept, arena| {
            all_but_best(simd, row, count, kept, arena)
        });
        self.listed -= count;
    }

    /// The tokens so far, for their logits to be changed.
    pub fn list<S: Simd>(&mut self, simd: S, arena: &mut Arena<'a>) -> &mut List<'a> {
        if self.kept.is_none() {
            self.narrow(simd, arena, &mut |row, kept, _| {
                row.collect(simd, f32::NEG_INFINITY, kept)
            });
        }
        self.kept.as_mut().expect("narrowing makes a list")
    }

    #[inline]
    pub fn finish<S: Simd>(self, simd: S, arena: &mut Arena<'a>) -> Tokens<'r, 'a> {
        debug_assert!(
            self.kept.iter().all(|kept| kept.positions[..kept.len].is_sorted_by(|a, b| a < b))
        );
        self.kept.map_or(self.start, |kept| Tokens::Kept(Compact::new(simd, kept, arena)))
    }

    /// Keeps only the tokens that `select` copies from a row to a list, and returns how many those are.
    pub fn narrow<S: Simd>(
        &mut self,
        simd: S,
        arena: &mut Arena<'a>,
        select: &mut dyn FnMut(&Scanned<'_>, &mut List<'_>, Arena<'_>),
    ) -> usize {
        let Some(kept) = &mut self.kept else {
            let kept = self.kept.insert(List::new(self.start.values().capacity(), arena));
            select(self.start.values(), kept, arena.scope());
            self.start.positions_to_ids(kept);
            return kept.len;
        };
        let mut arena = arena.scope();
        let mut survivors = List::new(kept.len, &mut arena);
        let before = Compact::new(simd, kept.reborrow(), &mut arena);
        select(&before.scanned, &mut survivors, arena);
        Tokens::Kept(before).positions_to_ids(&mut survivors);
        kept.copy_from(&survivors);
        kept.len
    }
}

/// The tokens that a row offers before any rule.
pub(crate) fn candidates<'r, 'a: 'r, S: Simd>(
    simd: S,
    row: Scanned<'r>,
    arena: &mut Arena<'a>,
) -> Tokens<'r, 'a> {
    Chain::new(simd, row, row.capacity(), arena).finish(simd, arena)
}
