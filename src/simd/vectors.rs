//! The vector types, and the smallest operations on them.

pub(crate) use fearless_simd::prelude::*;
pub(crate) use fearless_simd::{f32x8, f32x16, f64x8, i32x16, mask32x16, mask64x8, u32x16};

/// Values in one vector.
pub(crate) const LANES: usize = 16;

/// One vector's worth of values in memory.
pub(crate) type Lanes = [f32; LANES];

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, lanes: &Lanes) -> f32x16<S> {
    f32x16::load_array_ref(simd, lanes)
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f32) -> f32x16<S> {
    f32x16::splat(simd, value)
}

/// The whole vectors of `values`.
#[inline(always)]
pub(crate) fn vectors(values: &[f32]) -> &[Lanes] {
    values.as_chunks().0
}

/// Adds f32 lanes to an f64 sum, which a long run of small terms cannot swamp.
#[inline(always)]
pub(crate) fn add_widened<S: Simd>(sum: f64x8<S>, terms: f32x16<S>) -> f64x8<S> {
    let (low, high) = terms.widen();
    sum + (low + high)
}

#[inline(always)]
pub(crate) fn count<S: Simd>(mask: mask32x16<S>) -> usize {
    mask.to_bitmask().count_ones() as usize
}

/// Lane i is set if bit i is. On NEON, testing one splat takes a third of the library's instructions.
#[inline(always)]
pub(crate) fn mask_of<S: Simd>(simd: S, bits: u16) -> mask32x16<S> {
    if cfg!(target_arch = "aarch64") {
        let own_bits = u32x16::from_fn(simd, |lane| 1 << lane);
        !(u32x16::splat(simd, bits.into()) & own_bits).simd_eq(0)
    } else {
        mask32x16::from_bitmask(simd, bits.into())
    }
}

/// The indices of a word's set bits, lowest first.
pub(crate) struct SetBits(pub u64);

impl Iterator for SetBits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let index = self.0.trailing_zeros() as usize;
        self.0 &= self.0 - 1;
        Some(index)
    }
}
