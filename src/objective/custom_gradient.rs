//! Calls the user's own regularisers.

use super::gradient::Gradient;
use super::mix::Objective;
use super::terms::custom::{Bound, Iterate, Position};
use crate::error::Fault;
use crate::row::Compact;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// The least q that a custom term is shown in the search for an optimum. Its square is still a normal f32, and a
/// whole vocabulary of it has no mass to speak of.
pub(crate) const LEAST_MASS: f32 = 1e-18;

/// The least p that a custom term is shown, and the least q under mirror ascent. So it may divide by both, and
/// take their logarithms.
pub(crate) const LEAST_SHOWN: f32 = f32::MIN_POSITIVE;

/// Evaluates Σ α·∂Ω over the custom terms, on one support.
pub(crate) struct CustomGradient<'a> {
    customs: &'a [Bound],
    position: &'a Position<'a>,
    support: Compact<'a>,
    p: &'a mut [f32],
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
        objective: &Objective<'a>,
        support: &Compact<'a>,
        gradient: &Gradient<'_, S, V>,
        arena: &mut Arena<'a>,
    ) -> Option<Self> {
        let (customs, position) = (&objective.mix.customs, objective.position);
        if customs.is_empty() {
            return None;
        }
        let (len, padded) = (support.ids.len(), gradient.shifted.vectors * V::LEN);
        let p = arena.take(padded);
        for index in 0..gradient.shifted.vectors {
            let ln_p = gradient.reference.ln_p(index, gradient.shifted.at(simd, index).0);
            ln_p.exp().max(V::of(simd, LEAST_SHOWN.into())).store_f32(p, index);
        }
        let (single, mixed) = (arena.take(len), arena.take(padded));
        Some(Self { customs, position, support: *support, p: &mut p[..len], single, mixed })
    }

    pub fn p(&self) -> &[f32] {
        self.p
    }

    /// Calls each custom term at `q`, and leaves their weighted sum in `mixed`. No mass in `q` may be 0.
    pub fn evaluate(&mut self, q: &[f32]) -> Result<(), Fault> {
        let (ids, len) = (self.support.ids, self.support.ids.len());
        let (logits, p, q) = (&self.support.logits[..len], &*self.p, &q[..len]);
        self.mixed.fill(0.0);
        for Bound { name, alpha, regularizer, history: window, .. } in self.customs {
            let Position { row, step, history, prompt_length } = self.position.latest(*window);
            let at = Iterate { ids, logits, p, q, row, step, history, prompt_length };
            self.single.fill(0.0);
            if let Err(reason) = regularizer.gradient(&at, self.single) {
                return Err(Fault::Regularizer { name: name.clone(), reason: reason.to_string() });
            }
            let are_finite = self.single.iter().fold(true, |all, slope| all & slope.is_finite());
            if !are_finite
                && let Some(v) = (0..len).find(|&v| !is_usable(self.single[v], p[v], q[v]))
            {
                return Err(Fault::Gradient { name: name.clone(), token: ids[v] });
            }
            let (alpha, finite) = (*alpha as f32, |slope: f32| slope.clamp(f32::MIN, f32::MAX));
            for (mixed, slope) in self.mixed.iter_mut().zip(&*self.single) {
                *mixed = finite(*mixed + alpha * finite(*slope));
            }
        }
        Ok(())
    }

    /// Refuses the optimum `q` if it rests on values of p that were raised to [`LEAST_SHOWN`]. That takes real mass
    /// on those tokens, and a gradient that moves when their p does.
    pub fn check_reference(&mut self, q: &[f32]) -> Result<(), Fault> {
        const NEGLIGIBLE: f32 = 1e-5;
        let on_raised = |p: &[f32], weight: &dyn Fn(usize) -> f32| {
            (0..q.len())
                .filter(|&v| p[v] <= 2.0 * LEAST_SHOWN && q[v] > LEAST_MASS)
                .map(weight)
                .sum::<f32>()
        };
        if self.p.iter().fold(true, |all, &p| all & (p > LEAST_SHOWN))
            || on_raised(self.p, &|v| q[v]) <= NEGLIGIBLE
        {
            return Ok(());
        }
        self.evaluate(q)?;
        let before = on_raised(self.p, &|v| q[v] * self.mixed[v]);
        self.p.iter_mut().for_each(|p| *p = p.max(2.0 * LEAST_SHOWN));
        self.evaluate(q)?;
        if (on_raised(self.p, &|v| q[v] * self.mixed[v]) - before).abs() > NEGLIGIBLE {
            return Err(Fault::ReferenceTooSmall { name: self.customs[0].name.clone() });
        }
        Ok(())
    }
}

/// A sound formula can overflow where a solver has taken q far from p, or close to 0. That is not the user's
/// doing, so an infinity that pushes q back stands for a very steep gradient.
fn is_usable(slope: f32, p: f32, q: f32) -> bool {
    match slope {
        f32::INFINITY => q > 2.0 * p,
        f32::NEG_INFINITY => q < (p / 2.0).max(1e-12),
        _ => !slope.is_nan(),
    }
}
