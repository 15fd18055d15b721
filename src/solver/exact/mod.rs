//! The exact optimum, in f64.
//!
//! Think of mass as water poured over the tokens. A token's gradient is what its next drop is worth,
//! and it falls as the token fills. If one token's drop were worth more than another's, moving it
//! would gain. So at the optimum every token with mass has the same gradient, the *level* (the
//! Lagrange multiplier of Σ q = 1), and no empty token's is higher.
//!
//! That splits the problem in two searches, each for one number:
//!
//! 1. Given a level, each token fills until its gradient has fallen to it (`masses`).
//! 2. The total mass falls as the level rises. The second finds the level at which it is 1 (`search`).

pub(super) mod custom;
mod lump;
mod masses;
mod search;

use lump::Lump;
use masses::{Masses, TINY_LEVEL};
use search::Search;

use super::grid::Grid;
use crate::objective::{GRADIENT_FOOTPRINT, Gains, Gradient, Objective};
use crate::row::Compact;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// All masses move the same way with the level, so the total's error is also the L1 error.
const TOLERANCE: f64 = 1e-7;

/// [`Masses`] takes three arrays of f64.
pub(super) const FOOTPRINT: Footprint =
    GRADIENT_FOOTPRINT.then(Footprint::arrays::<f64>(3)).then(Lump::FOOTPRINT);

/// Writes ln q for each token, or for each entry of `grid`, and returns how many levels were tried.
/// `None` if no level gives the grid a total of 1.
///
/// On entry, `level` is where the search on a coarser grid ended, if there was one. On return, it is where this
/// search ended.
pub(super) fn solve<S: Simd>(
    simd: S,
    objective: &Objective,
    support: &Compact<'_>,
    grid: Option<&Grid<'_>>,
    level: &mut Option<f64>,
    ln_q: &mut [f32],
    mut arena: Arena<'_>,
) -> Option<u32> {
    debug_assert!(objective.mix.customs.is_empty(), "`custom::solve` takes those");
    let arena = &mut arena.scope();
    let gains = Gains::exact(objective);
    let gradient = Gradient::new(simd, objective, gains, Grid::or_whole(grid, support), arena);
    let positive = gradient.log_gain.is_none() && gradient.curve_bounds.drop == 0.0;
    let (counts, has_no_curve) =
        (grid.map(|grid| grid.counts), objective.mix.has_only_logarithms_and_utilities());
    let mut masses = Masses::new(simd, gradient, counts, has_no_curve, arena);

    // At the lower end one token takes everything, and at the upper end none takes more than 1/n.
    let low = masses.highest_gradient(simd, 1.0);
    let high = masses.highest_gradient(simd, (support.ids.len() as f64).recip());
    let mut search = Search::new(low, high, positive, masses.is_logarithmic());
    search.start_at(*level);
    let (total, left_over) = loop {
        let (total, fall) = masses.settle(simd, search.level);
        if positive && search.level <= TINY_LEVEL && total < 1.0 {
            break (total, 1.0 - total);
        }
        if (total - 1.0).abs() <= TOLERANCE || !search.advance(total, fall) {
            break (total, 0.0);
        }
    };
    *level = Some(search.level);
    let is_met = (total - 1.0).abs() <= TOLERANCE;
    masses.write_ln_q(simd, left_over, ln_q);
    (is_met || grid.is_none()).then_some(search.rounds + 1)
}
