//! The distribution metrics. Their settings are fixed, so that any two decoders can be compared.

use std::f64::consts::LN_2;

use super::Distribution;
use crate::config::CoverageWeights;
use crate::objective::{Gaps, Reference, Utility, Weighting};
use crate::outcome::Metrics;
use crate::row::{LOWEST_LOGIT, List};
use crate::scratch::Arena;
use crate::simd::*;
use crate::support::Compact;

const DRAWS: u32 = 16;
const WEIGHTINGS: [Weighting; 2] = [
    Weighting::Best { top_m: 8, mode: CoverageWeights::TopMUniform },
    Weighting::Gap { tau: 1.0, normalize: true },
];

impl Distribution<'_, '_> {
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
            self.scores.name(&mut list);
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
}

impl Metrics {
    #[simd]
    pub(crate) fn measure<S: Simd>(
        simd: S,
        support: &Compact<'_>,
        ln_q: &[f32],
        base_temperature: f64,
        mut arena: Arena<'_>,
    ) -> Self {
        let gaps: Gaps<'_, f64x8<S>> = Gaps::new(simd, support);
        let reference = Reference::new(simd, &gaps, base_temperature);
        let mut weights: [&mut [[f64; 8]]; 2] =
            [arena.take(gaps.vectors), arena.take(gaps.vectors)];
        for (weights, weighting) in weights.iter_mut().zip(WEIGHTINGS) {
            bytemuck::fill_zeroes(weights);
            let utility = Utility { alpha: 1.0, draws: DRAWS, weighting };
            utility.add_weights(simd, support, &reference, 1.0, weights, arena.scope());
        }

        let zero = f64x8::splat(simd, 0.0);
        let [mut kl, mut js, mut entropy, mut covered, mut top_m, mut diversity] = [zero; 6];
        for (index, (&top_m_weight, &gap_weight)) in weights[0].iter().zip(&*weights[1]).enumerate()
        {
            let (x, is_token) = gaps.at(simd, index);
            let ln_q = f64x8::load_f32(simd, ln_q, index).max(f64::from(LOWEST_LOGIT));
            let ln_p = reference.ln_p(x);
            let (q, p) = (ln_q.exp(), is_token.select(ln_p.exp(), zero));
            let ratio = ln_q - ln_p;
            // ln(2q / (q + p)) and its twin for p, without overflow.
            let shared = -(-ratio.abs()).exp().ln_1p() + LN_2;
            js += q * (shared + ratio.min(zero)) + p * (shared - ratio.max(zero));
            kl = q.mul_add(ratio, kl);
            entropy -= q * ln_q;
            let drawn = -(-q + 1.0).powi(DRAWS) + 1.0;
            covered += drawn;
            top_m = drawn.mul_add(top_m_weight, top_m);
            diversity = drawn.mul_add(gap_weight, diversity);
        }
        let entropy = entropy.reduce_sum().max(0.0);
        Self {
            kl_q_p: kl.reduce_sum().max(0.0) as f32,
            js_q_p: (js.reduce_sum().max(0.0) / 2.0) as f32,
            entropy: entropy as f32,
            unique_token_coverage: (covered.reduce_sum() / f64::from(DRAWS)) as f32,
            topm_coverage: top_m.reduce_sum() as f32,
            diversity_gap: diversity.reduce_sum() as f32,
            effective_choices: entropy.exp() as f32,
            support_size: support.ids.len(),
        }
    }
}
