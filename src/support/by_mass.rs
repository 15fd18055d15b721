//! Top-p and typical: the shortest prefix, in some order, that holds a share of the mass.
//!
//! Typical orders tokens by their logit's distance from the mean logit. Reflecting the logits above
//! the mean makes that a descending order, and top-p is the same with nothing to reflect. After one
//! pass for the total, ever lower floors are tried until the entries above one hold the share.

use super::SLACK;
use super::cut::{Cut, Ranks};
use crate::row::{List, Scanned, Weigher};
use crate::scratch::Arena;
use crate::simd::*;

/// The first floor is where a token holds this fraction of the mass to be dropped.
const FIRST_FLOOR_SHARE: f64 = 1.0 / 64.0;

/// Nats between floors. On real rows each floor admits about six times more tokens than the last.
const FLOOR_STEP: f64 = 2.5;

pub(super) fn top_p<S: Simd>(
    simd: S,
    row: &Scanned<'_>,
    share: f64,
    temperature: f64,
    kept: &mut List<'_>,
    arena: Arena<'_>,
) {
    let total = Weigher::new(row, temperature).total(simd, row);
    let order = Order {
        origin: 0.0,
        centre: f32::INFINITY,
    };
    Prefix {
        order,
        share,
        total,
        temperature,
    }
    .select(simd, row, kept, arena);
}

pub(super) fn typical<S: Simd>(
    simd: S,
    row: &Scanned<'_>,
    share: f64,
    temperature: f64,
    kept: &mut List<'_>,
    arena: Arena<'_>,
) {
    let (total, mean_depth) = Weigher::new(row, temperature).total_and_mean_depth(simd, row);
    // Far from zero, f32 is too coarse to hold the mean. There, every token with weight is within
    // a factor of two of the maximum, so subtracting the maximum is exact.
    let far_from_zero = f64::from(row.max.abs()) > 2.0 * Weigher::DEPTH * temperature;
    let origin = if far_from_zero { row.max } else { 0.0 };
    let centre = (f64::from(row.max - origin) - mean_depth * temperature) as f32;
    let order = Order { origin, centre };
    Prefix {
        order,
        share,
        total,
        temperature,
    }
    .select(simd, row, kept, arena);
}

/// A token's key is its logit less `origin`, reflected downward if that is above `centre`.
struct Order {
    origin: f32,
    centre: f32,
}

struct Prefix {
    order: Order,
    share: f64,
    total: f64,
    temperature: f64,
}

impl Prefix {
    #[simd]
    fn select<S: Simd>(
        &self,
        simd: S,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        mut arena: Arena<'_>,
    ) {
        let weigher = Weigher::new(row, self.temperature);
        let (origin, centre) = (self.order.origin, splat(simd, self.order.centre));
        let target = (self.share - SLACK) * self.total;
        let mut depth = (-((self.total - target) * FIRST_FLOOR_SHARE).ln()).max(0.0);
        loop {
            let floor = row.floor_at(depth * self.temperature);
            row.collect(simd, floor, kept);

            let mut arena = arena.scope();
            let keys: &mut [Lanes] = arena.take(kept.vectors().len());
            let weights: &mut [Lanes] = arena.take(keys.len());
            for (index, lanes) in kept.vectors().iter().enumerate() {
                let logits = load(simd, lanes);
                let shifted = logits - origin;
                shifted
                    .min(centre - shifted + centre)
                    .store_array(&mut keys[index]);
                weigher.weights(logits).store_array(&mut weights[index]);
            }

            // Every key from the floor up has been collected; lower ones may be missing.
            let ranks = Ranks {
                keys,
                weights: Some(weights),
            };
            let certain = ranks.weight_from(simd, floor - origin);
            if (certain >= target && certain > 0.0) || depth >= Weigher::DEPTH {
                return Cut::find(simd, ranks, target, arena).apply(simd, kept, Some(ranks));
            }
            depth = (depth + FLOOR_STEP).min(Weigher::DEPTH);
        }
    }
}
