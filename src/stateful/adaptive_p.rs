//! `adaptive_p`: favours the tokens whose probability under the solved q is near a target, and shifts
//! that aim so that the tokens really drawn average out at the target.

use super::kind::{ActsOn, Facts, StatefulType};
use crate::output::Distribution;
use crate::row::{Compact, List, Tokens};
use crate::scratch::{Arena, Footprint};
use crate::simd::*;
use crate::text::{self, Feature, Range, Section, Value};

const DECAY: Range =
    Range { allowed: "a number from 0 to 0.99", contains: |x| (0.0..=0.99).contains(&x) };

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AdaptiveP {
    target: f64,
    /// The share of its weight that each earlier token keeps at a step.
    decay: f64,
}

/// The drawn tokens' probabilities, as a weighted sum and the sum of the weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Recent {
    sum: f64,
    weight: f64,
}

impl Feature for AdaptiveP {
    const KEY: &'static str = "adaptive_p";
    const KEYS: &'static [&'static str] = &["target", "decay"];

    fn read(section: &Section) -> text::Result<Option<Self>> {
        let target = section.number_or("target", 0.3, Range::PROBABILITY)?;
        Ok(Some(Self { target, decay: section.number_or("decay", 0.9, DECAY)? }))
    }

    fn write(&self) -> Vec<Value> {
        vec![Value::Number(self.target), Value::Number(self.decay)]
    }
}

impl StatefulType for AdaptiveP {
    type State = Recent;

    const FACTS: Facts = Facts { acts_on: ActsOn::Distribution, work: 2 };
    const SAVED_AS: u64 = 2;
    const FOOTPRINT: Footprint = Compact::FOOTPRINT.then(Distribution::FOOTPRINT);

    /// The sequence starts as if every token so far had been on target.
    fn first_state(&self) -> Recent {
        let weight = (1.0 - self.decay).recip();
        Recent { sum: self.target * weight, weight }
    }

    fn next_state(&self, recent: Recent, log_prob: f32) -> Recent {
        Recent {
            sum: libm::exp(log_prob.into()) + self.decay * recent.sum,
            weight: 1.0 + self.decay * recent.weight,
        }
    }

    fn save(Recent { sum, weight }: Recent) -> [f64; 2] {
        [sum, weight]
    }

    fn load([sum, weight]: [f64; 2]) -> Option<Recent> {
        (1.0..1e100).contains(&weight).then_some(Recent { sum, weight })
    }

    /// Scores each token that has mass by its probability's distance from the aim: a parabola close by,
    /// and a straight fall further off. The constants are llama.cpp's.
    #[simd]
    fn reshape<'r, 'a: 'r, S: Simd>(
        &self,
        simd: S,
        recent: Recent,
        q: &Distribution<'r, 'a>,
        arena: &mut Arena<'a>,
    ) -> Distribution<'r, 'a> {
        const WIDTH: f32 = 0.3;
        const SHARPNESS: f32 = 10.0;
        let aim = (2.0 * self.target - recent.sum / recent.weight).clamp(0.0, 1.0) as f32;
        let mut list = List::new(q.scores.values().capacity(), arena);
        q.scores.values().collect(simd, f32::NEG_INFINITY, &mut list);
        q.scores.positions_to_ids(&mut list);
        for lanes in &mut list.logits.as_chunks_mut().0[..list.len.div_ceil(LANES)] {
            let distance = (q.to_log_prob.of_vector(load(simd, lanes)).exp() - aim).abs() / WIDTH;
            (distance * distance * -SHARPNESS / (distance + 1.0)).store_array(lanes);
        }
        let scores = Tokens::Kept(Compact::new(simd, list, arena));
        Distribution::new(simd, scores, 1.0, arena)
    }
}
