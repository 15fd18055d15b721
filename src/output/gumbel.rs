//! `chooser: gumbel`: a draw that a small change in q seldom changes.
//!
//! Each token v gets an Exp(1) number E_v of its own, from the seed, the step and v alone. The token with the
//! largest q_v / E_v wins, which has the law q. In logarithms that is the Gumbel-max trick. It needs no total.
//!
//! To spare a hash for each token, the least E of each 256 ids is drawn first. The least of 256 such numbers is
//! M = Exp(1) / 256, it is equally likely to be any of them, and each of the others is M + Exp(1). No token of
//! those ids beats q_v / M, so the peaks of a block of scores nearly always show that it cannot hold the winner.
//!
//! These random numbers are released. `shaders/common/gumbel.wgsl` is this file's twin.

use std::f32::consts::LN_2;

use super::distribution::{Distribution, gain_at};
use super::random::{Stream, uniform_of};
use crate::limits::MAX_VOCAB;
use crate::row::{BLOCK, BlockBuffer, LOWEST_LOGIT, Tokens};
use crate::simd::*;

/// How many neighbouring ids share a least E. They are called a *family* here, since a block of scores holds
/// just one family only in a whole, dense row.
const FAMILY: u32 = 256;

/// The stream has a number for each family, and after those one for each token.
const FAMILIES: u32 = MAX_VOCAB as u32 / FAMILY;

/// Blocks are judged this many at a time, without a branch.
const GROUP: usize = u64::BITS as usize;

/// Every token's E, for one seed and step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise(Stream);

impl Noise {
    #[inline]
    pub fn new(seed: u64, step: u64) -> Self {
        Self(Stream::token_noise(seed).branch(step))
    }

    /// All that a device needs to make the same numbers.
    pub fn state(self) -> u64 {
        self.0.state()
    }

    /// The id that wins under the softmax of `scores` at `temperature`. The answer depends only on each token's
    /// id and score, and not on where they lie, so a list gives the dense row's token.
    #[inline]
    pub fn draw<S: Simd>(self, simd: S, scores: &Tokens<'_, '_>, temperature: f64) -> u32 {
        self.draw_with_gain(simd, scores, gain_at(temperature))
    }

    /// `gain` is the factor on the scores.
    #[simd]
    fn draw_with_gain<S: Simd>(self, simd: S, scores: &Tokens<'_, '_>, gain: f32) -> u32 {
        let row = scores.values();
        let mut race = Race::new(self, row.max, gain, scores.id_at(row.argmax(simd)));
        let is_dense = matches!(scores, Tokens::Whole(whole) if !whole.row.places.is_packed());
        let buffer = &mut BlockBuffer::new();
        for (group, peaks) in row.peaks.chunks(GROUP).enumerate() {
            let first = group * GROUP;
            // For each block, a number that no ln E of its tokens is below.
            let mut least = [0.0; GROUP];
            if is_dense {
                const { assert!(BLOCK == FAMILY as usize) };
                for (offset, least) in least.iter_mut().enumerate() {
                    *least = self.ln_least_below((first + offset) as u32);
                }
            } else {
                self.bound_blocks(scores, first, &mut least[..peaks.len()]);
            }
            let mut floors = [0.0; GROUP];
            for (floor, &least) in floors.iter_mut().zip(&least) {
                *floor = race.floor(least);
            }
            let mut hits = 0;
            for (lanes, &floor) in peaks.iter().zip(&floors).rev() {
                hits = 2 * hits + u64::from(load(simd, lanes).simd_ge(floor).any_true());
            }
            for offset in SetBits(hits) {
                // The lead may have grown since the group was judged.
                let floor = splat(simd, race.floor(least[offset]));
                row.visit_reaching(first + offset, floor, buffer, |position, score| {
                    race.enter(
                        if is_dense { position as u32 } else { scores.id_at(position) },
                        score,
                    );
                });
            }
        }
        race.leader
    }

    /// Writes a bound on ln E for each block from `first` on, where positions are not ids. A block whose ids lie
    /// far apart gets none, since it has more families to hash than tokens.
    fn bound_blocks(self, scores: &Tokens<'_, '_>, first: usize, least: &mut [f32]) {
        for (block, least) in (first..).zip(least) {
            let (start, end) = (block * BLOCK, scores.most_tokens().min((block + 1) * BLOCK));
            let families = scores.id_at(start) / FAMILY..scores.id_at(end - 1) / FAMILY + 1;
            *least = if families.len() <= (end - start).div_ceil(4) {
                families.map(|family| self.ln_least_below(family)).fold(f32::MAX, f32::min)
            } else {
                f32::MIN
            };
        }
    }

    /// A little less than ln M.
    #[inline(always)]
    fn ln_least_below(self, family: u32) -> f32 {
        ln_below(exponential_below(self.0.bits(family.into())) / FAMILY as f32)
    }

    /// The random bits of the token's family, and its own unless it is the one that has the family's least E.
    #[inline(always)]
    fn bits_of(self, id: u32) -> (u64, Option<u64>) {
        let shared = self.0.bits((id / FAMILY).into());
        // The exponential number takes the top 53 bits, and the place the lowest 8.
        let is_least = shared as u32 % FAMILY == id % FAMILY;
        (shared, (!is_least).then(|| self.0.bits((FAMILIES + id).into())))
    }
}

impl Distribution<'_, '_> {
    /// The token that wins under `noise`.
    #[inline]
    pub fn winner<S: Simd>(&self, simd: S, noise: Noise) -> u32 {
        noise.draw_with_gain(simd, &self.scores, self.to_log_prob.gain)
    }
}

/// The tokens that have been looked at so far. A token's *standing* is ln(q / E), but for a constant.
struct Race {
    noise: Noise,
    max: f32,
    gain: f32,
    /// 1 / `gain`, which may be infinite.
    temperature: f32,
    leader: u32,
    /// The leader's standing.
    lead: f64,
}

impl Race {
    /// Starts with the token whose score is `max`, since that is the likeliest to win.
    fn new(noise: Noise, max: f32, gain: f32, best: u32) -> Self {
        let lead = -ln_noise(noise.bits_of(best));
        Self { noise, max, gain, temperature: gain.recip(), leader: best, lead }
    }

    /// No lower score can take the lead, among tokens whose ln E is at least `least`.
    #[inline(always)]
    fn floor(&self, least: f32) -> f32 {
        let floor = self.max + (self.lead as f32 + least) * self.temperature;
        // An infinite temperature can make a NaN, which this also turns into the lowest floor.
        if floor > LOWEST_LOGIT { floor } else { LOWEST_LOGIT }
    }

    #[inline(always)]
    fn enter(&mut self, id: u32, score: f32) {
        let bits @ (shared, own) = self.noise.bits_of(id);
        let least = exponential_below(shared) / FAMILY as f32 + own.map_or(0.0, exponential_below);
        if score >= self.floor(ln_below(least)) && id != self.leader {
            self.challenge(id, score, bits);
        }
    }

    /// Only this decides anything. All the bounds merely spare its logarithms.
    #[inline(never)]
    fn challenge(&mut self, id: u32, score: f32, bits: (u64, Option<u64>)) {
        let depth = (f64::from(score) - f64::from(self.max)) * f64::from(self.gain);
        let standing = depth - ln_noise(bits);
        if standing > self.lead || (standing == self.lead && id < self.leader) {
            (self.leader, self.lead) = (id, standing);
        }
    }
}

/// ln E, from what [`Noise::bits_of`] gives.
fn ln_noise((shared, own): (u64, Option<u64>)) -> f64 {
    libm::log(exponential(shared) / f64::from(FAMILY) + own.map_or(0.0, exponential))
}

/// Exp(1), from 53 random bits. It is never 0, which would let a token of any mass win.
fn exponential(bits: u64) -> f64 {
    (-libm::log1p(-uniform_of(bits))).max(f64::EPSILON / 4.0)
}

/// At most [`exponential`], since −ln(1 − u) ≥ u.
#[inline(always)]
fn exponential_below(bits: u64) -> f32 {
    (bits >> 40) as i32 as f32 / (1 << 24) as f32
}

/// From 0.001 to 0.061 below ln x, and about −88 for 0. A float's bits are a straight line between powers of 2,
/// which lies under the logarithm. The margin covers the rounding of every sum that the bound goes into.
#[inline(always)]
fn ln_below(x: f32) -> f32 {
    const MARGIN: f32 = 1e-3;
    x.to_bits().cast_signed() as f32 * (LN_2 / (1 << 23) as f32) - (127.0 * LN_2 + MARGIN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheap_bounds_lie_below_what_they_bound() {
        let stream = Stream::token_noise(1);
        for place in 0..100_000 {
            let bits = stream.bits(place) >> (place % 64);
            let (exact, bound) = (ln_noise((bits, None)), exponential_below(bits) / FAMILY as f32);
            assert!(f64::from(ln_below(bound)) < exact - 5e-4, "{bits:#x}");
        }
    }
}
