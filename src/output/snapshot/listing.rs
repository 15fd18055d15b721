//! What a row and its text share: a list of tokens with their probabilities, and its precision.

use crate::heapsort::heapsort_by;

/// The most decimals of a probability. An ln q in f32 is not accurate to more.
pub(super) const MOST_DIGITS: usize = 6;

/// Added to a probability, in units of the last digit, before it is rounded down. It is a little
/// over a half because probabilities such as 1/32 are common, and lie just where a half would leave
/// their last digit to the last bit of ln q.
pub(super) const ROUNDING: f64 = 0.5 + std::f64::consts::SQRT_2 / 100.0;

/// How far from 1 a row's total may be. A row that was solved in bfloat16 can be off by 6%.
pub(super) const TOTAL_SLACK: f64 = 0.1;

pub(super) fn mass<'a>(tokens: impl Iterator<Item = &'a (u32, f64)>) -> f64 {
    tokens.fold(0.0, |sum, (_, probability)| sum + probability)
}

/// Sorts by id, and returns an id that is there twice.
pub(super) fn sort_and_find_repeat(tokens: &mut [(u32, f64)]) -> Option<u32> {
    heapsort_by(tokens, |a, b| a.0.cmp(&b.0));
    tokens.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| pair[0].0)
}

/// `tokens` are sorted by id.
pub(super) fn probability_of(tokens: &[(u32, f64)], id: u32) -> Option<f64> {
    tokens.binary_search_by_key(&id, |&(id, _)| id).ok().map(|index| tokens[index].1)
}
