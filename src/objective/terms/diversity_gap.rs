//! The utility that rewards reaching the runners-up: tokens whose logit lies about τ below the best.

use super::super::logits::{Reference, Shifted, Support};
use super::super::term::{ClosedForm, TermType, Utility, read_draws};
use crate::scratch::Arena;
use crate::simd::*;
use crate::text::{self, Entries, Field, Range, Section, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct DiversityGap {
    pub draws: u32,
    pub tau: f64,
    pub normalize: bool,
}

impl DiversityGap {
    pub const fn with_defaults(draws: u32) -> Self {
        Self { draws, tau: 1.0, normalize: true }
    }
}

impl TermType for DiversityGap {
    const NAMES: &'static [&'static str] = &["diversity_gap", "diversity"];
    const KEYS: &'static [&'static str] = &["K", "gap_tau", "normalize"];
    const CLOSED_FORM: Option<ClosedForm> = None;

    fn read(section: &Section, draws: u32) -> text::Result<Self> {
        let defaults = Self::with_defaults(read_draws(section, draws)?);
        Ok(Self {
            tau: section.number_or("gap_tau", defaults.tau, Range::POSITIVE)?,
            normalize: section.read_or("normalize", defaults.normalize, Field::flag)?,
            ..defaults
        })
    }

    fn write(&self) -> Entries {
        vec![
            ("K", Value::Number(self.draws.into())),
            ("gap_tau", Value::Number(self.tau)),
            ("normalize", Value::Bool(self.normalize)),
        ]
    }
}

impl Utility for DiversityGap {
    fn draws(&self) -> u32 {
        self.draws
    }

    fn reads_reference(&self) -> bool {
        false
    }

    fn weight_bound(&self) -> f64 {
        if self.normalize { 1.0 } else { self.tau }
    }

    fn singles_out(&self) -> Option<usize> {
        None
    }

    fn weight_of_best(&self, _: usize) -> Option<f64> {
        None
    }

    #[simd]
    fn add_weights<S: Simd, V: Real<S>>(
        &self,
        simd: S,
        support: Support<'_, '_>,
        _: &Reference<'_, V>,
        factor: f64,
        sums: &mut [V::Array],
        _: Arena<'_>,
    ) {
        let shifted: Shifted<'_, V> = Shifted::new(simd, support.tokens);
        let Some(weights) = DiversityWeights::new(simd, &shifted, *self) else { return };
        let shifted: Shifted<'_, V> = Shifted::new(simd, support.entries);
        let (divisor, factor) = (V::of(simd, weights.divisor), V::of(simd, factor * weights.scale));
        for (index, sum) in sums.iter_mut().enumerate() {
            let weight = weights.unscaled(shifted.at(simd, index).0) / divisor;
            weight.mul_add(factor, V::load_array_ref(simd, sum)).store_array(sum);
        }
    }
}

/// w = Δ·e^(−Δ/τ) with Δ = −x, as [`Self::unscaled`] × `scale` / `divisor`. The exponent is taken
/// from the nearest Δ above 0, so that weights which are all tiny still normalise accurately.
struct DiversityWeights {
    /// The largest x below 0.
    nearest: f64,
    scale: f64,
    divisor: f64,
    decay: f64,
}

impl DiversityWeights {
    /// `None` if every weight is 0 in f64.
    #[inline(always)]
    fn new<S: Simd, V: Real<S>>(
        simd: S,
        shifted: &Shifted<'_, V>,
        DiversityGap { tau, normalize, .. }: DiversityGap,
    ) -> Option<Self> {
        let mut nearest = V::of(simd, V::LOWEST);
        for index in 0..shifted.vectors {
            let (x, _) = shifted.at(simd, index);
            nearest = x.simd_lt(V::of(simd, 0.0)).select(nearest.max(x), nearest);
        }
        let nearest = nearest.greatest();
        let scale = libm::exp(nearest / tau);
        if nearest == V::LOWEST || nearest * scale == 0.0 {
            return None;
        }
        let mut weights = Self { nearest, scale, divisor: 1.0, decay: tau.recip() };
        let mut total = f64x8::splat(simd, 0.0);
        for index in 0..shifted.vectors {
            total = weights.unscaled(shifted.at(simd, index).0).add_to(total);
        }
        if normalize {
            (weights.scale, weights.divisor) = (1.0, total.reduce_sum());
        }
        Some(weights)
    }

    #[inline(always)]
    fn unscaled<S: Simd, V: Real<S>>(&self, x: V) -> V {
        let simd = x.token();
        -x * ((x - V::of(simd, self.nearest)).min(V::of(simd, 0.0)) * V::of(simd, self.decay)).exp()
    }
}
