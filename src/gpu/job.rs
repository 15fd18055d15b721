//! One row's work, in memory of its own, so that it can wait for the rest of its wave.

use std::sync::Arc;

use super::layout::{MIRROR_ASCENT, Problem};
use crate::output::Digest;
use crate::row::{BLOCK, Compact};

/// Why the GPU could not do something.
pub(crate) type Failure = Arc<str>;

/// The part of an answer that is enough for a draw and for the best few tokens.
#[derive(Clone, Copy)]
pub(crate) struct Excerpt {
    /// The draw's, from 0 to 1.
    #[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "only a device reads it"))]
    pub point: Option<f64>,
    /// At least 1.
    pub best: usize,
}

impl Excerpt {
    /// The most that it takes.
    pub(super) fn blocks(self) -> usize {
        self.best + 1
    }
}

#[derive(Default)]
pub(crate) struct Job {
    pub problem: Problem,
    /// The support. Its logits are padded as a `Compact`'s are.
    pub ids: Vec<u32>,
    pub logits: Vec<f32>,
    /// With none, every score comes back.
    pub excerpt: Option<Excerpt>,
    /// Set with the answer.
    pub iterations: Option<u32>,
    /// The answer: the scores that came back, padded likewise, and for a large row their digest.
    pub ln_q: Vec<f32>,
    pub digest: Digest,
}

impl Job {
    /// Reuses this job's buffers for another row. `None` if there is no memory for it.
    pub fn refilled(
        mut self,
        problem: Problem,
        support: &Compact<'_>,
        excerpt: Option<Excerpt>,
    ) -> Option<Self> {
        fn make_room<T>(buffer: &mut Vec<T>, len: usize) -> Option<()> {
            buffer.clear();
            buffer.try_reserve_exact(len).ok()
        }
        // Ids ascend, so the last tells whether they are all those up to it.
        let is_whole = |ids: &[u32]| ids.last().is_some_and(|&id| id as usize + 1 == ids.len());
        if !(is_whole(support.ids) && is_whole(&self.ids) && self.ids.len() == support.ids.len()) {
            make_room(&mut self.ids, support.ids.len())?;
            self.ids.extend_from_slice(support.ids);
        }
        make_room(&mut self.logits, support.logits.len())?;
        self.logits.extend_from_slice(support.logits);

        let blocks = support.logits.len() / BLOCK;
        make_room(&mut self.ln_q, support.logits.len())?;
        make_room(&mut self.digest.block_masses, blocks)?;
        make_room(&mut self.digest.held_blocks, blocks)?;
        let excerpt = excerpt.filter(|excerpt| problem.tiles() > 0 && excerpt.blocks() < blocks);
        Some(Self { problem, excerpt, iterations: None, ..self })
    }

    /// A row shaped like Best-of-K's. Only its cost matters.
    pub fn probe(tokens: usize, steps: u32) -> Self {
        let logits = Vec::from_iter((0..tokens).map(|token| -((token % 20) as f32)));
        // The shaders hand back a row whose reference does not sum to 1.
        let total: f64 = logits.iter().map(|&logit| libm::exp(logit.into())).sum();
        let problem = Problem {
            solver: MIRROR_ASCENT,
            count: tokens as u32,
            steps,
            base_gain: 1.0,
            base_ln_total: libm::log(total) as f32,
            logit_gain: 0.25,
            log_gain: 0.05,
            coverage_draws: 16.0,
            best_gain: 0.3,
            diversity_draws: 1.0,
            ..Problem::default()
        };
        Self { problem, logits, ..Self::default() }
    }

    pub fn tokens(&self) -> usize {
        self.problem.count as usize
    }
}
