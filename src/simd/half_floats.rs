//! Exact widening of 16-bit floats, given as their bits.

use fearless_simd::u16x16;

use super::vectors::*;

#[inline(always)]
fn widen_bits<S: Simd>(simd: S, bits: &[u16; LANES]) -> u32x16<S> {
    let (low, high) = u16x16::load_array_ref(simd, bits).widen();
    low.combine(high)
}

#[inline(always)]
pub(crate) fn widen_bf16<S: Simd>(simd: S, bits: &[u16; LANES]) -> f32x16<S> {
    (widen_bits(simd, bits) << 16).bitcast()
}

#[inline(always)]
pub(crate) fn widen_f16<S: Simd>(simd: S, bits: &[u16; LANES]) -> f32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return load(simd, &x86::widen_f16_avx512(avx512, bits));
    } else if let Some(avx2) = simd.level().as_avx2() {
        return load(simd, &x86::widen_f16_avx2(avx2, bits));
    }
    widen_f16_by_arithmetic(simd, bits)
}

/// Rebiases the exponent. No step has a subnormal operand, so flush-to-zero changes nothing.
#[inline(always)]
fn widen_f16_by_arithmetic<S: Simd>(simd: S, bits: &[u16; LANES]) -> f32x16<S> {
    const REBIAS: u32 = (127 - 15) << 23;
    const SMALLEST_NORMAL: f32 = 1.0 / 16384.0;
    let bits = widen_bits(simd, bits);
    let magnitude = bits & 0x7fff;
    let normal = (magnitude << 13) + REBIAS;
    let not_finite = normal + REBIAS;
    let subnormal = ((normal + (1 << 23)).bitcast::<f32x16<S>>() - SMALLEST_NORMAL).to_bits();
    let unsigned = magnitude.simd_ge(0x7c00).select(not_finite, normal);
    let unsigned = magnitude.simd_lt(0x0400).select(subnormal, unsigned);
    (unsigned | ((bits & 0x8000) << 16)).bitcast()
}

/// The portable layer has no f16, and x86 converts it in one instruction.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m128i, _mm256_cvtph_ps, _mm512_cvtph_ps};

    use bytemuck::cast;

    use crate::simd::vectors::{LANES, Lanes};

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn widen_f16_avx512(_level: Avx512, bits: &[u16; LANES]) -> Lanes {
            cast(_mm512_cvtph_ps(cast(*bits)))
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn widen_f16_avx2(_level: Avx2, bits: &[u16; LANES]) -> Lanes {
            let [low, high]: [__m128i; 2] = cast(*bits);
            cast([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])
        }
    );
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};

    use super::*;
    use crate::simd::{Level, dispatch, simd};

    fn assert_same(found: f32, expected: f32) {
        assert!(found.to_bits() == expected.to_bits() || (found.is_nan() && expected.is_nan()));
    }

    /// One level's results stay in its own function. LLVM can misalign an array that two levels' vectors
    /// are returned into.
    #[simd]
    fn assert_exact<S: Simd>(simd: S, bits: &[u16; LANES]) {
        let (halves, brains) =
            (widen_f16(simd, bits).to_array(), widen_bf16(simd, bits).to_array());
        for lane in 0..LANES {
            assert_same(halves[lane], f16::from_bits(bits[lane]).to_f32());
            assert_same(brains[lane], bf16::from_bits(bits[lane]).to_f32());
        }
    }

    #[test]
    fn every_bit_pattern_widens_exactly_at_every_level() {
        let patterns: Vec<u16> = (0..=u16::MAX).collect();
        for level in Level::available() {
            for bits in patterns.as_chunks::<LANES>().0 {
                dispatch!(level, simd => assert_exact(simd, bits));
            }
        }
    }
}
