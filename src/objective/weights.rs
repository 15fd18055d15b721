//! The utilities −Σ w·(1 − (1 − q)^K), which differ only in their weights w.

use super::gradient::{Gaps, Reference};
use crate::config::CoverageWeights;
use crate::row::List;
use crate::scratch::Arena;
use crate::simd::*;
use crate::support::{Compact, top_k};

#[derive(Clone, Copy)]
pub(crate) struct Utility {
    pub alpha: f64,
    /// K.
    pub draws: u32,
    pub weighting: Weighting,
}

#[derive(Clone, Copy)]
pub(crate) enum Weighting {
    Coverage { top_m: usize, mode: CoverageWeights },
    Gap { tau: f64, normalize: bool },
}

impl Utility {
    /// No token's weight is above this.
    pub fn weight_bound(&self) -> f64 {
        match self.weighting {
            Weighting::Gap { tau, normalize: false } => tau,
            _ => 1.0,
        }
    }

    /// Adds `factor`·w to `sums`.
    #[simd]
    pub fn add_weights<S: Simd, V: Real<S>>(
        &self,
        simd: S,
        support: &Compact<'_>,
        reference: &Reference<V>,
        factor: f64,
        sums: &mut [V::Array],
        mut arena: Arena<'_>,
    ) {
        let gaps: Gaps<'_, V> = Gaps::new(simd, support);
        let (top_m, mode) = match self.weighting {
            Weighting::Coverage { top_m, mode } => (top_m.min(support.ids.len()), mode),
            Weighting::Gap { tau, normalize } => {
                return add_gap_weights(simd, &gaps, tau, normalize, factor, sums);
            }
        };
        let m = top_m as f64;
        let weight = match mode {
            CoverageWeights::TopM => 1.0,
            CoverageWeights::TopML2 => m.sqrt().recip(),
            CoverageWeights::TopMUniform => {
                (m * (1.0 - (1.0 - m.recip()).powi(self.draws.cast_signed()))).recip()
            }
            CoverageWeights::Reference => {
                for (index, sum) in sums.iter_mut().enumerate() {
                    let p = reference.ln_p(gaps.at(simd, index).0).exp();
                    p.mul_add(V::of(simd, factor), V::load_array_ref(simd, sum)).store_array(sum);
                }
                return;
            }
        };
        let mut best = List::new(support.ids.len(), &mut arena);
        top_k(simd, &support.scanned, top_m, &mut best, arena);
        let height = V::of(simd, factor * weight)[0];
        for &position in &best.positions[..best.len] {
            sums[position as usize / V::LEN].as_mut()[position as usize % V::LEN] += height;
        }
    }
}

/// w = Δ·e^(−Δ/τ) with Δ = −x. The exponent is taken from the nearest Δ above 0, so that weights
/// which are all tiny still normalise accurately.
#[inline(always)]
fn add_gap_weights<S: Simd, V: Real<S>>(
    simd: S,
    gaps: &Gaps<'_, V>,
    tau: f64,
    normalize: bool,
    factor: f64,
    sums: &mut [V::Array],
) {
    let zero = V::of(simd, 0.0);
    let mut nearest = V::of(simd, V::LOWEST);
    for index in 0..gaps.vectors {
        let (x, _) = gaps.at(simd, index);
        nearest = x.simd_lt(zero).select(nearest.max(x), nearest);
    }
    let nearest = nearest.greatest();
    let common = (nearest / tau).exp();
    if nearest == V::LOWEST || nearest * common == 0.0 {
        return;
    }
    let (shift, decay) = (V::of(simd, nearest), V::of(simd, tau.recip()));
    let (mut divisor, mut factor) = (1.0, factor);
    if normalize {
        let mut total = f64x8::splat(simd, 0.0);
        for index in 0..gaps.vectors {
            total = gap_weight(gaps.at(simd, index).0, shift, decay).add_to(total);
        }
        divisor = total.reduce_sum();
    } else {
        factor *= common;
    }
    for (index, sum) in sums.iter_mut().enumerate() {
        let weight = gap_weight(gaps.at(simd, index).0, shift, decay) / V::of(simd, divisor);
        weight.mul_add(V::of(simd, factor), V::load_array_ref(simd, sum)).store_array(sum);
    }
}

#[inline(always)]
fn gap_weight<S: Simd, V: Real<S>>(x: V, shift: V, decay: V) -> V {
    -x * ((x - shift).min(V::of(x.token(), 0.0)) * decay).exp()
}
