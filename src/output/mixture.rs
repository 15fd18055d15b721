//! A weighted mixture of two distributions.

use super::distribution::Distribution;
use crate::row::{Compact, LOWEST_LOGIT, Scanned, Tokens};
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

impl<'r, 'a: 'r> Distribution<'r, 'a> {
    pub const MIXTURE_FOOTPRINT: Footprint = Footprint::arrays::<f32>(1)
        .then(Self::LOG_PROBS_FOOTPRINT.then(Self::LOG_PROBS_FOOTPRINT).scoped())
        .then(Scanned::FOOTPRINT)
        .then(Self::FOOTPRINT);

    /// `other` gets `share`, which lies between 0 and 1. Both have all their mass on `support`.
    #[simd]
    pub fn mixed_with<S: Simd>(
        &self,
        simd: S,
        other: &Self,
        share: f64,
        support: &Compact<'a>,
        arena: &mut Arena<'a>,
    ) -> Self {
        let scores: &mut [f32] = arena.take(support.logits.len());
        {
            let arena = &mut arena.scope();
            let (own, others) =
                (self.log_probs_on(simd, support, arena), other.log_probs_on(simd, support, arena));
            let (own_share, share) = (libm::log1p(-share) as f32, libm::log(share) as f32);
            for (index, lanes) in scores.as_chunks_mut().0.iter_mut().enumerate() {
                let a = f32x16::load_f32(simd, own, index) + own_share;
                let b = f32x16::load_f32(simd, others, index) + share;
                let larger = a.max(b);
                // A token with any mass must not come to read as masked.
                let sum = (larger + (a.min(b) - larger).exp().ln_1p()).max(LOWEST_LOGIT);
                larger.simd_ge(f32::MIN).select(sum, larger).store_array(lanes);
            }
        }
        let scanned = Scanned::of_own(simd, scores, arena);
        Self::new(
            simd,
            Tokens::Kept(Compact { ids: support.ids, logits: scores, scanned }),
            1.0,
            arena,
        )
    }
}
