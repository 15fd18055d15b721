//! The noise of `chooser: gumbel`: an Exp(1) number E for each token, from the seed, the step and its id alone.
//!
//! To spare a hash for each token, the least E of each *family* of 256 neighbouring ids is drawn first. The least
//! of 256 such numbers is M = Exp(1) / 256, it is equally likely to be any of them, and each of the others is
//! M + Exp(1).
//!
//! A seed must give these same numbers in every release. `shaders/common/gumbel.wgsl` makes the same ones.

use std::f32::consts::LN_2;

use super::random::{Stream, uniform_of};
use crate::limits::MAX_VOCAB;

pub(super) const FAMILY: u32 = 256;

/// The stream has a number for each family, and after those one for each token.
const FAMILIES: u32 = MAX_VOCAB as u32 / FAMILY;

/// Every token's E, for one seed and step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise(Stream);

impl Noise {
    #[inline]
    pub fn new(seed: u64, step: u64) -> Self {
        Self(Stream::token_noise(seed).branch(step))
    }

    /// All that a device needs to make the same numbers.
    pub fn state(self) -> u64 {
        self.0.state()
    }

    /// The token's E.
    pub(super) fn of(self, id: u32) -> f64 {
        let shared = self.of_family(id / FAMILY);
        let least = exponential(shared) / f64::from(FAMILY);
        if is_least(shared, id) { least } else { least + exponential(self.of_token(id)) }
    }

    /// A cheap lower bound on the family's least E.
    #[inline(always)]
    pub(super) fn least_below(self, family: u32) -> f32 {
        exponential_below(self.of_family(family)) / FAMILY as f32
    }

    /// A cheap lower bound on the token's E. It has no branch and no logarithm, so a loop over it is
    /// vectorised.
    #[inline(always)]
    pub(super) fn below(self, id: u32) -> f32 {
        let shared = self.of_family(id / FAMILY);
        let own = if is_least(shared, id) { 0 } else { self.of_token(id) };
        exponential_below(shared) / FAMILY as f32 + exponential_below(own)
    }

    #[inline(always)]
    fn of_family(self, family: u32) -> u64 {
        self.0.bits(family.into())
    }

    #[inline(always)]
    fn of_token(self, id: u32) -> u64 {
        self.0.bits(u64::from(FAMILIES) + u64::from(id))
    }
}

/// Whether the token has its family's least E. Of the family's `shared` random bits, the top 53 give that E,
/// and the lowest 8 say which token has it.
#[inline(always)]
fn is_least(shared: u64, id: u32) -> bool {
    shared as u32 % FAMILY == id % FAMILY
}

/// Exp(1), from 53 random bits. It is never 0, which would let a token of any mass win.
fn exponential(bits: u64) -> f64 {
    (-libm::log1p(-uniform_of(bits))).max(f64::EPSILON / 4.0)
}

/// A lower bound on [`exponential`], since −ln(1 − u) ≥ u.
#[inline(always)]
fn exponential_below(bits: u64) -> f32 {
    (bits >> 40) as i32 as f32 / (1 << 24) as f32
}

/// A lower bound on ln x. It is from 0.001 to 0.061 below ln x, and about −88 for 0. A float's bits are a
/// straight line between powers of 2, which lies under the logarithm. The margin covers the rounding of every
/// sum that the bound goes into.
#[inline(always)]
pub(super) fn ln_below(x: f32) -> f32 {
    const MARGIN: f32 = 1e-3;
    x.to_bits().cast_signed() as f32 * (LN_2 / (1 << 23) as f32) - (127.0 * LN_2 + MARGIN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheap_bounds_lie_below_what_they_bound() {
        let noise = Noise::new(1, 2);
        for id in 0..400_000 {
            let (ln_noise, least) = (libm::log(noise.of(id)), noise.least_below(id / FAMILY));
            assert!(least <= noise.below(id), "token {id}");
            assert!(f64::from(ln_below(noise.below(id))) < ln_noise - 5e-4, "token {id}");
        }
    }
}
