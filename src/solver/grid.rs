//! A few thousand entries that stand in for a large support.
//!
//! Apart from the best few, which a utility may single out, a solver knows a token by its logit alone.
//! So ln q is one smooth function of the logit, and need not be found for every token:
//!
//! 1. Evenly spaced logits, the *nodes*, are laid over the support. Each token is shared between the
//!    two nodes around it, the nearer getting more, so a node *counts* for some number of tokens. The
//!    best tokens, and any far below the rest, are *listed* as themselves, and count for 1.
//! 2. The solver runs on those entries, with each one's mass multiplied by its count.
//! 3. Each token reads its ln q off the straight line between its two nodes.
//!
//! Both 1 and 3 replace a curve by its chord, within a *cell* between two nodes. [`Grid::resolves`]
//! measures what that costs, and where it is too much, the solver starts again on every token.

use crate::objective::{Objective, Support, Utility};
use crate::row::{BLOCK, BLOCK_VECTORS, Compact, LOWEST_LOGIT, List, MASKED};
use crate::scratch::{Arena, Footprint};
use crate::select::{TOP_K_FOOTPRINT, top_k};
use crate::simd::*;

/// The mass that the chords may misplace.
const LARGEST_ERROR: f64 = 1e-5;

/// On a smaller support the nodes would be nearly as many as the tokens.
const FEWEST_TOKENS: usize = 1 << 14;

/// A grid has at most one entry for this many tokens.
pub(super) const TOKENS_PER_ENTRY: usize = 2;

/// At least this many of the best tokens are listed.
const FEWEST_LISTED: usize = 256;

/// A token's depth is how far its logit is below the best. The leading bits of that f32 are its cell,
/// and these last ones say where in the cell it lies. So each doubling of the depth has 2,048 cells,
/// which suits any scale of logits and any temperature.
const FRACTION_BITS: u32 = 12;
const FRACTION: u32 = (1 << FRACTION_BITS) - 1;

/// Four doublings.
const CELLS: usize = 1 << 13;

/// The cell that takes whatever is off the grid, and is then ignored.
const SPARE_CELL: usize = CELLS - LANES;
const OFF_THE_GRID: u32 = (SPARE_CELL as u32) << FRACTION_BITS;

/// A cell's tally has its tokens from this bit up, and the sum of their fractions below. Integer sums
/// are exact.
const TOKEN_BIT: u32 = 40;

/// Whether a support of this size is worth a grid.
pub(super) fn has_grid(objective: &Objective, tokens: usize) -> bool {
    tokens >= FEWEST_TOKENS
        && objective.mix.customs.is_empty()
        && !objective.reads_second_row()
        && best_to_list(objective) <= tokens / (2 * TOKENS_PER_ENTRY)
}

fn best_to_list(objective: &Objective) -> usize {
    let singled_out = objective.mix.utilities.iter().filter_map(|(_, term)| term.singles_out());
    singled_out.fold(FEWEST_LISTED, usize::max)
}

pub(super) struct Grid<'a> {
    /// The listed tokens, with their positions in the support as ids, and then the nodes, downward.
    entries: Compact<'a>,
    /// For each entry, padded as their logits are.
    pub counts: &'a [f32],
    listed: usize,
    /// The tokens in each cell.
    cells: &'a [Lanes],
    ruler: Ruler,
}

impl<'a> Grid<'a> {
    /// The tallies are no larger than an array of f32 over the smallest support.
    pub const FOOTPRINT: Footprint = (List::FOOTPRINT.then(TOP_K_FOOTPRINT).scoped())
        .then(Compact::FOOTPRINT.then(Footprint::arrays::<f32>(2)).one_in(TOKENS_PER_ENTRY))
        .then(Footprint::arrays::<f32>(1));

    /// For a support that [`has_grid`]. `None` if it would have too many entries.
    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        objective: &Objective,
        support: &Compact<'_>,
        arena: &mut Arena<'a>,
    ) -> Option<Self> {
        let ruler = Ruler::below_the_best(simd, support, best_to_list(objective), arena.scope())?;
        let most_entries = support.ids.len() / TOKENS_PER_ENTRY;
        let mut list = List::new(most_entries + BLOCK, arena);
        let tallies: &mut [u64] = &mut arena.take(CELLS)[..CELLS];
        tallies.fill(0);

        let lane_numbers = u32x16::from_fn(simd, |lane| lane as u32);
        let mut marks = [[0; LANES]; BLOCK_VECTORS];
        for (index, block) in vectors(support.logits).as_chunks().0.iter().enumerate() {
            if ruler.mark(simd, block, &mut marks) {
                for (vector, (lanes, marks)) in block.iter().zip(&marks).enumerate() {
                    let logits = load(simd, lanes);
                    let is_listed = u32x16::load_array_ref(simd, marks).simd_eq(OFF_THE_GRID)
                        & logits.simd_ge(LOWEST_LOGIT);
                    if is_listed.any_true() {
                        let start = (index * BLOCK + vector * LANES) as u32;
                        list.push(lane_numbers + start, logits, is_listed);
                    }
                }
                if list.len > most_entries {
                    return None;
                }
            }
            for &mark in marks.as_flattened() {
                tallies[cell_of(mark)] += 1 << TOKEN_BIT | u64::from(mark & FRACTION);
            }
        }

        let used = tallies[..SPARE_CELL].iter().rposition(|&tally| tally > 0)? + 1;
        let (listed, tallies) = (list.len, &tallies[..used.next_multiple_of(LANES)]);
        // The last cell takes a node to end it, and another to show how it bends.
        list.len += tallies.len() + 2;
        if list.len > most_entries {
            return None;
        }
        for (node, logit) in list.logits[listed..list.len].iter_mut().enumerate() {
            *logit = ruler.logit_of(node);
        }
        let entries = Compact::new(simd, list, arena);
        let counts: &mut [f32] = arena.take(entries.logits.len());
        let cells: &mut [f32] = arena.take(tallies.len());
        counts[..listed].fill(1.0);
        counts[listed..].fill(0.0);
        let mut from_above = 0.0;
        for ((&tally, cell), count) in tallies.iter().zip(&mut *cells).zip(&mut counts[listed..]) {
            let fractions = (tally % (1 << TOKEN_BIT)).cast_signed() as f32;
            let passed_down = fractions / (FRACTION + 1) as f32;
            *cell = (tally >> TOKEN_BIT).cast_signed() as f32;
            (*count, from_above) = (*cell - passed_down + from_above, passed_down);
        }
        counts[listed + tallies.len()] = from_above;
        Some(Self { entries, counts, listed, cells: vectors(cells), ruler })
    }

    /// What a solver runs on: the entries of `grid`, or else every token.
    pub fn or_whole<'s>(grid: Option<&'s Self>, tokens: &'s Compact<'a>) -> Support<'s, 'a> {
        Support { tokens, entries: grid.map_or(tokens, |grid| &grid.entries) }
    }

    /// Whether chords are close enough to `ln_q`, which has a value for each entry.
    ///
    /// If ln q falls by d across a cell, the chord of q is within a share d²/8 of it. If the next cell's
    /// fall differs by b, the chord of ln q is within b/8 of a parabola, and b/2 allows for a corner.
    #[simd]
    pub fn resolves<S: Simd>(&self, simd: S, ln_q: &[f32]) -> bool {
        /// Has no mass, and keeps the differences finite.
        const NOTHING: f32 = -1e3;
        let (mut errors, mut highest) = (f64x8::splat(simd, 0.0), splat(simd, NOTHING));
        for (index, tokens) in self.cells.iter().enumerate() {
            let nodes = &ln_q[self.listed + index * LANES..][..LANES + 2];
            let upper = f32x16::from_slice(simd, &nodes[..LANES]).max(NOTHING);
            let lower = f32x16::from_slice(simd, &nodes[1..=LANES]).max(NOTHING);
            let next = f32x16::from_slice(simd, &nodes[2..]).max(NOTHING);
            let (fall, peak) = (upper - lower, upper.max(lower));
            let share = fall * fall * 0.125 + (lower - next - fall).abs() * 0.5;
            errors = (load(simd, tokens) * peak.min(0.0).exp() * share).add_to(errors);
            highest = highest.max(peak).max(next);
        }
        // A node that counts for no token can run away from the rest.
        highest.reduce_max() <= 0.0 && errors.reduce_sum() <= LARGEST_ERROR
    }

    /// Gives each token of `support` its ln q, from that of the entries.
    #[simd]
    pub fn interpolate<S: Simd>(
        &self,
        simd: S,
        support: &Compact<'_>,
        of_entries: &[f32],
        ln_q: &mut [f32],
        mut arena: Arena<'_>,
    ) {
        let nodes: &mut [f32] = &mut arena.take(CELLS + 1)[..=CELLS];
        nodes.fill(0.0);
        for (node, &value) in nodes.iter_mut().zip(&of_entries[self.listed..self.entries.ids.len()])
        {
            // Finite, but still masked.
            *node = value.max(2.0 * MASKED);
        }
        let mut marks = [[0; LANES]; BLOCK_VECTORS];
        let mut ends = [[[0.0; 2]; LANES]; BLOCK_VECTORS];
        let outs = ln_q.as_chunks_mut::<LANES>().0.as_chunks_mut::<BLOCK_VECTORS>().0;
        for (block, out) in vectors(support.logits).as_chunks().0.iter().zip(outs) {
            self.ruler.mark(simd, block, &mut marks);
            for (ends, &mark) in ends.as_flattened_mut().iter_mut().zip(marks.as_flattened()) {
                ends.copy_from_slice(&nodes[cell_of(mark)..][..2]);
            }
            for ((out, marks), ends) in out.iter_mut().zip(&marks).zip(&ends) {
                let ends = vectors(ends.as_flattened());
                let (upper, lower) = load(simd, &ends[0]).deinterleave(load(simd, &ends[1]));
                let mantissa = (u32x16::load_array_ref(simd, marks) & FRACTION)
                    << (f32::MANTISSA_DIGITS - 1 - FRACTION_BITS);
                let fraction = f32x16::from_bits(mantissa | 1f32.to_bits()) - 1.0;
                fraction.mul_add(lower - upper, upper).store_array(out);
            }
        }
        for (&position, &value) in self.entries.ids[..self.listed].iter().zip(of_entries) {
            ln_q[position as usize] = value;
        }
    }
}

/// Turns a logit into a *mark*: its cell and its fraction.
#[derive(Clone, Copy)]
struct Ruler {
    /// Depths are taken from here: the best logit, rounded so that the nodes near it are exact in f32.
    origin: f32,
    /// The bits of the first node's depth.
    first: u32,
}

impl Ruler {
    /// Starts below the `best` tokens. `None` if those are as good as tied.
    #[inline(always)]
    fn below_the_best<S: Simd>(
        simd: S,
        support: &Compact<'_>,
        best: usize,
        mut arena: Arena<'_>,
    ) -> Option<Self> {
        let mut list = List::new(support.ids.len(), &mut arena);
        top_k(simd, &support.scanned, best, &mut list, arena);
        let origin = f32::from_bits(support.scanned.max.to_bits() & !3);
        let depth = origin - list.logits[..list.len].iter().copied().fold(f32::MAX, f32::min);
        let first = (depth.to_bits() | FRACTION).wrapping_add(1);
        // Every node stays a normal number, and unmasked.
        ((1e-20..1e20).contains(&depth) && origin.abs() < 1e20).then_some(Self { origin, first })
    }

    fn logit_of(self, node: usize) -> f32 {
        self.origin - f32::from_bits(self.first + ((node as u32) << FRACTION_BITS))
    }

    /// Returns whether any of the block is off the grid. Above the first node, the subtraction wraps.
    #[inline(always)]
    fn mark<S: Simd>(
        self,
        simd: S,
        block: &[Lanes; BLOCK_VECTORS],
        marks: &mut [[u32; LANES]; BLOCK_VECTORS],
    ) -> bool {
        let mut furthest = u32x16::splat(simd, 0);
        for (lanes, slot) in block.iter().zip(marks) {
            let depths = splat(simd, self.origin) - load(simd, lanes);
            let marks = (depths.to_bits() - self.first).min(OFF_THE_GRID);
            furthest = furthest.max(marks);
            marks.store_array(slot);
        }
        furthest.simd_eq(OFF_THE_GRID).any_true()
    }
}

/// The remainder changes nothing, and spares a bounds check.
#[inline(always)]
fn cell_of(mark: u32) -> usize {
    (mark >> FRACTION_BITS) as usize % CELLS
}
