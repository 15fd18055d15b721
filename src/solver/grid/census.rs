//! Counts a support's tokens into the finest grid's cells. Every coarser grid follows from that.

use super::ruler::{FINEST_FRACTION_BITS, Ruler};
use crate::row::{BLOCK, BLOCK_VECTORS, Compact, LOWEST_LOGIT, List};
use crate::scratch::{Arena, Footprint};
use crate::select::TOP_K_FOOTPRINT;
use crate::simd::*;

/// A grid has at most one entry for this many tokens.
pub(crate) const TOKENS_PER_ENTRY: usize = 2;

/// A cell's tally is one integer, so that its sums are exact. The number of its tokens starts at this bit. The
/// lower bits add up their *fractions*, which say how far through the cell each token lies.
const TOKEN_BIT: u32 = 40;

/// For 16 cells: the number of tokens in each, and how much of that count goes to its lower node.
pub(super) type Cells = [Lanes; 2];

pub(crate) struct Census<'a> {
    /// The tokens that are off the grid, with their positions in the support.
    pub(super) listed: List<'a>,
    /// The finest grid's cells, up to the last that has a token, and padded to whole blocks.
    cells: &'a [Cells],
    pub(super) ruler: Ruler,
    pub(super) most_entries: usize,
}

impl<'a> Census<'a> {
    /// This relies on there being no more cells than tokens.
    pub const FOOTPRINT: Footprint = (List::FOOTPRINT.then(TOP_K_FOOTPRINT).scoped())
        .then(List::FOOTPRINT.one_in(TOKENS_PER_ENTRY))
        .then(Footprint::arrays::<u64>(1));

    /// Lists at least the `best` tokens, and counts the others into cells. `None` if too many tokens are off
    /// the grid.
    #[simd]
    pub fn take<S: Simd>(
        simd: S,
        support: &Compact<'_>,
        best: usize,
        arena: &mut Arena<'a>,
    ) -> Option<Self> {
        let ruler = Ruler::below_the_best(simd, support, best, arena.scope())?;
        let most_entries = support.ids.len() / TOKENS_PER_ENTRY;
        let mut listed = List::new(most_entries + BLOCK, arena);
        let tallies: &mut [u64] = arena.take((ruler.spare_cell() + 1).next_multiple_of(BLOCK));
        tallies.fill(0);

        let mut cells = [[0; LANES]; BLOCK_VECTORS];
        let mut shares = [[0; LANES]; BLOCK_VECTORS];
        let one_token = u32x16::splat(simd, 1 << (TOKEN_BIT - u32::BITS));
        for (index, block) in
            vectors(support.logits).as_chunks::<BLOCK_VECTORS>().0.iter().enumerate()
        {
            let mut furthest = u32x16::splat(simd, 0);
            for (vector, lanes) in block.iter().enumerate() {
                let marks = ruler.marks(load(simd, lanes));
                let (cell, fraction) = ruler.cells_and_fractions(marks);
                cell.store_array(&mut cells[vector]);
                let (first, second) = in_memory_order(fraction, one_token);
                let (first, second) = first.interleave(second);
                let halves: &mut [[u32; LANES]; 2] =
                    bytemuck::cast_mut::<[u64; LANES], _>(&mut shares[vector]);
                first.store_array(&mut halves[0]);
                second.store_array(&mut halves[1]);
                furthest = furthest.max(marks);
            }
            if furthest.simd_eq(ruler.off_the_grid).any_true() {
                let mut with_any = 0;
                for cells in cells.iter().rev() {
                    let is_off =
                        u32x16::load_array_ref(simd, cells).simd_eq(ruler.spare_cell() as u32);
                    with_any = 2 * with_any + u64::from(is_off.any_true());
                }
                for vector in SetBits(with_any) {
                    let logits = load(simd, &block[vector % BLOCK_VECTORS]);
                    let is_off = ruler.marks(logits).simd_eq(ruler.off_the_grid);
                    let start = (index * BLOCK + vector * LANES) as u32;
                    let positions = u32x16::from_fn(simd, |lane| lane as u32) + start;
                    listed.push(positions, logits, is_off & logits.simd_ge(LOWEST_LOGIT));
                }
                if listed.len > most_entries {
                    return None;
                }
            }
            for (cells, shares) in cells.iter().zip(&shares) {
                for (&cell, &share) in cells.iter().zip(shares) {
                    tallies[cell as usize] += share;
                }
            }
        }
        tallies[ruler.spare_cell()] = 0;
        let blocks = tallies.as_chunks::<BLOCK>().0;
        let has_tokens = |block: &[u64; BLOCK]| block.iter().fold(0, |any, tally| any | tally) > 0;
        let used = blocks.iter().rposition(has_tokens)? + 1;
        let cells: &mut [Cells] = bytemuck::cast_slice_mut(&mut tallies[..used * BLOCK]);
        for [first, second] in &mut *cells {
            let (even, odd) =
                load(simd, first).to_bits().deinterleave(load(simd, second).to_bits());
            let (low, high) = in_memory_order(even, odd);
            let carries = high & ((1 << (TOKEN_BIT - u32::BITS)) - 1);
            let fractions = to_float(carries) * (1u64 << u32::BITS) as f32
                + to_float(low >> 16) * 65536.0
                + to_float(low & 0xffff);
            to_float(high >> (TOKEN_BIT - u32::BITS)).store_array(first);
            (fractions / (1 << FINEST_FRACTION_BITS) as f32).store_array(second);
        }
        Some(Self { listed, cells, ruler, most_entries })
    }

    /// The cells of a coarser grid, up to the last that has a token.
    #[simd]
    pub(super) fn cells<'s, 'b: 's, S: Simd>(
        &self,
        simd: S,
        coarsening: u32,
        arena: &mut Arena<'b>,
    ) -> &'s [Cells]
    where
        'a: 's,
    {
        let merged: &mut [Cells] = arena.take(self.cells.len() / 2);
        for round in 1..=coarsening {
            for index in 0..self.cells.len() >> round {
                let finer = if round == 1 { self.cells } else { &*merged };
                let [[tokens, passed], [more_tokens, more_passed]] = finer.as_chunks().0[index];
                let (upper, lower) = load(simd, &tokens).deinterleave(load(simd, &more_tokens));
                let (from_upper, from_lower) =
                    load(simd, &passed).deinterleave(load(simd, &more_passed));
                (upper + lower).store_array(&mut merged[index][0]);
                ((from_upper + from_lower + lower) * 0.5).store_array(&mut merged[index][1]);
            }
        }
        let cells = if coarsening == 0 { self.cells } else { merged };
        let mut used = self.cells.len() >> coarsening;
        while !load(simd, &cells[used - 1][0]).simd_gt(0.0).any_true() {
            used -= 1;
        }
        &cells[..used]
    }
}

/// Turns a tally's low and high halves into its first and second, and back.
#[inline(always)]
fn in_memory_order<T>(a: T, b: T) -> (T, T) {
    if cfg!(target_endian = "little") { (a, b) } else { (b, a) }
}

/// Converts integers that are below 2^31.
#[inline(always)]
fn to_float<S: Simd>(integers: u32x16<S>) -> f32x16<S> {
    integers.bitcast::<i32x16<S>>().to_float()
}
