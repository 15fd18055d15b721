//! Reads the second row on a support, between preparing and solving.

use super::prepare::{Branch, Prepared};
use super::recipe::Recipe;
use crate::error::Fault;
use crate::objective::BaseRow;
use crate::row::{Logits, Scanned, SecondRow};
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;

/// Each of XTC's two outcomes takes a copy of the second row's logits, and a closed form's blend of both rows.
/// The metrics may take a third copy.
const FOOTPRINT: Footprint = {
    let outcome = SecondRow::FOOTPRINT.then(Footprint::arrays::<f32>(1)).then(Scanned::FOOTPRINT);
    outcome.then(outcome).then(SecondRow::FOOTPRINT)
};

/// `rest`, with room for a second row if the decoder reads one.
#[inline]
pub(super) fn footprint_with(recipe: &Recipe, rest: Footprint) -> Footprint {
    if recipe.reads_second_row() { FOOTPRINT.then(rest) } else { rest }
}

impl<'r, 'a: 'r> Prepared<'r, 'a> {
    /// Makes each support compact, and copies out the second row's logits for its tokens. The decoder must read
    /// a second row, and `logits` must have one.
    #[inline(never)]
    pub(super) fn read_second_row<S: Simd>(
        &mut self,
        simd: S,
        recipe: &Recipe,
        logits: &Logits<'_>,
        wants_metrics: bool,
        arena: &mut Arena<'a>,
    ) -> Result<(), Fault> {
        let row = logits.second.expect("the caller has checked that there is one");
        let other = self.fork.as_mut().map(|fork| &mut fork.branch);
        for Branch { support, second, .. } in [&mut self.main].into_iter().chain(other) {
            *second = Some(row.read_on(support.compact(simd, arena).ids, logits.vocab, arena)?);
        }
        if wants_metrics && recipe.config.base_row == BaseRow::Second {
            self.reference_for_metrics = match &self.fork {
                Some(fork) => Some(row.read_on(fork.reached.ids, logits.vocab, arena)?.logits),
                None => self.main.second.map(|second| second.logits),
            };
        }
        Ok(())
    }
}
