//! The second row: another model's or prompt's logits, which are read only on a support.

use super::blocks::{BLOCK, LOWEST_LOGIT};
use super::candidates::{Packing, Staged};
use super::logits::SecondRow;
use super::values::{Values, typed};
use crate::error::Fault;
use crate::scratch::{Arena, Footprint};

/// A second row's logit at each position of a support. All of them are finite.
#[derive(Clone, Copy)]
pub(crate) struct SecondLogits<'a> {
    /// Padded with −inf to whole blocks, as the support's own are.
    pub logits: &'a [f32],
    pub min: f32,
    pub max: f32,
}

impl SecondRow<'_> {
    /// The scratch that [`Self::read_on`] takes.
    pub const FOOTPRINT: Footprint = Footprint::arrays::<f32>(1).then(Staged::FOOTPRINT.scoped());

    /// Copies out the logits of the tokens of `support`. It fails if one is masked, infinite or NaN.
    pub fn read_on<'a>(
        &self,
        support: &[u32],
        vocab: usize,
        arena: &mut Arena<'a>,
    ) -> Result<SecondLogits<'a>, Fault> {
        debug_assert!(!support.is_empty());
        let logits: &mut [f32] = arena.take(support.len().next_multiple_of(BLOCK));
        let (used, padding) = logits.split_at_mut(support.len());
        padding.fill(f32::NEG_INFINITY);
        let mut arena = arena.scope();
        match self.ids {
            None => gather(self.values, support, used),
            Some(ids) => {
                let staged =
                    Staged::new(ids, self.values, vocab, None, Packing::Tokens, &mut arena)
                        .map_err(|fault| of_second_list(fault, support[0]))?;
                for (slot, &id) in used.iter_mut().zip(support) {
                    let listed = staged.logits.get(staged.places.position_of(id));
                    *slot = listed.copied().unwrap_or(f32::NEG_INFINITY);
                }
            }
        }
        let (min, max) = finite_range(used).ok_or_else(|| {
            let mut entries = support.iter().zip(&*used);
            let (&token, logit) = (entries.find(|(_, logit)| !is_usable(**logit)))
                .expect("only an unusable logit leaves no range");
            let problem = match logit {
                _ if logit.is_nan() => "is NaN",
                &f32::INFINITY => "is +inf",
                _ => MASKED,
            };
            Fault::SecondLogit { token, problem }
        })?;
        Ok(SecondLogits { logits, min, max })
    }
}

const MASKED: &str = "is masked or not listed";

/// Makes a list's fault name the second row. A list with no token at all lacks the support's `first`.
#[cold]
fn of_second_list(fault: Fault, first: u32) -> Fault {
    match fault {
        Fault::RepeatedCandidate(id) => Fault::SecondId { id, problem: "is listed twice" },
        Fault::NegativeCandidate(id) => Fault::SecondId { id, problem: "is negative" },
        Fault::EmptySupport => Fault::SecondLogit { token: first, problem: MASKED },
        other => other,
    }
}

/// Copies the logits of `ids` to `out`. These loads miss the cache, so the fewer instructions lie between them,
/// the more of them overlap.
fn gather(values: Values<'_>, ids: &[u32], out: &mut [f32]) {
    // Naming the type before the loop lets the compiler write one loop for each.
    typed!(values, _typed => for (slot, &id) in out.iter_mut().zip(ids) {
        *slot = values.get(id as usize);
    });
}

fn is_usable(logit: f32) -> bool {
    (LOWEST_LOGIT..=f32::MAX).contains(&logit)
}

/// The least and the largest logit, if all are usable.
fn finite_range(logits: &[f32]) -> Option<(f32, f32)> {
    // As integers that sort as their floats do, the loop is vectorised, and a NaN lies beyond an infinity.
    let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let keys = logits.iter().map(|logit| flip(logit.to_bits().cast_signed()));
    let (min, max) =
        keys.fold((i32::MAX, i32::MIN), |(min, max), key| (min.min(key), max.max(key)));
    let [min, max] = [min, max].map(|key| f32::from_bits(flip(key).cast_unsigned()));
    (is_usable(min) && is_usable(max)).then_some((min, max))
}
