//! The distribution metrics. Their settings are fixed, so that any two decoders can be compared.

use std::f64::consts::LN_2;

use crate::objective::{
    Coverage, DiversityGap, Reference, Shifted, Utility, UtilityKind, WEIGHTS_FOOTPRINT,
};
use crate::outcome::Metrics;
use crate::row::{Compact, LOWEST_LOGIT};
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

const DRAWS: u32 = 16;
const UTILITIES: [UtilityKind; 2] = [
    UtilityKind::Coverage(Coverage::with_defaults(DRAWS)),
    UtilityKind::DiversityGap(DiversityGap::with_defaults(DRAWS)),
];

pub(crate) const METRICS_FOOTPRINT: Footprint =
    Footprint::arrays::<f64>(UTILITIES.len()).then(WEIGHTS_FOOTPRINT).scoped();

impl Metrics {
    #[simd]
    pub(crate) fn measure<S: Simd>(
        simd: S,
        support: &Compact<'_>,
        ln_q: &[f32],
        base_temperature: f64,
        mut arena: Arena<'_>,
    ) -> Self {
        let shifted: Shifted<'_, f64x8<S>> = Shifted::new(simd, support);
        let reference = Reference::new(simd, &shifted, base_temperature);
        let mut weights: [&mut [[f64; 8]]; 2] =
            [arena.take(shifted.vectors), arena.take(shifted.vectors)];
        for (weights, utility) in weights.iter_mut().zip(UTILITIES) {
            bytemuck::fill_zeroes(weights);
            utility.add_weights(simd, support, &reference, 1.0, weights, arena.scope());
        }

        let zero = f64x8::splat(simd, 0.0);
        let [mut kl, mut js, mut entropy, mut covered, mut top_m, mut diversity] = [zero; 6];
        for (index, (&top_m_weight, &diversity_weight)) in
            weights[0].iter().zip(&*weights[1]).enumerate()
        {
            let (x, is_token) = shifted.at(simd, index);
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
            diversity = drawn.mul_add(diversity_weight, diversity);
        }
        let entropy = entropy.reduce_sum().max(0.0);
        Self {
            kl_q_p: kl.reduce_sum().max(0.0) as f32,
            js_q_p: (js.reduce_sum().max(0.0) / 2.0) as f32,
            entropy: entropy as f32,
            unique_token_coverage: (covered.reduce_sum() / f64::from(DRAWS)) as f32,
            topm_coverage: top_m.reduce_sum() as f32,
            diversity_gap: diversity.reduce_sum() as f32,
            effective_choices: libm::exp(entropy) as f32,
            support_size: support.ids.len(),
        }
    }
}
