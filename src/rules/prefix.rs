//! Top-p and typical: the shortest prefix, in some order, that holds a share of the mass.
//!
//! Typical orders tokens by their logit's distance from the mean logit. Reflecting the logits above
//! the mean makes that a descending order, and top-p is the same with nothing to reflect. After one
//! pass for the total, ever lower floors are tried until the entries above one hold the share.

use super::rule::SLACK;
use crate::row::{BlockBuffer, LOWEST_LOGIT, List, Scanned, Weigher};
use crate::scratch::{Arena, Footprint};
use crate::select::{Cut, Ranks, guess_boundary};
use crate::simd::*;

/// The first floor is where a token holds this fraction of the mass to be dropped.
const FIRST_FLOOR_SHARE: f64 = 1.0 / 64.0;

/// Nats between floors. On real rows each floor admits about six times more tokens than the last.
const FLOOR_STEP: f64 = 2.5;

/// Several times the error, in nats, of a mean that is summed in f32.
const MEAN_ERROR: f64 = 2e-5;

pub(super) struct Prefix {
    share: f64,
    temperature: f64,
    total: f64,
    /// The mean logit, for typical.
    centre: Option<f32>,
}

impl Prefix {
    /// The scratch for each entry's key and weight, and for the search for the cut.
    pub const FOOTPRINT: Footprint = Footprint::arrays::<f32>(2).then(Cut::FOOTPRINT);

    pub fn top_p<S: Simd>(simd: S, row: &Scanned<'_>, share: f64, temperature: f64) -> Self {
        let total = Weigher::new(row, temperature).total(simd, row);
        Self { share, temperature, total, centre: None }
    }

    pub fn typical<S: Simd>(simd: S, row: &Scanned<'_>, share: f64, temperature: f64) -> Self {
        let (total, mean_depth) = Weigher::new(row, temperature).total_and_mean_depth(simd, row);
        let centre = (f64::from(row.max) - mean_depth * temperature) as f32;
        Self { share, temperature, total, centre: Some(centre.max(LOWEST_LOGIT)) }
    }

    #[simd]
    pub fn select<S: Simd>(
        &self,
        simd: S,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        mut arena: Arena<'_>,
    ) {
        let weigher = Weigher::new(row, self.temperature);
        let centre = splat(simd, self.centre.unwrap_or(f32::INFINITY));
        let target = ((self.share - SLACK) * self.total).max(f64::MIN_POSITIVE);
        let mut depth = (-libm::log((self.total - target) * FIRST_FLOOR_SHARE)).max(0.0);
        loop {
            let floor = row.floor_at(depth * self.temperature);
            row.collect(simd, floor, kept);

            let mut arena = arena.scope();
            let keys: &mut [Lanes] = arena.take(kept.vectors().len());
            let weights: &mut [Lanes] = arena.take(keys.len());
            // Every key from the floor up has been collected; lower ones may be missing.
            let doubt = self.doubt(row.max, floor);
            let mut above_floor = f64x8::splat(simd, 0.0);
            for (index, lanes) in kept.vectors().iter().enumerate() {
                let logits = load(simd, lanes);
                let key = reflected(logits, centre);
                let weight = weigher.weights(logits);
                key.store_array(&mut keys[index]);
                weight.store_array(&mut weights[index]);
                let counted = key.simd_ge(floor + doubt).select(weight, splat(simd, 0.0));
                above_floor = counted.add_to(above_floor);
            }

            let ranks = Ranks { keys, weights: Some(weights) };
            if above_floor.reduce_sum() < target && depth < Weigher::DEPTH {
                depth = (depth + FLOOR_STEP).min(Weigher::DEPTH);
                continue;
            }
            let guess =
                guess_boundary(simd, ranks, target / above_floor.reduce_sum(), arena.scope());
            let mut cut = Cut::find_near(simd, ranks, target, guess, arena.scope());
            if self.centre.is_some() && is_close_call(simd, kept, keys, cut.key, centre, doubt) {
                rekey_precisely(simd, row, self.temperature, kept, keys, cut.key);
                let (ranks, guess) =
                    (Ranks { keys, weights: Some(weights) }, -2.0 * doubt..2.0 * doubt);
                cut = Cut::find_near(simd, ranks, target, guess, arena);
            }
            return cut.apply(simd, kept, Some(Ranks { keys, weights: Some(weights) }));
        }
    }

    /// The first `count` tokens in typical's order, whatever their mass.
    #[simd]
    pub fn select_count<S: Simd>(
        &self,
        simd: S,
        row: &Scanned<'_>,
        count: usize,
        kept: &mut List<'_>,
        mut arena: Arena<'_>,
    ) {
        row.collect(simd, f32::NEG_INFINITY, kept);
        let centre = splat(simd, self.centre.unwrap_or(f32::INFINITY));
        let keys: &mut [Lanes] = arena.take(kept.vectors().len());
        for (key, lanes) in keys.iter_mut().zip(kept.vectors()) {
            reflected(load(simd, lanes), centre).store_array(key);
        }
        if kept.len > count {
            let ranks = Ranks::unweighted(keys);
            Cut::find(simd, ranks, count as f64, arena).apply(simd, kept, Some(ranks));
        }
    }

    /// How far rounding may have moved a reflected key.
    fn doubt(&self, max: f32, floor: f32) -> f32 {
        let rounding = 4.0 * f32::EPSILON * max.abs().max(floor.abs());
        self.centre.map_or(0.0, |_| rounding + (MEAN_ERROR * self.temperature) as f32)
    }
}

#[inline(always)]
fn reflected<S: Simd>(logits: f32x16<S>, centre: f32x16<S>) -> f32x16<S> {
    logits.min((centre - logits + centre).max(f32::MIN))
}

/// Whether a reflected logit and a different logit both have keys within `doubt` of the cut. Their
/// order, which f32 cannot tell, may then decide which of them is kept.
#[inline(always)]
fn is_close_call<S: Simd>(
    simd: S,
    list: &List<'_>,
    keys: &[Lanes],
    cut: f32,
    centre: f32x16<S>,
    doubt: f32,
) -> bool {
    let (mut lowest, mut highest) = (splat(simd, f32::MAX), splat(simd, f32::MIN));
    for (logits, keys) in list.vectors().iter().zip(keys) {
        let near = (load(simd, keys) - cut).abs().simd_le(doubt.min(f32::MAX));
        lowest = near.select(lowest.min(*logits), lowest);
        highest = near.select(highest.max(*logits), highest);
    }
    highest.simd_ge(centre - doubt).any_true() && lowest.reduce_min() < highest.reduce_max()
}

/// Computes the mean logit again in f64. Each entry's new key is how much nearer to the mean it is than the
/// entry at the cut. Only the keys near 0 matter, and f32 holds those precisely.
#[simd]
fn rekey_precisely<S: Simd>(
    simd: S,
    row: &Scanned<'_>,
    temperature: f64,
    list: &List<'_>,
    keys: &mut [Lanes],
    cut: f32,
) {
    let (max, zero) = (f64::from(row.max), f64x8::splat(simd, 0.0));
    let gain = temperature.recip().min(f64::MAX);
    let floor = splat(simd, row.floor_at(Weigher::DEPTH * temperature));
    let buffer = &mut BlockBuffer::new();
    let (mut total, mut moment) = (zero, zero);
    for index in row.blocks_reaching(floor) {
        let block = row.row.block(simd, index, buffer).as_flattened();
        for vector in 0..block.len() / f64x8::<S>::LEN {
            let logits = f64x8::load_f32(simd, block, vector);
            let counted = logits.simd_ge(f64::from(floor[0]));
            let x = counted.select(logits - max, zero);
            let weights = counted.select((x * gain).exp(), zero);
            total += weights;
            moment = weights.mul_add(x, moment);
        }
    }
    let mean = moment.reduce_sum() / total.reduce_sum();

    let mut at_cut = splat(simd, f32::NEG_INFINITY);
    for (logits, keys) in list.vectors().iter().zip(&*keys) {
        at_cut = load(simd, keys).simd_eq(cut).select(load(simd, logits), at_cut);
    }
    let reach = (at_cut.greatest() - max - mean).abs();
    let keys = keys.as_flattened_mut();
    for vector in 0..keys.len() / f64x8::<S>::LEN {
        let distance = (f64x8::load_f32(simd, list.logits, vector) - max - mean).abs();
        (-distance + reach).store_f32(keys, vector);
    }
}
