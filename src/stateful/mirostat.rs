//! Mirostat (Basu et al., 2021): a last rule that is steered so that the tokens drawn have a steady
//! surprise. Surprises are in bits. Its state is one number, the `limit` (the paper's μ).

use std::f64::consts::LN_2;

use super::kind::{ActsOn, Facts, StatefulType};
use crate::rules::{Chain, JUDGED, MinKeep, Rule, RuleKind, best_log_weights};
use crate::scratch::{Arena, Footprint};
use crate::select::top_k;
use crate::simd::Simd;
use crate::text::{self, Feature, Range, Section, Value};

const VERSION: Range =
    Range { allowed: "1 or 2, or 0 for off", contains: |x| [0.0, 1.0, 2.0].contains(&x) };
const BOUNDED: Range =
    Range { allowed: "a number from 0 to 1e6", contains: |x| (0.0..=1e6).contains(&x) };

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Mirostat {
    /// Version 1 turns the limit into a top-k. Version 2 drops the tokens that would surprise more.
    version: u8,
    /// The surprise that it aims for.
    tau: f64,
    /// How far each error moves the limit.
    eta: f64,
}

impl Feature for Mirostat {
    const KEY: &'static str = "mirostat";
    const KEYS: &'static [&'static str] = &["version", "tau", "eta"];

    fn read(section: &Section) -> text::Result<Option<Self>> {
        let version = section.number_or("version", 2.0, VERSION)? as u8;
        let (tau, eta) =
            (section.number_or("tau", 5.0, BOUNDED)?, section.number_or("eta", 0.1, BOUNDED)?);
        Ok((version > 0).then_some(Self { version, tau, eta }))
    }

    fn write(&self) -> Vec<Value> {
        [self.version.into(), self.tau, self.eta].map(Value::Number).into()
    }
}

impl StatefulType for Mirostat {
    /// The limit on a token's surprise.
    type State = f64;

    const FACTS: Facts = Facts { acts_on: ActsOn::Support, work: 8 };
    const SAVED_AS: u64 = 1;
    const FOOTPRINT: Footprint = Footprint::NONE;

    fn first_state(&self) -> f64 {
        2.0 * self.tau
    }

    fn next_state(&self, limit: f64, log_prob: f32) -> f64 {
        limit - self.eta * (-f64::from(log_prob) / LN_2 - self.tau)
    }

    fn save(limit: f64) -> [f64; 2] {
        [limit, 0.0]
    }

    fn load([limit, _]: [f64; 2]) -> Option<f64> {
        Some(limit)
    }

    fn cut<'r, 'a: 'r, S: Simd>(
        &self,
        simd: S,
        limit: f64,
        chain: &mut Chain<'r, 'a>,
        temperature: f64,
        vocab: usize,
        arena: &mut Arena<'a>,
    ) {
        if self.version == 2 {
            let rule = Rule { kind: RuleKind::Epsilon, value: libm::exp2(-limit), temperature };
            return chain.apply(simd, &rule, MinKeep(0), arena);
        }
        chain.narrow(simd, arena, &mut |row, kept, mut arena| {
            let room = &mut [0.0; JUDGED];
            let log_weights = best_log_weights(simd, row, temperature, kept, room, arena.scope());
            top_k(simd, row, zipf_count(log_weights, limit, vocab), kept, arena);
        });
    }
}

/// Fits Zipf's law to the best tokens, and gives the k at which top-k would have `limit` as its surprise.
fn zipf_count(log_weights: &[f64], limit: f64, vocab: usize) -> usize {
    let (mut products, mut squares) = (0.0, 0.0);
    for (rank, pair) in (1u32..).zip(log_weights.windows(2)) {
        let rank_step = libm::log1p(f64::from(rank).recip());
        products += rank_step * (pair[0] - pair[1]);
        squares += rank_step * rank_step;
    }
    let (exponent, ln_vocab) = (products / squares, libm::log(vocab as f64));
    let excess = exponent - 1.0;
    let factor =
        if excess == 0.0 { ln_vocab.recip() } else { excess / -libm::expm1(-excess * ln_vocab) };
    // With one token the fit is NaN, which the cast makes 0.
    (libm::exp((libm::log(factor) + limit * LN_2) / exponent) as usize).clamp(1, vocab)
}
