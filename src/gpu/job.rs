//! One row's work, in memory of its own, so that it can wait for the rest of its wave.

use std::sync::Arc;

use super::layout::{MIRROR_ASCENT, Problem};
use crate::row::Compact;

/// Why the GPU could not do something.
pub(crate) type Failure = Arc<str>;

#[derive(Default)]
pub(crate) struct Job {
    pub problem: Problem,
    /// The support. Its logits are padded as a `Compact`'s are.
    pub ids: Vec<u32>,
    pub logits: Vec<f32>,
    /// The answer, once there is one. Until then it is empty, with room for each token.
    pub ln_q: Vec<f32>,
    /// Set with the answer.
    pub iterations: Option<u32>,
}

impl Job {
    /// Reuses this job's buffers for another row. `None` if there is no memory for it.
    pub fn refilled(mut self, problem: Problem, support: &Compact<'_>) -> Option<Self> {
        self.ids.clear();
        self.logits.clear();
        self.ln_q.clear();
        self.ids.try_reserve_exact(support.ids.len()).ok()?;
        self.logits.try_reserve_exact(support.logits.len()).ok()?;
        self.ln_q.try_reserve_exact(support.ids.len()).ok()?;
        self.ids.extend_from_slice(support.ids);
        self.logits.extend_from_slice(support.logits);
        Some(Self { problem, iterations: None, ..self })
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
