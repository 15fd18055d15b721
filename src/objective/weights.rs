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
    Reference,
    Best { top_m: usize, mode: CoverageWeights },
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

    /// The weight of each of the `m` best tokens.
    pub fn weight_of_best(&self, mode: CoverageWeights, m: usize) -> f64 {
        let m = m as f64;
        match mode {
            CoverageWeights::TopML2 => m.sqrt().recip(),
            CoverageWeights::TopMUniform => {
                (m * (1.0 - (1.0 - m.recip()).powi(self.draws.cast_signed()))).recip()
            }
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
        match self.weighting {
            Weighting::Reference => {
                for (index, sum) in sums.iter_mut().enumerate() {
                    let p = reference.ln_p(gaps.at(simd, index).0).exp();
                    p.mul_add(V::of(simd, factor), V::load_array_ref(simd, sum)).store_array(sum);
                }
            }
            Weighting::Best { top_m, mode } => {
                let mut best = List::new(support.ids.len(), &mut arena);
                top_k(simd, &support.scanned, top_m, &mut best, arena);
                let height = V::of(simd, factor * self.weight_of_best(mode, best.len))[0];
                for &position in &best.positions[..best.len] {
                    sums[position as usize / V::LEN].as_mut()[position as usize % V::LEN] += height;
                }
            }
            Weighting::Gap { tau, normalize } => {
                let Some(weights) = GapWeights::new(simd, &gaps, tau, normalize) else { return };
                let (divisor, factor) =
                    (V::of(simd, weights.divisor), V::of(simd, factor * weights.scale));
                for (index, sum) in sums.iter_mut().enumerate() {
                    let weight = weights.unscaled(gaps.at(simd, index).0) / divisor;
                    weight.mul_add(factor, V::load_array_ref(simd, sum)).store_array(sum);
                }
            }
        }
    }
}

/// w = Δ·e^(−Δ/τ) with Δ = −x, as [`Self::unscaled`] × `scale` / `divisor`. The exponent is taken
/// from the nearest Δ above 0, so that weights which are all tiny still normalise accurately.
pub(crate) struct GapWeights {
    /// The largest x below 0.
    pub nearest: f64,
    pub scale: f64,
    pub divisor: f64,
    /// The sum of the unscaled weights.
    pub total: f64,
    decay: f64,
}

impl GapWeights {
    /// `None` if every weight is 0 in f64.
    #[inline(always)]
    pub fn new<S: Simd, V: Real<S>>(
        simd: S,
        gaps: &Gaps<'_, V>,
        tau: f64,
        normalize: bool,
    ) -> Option<Self> {
        let mut nearest = V::of(simd, V::LOWEST);
        for index in 0..gaps.vectors {
            let (x, _) = gaps.at(simd, index);
            nearest = x.simd_lt(V::of(simd, 0.0)).select(nearest.max(x), nearest);
        }
        let nearest = nearest.greatest();
        let scale = (nearest / tau).exp();
        if nearest == V::LOWEST || nearest * scale == 0.0 {
            return None;
        }
        let mut weights = Self { nearest, scale, divisor: 1.0, total: 0.0, decay: tau.recip() };
        let mut total = f64x8::splat(simd, 0.0);
        for index in 0..gaps.vectors {
            total = weights.unscaled(gaps.at(simd, index).0).add_to(total);
        }
        weights.total = total.reduce_sum();
        if normalize {
            (weights.scale, weights.divisor) = (1.0, weights.total);
        }
        Some(weights)
    }

    #[inline(always)]
    fn unscaled<S: Simd, V: Real<S>>(&self, x: V) -> V {
        let simd = x.token();
        -x * ((x - V::of(simd, self.nearest)).min(V::of(simd, 0.0)) * V::of(simd, self.decay)).exp()
    }
}
