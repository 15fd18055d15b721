//! XTC ("exclude top choices"): sometimes drops all but the least likely of the likely tokens.
//!
//! Other engines toss a coin for that. Here q is the mixture of both outcomes, which is the same law,
//! and leaves a token one random number and one true log-probability.

use super::thresholds::floor_of_ratio;
use crate::row::{List, Scanned, Weigher};
use crate::scratch::Arena;
use crate::select::top_k;
use crate::simd::Simd;
use crate::text::{self, Feature, Range, Section, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Xtc {
    /// The weight, in the mixture, of the outcome that drops them.
    pub probability: f64,
    threshold: f64,
    temperature: f64,
}

impl Feature for Xtc {
    const KEY: &'static str = "xtc";
    const KEYS: &'static [&'static str] = &["probability", "threshold", "temperature"];

    fn read(section: &Section) -> text::Result<Option<Self>> {
        let xtc = Self {
            probability: section.number_or("probability", 0.5, Range::PROBABILITY)?,
            threshold: section.number_or("threshold", 0.1, Range::PROBABILITY)?,
            temperature: section.number_or("temperature", 1.0, Range::POSITIVE)?,
        };
        // No two tokens can both pass a threshold above a half.
        Ok(Some(xtc).filter(|xtc| xtc.probability > 0.0 && xtc.threshold <= 0.5))
    }

    fn write(&self) -> Vec<Value> {
        [self.probability, self.threshold, self.temperature].map(Value::Number).into()
    }
}

impl Xtc {
    /// No more tokens than this can each reach the threshold.
    pub fn most_dropped(&self) -> usize {
        self.threshold.recip() as usize
    }

    /// How many of the best tokens it would drop.
    pub fn dropped<S: Simd>(&self, simd: S, row: &Scanned<'_>) -> usize {
        let total = Weigher::new(row, self.temperature).total(simd, row);
        let floor = floor_of_ratio(row, self.threshold * total, self.temperature);
        floor.map_or(0, |floor| row.count_reaching(simd, floor).saturating_sub(1))
    }
}

/// Fills `kept` with all but the `count` best entries of `row`, which has more.
pub(super) fn all_but_best<S: Simd>(
    simd: S,
    row: &Scanned<'_>,
    count: usize,
    kept: &mut List<'_>,
    mut arena: Arena<'_>,
) {
    let mut best = List::new(row.capacity(), &mut arena);
    top_k(simd, row, count, &mut best, arena);
    row.collect(simd, f32::NEG_INFINITY, kept);
    debug_assert!(best.len < kept.len);
    kept.remove(&best.positions[..best.len]);
}
