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
//! 2. The total mass falls as the level rises. This file finds the level at which it is 1, by
//!    Newton's method inside a shrinking bracket.

mod masses;

use masses::{Masses, TINY_LEVEL};

use super::grid::Grid;
use crate::objective::{GRADIENT_FOOTPRINT, Gains, Gradient, Objective};
use crate::row::Compact;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// All masses move the same way with the level, so the total's error is also the L1 error.
const TOLERANCE: f64 = 1e-7;

/// After this many rounds, bisection halves the range of bit patterns, which ends within 64 more
/// halvings whatever the level's magnitude.
const ROUNDS_BY_VALUE: u32 = 24;

/// A halving comes at least every third round unless the error itself halves.
const MAX_ROUNDS: u32 = 400;

/// The masses are three arrays.
pub(super) const FOOTPRINT: Footprint = GRADIENT_FOOTPRINT.then(Footprint::arrays::<f64>(3));

/// Writes ln q for each token, or for each entry of `grid`, and returns how many levels were tried.
/// `None` if no level gives the grid a total of 1.
pub(super) fn solve<S: Simd>(
    simd: S,
    objective: &Objective,
    support: &Compact<'_>,
    grid: Option<&Grid<'_>>,
    ln_q: &mut [f32],
    mut arena: Arena<'_>,
) -> Option<u32> {
    let arena = &mut arena.scope();
    let gains = Gains::exact(objective);
    let gradient = Gradient::new(simd, objective, gains, Grid::or_whole(grid, support), arena);
    let positive = gradient.log_gain.is_none() && gradient.curve_bounds.drop == 0.0;
    let mut masses = Masses::new(simd, gradient, grid.map(|grid| grid.counts), arena);

    // At the lower end one token takes everything, and at the upper end none takes more than 1/n.
    let low = masses.highest_gradient(simd, 1.0);
    let high = masses.highest_gradient(simd, (support.ids.len() as f64).recip());
    let mut search = Search::new(low, high, positive, masses.is_logarithmic());
    let (total, left_over) = loop {
        let (total, fall) = masses.settle(simd, search.level);
        if positive && search.level <= TINY_LEVEL && total < 1.0 {
            break (total, 1.0 - total);
        }
        if (total - 1.0).abs() <= TOLERANCE || !search.advance(total, fall) {
            break (total, 0.0);
        }
    };
    let is_met = (total - 1.0).abs() <= TOLERANCE;
    masses.write_ln_q(simd, left_over, ln_q);
    (is_met || grid.is_none()).then_some(search.rounds + 1)
}

struct Search {
    level: f64,
    /// The total is at least 1 at `low`, and at most 1 at `high`.
    low: f64,
    high: f64,
    /// If no term's gradient can be negative, the best token's gradient stays at or above 0, and so does the
    /// level. It may be as small as (1 − q)^4095, so it is searched on a logarithmic scale.
    positive: bool,
    /// Whether masses are exponential in the level, which makes ln(total) the straighter function.
    logarithmic: bool,
    /// The sizes of the last two errors, older first.
    errors: [f64; 2],
    rounds: u32,
}

impl Search {
    fn new(low: f64, high: f64, positive: bool, logarithmic: bool) -> Self {
        // A utility alone is flat at the lower end, and gives Newton's method no slope there.
        let start = if positive && !logarithmic { high } else { low };
        Self {
            level: if positive { start.max(TINY_LEVEL) } else { start },
            low: if positive && low <= TINY_LEVEL { 0.0 } else { low },
            high,
            positive,
            logarithmic,
            errors: [f64::INFINITY; 2],
            rounds: 0,
        }
    }

    /// Moves on, given the total at this level and how fast it falls. False if no level is left.
    fn advance(&mut self, total: f64, fall: f64) -> bool {
        if total > 1.0 {
            self.low = self.level;
        } else {
            self.high = self.level;
        }
        let error = if self.logarithmic { libm::log(total) } else { total - 1.0 };
        let step = error * if self.logarithmic { total } else { 1.0 } / fall;
        let converging = error.abs() <= self.errors[0] / 2.0;
        self.errors = [self.errors[1], error.abs()];

        let by_ratio = || (self.level * libm::exp(step / self.level)).max(TINY_LEVEL);
        let newton = [self.positive.then(by_ratio), Some(self.level + step)];
        let next = (newton.into_iter().flatten())
            .filter(|_| converging)
            .chain([self.middle()])
            .find(|&level| level > self.low && level < self.high);
        match next {
            Some(level) if self.rounds < MAX_ROUNDS => {
                (self.level, self.rounds) = (level, self.rounds + 1);
                true
            }
            _ => false,
        }
    }

    fn middle(&self) -> f64 {
        if self.positive {
            let geometric = self.low.sqrt() * self.high.sqrt();
            return geometric.max(TINY_LEVEL);
        }
        if self.rounds < ROUNDS_BY_VALUE {
            return self.low.midpoint(self.high);
        }
        let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
        let ordered = |value: f64| flip(value.to_bits().cast_signed());
        f64::from_bits(flip(ordered(self.low).midpoint(ordered(self.high))).cast_unsigned())
    }
}
