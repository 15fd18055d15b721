//! The most likely tokens, best first. Only those asked for are sorted.

use super::distribution::Distribution;
use crate::outcome::TokenProb;
use crate::row::List;
use crate::scratch::{Arena, Footprint};
use crate::select::{TOP_K_FOOTPRINT, top_k};
use crate::simd::*;

/// Below this a probability is too small for an f32, and counts as 0.
const LOWEST_LOG_PROB: f64 = -86.0;

pub(crate) const RANKING_FOOTPRINT: Footprint =
    List::FOOTPRINT.then(TOP_K_FOOTPRINT).then(Footprint::arrays::<u64>(1)).scoped();

impl Distribution<'_, '_> {
    /// Calls `visit` with the rank, id and log-probability of up to `limit` tokens, and returns
    /// how many there were.
    pub fn best<S: Simd>(
        &self,
        simd: S,
        limit: usize,
        mut arena: Arena<'_>,
        visit: &mut dyn FnMut(usize, u32, f32),
    ) -> usize {
        if limit == 0 {
            return 0;
        }
        let values = self.scores.values();
        let mut list = List::new(values.capacity(), &mut arena);
        top_k(simd, values, limit, &mut list, arena.scope());
        let order: &mut [u64] = arena.take(list.len);
        for (index, key) in order.iter_mut().enumerate() {
            *key = u64::from(descending(list.logits[index])) << 32 | index as u64;
        }
        order.sort_unstable();
        for (rank, &key) in order.iter().enumerate() {
            let index = key as u32 as usize;
            let id = self.scores.id_at(list.positions[index] as usize);
            visit(rank, id, self.to_log_prob.of(list.logits[index]));
        }
        list.len
    }

    /// Fills `out` with the best tokens whose probability is above 0, and returns how many such
    /// tokens there are in all.
    pub fn sparse<S: Simd>(&self, simd: S, out: &mut [TokenProb], arena: Arena<'_>) -> usize {
        let values = self.scores.values();
        let depth = -LOWEST_LOG_PROB - f64::from(self.to_log_prob.ln_total);
        let best_score = f64::from(values.max - self.to_log_prob.max);
        let floor = values.floor_at(best_score + depth / f64::from(self.to_log_prob.gain));
        let count = values.count_reaching(simd, floor);
        self.best(simd, count.min(out.len()), arena, &mut |rank, id, log_prob| {
            out[rank] = TokenProb { id, prob: libm::exp(log_prob.into()) as f32 };
        });
        count
    }
}

/// An integer that sorts as the score does in reverse. Both zeros get the same one.
fn descending(score: f32) -> u32 {
    let bits = (score + 0.0).to_bits();
    if bits >> 31 == 1 { bits } else { !bits ^ (1 << 31) }
}
