//! Adds up softmax weights in ten instructions a vector. That pass is most of what a log-probability costs.
//!
//! A sum needs its terms only up to a common factor. So the best logit is not subtracted, the polynomial
//! has no leading coefficient, and a masked entry is merely made too light to count. With a logit scaled to
//! n + f eighths of a doubling, for an integer n and |f| ≤ ½, a term is
//!
//! ```text
//! 2^⌊n/8⌋  ·  2^((n mod 8)/8)  ·  2^(f/8)
//! ```
//!
//! The first factor is a float's exponent, the second comes from a table, and the third is a cubic.

use super::blocks::{BLOCK_VECTORS, Block};
use crate::simd::*;

/// With u = f + `SHIFT`, u³ + `LINEAR`·u + `CONSTANT` is a multiple of 2^(f/8), to within 1.3e-7. The shift
/// cancels the square's coefficient, and costs nothing because it is an integer.
const SHIFT: f32 = 12.0;
const LINEAR: f32 = 398.847_78;
const CONSTANT: f32 = 3_075.020_8;

/// Adding this rounds to an integer, and leaves that in the low bits.
const ROUNDER: f32 = (3 << 22) as f32;

/// Shifting n left by this many bits puts ⌊n/8⌋ in a float's exponent field.
const TO_EXPONENT: u32 = 20;

/// The mantissa of each 2^(j/8). The shift of n leaves j = n mod 8 in the mantissa's top bits, so that is
/// subtracted here.
const EIGHTHS: Table = {
    let mut table =
        [0, 0x0b_95c2, 0x18_37f0, 0x25_fed7, 0x35_04f3, 0x45_672a, 0x57_44fd, 0x6a_c0c7u32];
    let mut eighth = 0;
    while eighth < table.len() {
        table[eighth] = table[eighth].wrapping_sub((eighth as u32) << TO_EXPONENT);
        eighth += 1;
    }
    table
};

/// The best entry's biased exponent, which leaves room above for a block's sum.
const BEST_EXPONENT: f32 = 200.0;

/// An entry further below the best than this many doublings is raised to here. It is then a normal number,
/// and no sum that has a real weight in it can notice.
const DEEPEST: f32 = 190.0;

#[derive(Clone, Copy)]
pub(super) struct Adder {
    floor: f32,
    /// Eighths of a doubling for each unit of logit.
    scale: f32,
    offset: f32,
}

impl Adder {
    /// For weights 2^(`scale`·logit), with no logit above `max`. `None` if scaling a logit, before the best is subtracted, would round.
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, max: f32, scale: f32) -> Option<Self> {
        let (floor, scale) = (max - DEEPEST / scale, 8.0 * scale);
        let is_in_range = (max * scale).abs() < 1e6 && (1e-20..1e20).contains(&scale);
        let doublings = (max * scale / 8.0 + ROUNDER) - ROUNDER;
        let offset = 8.0 * (BEST_EXPONENT - doublings) + ROUNDER;
        (is_in_range && has_fused_multiply_add(simd)).then_some(Self { floor, scale, offset })
    }

    /// Adds each logit's term to `sums`: those of even vectors to the first, and those of odd ones to the
    /// second. A term takes some 30 cycles from start to end, so `N` go through each stage together.
    #[inline(always)]
    pub fn add<S: Simd, const N: usize>(&self, logits: &[Lanes; N], sums: &mut [f32x16<S>; 2]) {
        let simd = sums[0].token();
        let [mut rounded, mut terms] = [[sums[0]; N]; 2];
        for at in 0..N {
            terms[at] = splat(simd, self.floor).max(load(simd, &logits[at]));
            rounded[at] = terms[at].mul_add(self.scale, self.offset);
        }
        for at in 0..N {
            terms[at] = terms[at].mul_sub(self.scale, rounded[at] - (self.offset + SHIFT));
        }
        for u in &mut terms {
            *u = u.mul_add(*u, LINEAR).mul_add(*u, CONSTANT);
        }
        for at in 0..N {
            let n = rounded[at].to_bits();
            let power = f32x16::from_bits((n << TO_EXPONENT) + look_up(&EIGHTHS, n));
            sums[at % 2] = terms[at].mul_add(power, sums[at % 2]);
        }
    }

    /// Each lane's sum over a block.
    #[inline(always)]
    pub fn of_block<S: Simd>(&self, simd: S, block: &Block) -> f32x16<S> {
        let mut sums = [splat(simd, 0.0); 2];
        if S::f32s::LEN == LANES {
            for run in block.as_chunks::<4>().0 {
                self.add(run, &mut sums);
            }
        } else {
            for run in block.as_chunks::<2>().0 {
                self.add(run, &mut sums);
            }
        }
        sums[0] + sums[1]
    }

    /// Gives the bits of [`Self::of_block`], but skips vectors that have no weight. `hits` has a bit set for
    /// each that has some.
    #[inline(always)]
    pub fn of_vectors<S: Simd>(&self, simd: S, block: &Block, hits: u64) -> f32x16<S> {
        debug_assert!(hits < 1 << BLOCK_VECTORS);
        let mut sums = [splat(simd, 0.0); 2];
        for even in SetBits((hits | hits >> 1) & 0x5555) {
            self.add::<S, 2>(&block.as_chunks().0[even % BLOCK_VECTORS / 2], &mut sums);
        }
        sums[0] + sums[1]
    }

    /// The term for one logit.
    #[inline(always)]
    pub fn of<S: Simd>(&self, simd: S, logit: f32) -> f32 {
        let mut sums = [splat(simd, 0.0); 2];
        self.add(&[[logit; LANES]], &mut sums);
        sums[0][0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[simd]
    fn check<S: Simd>(simd: S, max: f32, scale: f32) {
        let Some(adder) = Adder::new(simd, max, scale) else {
            return assert!(!has_fused_multiply_add(simd));
        };
        let term = |logit| f64::from(adder.of(simd, logit));
        for step in 0..4000 {
            let logit = max - 0.0193 * step as f32 / scale;
            let expected = ((f64::from(logit) - f64::from(max)) * f64::from(scale)).exp2();
            let error = term(logit) / term(max) / expected - 1.0;
            assert!(error.abs() < 6e-7, "{error:e} at {logit} below {max}, times {scale}");
        }
        for masked in [-1e30, f32::MIN, f32::NEG_INFINITY] {
            assert!((0.0..1e-55).contains(&(term(masked) / term(max))));
        }
    }

    #[test]
    fn a_term_is_a_multiple_of_its_weight_at_every_level() {
        for level in Level::available() {
            for (max, scale) in [(0.0, 1.0), (17.3, 1.44), (-8e4, 1.5), (8e4, 1.5), (3e-9, 1e9)] {
                dispatch!(level, simd => check(simd, max, scale));
            }
        }
    }
}
