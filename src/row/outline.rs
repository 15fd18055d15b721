//! A cheap outline of a row's softmax: its heavy entries weighed exactly, and bounds on the rest.
//!
//! Weighing every entry costs several reads of the row. But a top-p boundary, or the token that a draw
//! lands on, usually comes out the same for any weight of the light entries within loose bounds, and then
//! the exact sum is not needed. So an outline changes no result. It only fails to give one.

use super::blocks::{BLOCK, BLOCK_VECTORS, BlockBuffer};
use super::list::List;
use super::scan::Scanned;
use super::weigh::Weigher;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// On a shorter row, weighing everything costs no more.
const FEWEST_BLOCKS: usize = 32;
/// A row with more heavy entries than this is too flat for an outline to settle, unless it is very long.
const FEW_HEAVY: usize = 256;

/// The true weight lies within these multiples of a [`Rough`] one, which is from 1 to 1.0615 times too large.
/// They allow for rounding too.
const ROUGH_BOUNDS: Bounds = Bounds { low: 1.0 / 1.064, high: 1.002 };
/// The same, for the 16 entries that a peak covers. None of them is above the peak.
const PEAK_BOUNDS: Bounds = Bounds { low: 0.0, high: BLOCK_VECTORS as f64 * ROUGH_BOUNDS.high };

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub low: f64,
    pub high: f64,
}

pub(crate) struct Outline<'a> {
    pub heavy: List<'a>,
    /// The weights of `heavy`, with the bits that [`Weigher`] gives them, and padded with zeros.
    pub weights: &'a [Lanes],
    pub heavy_total: f64,
    /// Rough sums for each block, by lane. Multiplied by `factors`, they bound the weight of the block's
    /// *light* entries, which are those that are not heavy.
    light: &'a mut [Lanes],
    factors: Bounds,
    pub weigher: Weigher,
    rough: Rough,
}

impl<'a> Outline<'a> {
    /// The heavy entries and their weights are few, but each peak may stand for 16 of them.
    pub const FOOTPRINT: Footprint = Footprint::arrays::<Lanes>(1)
        .one_in(BLOCK)
        .then(List::FOOTPRINT.then(Footprint::arrays::<f32>(1)).one_in(BLOCK / BLOCK_VECTORS));

    /// How far f32 sums, here and in the exact pass, may be off, as a share of the total. None adds more than
    /// 20 terms in a row, except the light entries' total, whose error `factors` allows for.
    pub const ROUNDING: f64 = 8e-6;

    /// Entries within `depth` nats of the best are heavy. The first bounds come from the peaks alone.
    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        row: &Scanned<'_>,
        temperature: f64,
        depth: f64,
        arena: &mut Arena<'a>,
    ) -> Option<Self> {
        if row.peaks.len() < FEWEST_BLOCKS || row.is_sparse() {
            return None;
        }
        let (weigher, floor) = (Weigher::new(row, temperature), row.floor_at(depth * temperature));
        let (rough, light) = (Rough::new(row, &weigher)?, arena.take::<Lanes>(row.peaks.len()));
        let mut heavy_peaks = 0;
        for (slot, peak) in light.iter_mut().zip(row.peaks) {
            heavy_peaks += count(load(simd, peak).simd_ge(floor));
            rough.weights(load(simd, peak).min(floor)).store_array(slot);
        }
        // Collecting a heavy entry costs about as much as weighing a block.
        if heavy_peaks > FEW_HEAVY.clamp(row.peaks.len() / 2, row.peaks.len()) {
            return None;
        }

        let mut heavy = List::new(heavy_peaks * BLOCK_VECTORS, arena);
        row.collect(simd, floor, &mut heavy);
        debug_assert!((heavy_peaks..=heavy_peaks * BLOCK_VECTORS).contains(&heavy.len));
        let weights: &mut [Lanes] = arena.take(heavy.vectors().len());
        let mut total = f64x8::splat(simd, 0.0);
        for (slot, lanes) in weights.iter_mut().zip(heavy.vectors()) {
            weigher.weights(load(simd, lanes)).store_array(slot);
            total = add_widened(total, load(simd, slot));
        }
        let heavy_total = total.reduce_sum();
        Some(Self { heavy, weights, heavy_total, light, factors: PEAK_BOUNDS, weigher, rough })
    }

    /// Narrows the bounds to 6%, by weighing the whole row roughly.
    #[simd]
    pub fn sharpen<S: Simd>(&mut self, simd: S, row: &Scanned<'_>) {
        let (rough, buffer) = (self.rough, &mut BlockBuffer::new());
        for (index, slot) in self.light.iter_mut().enumerate() {
            let mut sums = [splat(simd, 0.0); 2];
            for [even, odd] in row.row.block(simd, index, buffer).as_chunks().0 {
                // Written as a multiply-add, the sum stays off the units that the rest of the loop needs.
                sums[0] = rough.weights(load(simd, even)).mul_add(0.5, sums[0]);
                sums[1] = rough.weights(load(simd, odd)).mul_add(0.5, sums[1]);
            }
            ((sums[0] + sums[1]) * 2.0).store_array(slot);
        }
        let light = self.light.as_flattened_mut();
        let positions = self.heavy.positions[..self.heavy.len].chunks(LANES);
        for (positions, lanes) in positions.zip(self.heavy.vectors()) {
            for (&at, weight) in positions.iter().zip(rough.weights(load(simd, lanes)).to_array()) {
                light[at as usize / BLOCK * LANES + at as usize % LANES] -= weight;
            }
        }
        self.factors = ROUGH_BOUNDS;
    }

    /// Bounds on the weight of the light entries in these blocks.
    #[inline(always)]
    pub fn light_in<S: Simd>(&self, simd: S, blocks: std::ops::Range<usize>) -> Bounds {
        let mut sums = [splat(simd, 0.0); 4];
        let (runs, rest) = self.light[blocks].as_chunks::<4>();
        for run in runs {
            for (sum, lanes) in sums.iter_mut().zip(run) {
                *sum += load(simd, lanes);
            }
        }
        for lanes in rest {
            sums[0] += load(simd, lanes);
        }
        let sum = f64::from((sums[0] + sums[1] + (sums[2] + sums[3])).reduce_sum()).max(0.0);
        Bounds { low: sum * self.factors.low, high: sum * self.factors.high }
    }

    pub fn blocks(&self) -> usize {
        self.light.len()
    }
}

/// Weighs in three instructions, by reading a logit's scaled value as the bits of a float (Schraudolph,
/// 1999). That draws a straight line from each power of two to the next.
#[derive(Clone, Copy)]
struct Rough {
    floor: f32,
    gain: f32,
    offset: f32,
}

impl Rough {
    /// `None` if the logits are so large that scaling them, before the best is subtracted, rounds too much.
    fn new(row: &Scanned<'_>, &Weigher { floor, scale, .. }: &Weigher) -> Option<Self> {
        const ONE_BINADE: f64 = (1 << 23) as f64;
        const EXPONENT_BIAS: f64 = 127.0;
        const LARGEST_EXPONENT: f64 = 4096.0;
        let (gain, best) = (f64::from(scale) * ONE_BINADE, f64::from(row.max) * f64::from(scale));
        let offset = (EXPONENT_BIAS - best) * ONE_BINADE;
        (best.abs() < LARGEST_EXPONENT && (1e-10..1e20).contains(&gain)).then_some(Self {
            floor,
            gain: gain as f32,
            offset: offset as f32,
        })
    }

    /// An entry that should weigh 0 gets at most 2^−76, which no sum that holds the best's 1 can notice.
    #[inline(always)]
    fn weights<S: Simd>(&self, logits: f32x16<S>) -> f32x16<S> {
        let bits: i32x16<S> = logits.max(self.floor).mul_add(self.gain, self.offset).to_int();
        bits.bitcast()
    }
}
