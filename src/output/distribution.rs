//! A distribution over tokens, and its log-probabilities.

use crate::row::{BLOCK, Compact, LOWEST_LOGIT, List, Scanned, Tokens, Weigher};
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// Below this, the factor on the scores would not fit in an f32. Only scores within 1e-36 of the best
/// can tell the difference.
pub(super) const LOWEST_TEMPERATURE: f64 = 1e-38;

/// The *gain*, which is the factor on the scores: 1 over the temperature.
#[inline]
pub(super) fn gain_at(temperature: f64) -> f32 {
    temperature.max(LOWEST_TEMPERATURE).recip() as f32
}

/// The softmax of some scores: a decoder's q, or the raw model's distribution.
#[derive(Clone, Copy)]
pub(crate) struct Distribution<'r, 'a> {
    pub scores: Tokens<'r, 'a>,
    pub(super) weigher: Weigher,
    /// Each block's sum of weights, and the total of those, all times one unknown factor. Draws go by these.
    pub(super) block_masses: (&'a [f32], f64),
    pub(super) total: f64,
    pub to_log_prob: ToLogProb,
}

impl<'r, 'a: 'r> Distribution<'r, 'a> {
    pub const FOOTPRINT: Footprint = Footprint::arrays::<f32>(1).one_in(BLOCK);
    pub const LOG_PROBS_FOOTPRINT: Footprint =
        Footprint::arrays::<f32>(1).then(List::FOOTPRINT.scoped());

    pub fn new<S: Simd>(
        simd: S,
        scores: Tokens<'r, 'a>,
        temperature: f64,
        arena: &mut Arena<'a>,
    ) -> Self {
        Self::with_masses_in(simd, scores, temperature, arena.take(scores.values().peaks.len()))
    }

    /// The softmax at temperature 1, for its log-probabilities. It cannot be drawn from.
    pub fn only_to_read<S: Simd>(simd: S, scores: Tokens<'r, 'a>) -> Self {
        Self::with_masses_in(simd, scores, 1.0, &mut [])
    }

    fn with_masses_in<S: Simd>(
        simd: S,
        scores: Tokens<'r, 'a>,
        temperature: f64,
        masses: &'a mut [f32],
    ) -> Self {
        let (values, temperature) = (scores.values(), temperature.max(LOWEST_TEMPERATURE));
        let weigher = Weigher::new(values, temperature);
        let (total, sum) = weigher.block_masses(simd, values, masses);
        let to_log_prob = ToLogProb {
            max: scores.values().max,
            gain: gain_at(temperature),
            ln_total: libm::log(total) as f32,
        };
        Self { scores, weigher, block_masses: (masses, sum), total, to_log_prob }
    }

    /// Whether it is the softmax of this very row at temperature 1.
    pub fn is_softmax_of(&self, row: &Scanned<'_>) -> bool {
        let is_whole =
            matches!(self.scores, Tokens::Whole(own) if std::ptr::eq(own.peaks, row.peaks));
        is_whole && self.to_log_prob.gain == 1.0
    }

    /// A distribution from the ln q that a device has normalised. Its log-probabilities stay just as they are.
    pub fn of_log_probs<S: Simd>(simd: S, ln_q: Compact<'a>, arena: &mut Arena<'a>) -> Self {
        let to_log_prob = ToLogProb { max: 0.0, gain: 1.0, ln_total: 0.0 };
        Self { to_log_prob, ..Self::new(simd, Tokens::Kept(ln_q), 1.0, arena) }
    }

    /// Renormalises to a softmax at temperature 1 over a larger set of tokens, whose ln Σ exp is `log_total`.
    /// The result gives log-probabilities, and cannot be drawn from.
    pub fn as_part_of(mut self, log_total: f64) -> Self {
        let ToLogProb { max, ln_total, .. } = &mut self.to_log_prob;
        *ln_total = ln_total.max((log_total - f64::from(*max)) as f32);
        self
    }

    /// The token's log-probability, which is −inf if it has no mass.
    pub fn log_prob<S: Simd>(&self, simd: S, id: u32) -> f32 {
        self.to_log_prob.of(self.scores.logit_of(simd, id))
    }

    /// ln q at each position of `support`, which holds every token with mass. It is padded as the
    /// support's logits are.
    #[simd]
    pub fn log_probs_on<'b, S: Simd>(
        &self,
        simd: S,
        support: &Compact<'_>,
        arena: &mut Arena<'b>,
    ) -> &'b [f32] {
        let ln_q: &mut [f32] = arena.take(support.logits.len());
        ln_q.fill(f32::NEG_INFINITY);
        let values = self.scores.values();
        let mut arena = arena.scope();
        let mut list = List::new(values.capacity(), &mut arena);
        values.collect(simd, f32::NEG_INFINITY, &mut list);
        if list.len == support.ids.len() {
            ln_q[..list.len].copy_from_slice(&list.logits[..list.len]);
        } else {
            self.scores.positions_to_ids(&mut list);
            let mut slots = support.ids.iter().zip(ln_q.iter_mut());
            for (id, &score) in list.positions[..list.len].iter().zip(&*list.logits) {
                *slots.find(|(other, _)| *other == id).expect("q lies on the support").1 = score;
            }
        }
        for lanes in ln_q.as_chunks_mut().0 {
            self.to_log_prob.of_vector(load(simd, lanes)).store_array(lanes);
        }
        ln_q
    }

    /// The most likely token.
    pub fn mode<S: Simd>(&self, simd: S) -> u32 {
        self.scores.id_at(self.scores.values().argmax(simd))
    }
}

/// Turns a score into its log-probability, which is finite unless the score is masked. The scalar and the
/// vector methods give the same bits.
#[derive(Clone, Copy)]
pub(crate) struct ToLogProb {
    pub max: f32,
    pub gain: f32,
    pub ln_total: f32,
}

impl ToLogProb {
    /// Every score whose log-probability reaches `log_prob` is at least this, whatever the rounding.
    pub fn floor_for(&self, log_prob: f64) -> f32 {
        let depth = (-log_prob - f64::from(self.ln_total)).max(0.0) * 1.001 + 0.001;
        ((f64::from(self.max) - depth / f64::from(self.gain)) as f32).next_down()
    }

    #[inline]
    pub fn of(&self, score: f32) -> f32 {
        if score < LOWEST_LOGIT {
            return f32::NEG_INFINITY;
        }
        ((score - self.max) * self.gain - self.ln_total).max(f32::MIN)
    }

    #[inline(always)]
    pub fn of_vector<S: Simd>(&self, scores: f32x16<S>) -> f32x16<S> {
        self.at_least(f32::MIN, scores)
    }

    /// As [`Self::of_vector`], but a finite result is no less than `lowest`.
    #[inline(always)]
    pub fn at_least<S: Simd>(&self, lowest: f32, scores: f32x16<S>) -> f32x16<S> {
        let log_probs = ((scores - self.max) * self.gain - self.ln_total).max(lowest);
        scores.simd_ge(LOWEST_LOGIT).select(log_probs, splat(scores.token(), f32::NEG_INFINITY))
    }
}

#[inline]
pub(super) fn sum(weights: &[f32]) -> f64 {
    weights.iter().map(|&weight| f64::from(weight)).sum()
}
