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
//! measures what that costs. A coarse grid is tried first, then finer ones, and at last every token.

mod census;
mod ruler;

use census::Cells;
pub(super) use census::{Census, TOKENS_PER_ENTRY};
pub(super) use ruler::COARSENINGS;
use ruler::Ruler;

use super::scores::LOWEST_SCORE;
use crate::objective::{Objective, Support, Utility};
use crate::row::{BLOCK_VECTORS, Compact, List, MASKED, Scanned};
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// The mass that the finest grid's chords may misplace. A coarser grid is allowed less, since it is taken
/// only for speed.
const LARGEST_ERROR: f64 = 1e-5;

/// On a smaller support, laying a grid costs more than it saves.
const FEWEST_TOKENS: usize = 1 << 11;

/// At least this many of the best tokens are listed.
const FEWEST_LISTED: usize = 256;

/// Whether a support of this size is worth a grid.
pub(super) fn has_grid(objective: &Objective, tokens: usize) -> bool {
    tokens >= FEWEST_TOKENS
        && objective.mix.customs.is_empty()
        && !objective.reads_second_row()
        && best_to_list(objective) <= tokens / (2 * TOKENS_PER_ENTRY)
}

pub(super) fn best_to_list(objective: &Objective) -> usize {
    let singled_out = objective.mix.utilities.iter().filter_map(|(_, term)| term.singles_out());
    singled_out.fold(FEWEST_LISTED, usize::max)
}

pub(super) struct Grid<'a> {
    /// The listed tokens, with their positions in the support as ids, and then the nodes, downward.
    entries: Compact<'a>,
    /// How many tokens each entry counts for, padded as their logits are.
    pub counts: &'a [f32],
    listed: usize,
    cells: &'a [Cells],
    ruler: Ruler,
    coarsening: u32,
}

impl<'a> Grid<'a> {
    /// The scratch for its cells, and for its entries' peaks and counts. The entries themselves are appended to
    /// the census's list.
    pub const FOOTPRINT: Footprint = Footprint::arrays::<f32>(1)
        .then(Scanned::FOOTPRINT.then(Footprint::arrays::<f32>(1)).one_in(TOKENS_PER_ENTRY));
    /// One value for each node, of which there are no more than tokens.
    pub const INTERPOLATION_FOOTPRINT: Footprint = Footprint::arrays::<f32>(1);

    /// `None` if it would have too many entries.
    #[simd]
    pub fn new<'b: 'a, S: Simd>(
        simd: S,
        census: &'a mut Census<'_>,
        coarsening: u32,
        arena: &mut Arena<'b>,
    ) -> Option<Self> {
        let (ruler, listed) = (census.ruler.coarsened(coarsening), census.listed.len);
        let cells = census.cells(simd, coarsening, arena);
        // The last cell takes a node to end it, and another to show how it bends.
        let len = listed + cells.len() * LANES + 2;
        if len > census.most_entries {
            return None;
        }
        let list = List { len, ..census.listed.reborrow() };
        for (node, logit) in list.logits[listed..len].iter_mut().enumerate() {
            *logit = ruler.logit_of(node);
        }
        let entries = Compact::new(simd, list, arena);
        let counts: &mut [f32] = arena.take(entries.logits.len());
        counts.fill(0.0);
        counts[..listed].fill(1.0);
        let mut above = splat(simd, 0.0);
        for ([tokens, passed], slot) in cells.iter().zip(counts[listed..].as_chunks_mut().0) {
            let passed = load(simd, passed);
            (load(simd, tokens) - passed + above.slide::<{ LANES - 1 }>(passed)).store_array(slot);
            above = passed;
        }
        counts[len - 2] = above[LANES - 1];
        Some(Self { entries, counts, listed, cells, ruler, coarsening })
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
        debug_assert!(ln_q.len() >= self.entries.ids.len());
        let (mut errors, mut highest) = (f64x8::splat(simd, 0.0), splat(simd, NOTHING));
        for (index, [tokens, _]) in self.cells.iter().enumerate() {
            let nodes = &ln_q[self.listed + index * LANES..][..LANES + 2];
            let upper = f32x16::from_slice(simd, &nodes[..LANES]).max(NOTHING);
            let lower = f32x16::from_slice(simd, &nodes[1..=LANES]).max(NOTHING);
            let next = f32x16::from_slice(simd, &nodes[2..]).max(NOTHING);
            let (fall, peak) = (upper - lower, upper.max(lower));
            let share = fall * fall * 0.125 + (lower - next - fall).abs() * 0.5;
            errors = (load(simd, tokens) * peak.min(0.0).exp() * share).add_to(errors);
            highest = highest.max(peak).max(next);
        }
        // Nothing holds down a node that counts for no token, so its ln q can rise above 0.
        highest.reduce_max() <= 0.0
            && errors.reduce_sum() <= LARGEST_ERROR / f64::from(1 << self.coarsening)
    }

    /// Whether no token's value is more than `limit` above `mean`, given one for each entry. `None` if that
    /// depends on where in their cells the tokens lie, and matters.
    ///
    /// This is mirror ascent's stopping test. A wrong verdict costs one step, which moves about `limit` of
    /// mass. So a doubt does not matter if `limit` is tiny.
    #[simd]
    pub fn stays_within<S: Simd>(
        &self,
        simd: S,
        values: &[f32],
        mean: f64,
        limit: f64,
    ) -> Option<bool> {
        let none = splat(simd, f32::NEG_INFINITY);
        let (runs, rest) = values[..self.listed].as_chunks();
        let mut least = splat(simd, rest.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        for lanes in runs {
            least = least.max(load(simd, lanes));
        }
        let mut most = least;
        for (index, [tokens, _]) in self.cells.iter().enumerate() {
            let nodes = &values[self.listed + index * LANES..][..=LANES];
            let upper = f32x16::from_slice(simd, &nodes[..LANES]);
            let lower = f32x16::from_slice(simd, &nodes[1..]);
            let has_tokens = load(simd, tokens).simd_gt(0.0);
            least = least.max(has_tokens.select(upper.min(lower), none));
            most = most.max(has_tokens.select(upper.max(lower), none));
        }
        // The mean is taken on chords too. Their share d²/8 is at most this for any token within 45 nats.
        let doubt = f64::from(1 << (2 * self.coarsening)) / (128.0 * 128.0);
        let surely = most.greatest() - mean <= limit * (1.0 - doubt);
        let maybe = least.greatest() - mean <= limit * (1.0 + doubt);
        (surely == maybe || limit < LARGEST_ERROR).then_some(surely)
    }

    /// Gives each token of `support` its ln q, from that of the entries.
    pub fn interpolate<S: Simd>(
        &self,
        simd: S,
        support: &Compact<'_>,
        of_entries: &[f32],
        ln_q: &mut [f32],
        arena: Arena<'_>,
    ) {
        let of_nodes = &of_entries[self.listed..self.entries.ids.len()];
        if !self.read_off_one_line(simd, support, of_nodes, ln_q) {
            self.read_off_chords(simd, support, of_nodes, ln_q, arena);
        }
        for (&position, &value) in self.entries.ids[..self.listed].iter().zip(of_entries) {
            ln_q[position as usize] = value;
        }
    }

    /// If all the nodes lie on one line, but for rounding, reads each token's ln q off that line and returns
    /// true. They do wherever only logarithmic terms reach the unlikely tokens, and then no token has to look
    /// up its cell.
    #[simd]
    fn read_off_one_line<S: Simd>(
        &self,
        simd: S,
        support: &Compact<'_>,
        of_nodes: &[f32],
        ln_q: &mut [f32],
    ) -> bool {
        const ROUNDING: f32 = 5e-7;
        let (logits, last) = (&self.entries.logits[self.listed..], of_nodes.len() - 1);
        let (origin, start) = (logits[0], of_nodes[0]);
        let slope = (of_nodes[last] - start) / (logits[last] - origin);
        let mut is_straight = start.min(of_nodes[last]) > LOWEST_SCORE as f32 && slope.is_finite();
        for first in (0..last - 1).step_by(LANES) {
            let (logits, values) = (
                f32x16::from_slice(simd, &logits[first + 1..][..LANES]),
                f32x16::from_slice(simd, &of_nodes[first + 1..][..LANES]),
            );
            let error = (logits - origin).mul_add(slope, start) - values;
            is_straight &= error.abs().simd_le(values * -ROUNDING).all_true();
        }
        if is_straight {
            for (lanes, out) in vectors(support.logits).iter().zip(ln_q.as_chunks_mut().0) {
                (load(simd, lanes) - origin).mul_add(slope, start).store_array(out);
            }
        }
        is_straight
    }

    #[simd]
    fn read_off_chords<S: Simd>(
        &self,
        simd: S,
        support: &Compact<'_>,
        of_nodes: &[f32],
        ln_q: &mut [f32],
        mut arena: Arena<'_>,
    ) {
        let ruler = self.ruler;
        let nodes: &mut [f32] = arena.take(ruler.spare_cell() + 2);
        nodes.fill(0.0);
        for (node, &value) in nodes.iter_mut().zip(of_nodes) {
            // Finite, but still masked.
            *node = value.max(2.0 * MASKED);
        }
        let mut cells = [[0; LANES]; BLOCK_VECTORS];
        let mut ends = [[[0.0; 2]; LANES]; BLOCK_VECTORS];
        let outs = ln_q.as_chunks_mut::<LANES>().0.as_chunks_mut::<BLOCK_VECTORS>().0;
        for (block, out) in vectors(support.logits).as_chunks::<BLOCK_VECTORS>().0.iter().zip(outs)
        {
            for ((lanes, cells), out) in block.iter().zip(&mut cells).zip(&mut *out) {
                let (cell, fraction) = ruler.cells_and_fractions(ruler.marks(load(simd, lanes)));
                let mantissa = fraction << (f32::MANTISSA_DIGITS - 1 - ruler.fraction_bits);
                cell.store_array(cells);
                (f32x16::from_bits(mantissa | 1f32.to_bits()) - 1.0).store_array(out);
            }
            for (ends, cells) in ends.iter_mut().zip(&cells) {
                for (ends, &cell) in ends.iter_mut().zip(cells) {
                    ends.copy_from_slice(&nodes[cell as usize..cell as usize + 2]);
                }
            }
            for (out, ends) in out.iter_mut().zip(&ends) {
                let ends = vectors(ends.as_flattened());
                let (upper, lower) = load(simd, &ends[0]).deinterleave(load(simd, &ends[1]));
                load(simd, out).mul_add(lower - upper, upper).store_array(out);
            }
        }
    }
}
