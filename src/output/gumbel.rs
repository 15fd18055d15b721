//! `chooser: gumbel`: a draw that a small change in q seldom changes.
//!
//! Each token v has an Exp(1) number E_v of its own, from [`Noise`]. The token with the largest q_v / E_v wins,
//! which has the law q. In logarithms that is the Gumbel-max trick. A token's *standing* is ln(q_v / E_v) but for
//! a constant, so no total is needed.
//!
//! Only [`Race::challenge`] decides anything. The rest spares it nearly every token, by three ever finer bounds:
//!
//! 1. No token of a block stands higher than its best score would with its least E. That rules out most blocks.
//! 2. In the others, that least E sets a floor under the scores that could lead.
//! 3. The tokens that reach it have their own noise bounded, a vector at a time and without a logarithm.

use super::distribution::{Distribution, gain_at};
use super::noise::{FAMILY, Noise, ln_below};
use crate::row::{BLOCK, LOWEST_LOGIT, List, Tokens};
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// Two numbers for each block, and a list of tokens.
pub(crate) const GUMBEL_FOOTPRINT: Footprint =
    Footprint::arrays::<f32>(2).one_in(BLOCK).then(List::FOOTPRINT).scoped();

/// Blocks that pass the first bound are queued until there are this many. With a longer queue, their floors
/// would come from an outdated leader. With a shorter one, mispredicted loop ends would dominate.
const BATCH: usize = 16;

impl Noise {
    /// The id that wins under the softmax of `scores` at `temperature`. The answer depends only on each token's
    /// id and score, and not on where they lie, so a list gives the dense row's token.
    #[inline]
    pub fn draw<S: Simd>(
        self,
        simd: S,
        scores: &Tokens<'_, '_>,
        temperature: f64,
        arena: Arena<'_>,
    ) -> u32 {
        Race::new(self, scores, gain_at(temperature)).run(simd, arena)
    }
}

impl Distribution<'_, '_> {
    /// The token that wins under `noise`.
    #[inline]
    pub fn winner<S: Simd>(&self, simd: S, noise: Noise, arena: Arena<'_>) -> u32 {
        Race::new(noise, &self.scores, self.to_log_prob.gain).run(simd, arena)
    }
}

struct Race<'s> {
    noise: Noise,
    scores: &'s Tokens<'s, 's>,
    /// Whether positions are ids, so that each block is one family.
    is_dense: bool,
    /// A standing is (score − `max`) · `gain` − ln E.
    max: f32,
    gain: f32,
    /// The best token so far, and its standing.
    leader: u32,
    lead: f64,
}

impl<'s> Race<'s> {
    #[inline]
    fn new(noise: Noise, scores: &'s Tokens<'s, 's>, gain: f32) -> Self {
        const { assert!(BLOCK == FAMILY as usize) };
        let is_dense = matches!(scores, Tokens::Whole(whole) if !whole.row.places.is_packed());
        let max = scores.values().max;
        Self { noise, scores, is_dense, max, gain, leader: u32::MAX, lead: f64::NEG_INFINITY }
    }

    #[simd]
    fn run<S: Simd>(mut self, simd: S, mut arena: Arena<'_>) -> u32 {
        let (row, lane_numbers) = (self.scores.values(), u32x16::from_fn(simd, |lane| lane as u32));
        let groups: &mut [[Lanes; 2]] = arena.take(row.peaks.len().div_ceil(LANES));
        self.bound_blocks(simd, groups);
        // The best token is the likeliest to win, so it gives the first lead.
        let mut top = 0;
        for (group, [maxima, _]) in groups.iter().enumerate().rev() {
            let hits = load(simd, maxima).simd_ge(self.max).to_bitmask();
            top = if hits == 0 { top } else { group * LANES + hits.trailing_zeros() as usize };
        }
        let mut tokens = List::new(row.capacity(), &mut arena);
        row.collect_from(simd, &[top as u32], &[self.max], &mut tokens, arena.scope());
        self.challenge(self.scores.id_at(tokens.positions[0] as usize), self.max);

        let mut blocks = List::new(BATCH + LANES, &mut arena);
        for (group, [maxima, ln_least]) in groups.iter().enumerate() {
            // A gain of 0 can make a NaN, which is passed over for the lowest floor.
            let floors = (load(simd, ln_least) + self.lead as f32) * self.gain.recip() + self.max;
            let floors = floors.simd_gt(LOWEST_LOGIT).select(floors, splat(simd, LOWEST_LOGIT));
            let indices = lane_numbers + (group * LANES) as u32;
            blocks.push(indices, floors, load(simd, maxima).simd_ge(floors));
            if blocks.len >= BATCH || group + 1 == groups.len() {
                let indices = &blocks.positions[..std::mem::take(&mut blocks.len)];
                row.collect_from(simd, indices, blocks.logits, &mut tokens, arena.scope());
                self.scores.positions_to_ids(&mut tokens);
                self.judge(simd, &tokens);
            }
        }
        self.leader
    }

    /// Writes two vectors for each 16 blocks: each block's best score, and a lower bound on the ln E of its
    /// tokens.
    #[inline(always)]
    fn bound_blocks<S: Simd>(&self, simd: S, groups: &mut [[Lanes; 2]]) {
        let peaks = self.scores.values().peaks.chunks(LANES);
        for (group, (peaks, [maxima, ln_least])) in peaks.zip(groups).enumerate() {
            maxima_of(simd, peaks).store_array(maxima);
            for (lane, slot) in ln_least.iter_mut().enumerate() {
                *slot = ln_below(self.noise.least_below((group * LANES + lane) as u32));
            }
            if !self.is_dense {
                self.bound_listed_blocks(group * LANES, &mut ln_least[..peaks.len()]);
            }
        }
    }

    /// Writes the bounds on ln E for the blocks from `first` on, where positions are not ids. A block whose ids
    /// lie far apart gets none, since hashing their families would cost more than it could save.
    #[inline(never)]
    fn bound_listed_blocks(&self, first: usize, ln_least: &mut [f32]) {
        for (block, slot) in (first..).zip(ln_least) {
            let (start, end) = (block * BLOCK, self.scores.most_tokens().min((block + 1) * BLOCK));
            let families =
                self.scores.id_at(start) / FAMILY..self.scores.id_at(end - 1) / FAMILY + 1;
            let is_close = families.len() <= (end - start).div_ceil(LANES);
            let least =
                || families.map(|family| self.noise.least_below(family)).fold(1.0, f32::min);
            *slot = ln_below(is_close.then(least).unwrap_or(0.0));
        }
    }

    /// Applies the third bound, and lets each token that passes it challenge the leader. `tokens` has ids as
    /// its positions, and is padded.
    #[inline(always)]
    fn judge<S: Simd>(&mut self, simd: S, tokens: &List<'_>) {
        for (ids, scores) in tokens.positions.as_chunks::<LANES>().0.iter().zip(tokens.vectors()) {
            let mut ln_noise = [0.0; LANES];
            for (ln_noise, &id) in ln_noise.iter_mut().zip(ids) {
                *ln_noise = ln_below(self.noise.below(id));
            }
            // Padding gets −inf, or under a gain of 0 a NaN. Neither reaches the lead.
            let bounds = (load(simd, scores) - self.max) * self.gain - load(simd, &ln_noise);
            let is_new = !u32x16::load_array_ref(simd, ids).simd_eq(self.leader);
            for lane in SetBits((bounds.simd_ge(self.lead as f32) & is_new).to_bitmask()) {
                self.challenge(ids[lane], scores[lane]);
            }
        }
    }

    /// Computes a token's exact standing, and makes it the leader if that is the best so far.
    #[inline(never)]
    fn challenge(&mut self, id: u32, score: f32) {
        let depth = (f64::from(score) - f64::from(self.max)) * f64::from(self.gain);
        let standing = depth - libm::log(self.noise.of(id));
        if standing > self.lead || (standing == self.lead && id < self.leader) {
            (self.leader, self.lead) = (id, standing);
        }
    }
}

/// The largest lane of each of up to 16 vectors, and then −inf. Each round of pairing halves their number.
#[inline(always)]
fn maxima_of<S: Simd>(simd: S, vectors: &[Lanes]) -> f32x16<S> {
    let mut padded;
    let vectors = match vectors.first_chunk::<LANES>() {
        Some(vectors) => vectors,
        None => {
            padded = [[f32::NEG_INFINITY; LANES]; LANES];
            padded[..vectors.len()].copy_from_slice(vectors);
            &padded
        }
    };
    let halves = vectors.as_chunks().0;
    maxima_of_eight(simd, &halves[0]).combine(maxima_of_eight(simd, &halves[1]))
}

#[inline(always)]
fn maxima_of_eight<S: Simd>(simd: S, vectors: &[Lanes; 8]) -> f32x8<S> {
    let mut folded = [f32x8::splat(simd, 0.0); 8];
    for (slot, lanes) in folded.iter_mut().zip(vectors) {
        let (low, high) = load(simd, lanes).split();
        *slot = low.max(high);
    }
    let [a, b, c, d, e, f, g, h] = folded;
    let (front, back) = (paired(paired(a, b), paired(c, d)), paired(paired(e, f), paired(g, h)));
    let ((a, b), (c, d)) = (front.split(), back.split());
    a.max(b).combine(c.max(d))
}

/// The larger of each two neighbouring lanes, within each half of the vectors. Crossing the halves is slow in AVX2.
#[inline(always)]
fn paired<S: Simd>(first: f32x8<S>, second: f32x8<S>) -> f32x8<S> {
    let ((a, b), (c, d)) = (first.split(), second.split());
    let ((e, f), (g, h)) = (a.deinterleave(c), b.deinterleave(d));
    e.combine(g).max(f.combine(h))
}
