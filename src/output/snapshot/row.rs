//! Checks a solved row, and keeps its tokens that have mass.

use super::listing::{TOTAL_SLACK, mass, sort_and_find_repeat};
use crate::error::{Error, Fault, with_capacity};
use crate::row::check_vocab;

/// A solved row, to render as text or to compare with such a text.
///
/// ```
/// use composimplex::{Decoder, Snapshot};
///
/// let mut row = [2.0f32, 1.0, 0.0];
/// Decoder::new("temperature: 1")?.solve(&mut row)?;
/// let snapshot = Snapshot::new(&row)?;
/// assert_eq!(snapshot.render(2, 4)?, "0: 0.6652\n1: 0.2447\nrest: 0.0900\n");
/// snapshot.compare("0: 0.67\nrest: 0.33", 0.0)?;
/// # Ok::<(), composimplex::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Each token with mass and its probability, by ascending id, so that no sum depends on the
    /// order of a candidate list.
    pub(super) tokens: Vec<(u32, f64)>,
}

impl Snapshot {
    /// From a row of ln q, as [`Decoder::solve`](crate::Decoder::solve) writes it.
    ///
    /// A NaN is an error, and so is a row that does not add up to about 1, such as raw logits.
    pub fn new(log_probs: &[f32]) -> Result<Self, Error> {
        Ok(Self::of_entries(log_probs, 0..)?)
    }

    /// From a solved candidate list, in any order. Entries of −inf are passed over, whatever their id.
    pub fn with_candidates(log_probs: &[f32], ids: &[u32]) -> Result<Self, Error> {
        if ids.len() != log_probs.len() {
            let (found, needed) = (ids.len(), log_probs.len());
            return Err(Fault::Length { what: "ids", found, needed }.into());
        }
        Ok(Self::of_entries(log_probs, ids.iter().copied())?)
    }

    fn of_entries(log_probs: &[f32], ids: impl Iterator<Item = u32>) -> Result<Self, Fault> {
        check_vocab(log_probs.len())?;
        let has_mass = |log_prob: f32| log_prob != f32::NEG_INFINITY;
        let mut tokens = with_capacity(log_probs.iter().filter(|&&entry| has_mass(entry)).count())?;
        for (&log_prob, id) in log_probs.iter().zip(ids).filter(|(entry, _)| has_mass(**entry)) {
            if id.cast_signed() < 0 {
                return Err(Fault::NegativeCandidate(id));
            }
            if log_prob.is_nan() {
                return Err(Fault::NanLogit(id));
            }
            tokens.push((id, libm::exp(log_prob.into())));
        }
        if let Some(id) = sort_and_find_repeat(&mut tokens) {
            return Err(Fault::RepeatedCandidate(id));
        }
        let total = mass(tokens.iter());
        if (total - 1.0).abs() > TOTAL_SLACK {
            return Err(Fault::NotSolved(total as f32));
        }
        Ok(Self { tokens })
    }
}
