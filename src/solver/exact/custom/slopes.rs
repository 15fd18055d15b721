//! The whole objective's gradient at any masses, with a limit on how often it is taken.

use crate::error::Fault;
use crate::objective::{
    CustomGradient, GRADIENT_FOOTPRINT, Gains, Gradient, LEAST_MASS, Objective, Support,
};
use crate::row::Compact;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// The most gradients that one row may take. A sum over tokens usually takes 5 to 30, and another term 20 to
/// 200.
pub(crate) const MOST_GRADIENTS: u32 = 2000;

pub(super) const FOOTPRINT: Footprint =
    GRADIENT_FOOTPRINT.then(CustomGradient::FOOTPRINT).then(Footprint::arrays::<f32>(1));

/// Why a search ended without the optimum.
pub(super) enum Stop {
    GaveUp,
    Failed(Fault),
}

/// The searches take this as a trait object, so that they are compiled once and not for each SIMD level.
pub(super) trait Slopes {
    /// Writes each token's gradient, divided by λ, at the masses `q`.
    fn evaluate(&mut self, q: &[f32], g: &mut [f64]) -> Result<(), Stop>;

    /// As [`Self::evaluate`], but not counted against [`MOST_GRADIENTS`].
    fn measure(&mut self, q: &[f32], g: &mut [f64]) -> Result<(), Fault>;

    /// The reference distribution, as the custom terms see it.
    fn p(&self) -> &[f32];

    /// See [`CustomGradient::check_reference`].
    fn check_reference(&mut self, q: &[f32]) -> Result<(), Fault>;

    /// How far f32 may have moved the latest gradient of a token that has mass under `q`.
    fn rounding(&self, q: &[f32]) -> f64;
}

pub(super) struct Measured<'a, S: Simd> {
    simd: S,
    gradient: Gradient<'a, S, f64x8<S>>,
    custom: CustomGradient<'a>,
    /// The latest masses, in whole vectors.
    padded: &'a mut [f32],
    pub taken: u32,
}

impl<'a, S: Simd> Measured<'a, S> {
    #[simd]
    pub fn new(
        simd: S,
        objective: &Objective<'a>,
        support: &Compact<'a>,
        arena: &mut Arena<'a>,
    ) -> Self {
        let gradient =
            Gradient::new(simd, objective, Gains::exact(objective), Support::whole(support), arena);
        let custom = CustomGradient::new(simd, objective, support, &gradient, arena)
            .expect("this solver is for custom terms");
        let padded = arena.take(gradient.shifted.vectors * f64x8::<S>::LEN);
        padded.fill(1.0);
        Self { simd, gradient, custom, padded, taken: 0 }
    }

    #[simd]
    fn add_the_rest(&self, simd: S, g: &mut [f64]) {
        let gradient = &self.gradient;
        let reads_ln_q = gradient.log_gain.is_some() || gradient.curve_bounds.barrier > 0.0;
        for (index, out) in g.chunks_mut(8).enumerate() {
            let (x, q) =
                (gradient.shifted.at(simd, index).0, f64x8::load_f32(simd, self.padded, index));
            let terms =
                gradient.of_terms(simd, index, x, if reads_ln_q { q.ln() } else { q }, q).value;
            let terms = terms - f64x8::load_f32(simd, self.custom.mixed, index);
            let mut whole = [0.0; 8];
            gradient.linear(simd, index, x, terms).store_array(&mut whole);
            match <&mut [f64; 8]>::try_from(&mut *out) {
                Ok(out) => *out = whole,
                Err(_) => out.copy_from_slice(&whole[..out.len()]),
            }
        }
    }
}

impl<S: Simd> Slopes for Measured<'_, S> {
    fn evaluate(&mut self, q: &[f32], g: &mut [f64]) -> Result<(), Stop> {
        if self.taken == MOST_GRADIENTS {
            return Err(Stop::GaveUp);
        }
        self.taken += 1;
        self.measure(q, g).map_err(Stop::Failed)
    }

    #[inline(never)]
    fn measure(&mut self, q: &[f32], g: &mut [f64]) -> Result<(), Fault> {
        debug_assert_eq!(q.len(), g.len());
        self.custom.evaluate(q)?;
        self.padded[..q.len()].copy_from_slice(q);
        self.add_the_rest(self.simd, g);
        Ok(())
    }

    fn p(&self) -> &[f32] {
        self.custom.p()
    }

    fn check_reference(&mut self, q: &[f32]) -> Result<(), Fault> {
        self.custom.check_reference(q)
    }

    fn rounding(&self, q: &[f32]) -> f64 {
        let held = q.iter().zip(&*self.custom.mixed).filter(|(q, _)| **q > LEAST_MASS);
        f64::from(f32::EPSILON) * held.map(|(q, slope)| f64::from(q * slope.abs())).sum::<f64>()
    }
}
