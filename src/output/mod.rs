//! Everything that is read off a solved distribution.

mod draw;
mod in_place;
mod metrics;
mod ranking;

pub(crate) use in_place::{Overwrite, ValuesMut};

use crate::row::{LOWEST_LOGIT, Weigher};
use crate::scratch::Arena;
use crate::simd::*;
use crate::support::Tokens;

/// Below this, the factor on the scores would not fit in an f32. Only scores within 1e-36 of the best
/// can tell the difference.
const LOWEST_TEMPERATURE: f64 = 1e-38;

/// The softmax of some scores: a decoder's q, or the raw model's distribution.
#[derive(Clone, Copy)]
pub(crate) struct Distribution<'r, 'a> {
    scores: Tokens<'r, 'a>,
    weigher: Weigher,
    /// The sum of the weights in each block of scores.
    block_masses: &'a [f32],
    total: f64,
    to_log_prob: ToLogProb,
}

impl<'r, 'a: 'r> Distribution<'r, 'a> {
    pub fn new<S: Simd>(
        simd: S,
        scores: Tokens<'r, 'a>,
        temperature: f64,
        arena: &mut Arena<'a>,
    ) -> Self {
        let (values, temperature) = (scores.values(), temperature.max(LOWEST_TEMPERATURE));
        let weigher = Weigher::new(values, temperature);
        let block_masses = arena.take(values.peaks.len());
        weigher.block_masses(simd, values, block_masses);
        let total = draw::sum(block_masses);
        let to_log_prob = ToLogProb {
            max: values.max,
            gain: temperature.recip() as f32,
            ln_total: total.ln() as f32,
        };
        Self { scores, weigher, block_masses, total, to_log_prob }
    }

    /// −inf for a token with no mass.
    pub fn log_prob<S: Simd>(&self, simd: S, id: u32) -> f32 {
        self.to_log_prob.of(self.scores.logit_of(simd, id))
    }

    /// The most likely token.
    pub fn mode<S: Simd>(&self, simd: S) -> u32 {
        self.scores.id_at(self.scores.values().argmax(simd))
    }
}

/// Turns a score into its log-probability, which is finite unless the score is masked. Both forms
/// round alike.
#[derive(Clone, Copy)]
struct ToLogProb {
    max: f32,
    gain: f32,
    ln_total: f32,
}

impl ToLogProb {
    #[inline]
    fn of(&self, score: f32) -> f32 {
        if score < LOWEST_LOGIT {
            return f32::NEG_INFINITY;
        }
        ((score - self.max) * self.gain - self.ln_total).max(f32::MIN)
    }

    #[inline(always)]
    fn of_vector<S: Simd>(&self, scores: f32x16<S>) -> f32x16<S> {
        let log_probs = ((scores - self.max) * self.gain - self.ln_total).max(f32::MIN);
        scores.simd_ge(LOWEST_LOGIT).select(log_probs, splat(scores.token(), f32::NEG_INFINITY))
    }
}
