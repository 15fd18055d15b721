//! Takes a row through one rule after another.

use super::table::Rule;
use crate::row::{Compact, List, Scanned, Tokens};
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// The tokens that the rules so far have kept.
pub(crate) struct Chain<'r, 'a> {
    row: Scanned<'r>,
    /// By token id. `None` while they are all of the row's unmasked tokens.
    kept: Option<List<'a>>,
}

impl<'r, 'a: 'r> Chain<'r, 'a> {
    /// The list, and while a later rule runs, the one that replaces it.
    pub const FOOTPRINT: Footprint =
        Compact::FOOTPRINT.then(List::FOOTPRINT.then(Rule::FOOTPRINT).scoped());

    /// Starts from the row's forced tokens if it has any, and else from the unmasked.
    #[inline]
    pub fn new<S: Simd>(simd: S, row: Scanned<'r>, arena: &mut Arena<'a>) -> Self {
        let kept = (row.max == f32::INFINITY).then(|| {
            let mut forced = List::new(row.capacity(), arena);
            row.collect(simd, f32::INFINITY, &mut forced);
            forced.logits[..forced.len].fill(0.0);
            Tokens::Whole(row).positions_to_ids(&mut forced);
            forced
        });
        Self { row, kept }
    }

    #[inline]
    pub fn apply<S: Simd>(&mut self, simd: S, rule: &Rule, arena: &mut Arena<'a>) {
        self.narrow(simd, arena, &mut |row, kept, arena| rule.select(simd, row, kept, arena));
    }

    /// `select` fills a list with the entries of a row that stay.
    pub(super) fn narrow<S: Simd>(
        &mut self,
        simd: S,
        arena: &mut Arena<'a>,
        select: &mut dyn FnMut(&Scanned<'_>, &mut List<'_>, Arena<'_>),
    ) {
        let Some(kept) = &mut self.kept else {
            let kept = self.kept.insert(List::new(self.row.capacity(), arena));
            select(&self.row, kept, arena.scope());
            return Tokens::Whole(self.row).positions_to_ids(kept);
        };
        let mut arena = arena.scope();
        let mut survivors = List::new(kept.len, &mut arena);
        let before = Compact::new(simd, kept.reborrow(), &mut arena);
        select(&before.scanned, &mut survivors, arena);
        Tokens::Kept(before).positions_to_ids(&mut survivors);
        kept.copy_from(&survivors);
    }

    #[inline]
    pub fn finish<S: Simd>(self, simd: S, arena: &mut Arena<'a>) -> Tokens<'r, 'a> {
        match self.kept {
            Some(kept) => Tokens::Kept(Compact::new(simd, kept, arena)),
            None => Tokens::Whole(self.row),
        }
    }
}

/// The tokens that a row offers before any rule.
pub(crate) fn candidates<'r, 'a: 'r, S: Simd>(
    simd: S,
    row: Scanned<'r>,
    arena: &mut Arena<'a>,
) -> Tokens<'r, 'a> {
    Chain::new(simd, row, arena).finish(simd, arena)
}
