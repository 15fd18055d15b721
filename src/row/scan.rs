//! The one pass that reads a whole row, and the searches that it makes cheap.
//!
//! A block is 16 vectors of 16 lanes. The scan keeps one vector of maxima for it, its *peaks*: four for
//! each quarter of the block, each over every fourth entry. The peaks are a sixteenth of the row, and tell
//! every later pass which blocks to skip, and a search for a few tokens which quarters.

use super::blocks::{BLOCK, BLOCK_VECTORS, BlockBuffer, LOWEST_LOGIT, RawBlock};
use super::list::List;
use super::values::{Element, typed};
use super::view::{Adjustments, Row};
use crate::error::Fault;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

const QUARTERS: usize = 4;
const QUARTER: usize = BLOCK / QUARTERS;
const QUARTER_VECTORS: usize = BLOCK_VECTORS / QUARTERS;
const QUARTER_PEAKS: usize = LANES / QUARTERS;

/// A row without NaN, and with at least one unmasked entry.
#[derive(Clone, Copy)]
pub(crate) struct Scanned<'a> {
    pub row: Row<'a>,
    pub peaks: &'a [Lanes],
    pub max: f32,
    pub(super) sums: Option<Sums<'a>>,
}

/// Sums of the weights 2^(`scale`·logit), if the scan took them. All are on a scale where the best logit weighs
/// `unit`.
#[derive(Clone, Copy)]
pub(super) struct Sums<'a> {
    /// Each block's sum. Even a block with no weight may have a tiny mass here.
    pub masses: &'a [f32],
    pub sum: f64,
    pub unit: f32,
    pub scale: f32,
}

impl<'a> Scanned<'a> {
    pub const FOOTPRINT: Footprint = Footprint::arrays::<Lanes>(1).one_in(BLOCK);

    #[inline(always)]
    pub fn new<'b: 'a, S: Simd>(
        simd: S,
        row: Row<'a>,
        arena: &mut Arena<'b>,
    ) -> Result<Self, Fault> {
        Self::with_peaks_in(simd, row, arena.take(row.blocks()))
    }

    #[simd]
    pub(super) fn with_peaks_in<S: Simd>(
        simd: S,
        row: Row<'a>,
        peaks: &'a mut [Lanes],
    ) -> Result<Self, Fault> {
        debug_assert_eq!(peaks.len(), row.blocks());
        let (max, sum) = scan(simd, &row, peaks);
        // Infinities of both signs also sum to NaN, so this is only a suspicion.
        if sum.is_nan().any_true()
            && let Some(position) = first_nan(simd, &row)
        {
            return Err(Fault::NanLogit(row.places.id_at(position)));
        }
        let max = max.reduce_max();
        debug_assert!(!max.is_nan(), "a NaN got past the scan");
        if max < LOWEST_LOGIT {
            return Err(Fault::EmptySupport);
        }
        Ok(Self { row, peaks, max, sums: None })
    }

    /// Scans values that the library made, which are known to be sound.
    pub fn of_own<'b: 'a, S: Simd>(simd: S, values: &'a [f32], arena: &mut Arena<'b>) -> Self {
        Self::new(simd, Row::plain(values), arena).expect("a list has a finite entry and no NaN")
    }

    /// Whether many of its vectors are likely to be empty, so that testing each before weighing it pays.
    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.peaks.len() == 1 || self.row.places.is_packed()
    }

    /// The most entries that a list drawn from this row can have.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.row.values.len()
    }

    /// The blocks that hold an entry of at least `floor`, in order.
    #[inline(always)]
    pub fn blocks_reaching<S: Simd>(&self, floor: f32x16<S>) -> BlocksReaching<'a, S> {
        BlocksReaching { peaks: self.peaks, floor, tested: 0, hits: SetBits(0) }
    }

    /// Replaces `list` with the unmasked entries of at least `floor`.
    pub fn collect<S: Simd>(&self, simd: S, floor: f32, list: &mut List<'_>) {
        self.collect_for_top(simd, floor, usize::MAX, list);
    }

    /// As [`Self::collect`], but may leave out entries equal to `floor` that cannot be among the
    /// best `k`. That keeps the list short on a heavily tied row.
    #[simd]
    pub fn collect_for_top<S: Simd>(&self, simd: S, floor: f32, k: usize, list: &mut List<'_>) {
        /// Up to this many in a quarter are cheaper to copy one by one than to compress.
        const FEW_HITS: u32 = 8;
        let floor = floor.max(LOWEST_LOGIT);
        let buffer = &mut BlockBuffer::new();
        let lane_numbers = u32x16::from_fn(simd, |lane| lane as u32);
        let mut out = List { len: 0, ..list.reborrow() };
        let mut blocks = self.blocks_reaching(splat(simd, floor));
        while let Some(index) = blocks.next() {
            let block = self.row.block(simd, index, buffer);
            for quarter in quarters_reaching(&self.peaks[index], blocks.floor) {
                let (vectors, start) =
                    (&block.as_chunks().0[quarter], index * BLOCK + quarter * QUARTER);
                let hits = entries_reaching(vectors, blocks.floor);
                if hits.count_ones() <= FEW_HITS {
                    for at in SetBits(hits) {
                        out.push_one((start + at) as u32, vectors.as_flattened()[at % QUARTER]);
                    }
                    continue;
                }
                if hits == u64::MAX {
                    out.push_run(start as u32, vectors.as_flattened());
                    continue;
                }
                for (vector, lanes) in vectors.iter().enumerate() {
                    let logits = load(simd, lanes);
                    let positions = lane_numbers + (start + vector * LANES) as u32;
                    out.push(positions, logits, logits.simd_ge(blocks.floor));
                }
            }
            if out.len >= k {
                blocks.floor = splat(simd, floor.next_up());
            }
        }
        out.pad(simd);
        list.len = out.len;
    }

    /// Replaces `list` with the entries of a few `blocks` that reach their block's entry of `floors`. Each
    /// floor must be an unmasked logit.
    #[inline(always)]
    pub fn collect_from<S: Simd>(
        &self,
        simd: S,
        blocks: &[u32],
        floors: &[f32],
        list: &mut List<'_>,
        mut arena: Arena<'_>,
    ) {
        debug_assert!(floors[..blocks.len()].iter().all(|&floor| floor >= LOWEST_LOGIT));
        // Which quarters and entries reach a floor is unpredictable. So all the quarters are listed first,
        // without a branch, and only then read.
        let (quarters, mut count) = (arena.take::<[u32; 2]>(blocks.len() * QUARTERS), 0);
        for (&index, &floor) in blocks.iter().zip(floors) {
            let lanes = load(simd, &self.peaks[index as usize]).simd_ge(floor).to_bitmask();
            for quarter in 0..QUARTERS {
                quarters[count] = [index * QUARTERS as u32 + quarter as u32, floor.to_bits()];
                count += usize::from(lanes >> (quarter * QUARTER_PEAKS) & 0xf != 0);
            }
        }
        let (buffer, mut out) = (&mut BlockBuffer::new(), List { len: 0, ..list.reborrow() });
        for &[quarter, floor] in &quarters[..count] {
            let block = self.row.block(simd, quarter as usize / QUARTERS, buffer);
            let vectors = &block.as_chunks().0[quarter as usize % QUARTERS];
            let mut hits = entries_reaching(vectors, splat(simd, f32::from_bits(floor)));
            // A quarter seldom has more than three hits, so three slots are always written, and only the real
            // hits are counted.
            loop {
                let (positions, logits) =
                    (&mut out.positions[out.len..][..3], &mut out.logits[out.len..][..3]);
                out.len += (hits.count_ones() as usize).min(3);
                for (position, logit) in positions.iter_mut().zip(logits) {
                    let at = hits.trailing_zeros() as usize % QUARTER;
                    (*position, *logit) =
                        (quarter * QUARTER as u32 + at as u32, vectors.as_flattened()[at]);
                    hits &= hits.wrapping_sub(1);
                }
                if hits == 0 {
                    break;
                }
            }
        }
        out.pad(simd);
        list.len = out.len;
    }

    /// How many unmasked entries are at least `floor`.
    #[simd]
    pub fn count_reaching<S: Simd>(&self, simd: S, floor: f32) -> usize {
        let floor = splat(simd, floor.max(LOWEST_LOGIT));
        let buffer = &mut BlockBuffer::new();
        let mut total = 0;
        for index in self.blocks_reaching(floor) {
            for lanes in self.row.block(simd, index, buffer) {
                total += count(load(simd, lanes).simd_ge(floor));
            }
        }
        total
    }

    /// The position of the first largest entry.
    #[simd]
    pub fn argmax<S: Simd>(&self, simd: S) -> usize {
        let max = splat(simd, self.max);
        let index = self.blocks_reaching(max).next().expect("some block holds the maximum");
        let buffer = &mut BlockBuffer::new();
        let block = self.row.block(simd, index, buffer);
        let vector = reaching(block, max).trailing_zeros() as usize;
        let lane = load(simd, &block[vector]).simd_ge(max).to_bitmask().trailing_zeros() as usize;
        index * BLOCK + vector * LANES + lane
    }
}

/// Tests 64 blocks at a time without a branch, since which of them hit is unpredictable.
pub(crate) struct BlocksReaching<'a, S: Simd> {
    peaks: &'a [Lanes],
    floor: f32x16<S>,
    /// Blocks tested so far, rounded up to a whole group.
    tested: usize,
    hits: SetBits,
}

impl<S: Simd> Iterator for BlocksReaching<'_, S> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        const GROUP: usize = u64::BITS as usize;
        loop {
            if let Some(hit) = self.hits.next() {
                return Some(self.tested - GROUP + hit);
            }
            let rest = self.peaks.get(self.tested..)?;
            self.hits = SetBits(reaching(&rest[..rest.len().min(GROUP)], self.floor));
            self.tested += GROUP;
        }
    }
}

/// A bit for each of up to 64 vectors, set if any of its lanes is at least `floor`.
#[inline(always)]
pub(super) fn reaching<S: Simd>(vectors: &[Lanes], floor: f32x16<S>) -> u64 {
    debug_assert!(vectors.len() <= u64::BITS as usize);
    let mut hits = 0;
    for lanes in vectors.iter().rev() {
        hits = 2 * hits + u64::from(load(floor.token(), lanes).simd_ge(floor).any_true());
    }
    hits
}

/// The quarters of a block that hold an entry of at least `floor`, in order.
#[inline(always)]
fn quarters_reaching<S: Simd>(
    peaks: &Lanes,
    floor: f32x16<S>,
) -> impl Iterator<Item = usize> + use<S> {
    let lanes = load(floor.token(), peaks).simd_ge(floor).to_bitmask();
    let pairs = lanes | lanes >> 1;
    SetBits((pairs | pairs >> 2) & 0x1111).map(|lane| lane / QUARTER_PEAKS % QUARTERS)
}

/// A bit for each entry of a quarter, set if it is at least `floor`.
#[inline(always)]
fn entries_reaching<S: Simd>(vectors: &[Lanes; QUARTER_VECTORS], floor: f32x16<S>) -> u64 {
    let mut hits = 0;
    for (index, lanes) in vectors.iter().enumerate() {
        hits |= load(floor.token(), lanes).simd_ge(floor).to_bitmask() << (index * LANES);
    }
    hits
}

/// Which of its block's peaks covers an entry.
fn peak_of(position: usize) -> usize {
    position % BLOCK / QUARTER * QUARTER_PEAKS + position % QUARTER_PEAKS
}

/// Writes the peaks, and returns each lane's maximum and a sum of it: a maximum may lose a NaN, but a sum
/// keeps it.
#[inline(always)]
fn scan<S: Simd>(simd: S, row: &Row<'_>, peaks: &mut [Lanes]) -> (f32x16<S>, f32x16<S>) {
    let Adjustments { mask, edits, ceiling } = row.adjustments;
    let whole = if ceiling.is_some() { 0 } else { row.values.len() / BLOCK };
    let (mut max, mut sum) =
        typed!(row.values, values => scan_unedited(simd, values, mask, &mut peaks[..whole]));

    // A block is scanned again only if an edited logit reaches its peak, before or after the edit. No edit
    // makes or removes a NaN.
    let mut redone = None;
    for edit in edits.edits.iter().take_while(|edit| (edit.position as usize) < whole * BLOCK) {
        let (index, lane) = (edit.position as usize / BLOCK, peak_of(edit.position as usize));
        if edit.highest >= peaks[index][lane] && redone != Some(index) {
            scan_copy(simd, row, index, &mut peaks[index]);
            redone = Some(index);
        }
    }
    if redone.is_some() {
        max = splat(simd, f32::NEG_INFINITY);
        for peak in &peaks[..whole] {
            max = max.max(load(simd, peak));
        }
    }
    for (index, peak) in peaks.iter_mut().enumerate().skip(whole) {
        sum += scan_copy(simd, row, index, peak);
        max = max.max(load(simd, peak));
    }
    (max, sum)
}

/// As [`scan`], for whole blocks, which are widened and masked in registers.
#[simd]
fn scan_unedited<S: Simd, T: Element>(
    simd: S,
    values: &[T],
    mask: Option<&[u32]>,
    peaks: &mut [Lanes],
) -> (f32x16<S>, f32x16<S>) {
    let (mut max, mut sum) = (splat(simd, f32::NEG_INFINITY), splat(simd, 0.0));
    for (index, (slot, values)) in
        peaks.iter_mut().zip(values.as_chunks().0.as_chunks().0).enumerate()
    {
        let (peak, block_sum) = match mask {
            Some(mask) => {
                peak_and_sum(simd, RawBlock { values, words: Some(&mask.as_chunks().0[index]) })
            }
            None => peak_and_sum(simd, RawBlock { values, words: None }),
        };
        let peak = T::mask_lowest(peak);
        peak.store_array(slot);
        max = max.max(peak);
        sum = keeping_nan(sum, block_sum);
    }
    (max, if MAXIMUM_KEEPS_NAN { max } else { sum })
}

/// Writes the peak of a block that is incomplete or edited, and returns its sum.
#[simd]
fn scan_copy<S: Simd>(simd: S, row: &Row<'_>, index: usize, slot: &mut Lanes) -> f32x16<S> {
    let buffer = &mut BlockBuffer::new();
    let (peak, sum) =
        peak_and_sum(simd, RawBlock { values: row.block(simd, index, buffer), words: None });
    peak.store_array(slot);
    sum
}

#[inline(always)]
pub(super) fn peak_and_sum<S: Simd, T: Element>(
    simd: S,
    block: RawBlock<'_, T>,
) -> (f32x16<S>, f32x16<S>) {
    // An addition takes longer than a load, so one running sum would hold the loads up.
    let mut sums = [splat(simd, 0.0); 2];
    if !has_fused_multiply_add(simd) {
        // Unrolled for the baseline's narrow registers, this would take 30 kB more of code.
        let (mut peak, mut sum) = ([0.0; LANES], sums[0]);
        for (quarter, slot) in peak.as_chunks_mut().0.iter_mut().enumerate() {
            let max = max_of::<true, S, T>(block, quarter, &mut sums);
            folded_pair(max, max).split().0.store_array(slot);
            sum += sums[0] + sums[1];
        }
        return (load(simd, &peak), sum);
    }
    let first = folded_pair(
        max_of::<true, S, T>(block, 0, &mut sums),
        max_of::<false, S, T>(block, 1, &mut sums),
    );
    let last = folded_pair(
        max_of::<false, S, T>(block, 2, &mut sums),
        max_of::<false, S, T>(block, 3, &mut sums),
    );
    let peak = first.combine(last);
    (peak, if MAXIMUM_KEEPS_NAN { peak } else { keeping_nan(sums[0], sums[1]) })
}

/// Each lane's maximum over a quarter, whose entries also go into `sums`, or start them anew.
#[inline(always)]
fn max_of<const STARTS: bool, S: Simd, T: Element>(
    block: RawBlock<'_, T>,
    quarter: usize,
    sums: &mut [f32x16<S>; 2],
) -> f32x16<S> {
    let (simd, start) = (sums[0].token(), quarter % QUARTERS * QUARTER_VECTORS);
    let (a, b) = (block.vector(simd, start), block.vector(simd, start + 1));
    let (c, d) = (block.vector(simd, start + 2), block.vector(simd, start + 3));
    let [even, odd] =
        if STARTS { [a, b] } else { [keeping_nan(sums[0], a), keeping_nan(sums[1], b)] };
    *sums = [keeping_nan(even, c), keeping_nan(odd, d)];
    a.max(b).max(c.max(d))
}

/// Four maxima of each vector, each over every fourth lane.
#[inline(always)]
fn folded_pair<S: Simd>(first: f32x16<S>, second: f32x16<S>) -> f32x8<S> {
    let ((a, b), (c, d)) = (first.split(), second.split());
    let ((a, b), (c, d)) = (a.max(b).split(), c.max(d).split());
    a.combine(c).max(b.combine(d))
}

/// Whether a vector maximum gives NaN if either operand is NaN. NEON's does, while x86's gives its second
/// operand.
pub(super) const MAXIMUM_KEEPS_NAN: bool = cfg!(target_arch = "aarch64");

/// Combines two vectors so that a NaN in either survives; the value does not matter. It prefers a multiply-add,
/// since on AMD's CPUs an addition competes with the maxima for the same units.
#[inline(always)]
pub(super) fn keeping_nan<S: Simd>(sum: f32x16<S>, term: f32x16<S>) -> f32x16<S> {
    if has_fused_multiply_add(sum.token()) { term.mul_add(0.5, sum) } else { term + sum }
}

#[simd]
fn first_nan<S: Simd>(simd: S, row: &Row<'_>) -> Option<usize> {
    let buffer = &mut BlockBuffer::new();
    for index in 0..row.blocks() {
        for (vector, lanes) in row.block(simd, index, buffer).iter().enumerate() {
            if let Some(lane) = SetBits(load(simd, lanes).is_nan().to_bitmask()).next() {
                return Some(index * BLOCK + vector * LANES + lane);
            }
        }
    }
    None
}
