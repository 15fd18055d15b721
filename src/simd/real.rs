//! `exp` and `ln` on vectors, behind one trait, so that a solver is written once for f32 and f64.

use bytemuck::Pod;
use fearless_simd::f32x8;

use super::level::shared_at_baseline;
use super::vectors::*;

/// A vector of f32 or f64.
pub(crate) trait Real<S: Simd>: SimdFloat<S, Array: Pod> {
    /// The most negative finite value.
    const LOWEST: f64;
    /// 1.5 × 2^mantissa bits: adding it rounds to an integer, and leaves that in the low bits.
    const ROUNDER: f64;
    const MANTISSA_BITS: u32;
    /// Below this, `exp` would be subnormal, and gives 0.
    const EXP_FLOOR: f64;
    /// A minimax fit of (2^f − 1) / f on [−½, ½], highest power first.
    const EXP2_FIT: &[f64];
    /// How many terms of the series for atanh reach this type's working accuracy.
    const ATANH_TERMS: u32;

    /// `value` in every lane, saturated to the finite range.
    fn of(simd: S, value: f64) -> Self;
    /// Vector `index` of `values`.
    fn load_f32(simd: S, values: &[f32], index: usize) -> Self;
    fn store_f32(self, values: &mut [f32], index: usize);
    fn add_to(self, sum: f64x8<S>) -> f64x8<S>;
    fn greatest(self) -> f64;

    /// e^x, for x ≤ 0. Exactly 1 at 0.
    #[inline(always)]
    fn exp(self) -> Self {
        let simd = self.token();
        shared_at_baseline(
            simd,
            #[inline(always)]
            move || {
                let log2_e = Self::of(simd, std::f64::consts::LOG2_E);
                let representable = self.simd_ge(Self::of(simd, Self::EXP_FLOOR));
                representable.select(exp2_from_parts(self, log2_e), Self::of(simd, 0.0))
            },
        )
    }

    /// ln x, for normal x > 0.
    #[inline(always)]
    fn ln(self) -> Self {
        shared_at_baseline(
            self.token(),
            #[inline(always)]
            move || {
                let (exponent, mantissa) = split_exponent(self);
                ln_from_parts(exponent, mantissa - Self::of(self.token(), 1.0))
            },
        )
    }

    /// ln(1 + x), for x > −1, with its relative accuracy kept near 0.
    #[inline(always)]
    fn ln_1p(self) -> Self {
        shared_at_baseline(
            self.token(),
            #[inline(always)]
            move || {
                let (zero, one) = (Self::of(self.token(), 0.0), Self::of(self.token(), 1.0));
                let (exponent, mantissa) = split_exponent(self + one);
                ln_from_parts(exponent, exponent.simd_eq(zero).select(self, mantissa - one))
            },
        )
    }

    #[inline(always)]
    fn powi(self, mut exponent: u32) -> Self {
        let (mut power, mut square) = (Self::of(self.token(), 1.0), self);
        loop {
            if exponent & 1 == 1 {
                power *= square;
            }
            exponent >>= 1;
            if exponent == 0 {
                return power;
            }
            square *= square;
        }
    }
}

/// 2^(x · scale). Lanes whose result would not be a normal number hold garbage.
#[inline(always)]
pub(crate) fn exp2_from_parts<S: Simd, V: Real<S>>(x: V, scale: V) -> V {
    let simd = x.token();
    shared_at_baseline(
        simd,
        #[inline(always)]
        move || {
            let rounder = V::of(simd, V::ROUNDER);
            let rounded = x.mul_add(scale, rounder);
            let fraction = x.mul_sub(scale, rounded - rounder);
            let mut fit = V::of(simd, V::EXP2_FIT[0]);
            for &coefficient in &V::EXP2_FIT[1..] {
                fit = fit.mul_add(fraction, V::of(simd, coefficient));
            }
            let power = fit.mul_add(fraction, V::of(simd, 1.0));
            V::from_bits(power.to_bits() + (rounded.to_bits() << V::MANTISSA_BITS))
        },
    )
}

/// (e, m) with x = 2^e · m and m in [√½, √2).
#[inline(always)]
fn split_exponent<S: Simd, V: Real<S>>(x: V) -> (V, V) {
    let simd = x.token();
    let one = V::of(simd, 1.0).to_bits();
    let to_next_binade = one - V::of(simd, std::f64::consts::FRAC_1_SQRT_2).to_bits();
    let biased = (x.to_bits() + to_next_binade) >> V::MANTISSA_BITS;
    let mantissa = V::from_bits(x.to_bits() + one - (biased << V::MANTISSA_BITS));
    let rounder = V::of(simd, V::ROUNDER);
    let exponent = V::from_bits(rounder.to_bits() + biased - (one >> V::MANTISSA_BITS)) - rounder;
    (exponent, mantissa)
}

/// ln(2^exponent · (1 + f)), by ln(1 + f) = 2·atanh(f / (2 + f)).
#[inline(always)]
fn ln_from_parts<S: Simd, V: Real<S>>(exponent: V, f: V) -> V {
    let simd = f.token();
    let ratio = f / (f + V::of(simd, 2.0));
    let square = ratio * ratio;
    let mut series = V::of(simd, 2.0 / f64::from(2 * V::ATANH_TERMS - 1));
    for term in (0..V::ATANH_TERMS - 1).rev() {
        series = series.mul_add(square, V::of(simd, 2.0 / f64::from(2 * term + 1)));
    }
    exponent.mul_add(V::of(simd, std::f64::consts::LN_2), series * ratio)
}

impl<S: Simd> Real<S> for f32x16<S> {
    const LOWEST: f64 = f32::MIN as f64;
    const ROUNDER: f64 = (3u64 << 22) as f64;
    const MANTISSA_BITS: u32 = 23;
    const EXP_FLOOR: f64 = -86.0;
    // Relative error 9e-8.
    const EXP2_FIT: &[f64] = &[
        0.001_326_472_731_307_149,
        0.009_671_512_991_189_957,
        0.055_507_335_811_853_41,
        0.240_222_424_268_722_53,
        0.693_147_003_650_665_3,
    ];
    const ATANH_TERMS: u32 = 4;

    #[inline(always)]
    fn of(simd: S, value: f64) -> Self {
        Self::splat(simd, (value as f32).clamp(f32::MIN, f32::MAX))
    }

    #[inline(always)]
    fn load_f32(simd: S, values: &[f32], index: usize) -> Self {
        load(simd, &vectors(values)[index])
    }

    #[inline(always)]
    fn store_f32(self, values: &mut [f32], index: usize) {
        self.store_array(&mut values.as_chunks_mut().0[index]);
    }

    #[inline(always)]
    fn add_to(self, sum: f64x8<S>) -> f64x8<S> {
        add_widened(sum, self)
    }

    #[inline(always)]
    fn greatest(self) -> f64 {
        self.reduce_max().into()
    }
}

impl<S: Simd> Real<S> for f64x8<S> {
    const LOWEST: f64 = f64::MIN;
    const ROUNDER: f64 = (3u64 << 51) as f64;
    const MANTISSA_BITS: u32 = 52;
    const EXP_FLOOR: f64 = -707.0;
    // Relative error 2e-14.
    const EXP2_FIT: &[f64] = &[
        1.014_827_077_114_397_6e-7,
        1.325_833_695_121_339_2e-6,
        1.525_299_035_218_166e-5,
        0.000_154_034_408_741_732_24,
        0.001_333_355_762_493_816,
        0.009_618_129_181_182_36,
        0.055_504_108_668_419_37,
        0.240_226_506_957_226_92,
        0.693_147_180_559_885_1,
    ];
    const ATANH_TERMS: u32 = 8;

    #[inline(always)]
    fn of(simd: S, value: f64) -> Self {
        Self::splat(simd, value.clamp(f64::MIN, f64::MAX))
    }

    #[inline(always)]
    fn load_f32(simd: S, values: &[f32], index: usize) -> Self {
        let (low, high) = f32x8::load_array_ref(simd, &values.as_chunks().0[index]).widen();
        low.combine(high)
    }

    #[inline(always)]
    fn store_f32(self, values: &mut [f32], index: usize) {
        let (low, high) = self.split();
        low.narrow(high).store_array(&mut values.as_chunks_mut().0[index]);
    }

    #[inline(always)]
    fn add_to(self, sum: f64x8<S>) -> f64x8<S> {
        sum + self
    }

    #[inline(always)]
    fn greatest(self) -> f64 {
        self.reduce_max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Level, dispatch};

    /// `tolerance` is relative; `exp` also gets the rounding of its argument's scale.
    fn check<S: Simd, V: Real<S>>(simd: S, tolerance: f64) {
        let near = |found: V, expected: f64, slack: f64| {
            let error = (found.greatest() - expected).abs();
            assert!(error <= slack * expected.abs(), "{found:?} is not {expected}");
        };
        for step in 0..2000 {
            let x = V::of(simd, -0.04 * f64::from(step));
            near(x.exp(), x.greatest().exp(), tolerance * (1.0 - x.greatest() / 4.0));
            let y = x.exp();
            near(y.ln(), y.greatest().ln(), tolerance);
            near(y.ln_1p(), y.greatest().ln_1p(), tolerance);
            near(y.powi(step % 2), y.greatest().powi(step as i32 % 2), 0.0);
        }
        assert_eq!(V::of(simd, 0.0).exp().greatest(), 1.0);
        assert_eq!(V::of(simd, -1e30).exp().greatest(), 0.0);
        assert_eq!(V::of(simd, 0.5).powi(21).greatest(), 0.5f64.powi(21));
    }

    #[test]
    fn exp_and_ln_match_the_standard_library_at_every_level() {
        for level in Level::available() {
            dispatch!(level, simd => check::<_, f32x16<_>>(simd, 4e-7));
            dispatch!(level, simd => check::<_, f64x8<_>>(simd, 1e-13));
        }
    }
}
