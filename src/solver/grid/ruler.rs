//! Where a logit lies on a grid.
//!
//! A token's depth is how far its logit is below the best. The leading bits of that f32 are its cell, and the
//! last ones say where in the cell it lies. So each doubling of the depth has the same number of cells, which
//! suits any scale of logits and any temperature.

use crate::row::{Compact, List};
use crate::scratch::Arena;
use crate::select::top_k;
use crate::simd::*;

/// The finest grid has 2,048 cells for each doubling.
pub(super) const FINEST_FRACTION_BITS: u32 = 12;

/// The grids to try, in turn. A coarsening of c merges each 2^c cells of the finest grid into one.
pub(crate) const COARSENINGS: [u32; 3] = [4, 2, 0];

/// The finest grid covers at most four doublings.
const MOST_CELLS: usize = 1 << 13;

/// Turns a logit into a *mark*: its cell and its fraction.
#[derive(Clone, Copy)]
pub(super) struct Ruler {
    /// Depths are taken from here: the best logit, rounded so that the nodes near it are exact in f32.
    origin: f32,
    /// The bits of the first node's depth.
    first: u32,
    /// The mark of whatever is off the grid. It starts a spare cell at every coarsening.
    pub off_the_grid: u32,
    pub fraction_bits: u32,
}

impl Ruler {
    /// The finest grid's ruler, which starts below the `best` tokens. `None` if those are as good as tied.
    pub fn below_the_best<S: Simd>(
        simd: S,
        support: &Compact<'_>,
        best: usize,
        mut arena: Arena<'_>,
    ) -> Option<Self> {
        const WIDEST_CELL: u32 = 1 << (FINEST_FRACTION_BITS + COARSENINGS[0]);
        let mut list = List::new(support.ids.len(), &mut arena);
        top_k(simd, &support.scanned, best, &mut list, arena);
        let origin = f32::from_bits(support.scanned.max.to_bits() & !3);
        let last = list.logits[..list.len].iter().fold(f32::MAX, |a, &b| if b < a { b } else { a });
        let cells = MOST_CELLS.min(1 << support.ids.len().ilog2()) as u32;
        // Every node stays a normal number, and unmasked.
        ((1e-20..1e20).contains(&(origin - last)) && origin.abs() < 1e20).then(|| Self {
            origin,
            first: ((origin - last).to_bits() + 1).next_multiple_of(WIDEST_CELL),
            off_the_grid: (cells << FINEST_FRACTION_BITS) - WIDEST_CELL,
            fraction_bits: FINEST_FRACTION_BITS,
        })
    }

    pub fn coarsened(self, coarsening: u32) -> Self {
        Self { fraction_bits: self.fraction_bits + coarsening, ..self }
    }

    #[inline(always)]
    pub fn spare_cell(self) -> usize {
        (self.off_the_grid >> self.fraction_bits) as usize
    }

    #[inline(always)]
    pub fn logit_of(self, node: usize) -> f32 {
        self.origin - f32::from_bits(self.first + ((node as u32) << self.fraction_bits))
    }

    /// Above the first node the subtraction wraps, so those logits are off the grid too.
    #[inline(always)]
    pub fn marks<S: Simd>(self, logits: f32x16<S>) -> u32x16<S> {
        let depths = splat(logits.token(), self.origin) - logits;
        (depths.to_bits() - self.first).min(self.off_the_grid)
    }

    #[inline(always)]
    pub fn cells_and_fractions<S: Simd>(self, marks: u32x16<S>) -> (u32x16<S>, u32x16<S>) {
        (marks >> self.fraction_bits, marks & ((1 << self.fraction_bits) - 1))
    }
}
