//! Verifies one drafted token by rejection (Leviathan et al., 2023; Chen et al., 2023).
//!
//! A token drawn from d is accepted with probability min(1, q/d). That gives each token min(q, d) of
//! mass. What each is still owed is max(q − d, 0), the *residual*, and a rejection draws from that.

use super::distribution::{Distribution, sum};
use super::draw::pick;
use super::random::Stream;
use crate::error::Fault;
use crate::options::Form;
use crate::row::{BLOCK, Block, BlockBuffer, LOWEST_LOGIT, Places, Row, Tokens};
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// How far from 1 a distribution may add up. bfloat16 rounds ln d by up to 1/32 at a depth of 8 nats.
const TOTAL_TOLERANCE: f64 = 0.05;

pub(crate) const REJECTION_FOOTPRINT: Footprint =
    Footprint::arrays::<f32>(1).then(Distribution::FOOTPRINT).scoped();

/// One place of a draft that is verified by rejection.
#[derive(Debug)]
pub(crate) struct Trial<'a> {
    pub seed: u64,
    pub step: u64,
    /// `None` after the draft's last token.
    pub drafted: Option<&'a Drafted<'a>>,
}

/// A drafted token, and the distribution that it was drawn from.
#[derive(Debug)]
pub(crate) struct Drafted<'a> {
    token: u32,
    /// The draft's probabilities, by position and padded to whole blocks. They add up to `total`.
    weights: &'a [f32],
    places: Places<'a>,
    total: f64,
}

impl<'a> Drafted<'a> {
    pub const FOOTPRINT: Footprint = Footprint::arrays::<f32>(1);

    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        token: u32,
        row: &Row<'a>,
        form: Form,
        mut arena: Arena<'a>,
    ) -> Result<Self, Fault> {
        let (zero, blocks) = (splat(simd, 0.0), arena.take::<Block>(row.blocks()));
        let mut total = f64x8::splat(simd, 0.0);
        for (index, block) in blocks.iter_mut().enumerate() {
            row.copy_block(simd, index, block);
            for (vector, lanes) in block.iter_mut().enumerate() {
                let given = load(simd, lanes);
                let weights = match form {
                    // Anything above 1 is refused by its total, so `exp` need not reach further.
                    Form::LogProb => given.min(1.0).exp(),
                    Form::Prob => given.simd_lt(LOWEST_LOGIT).select(zero, given),
                };
                let unsound = given.is_nan() | weights.simd_lt(zero);
                if let Some(lane) = SetBits(unsound.to_bitmask()).next() {
                    let position = index * BLOCK + vector * LANES + lane;
                    return Err(Fault::DraftProbability(row.places.id_at(position)));
                }
                weights.store_array(lanes);
                total = add_widened(total, weights);
            }
        }
        let (weights, total) = (blocks.as_flattened().as_flattened(), total.reduce_sum());
        let drafted = Self { token, weights, places: row.places, total };
        if (total - 1.0).abs() > TOTAL_TOLERANCE {
            return Err(Fault::DraftTotal(total as f32));
        } else if drafted.weight_of(token) == 0.0 {
            return Err(Fault::NotDrafted(token));
        }
        Ok(drafted)
    }

    #[inline]
    fn weight_of(&self, id: u32) -> f32 {
        self.weights.get(self.places.position_of(id)).copied().unwrap_or(0.0)
    }

    /// The draft's probabilities for the 16 of `tokens` from position `start`. Only the lanes in `wanted`
    /// count.
    #[inline(always)]
    fn weights_at(&self, tokens: &Tokens<'_, '_>, start: usize, wanted: u64) -> Lanes {
        if let Tokens::Whole(whole) = tokens
            && !(whole.row.places.is_packed() || self.places.is_packed())
        {
            return vectors(self.weights).get(start / LANES).copied().unwrap_or_default();
        }
        let mut weights = [0.0; LANES];
        for lane in SetBits(wanted) {
            weights[lane] = self.weight_of(tokens.id_at(start + lane));
        }
        weights
    }
}

impl Distribution<'_, '_> {
    /// A token that follows this distribution, and is the drafted one as often as that allows.
    #[inline(never)]
    pub fn verify<S: Simd>(&self, simd: S, trial: &Trial<'_>, arena: Arena<'_>) -> u32 {
        let point = Stream::residual_draws(trial.seed).uniform(trial.step);
        let Some(drafted) = trial.drafted else { return self.draw(simd, point).token };
        let q = libm::exp(self.log_prob(simd, drafted.token).into());
        let d = f64::from(drafted.weight_of(drafted.token)) / drafted.total;
        if Stream::acceptances(trial.seed).uniform(trial.step) * d < q {
            return drafted.token;
        }
        // Only rounding can reject a token and leave no residual.
        self.draw_residual(simd, drafted, point, arena)
            .unwrap_or_else(|| self.draw(simd, point).token)
    }

    #[simd]
    fn draw_residual<S: Simd>(
        &self,
        simd: S,
        drafted: &Drafted<'_>,
        point: f64,
        mut arena: Arena<'_>,
    ) -> Option<u32> {
        let (row, buffer) = (self.scores.values().row, &mut BlockBuffer::new());
        let (zero, scale) = (splat(simd, 0.0), (self.total / drafted.total) as f32);
        let (blocks, masses) = (arena.take::<Block>(row.blocks()), arena.take::<f32>(row.blocks()));
        for (index, (block, mass)) in blocks.iter_mut().zip(masses.iter_mut()).enumerate() {
            let mut owed_in_block = zero;
            for (vector, lanes) in row.block(simd, index, buffer).iter().enumerate() {
                let q = self.weigher.weights(load(simd, lanes));
                let start = index * BLOCK + vector * LANES;
                let d = drafted.weights_at(&self.scores, start, q.simd_gt(zero).to_bitmask());
                let owed = (q - load(simd, &d) * scale).max(zero);
                owed.store_array(&mut block[vector]);
                owed_in_block += owed;
            }
            *mass = owed_in_block.reduce_sum();
        }
        let total = Some(sum(masses)).filter(|&total| total > 0.0)?;
        let (block, fraction) = pick(masses, total, point);
        let owed = blocks[block].as_flattened();
        Some(self.scores.id_at(block * BLOCK + pick(owed, sum(owed), fraction).0))
    }
}
