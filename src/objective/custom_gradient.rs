//! Calls the user's own regularisers.

use super::gradient::Gradient;
use super::terms::custom::{Bound, Iterate};
use crate::error::Fault;
use crate::row::Compact;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// Evaluates Σ α·∂Ω over the custom terms, on one support.
pub(crate) struct CustomGradient<'a> {
    customs: &'a [Bound],
    support: Compact<'a>,
    p: &'a [f32],
    single: &'a mut [f32],
    /// The latest result, padded with zeros to whole vectors.
    pub mixed: &'a mut [f32],
}

impl<'a> CustomGradient<'a> {
    pub const FOOTPRINT: Footprint = Footprint::arrays::<f32>(3);

    /// `None` if there is no custom term.
    #[inline(always)]
    pub fn new<S: Simd, V: Real<S>>(
        simd: S,
        customs: &'a [Bound],
        support: &Compact<'a>,
        gradient: &Gradient<'_, S, V>,
        arena: &mut Arena<'a>,
    ) -> Option<Self> {
        if customs.is_empty() {
            return None;
        }
        let (len, padded) = (support.ids.len(), gradient.shifted.vectors * V::LEN);
        let p = arena.take(padded);
        for index in 0..gradient.shifted.vectors {
            gradient
                .reference
                .ln_p(index, gradient.shifted.at(simd, index).0)
                .exp()
                .store_f32(p, index);
        }
        let (single, mixed) = (arena.take(len), arena.take(padded));
        Some(Self { customs, support: *support, p, single, mixed })
    }

    pub fn evaluate(&mut self, q: &[f32]) -> Result<(), Fault> {
        let (ids, len) = (self.support.ids, self.support.ids.len());
        let at =
            Iterate { ids, logits: &self.support.logits[..len], p: &self.p[..len], q: &q[..len] };
        self.mixed.fill(0.0);
        for Bound { name, alpha, regularizer } in self.customs {
            self.single.fill(0.0);
            if let Err(reason) = regularizer.gradient(&at, self.single) {
                return Err(Fault::Regularizer { name: name.clone(), reason: reason.to_string() });
            }
            if let Some(position) = self.single.iter().position(|slope| !slope.is_finite()) {
                return Err(Fault::Gradient { name: name.clone(), token: ids[position] });
            }
            for (mixed, slope) in self.mixed.iter_mut().zip(&*self.single) {
                *mixed = (*mixed + *alpha as f32 * slope).clamp(f32::MIN, f32::MAX);
            }
        }
        Ok(())
    }
}
