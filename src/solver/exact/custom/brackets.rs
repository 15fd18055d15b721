//! Bounds on each token's mass at a given *level*, which is the gradient that all tokens with mass share at the
//! optimum. They assume only that each term is a sum over tokens, and that each gradient falls as its mass
//! grows.
//!
//! If a token's gradient is at or above the level at one mass, and at or below it at a larger one, then its mass
//! at that level lies between the two.

use std::cmp::Ordering;

use super::masses::{MOST_MASS, normalise, total, within_range};
use super::slopes::{Slopes, Stop};
use crate::objective::LEAST_MASS;
use crate::scratch::{Arena, Footprint};

pub(super) const CONFIRM_FOOTPRINT: Footprint = Footprint::arrays::<f32>(1).scoped();
pub(super) const BISECT_FOOTPRINT: Footprint = Footprint::arrays::<f32>(5).then(CONFIRM_FOOTPRINT);

/// How far a token's mass may be from the truth: a share of itself, and an even share of 1e-5. Over all tokens
/// that is 3e-5. The level can be wrong by as much mass again, so q is within L1 6e-5 of the optimum.
fn leeway(mass: f32, tokens: usize) -> f32 {
    2e-5 * mass + 1e-5 / tokens as f32
}

/// Whether the distribution `q` is within its [`leeway`] of the masses at `level`, with `slack` for each gradient.
/// If it is, the tokens that have no mass there are put at [`LEAST_MASS`], and `g` has their gradients.
pub(super) fn confirm(
    slopes: &mut dyn Slopes,
    q: &mut [f32],
    g: &mut [f64],
    level: f64,
    slack: f64,
    mut arena: Arena<'_>,
) -> Result<bool, Stop> {
    if !(0.999..1.001).contains(&total(q)) {
        return Ok(false);
    }
    let (tokens, bounds): (_, &mut [f32]) = (q.len(), arena.take(q.len()));
    for (upper, &q) in bounds.iter_mut().zip(&*q) {
        // An empty token gets no leeway, so that its 0 is exact.
        *upper = if q > LEAST_MASS { (q + leeway(q, tokens)).min(MOST_MASS) } else { LEAST_MASS };
    }
    slopes.evaluate(bounds, g)?;
    if bounds.iter().zip(&*g).any(|(&upper, &g)| g > level + slack && upper < MOST_MASS) {
        return Ok(false);
    }
    for (lower, &q) in bounds.iter_mut().zip(&*q) {
        *lower = (q - leeway(q, tokens)).max(LEAST_MASS);
    }
    slopes.evaluate(bounds, g)?;
    if bounds.iter().zip(&*g).any(|(&lower, &g)| g < level - slack && lower > LEAST_MASS) {
        return Ok(false);
    }
    for ((q, &lower), &g) in q.iter_mut().zip(&*bounds).zip(&*g) {
        *q = if lower <= LEAST_MASS && g <= level { LEAST_MASS } else { *q };
    }
    Ok(true)
}

/// Finds the optimum by halving a range of levels, and at each level every token's range of masses. It copes with
/// gradients that jump or are flat. Returns the level, and leaves `q` and `g` as [`confirm`] does.
pub(super) fn bisect(
    slopes: &mut dyn Slopes,
    q: &mut [f32],
    g: &mut [f64],
    mut arena: Arena<'_>,
) -> Result<f64, Stop> {
    let [least, most, lower, upper, tried]: [&mut [f32]; 5] = [(); _].map(|()| arena.take(q.len()));
    let mut highest_gradient = |mass: f64| {
        tried.fill(within_range(mass));
        slopes.evaluate(tried, g).map(|()| g.iter().copied().fold(f64::MIN, f64::max))
    };
    let (low, mut high) = (highest_gradient(1.0)?, highest_gradient((q.len() as f64).recip())?);
    let mut low = low - 1e-9 * (1.0 + low.abs());
    least.fill(LEAST_MASS);
    most.fill(MOST_MASS);

    // `least` and `most` bound the masses at every level from `low` to `high`.
    let mut at = Brackets { slopes, g, lower, upper, tried };
    let level = loop {
        let level = low.midpoint(high);
        if high - low <= 1e-15 * (1.0 + level.abs()) {
            // Some gradients are flat at this level. Those tokens share whatever mass the others leave.
            at.narrow(high, least, most, false)?;
            least.copy_from_slice(at.lower);
            at.narrow(low, least, most, false)?;
            at.lower.copy_from_slice(least);
            break high;
        }
        match at.narrow(level, least, most, true)? {
            Ordering::Equal => break level,
            Ordering::Greater => {
                low = level;
                most.copy_from_slice(at.upper);
            }
            Ordering::Less => {
                high = level;
                least.copy_from_slice(at.lower);
            }
        }
    };
    let (lacking, room) = (1.0 - total(at.lower), total(at.upper) - total(at.lower));
    let share = if room > 0.0 { (lacking / room).clamp(0.0, 1.0) } else { 0.0 };
    for ((q, &lower), &upper) in q.iter_mut().zip(&*at.lower).zip(&*at.upper) {
        *q = within_range(f64::from(lower) + share * f64::from(upper - lower));
    }
    normalise(q);

    // Halving ends somewhere even if the term is not convex, or is no sum over tokens after all.
    let slack = 1e-12 * (1.0 + level.abs()) + 8.0 * slopes.rounding(q);
    if confirm(slopes, q, g, level, slack, arena)? { Ok(level) } else { Err(Stop::GaveUp) }
}

struct Brackets<'a> {
    slopes: &'a mut dyn Slopes,
    g: &'a mut [f64],
    /// Each token's mass at the latest level lies between these.
    lower: &'a mut [f32],
    upper: &'a mut [f32],
    tried: &'a mut [f32],
}

impl Brackets<'_> {
    /// Narrows the masses at `level` from `least` and `most`, until each is well within its [`leeway`]. With
    /// `may_stop`, it stops as soon as their total is surely not 1, and says on which side it lies.
    fn narrow(
        &mut self,
        level: f64,
        least: &[f32],
        most: &[f32],
        may_stop: bool,
    ) -> Result<Ordering, Stop> {
        /// Masses stop short of 1, so a total has to miss it by more than that.
        const MISS: f64 = 1e-6;
        self.lower.copy_from_slice(least);
        self.upper.copy_from_slice(most);
        loop {
            if may_stop && total(self.lower) > 1.0 + MISS {
                return Ok(Ordering::Greater);
            } else if may_stop && total(self.upper) < 1.0 - MISS {
                return Ok(Ordering::Less);
            }
            let mut is_narrow = true;
            for ((tried, &lower), &upper) in
                self.tried.iter_mut().zip(&*self.lower).zip(&*self.upper)
            {
                is_narrow &= upper - lower <= leeway(lower, least.len()) / 4.0;
                // Halfway between the bit patterns is about halfway between the logarithms.
                *tried = f32::from_bits(lower.to_bits().midpoint(upper.to_bits()));
            }
            if is_narrow {
                return Ok(Ordering::Equal);
            }
            self.slopes.evaluate(self.tried, self.g)?;
            for (v, &tried) in self.tried.iter().enumerate() {
                *(if self.g[v] > level { &mut self.lower[v] } else { &mut self.upper[v] }) = tried;
            }
        }
    }
}
