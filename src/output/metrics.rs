//! The distribution metrics. Their settings are fixed, so that any two decoders can be compared.
//!
//! They are sums over the support, all taken in one pass that reads the logits where they lie. Each term
//! is written so that nothing large cancels, which is what lets it run in f32.

use std::f32::consts::LOG2_E;

use super::distribution::{Distribution, LOWEST_TEMPERATURE, ToLogProb};
use crate::objective::{Coverage, Utility};
use crate::outcome::Metrics;
use crate::row::{BlockBuffer, LOWEST_LOGIT, List, Scanned, Tokens, Weigher};
use crate::scratch::{Arena, Footprint};
use crate::select::{TOP_K_FOOTPRINT, top_k};
use crate::simd::*;

const DRAWS: u32 = 16;
const COVERAGE: Coverage = Coverage::with_defaults(DRAWS);

/// How far below the top a mass is counted, in nats. The largest vocabulary has under 1e-14 beyond it.
const DEPTH: f64 = 50.0;

/// With the runner-up no further down than this, [`DEPTH`] also reaches every weight of the diversity gap.
const CLOSE_RUNNER_UP: f32 = 10.0;

/// This leaves out the support's own list, which the caller counts.
pub(crate) const METRICS_FOOTPRINT: Footprint = (Distribution::LOG_PROBS_FOOTPRINT)
    .then(Scanned::FOOTPRINT)
    .then(Scanned::FOOTPRINT)
    .then(List::FOOTPRINT.then(TOP_K_FOOTPRINT))
    .scoped();

impl Metrics {
    /// `q` has all its mass on `support`, which may be left compact. p is the softmax of its logits, or of
    /// `second`, which has an entry at each position of a support that is compact already.
    pub(crate) fn measure<'r, 'a: 'r, S: Simd>(
        simd: S,
        support: &mut Tokens<'r, 'a>,
        q: &Distribution<'_, '_>,
        second: Option<&[f32]>,
        base_temperature: f64,
        arena: &mut Arena<'a>,
    ) -> Self {
        let ToLogProb { max, gain, ln_total } = q.to_log_prob;
        let scores = q.scores.values();
        let own = Softmax::new(max, gain, ln_total);
        if let (Tokens::Whole(row), Tokens::Whole(_)) = (&*support, q.scores) {
            return Self::of_aligned(simd, row, scores, own, row, base_temperature, arena.scope());
        }
        let (support, mut arena) = (support.compact(simd, arena), arena.scope());
        let (scores, q) = match q.scores {
            Tokens::Kept(kept) if kept.ids.len() == support.ids.len() => (*scores, own),
            _ => {
                let ln_q = q.log_probs_on(simd, &support, &mut arena);
                let ln_q = Scanned::of_own(simd, ln_q, &mut arena);
                (ln_q, Softmax::new(0.0, 1.0, 0.0))
            }
        };
        let base = second.map_or(support.scanned, |row| Scanned::of_own(simd, row, &mut arena));
        Self::of_aligned(simd, &support.scanned, &scores, q, &base, base_temperature, arena)
    }

    /// `q` is over `scores`, and p over `base`. Each has an entry at each position of `logits`.
    #[simd]
    fn of_aligned<S: Simd>(
        simd: S,
        logits: &Scanned<'_>,
        scores: &Scanned<'_>,
        q: Softmax,
        base: &Scanned<'_>,
        base_temperature: f64,
        mut arena: Arena<'_>,
    ) -> Self {
        let base_temperature = base_temperature.max(LOWEST_TEMPERATURE);
        let base_gain = base_temperature.recip() as f32;
        // p stays `None` if it equals q, as in plain sampling at the base temperature. The divergences are then
        // 0.
        let mut p = None;
        if !std::ptr::eq(base.peaks, scores.peaks) || q.gain != base_gain {
            let total = Weigher::new(base, base_temperature).total(simd, base);
            p = Some(Softmax::new(base.max, base_gain, libm::log(total) as f32));
        }
        // The diversity gap's weights are Δ·e^−Δ, normalised, so any multiple of e^−Δ will do. p is such a
        // multiple at a base temperature of 1, unless the runner-up is too far down. Otherwise `decay` gives
        // one, relative to the runner-up.
        let (support_size, runner_up) = count_and_runner_up(simd, logits);
        let p_is_one = base_gain == 1.0 && std::ptr::eq(base.peaks, logits.peaks);
        let decay = (!p_is_one || logits.max - runner_up > CLOSE_RUNNER_UP)
            .then(|| Softmax::new(runner_up, 1.0, 0.0));

        let zero = splat(simd, 0.0);
        let (logit_buffer, score_buffer) = (&mut BlockBuffer::new(), &mut BlockBuffer::new());
        let [mut qs, mut ln_qs, mut others] = [(); 3].map(|()| BlockBuffer::new());
        let mut sums = [f64x8::splat(simd, 0.0); 6];
        for index in logits.blocks_reaching(splat(simd, LOWEST_LOGIT)) {
            // Several short loops, since one long one would not fit in AVX2's registers.
            let [mut kl, mut js, mut entropy, mut covered, mut gap_weight, mut diversity] =
                [zero; 6];
            let block = scores.row.block(simd, index, score_buffer);
            for (at, scores) in block.iter().enumerate() {
                let (q, ln_q) = q.mass_and_log(load(simd, scores));
                entropy = q.mul_add(-ln_q, entropy);
                q.store_array(&mut qs.0[at]);
                ln_q.store_array(&mut ln_qs.0[at]);
            }
            let block = logits.row.block(simd, index, logit_buffer);
            if let Some(p) = p {
                let is_own = std::ptr::eq(base.peaks, logits.peaks);
                let block = if is_own { block } else { base.row.block(simd, index, score_buffer) };
                for (at, logits) in block.iter().enumerate() {
                    let (p, ln_p) = p.mass_and_log(load(simd, logits));
                    p.store_array(&mut others.0[at]);
                    (load(simd, &ln_qs.0[at]) - ln_p).store_array(&mut ln_qs.0[at]);
                }
                for ((q, p), ln_ratio) in qs.0.iter().zip(&others.0).zip(&ln_qs.0) {
                    kl = load(simd, q).mul_add(load(simd, ln_ratio), kl);
                    js += twice_js(load(simd, q), load(simd, p), load(simd, ln_ratio));
                }
            }
            if let Some(decay) = decay {
                for (logits, slot) in block.iter().zip(&mut others.0) {
                    decay.mass_and_log(load(simd, logits).min(runner_up)).0.store_array(slot);
                }
            }
            let decays = if p.is_none() && decay.is_none() { &qs } else { &others };
            for ((z, q), decay) in block.iter().zip(&qs.0).zip(&decays.0) {
                let gap = (splat(simd, logits.max) - load(simd, z)).min(f32::MAX);
                let (drawn, weight) = (chance_of_a_draw(load(simd, q)), gap * load(simd, decay));
                covered += drawn;
                gap_weight += weight;
                diversity = drawn.mul_add(weight, diversity);
            }
            let terms = [kl, js, entropy, covered, gap_weight, diversity];
            for (sum, terms) in sums.iter_mut().zip(terms) {
                *sum = terms.add_to(*sum);
            }
        }
        let mut totals = [0.0; 6];
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = sum.reduce_sum().max(0.0);
        }
        let [kl, js, entropy, covered, gap_weight, diversity] = totals;

        let mut best = List::new(logits.capacity(), &mut arena);
        top_k(simd, logits, COVERAGE.top_m, &mut best, arena);
        let mut best_scores = [f32::NEG_INFINITY; LANES];
        for (score, &position) in best_scores.iter_mut().zip(&best.positions[..best.len]) {
            *score = scores.row.get(simd, position as usize);
        }
        let best_drawn = chance_of_a_draw(q.mass_and_log(load(simd, &best_scores)).0).reduce_sum();
        let best_weight = COVERAGE.weight_of_best(best.len).expect("the default mode has one");

        // By their definition, the weights are all 0 once they underflow in f64.
        let has_gap = gap_weight > 0.0 && libm::exp(f64::from(runner_up - logits.max)) > 0.0;
        Self {
            kl_q_p: kl as f32,
            js_q_p: (js / 2.0) as f32,
            entropy: entropy as f32,
            unique_token_coverage: (covered / f64::from(DRAWS)) as f32,
            topm_coverage: (best_weight * f64::from(best_drawn)) as f32,
            diversity_gap: if has_gap { (diversity / gap_weight) as f32 } else { 0.0 },
            effective_choices: libm::exp(entropy) as f32,
            support_size,
        }
    }
}

/// A score's mass is e^((score − `top`)·`gain` − `ln_total`).
#[derive(Clone, Copy)]
struct Softmax {
    top: f32,
    gain: f32,
    ln_total: f32,
    /// Scores below this have no mass.
    floor: f32,
}

impl Softmax {
    fn new(top: f32, gain: f32, ln_total: f32) -> Self {
        let exact_floor = f64::from(top) - DEPTH / f64::from(gain);
        let floor = exact_floor as f32;
        let floor = if f64::from(floor) < exact_floor { floor.next_up() } else { floor };
        // A gain of 0 would turn a masked score into NaN.
        Self { top, gain: gain.max(f32::MIN_POSITIVE), ln_total, floor: floor.max(LOWEST_LOGIT) }
    }

    /// Each score's mass and its logarithm. The logarithms stay finite, and so do their differences.
    #[inline(always)]
    fn mass_and_log<S: Simd>(self, scores: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
        let simd = scores.token();
        let ln_mass = (scores - self.top).mul_sub(self.gain, self.ln_total).max(f32::MIN / 2.0);
        let mass = exp2_from_parts(ln_mass, splat(simd, LOG2_E));
        (scores.simd_ge(self.floor).select(mass, splat(simd, 0.0)), ln_mass)
    }
}

/// The number of unmasked logits, and the largest below the maximum, which is masked if there is none.
#[inline(always)]
fn count_and_runner_up<S: Simd>(simd: S, logits: &Scanned<'_>) -> (usize, f32) {
    let buffer = &mut BlockBuffer::new();
    let (mut tokens, mut runner_up) = (0, splat(simd, 2.0 * LOWEST_LOGIT));
    for index in logits.blocks_reaching(splat(simd, LOWEST_LOGIT)) {
        let (block, peaks) =
            (logits.row.block(simd, index, buffer), load(simd, &logits.peaks[index]));
        for lanes in block {
            tokens += count(load(simd, lanes).simd_ge(LOWEST_LOGIT));
        }
        if peaks.simd_lt(logits.max).all_true() {
            runner_up = runner_up.max(peaks);
            continue;
        }
        for lanes in block {
            let z = load(simd, lanes);
            runner_up = z.simd_lt(logits.max).select(runner_up.max(z), runner_up);
        }
    }
    (tokens, runner_up.reduce_max())
}

/// 1 − (1 − q)^K. Doubling the draws turns c into c·(2 − c), which keeps the digits of a tiny q.
#[inline(always)]
fn chance_of_a_draw<S: Simd>(q: f32x16<S>) -> f32x16<S> {
    const { assert!(DRAWS.is_power_of_two()) };
    let mut chance = q;
    for _ in 0..DRAWS.ilog2() {
        chance *= splat(q.token(), 2.0) - chance;
    }
    chance
}

/// q·ln(2q / (q + p)) + p·ln(2p / (q + p)), given ln(q/p).
///
/// That is (q + p)·ln(2·larger / (q + p)) − smaller·|ln(q/p)|, and the logarithm there is 2·atanh of
/// a number from 0 to 1/3.
#[inline(always)]
fn twice_js<S: Simd>(q: f32x16<S>, p: f32x16<S>, ln_ratio: f32x16<S>) -> f32x16<S> {
    const TERMS: u8 = 6;
    let (larger, smaller) = (q.max(p), q.min(p));
    let t = (larger - smaller) / larger.mul_add(3.0, smaller).max(f32::MIN_POSITIVE);
    let mut series = splat(q.token(), 2.0 / f32::from(2 * TERMS - 1));
    for term in (0..TERMS - 1).rev() {
        series = series.mul_add(t * t, 2.0 / f32::from(2 * term + 1));
    }
    ((q + p) * t).mul_sub(series, smaller * ln_ratio.abs())
}
