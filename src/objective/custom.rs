//! A user's own regulariser.

use std::sync::Arc;

use super::Gradient;
use crate::error::Fault;
use crate::scratch::Arena;
use crate::simd::*;
use crate::support::Compact;

/// A regulariser Ω, given by its gradient. Mirror ascent subtracts λ·α·Ω from the objective.
///
/// Name it in the config with `{type: custom, name: NAME}`, and pass it to
/// [`Decoder::with_regularizers`](crate::Decoder::with_regularizers). It is called once a step for
/// each row, possibly from several threads at once.
pub trait Regularizer: Send + Sync {
    /// Writes ∂Ω/∂q for each token of the support. `gradient` starts as zeros.
    ///
    /// An error, or a gradient that is not finite, fails the row with
    /// [`ErrorKind::RegularizerFailed`](crate::ErrorKind::RegularizerFailed).
    fn gradient(
        &self,
        at: &Iterate<'_>,
        gradient: &mut [f32],
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>>;
}

/// Where mirror ascent stands. Each slice has an entry for each token of the support.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Iterate<'a> {
    /// The token ids, ascending.
    pub ids: &'a [u32],
    /// The logits, after the bias and the penalties, before any temperature.
    pub logits: &'a [f32],
    /// The reference distribution. A tiny probability may have rounded to 0.
    pub p: &'a [f32],
    /// The current distribution. A tiny probability may have rounded to 0.
    pub q: &'a [f32],
}

pub(crate) struct Custom {
    name: Arc<str>,
    alpha: f64,
    regularizer: Arc<dyn Regularizer>,
}

impl Custom {
    pub fn bind(
        name: &str,
        alpha: f64,
        regularizers: &[(&str, Arc<dyn Regularizer>)],
    ) -> Result<Self, Fault> {
        let mut matches = regularizers.iter().filter(|(given, _)| *given == name);
        match (matches.next(), matches.next()) {
            (Some((_, regularizer)), None) => {
                Ok(Self { name: name.into(), alpha, regularizer: Arc::clone(regularizer) })
            }
            (Some(_), Some(_)) => {
                Err(Fault::Argument("two custom regularisers have the same name"))
            }
            (None, _) => Err(Fault::Config(format!(
                "regularizers: no custom regulariser named {name:?} was given to the decoder"
            ))),
        }
    }
}

/// Evaluates Σ α·∂Ω over the custom terms, on one support.
pub(crate) struct CustomGradient<'a> {
    customs: &'a [Custom],
    support: Compact<'a>,
    p: &'a [f32],
    single: &'a mut [f32],
    /// The latest result, padded with zeros to whole vectors.
    pub mixed: &'a mut [f32],
}

impl<'a> CustomGradient<'a> {
    /// `None` if there is no custom term.
    #[inline(always)]
    pub fn new<S: Simd, V: Real<S>>(
        simd: S,
        customs: &'a [Custom],
        support: &Compact<'a>,
        gradient: &Gradient<'_, S, V>,
        arena: &mut Arena<'a>,
    ) -> Option<Self> {
        if customs.is_empty() {
            return None;
        }
        let (len, padded) = (support.ids.len(), gradient.gaps.vectors * V::LEN);
        let p = arena.take(padded);
        for index in 0..gradient.gaps.vectors {
            gradient.reference.ln_p(gradient.gaps.at(simd, index).0).exp().store_f32(p, index);
        }
        let (single, mixed) = (arena.take(len), arena.take(padded));
        Some(Self { customs, support: *support, p, single, mixed })
    }

    pub fn evaluate(&mut self, q: &[f32]) -> Result<(), Fault> {
        let (ids, len) = (self.support.ids, self.support.ids.len());
        let at =
            Iterate { ids, logits: &self.support.logits[..len], p: &self.p[..len], q: &q[..len] };
        self.mixed.fill(0.0);
        for Custom { name, alpha, regularizer } in self.customs {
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
