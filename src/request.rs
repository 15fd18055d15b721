//! One row, and what is wanted from it.

use std::sync::OnceLock;

use crate::outcome::{Alternative, Outcome, TokenProb};
use crate::{Decoder, Error, Logits, gpu};

/// Which of a row's two distributions to go by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RankBy {
    /// The decoder's q.
    Decoder,
    /// The raw model: the softmax of the logits as given, before the grammar mask, the bias, the
    /// penalties and any temperature.
    RawModel,
}

/// A row to solve, and the outputs to compute. Nothing that is not asked for costs anything, and
/// asking for one output never changes another.
///
/// Start one with [`Decoder::request`] or [`Sampler::request`](crate::Sampler::request), and run
/// it alone or in a [`Batch`](crate::Batch).
#[derive(Debug)]
#[must_use]
pub struct Request<'a> {
    pub(crate) decoder: &'a Decoder,
    pub(crate) logits: Logits<'a>,
    pub(crate) history: &'a [u32],
    pub(crate) wanted: Wanted<'a>,
}

#[derive(Debug, Default)]
pub(crate) struct Wanted<'a> {
    /// The seed and the step.
    pub token: Option<(u64, u64)>,
    pub raw_log_prob: bool,
    pub sparse: Option<&'a mut [TokenProb]>,
    pub alternatives: Option<(&'a mut [Alternative], RankBy)>,
    pub metrics: bool,
    pub gap: bool,
}

impl<'a> Request<'a> {
    /// Gives the tokens so far, oldest first, for the penalties.
    pub fn history(self, history: &'a [u32]) -> Self {
        Self { history, ..self }
    }

    /// Asks for a token, and its log-probability under q. The same seed and step give the same one.
    pub fn token(mut self, seed: u64, step: u64) -> Self {
        self.wanted.token = Some((seed, step));
        self
    }

    /// Asks also for the token's log-probability under the [raw model](RankBy::RawModel).
    pub fn raw_log_prob(mut self) -> Self {
        self.wanted.raw_log_prob = true;
        self
    }

    /// Asks for the tokens whose probability is above 0, best first, as many as `out` holds.
    pub fn sparse(mut self, out: &'a mut [TokenProb]) -> Self {
        self.wanted.sparse = Some(out);
        self
    }

    /// Asks for the most likely tokens under `rank_by`, best first, as many as `out` holds.
    pub fn alternatives(mut self, out: &'a mut [Alternative], rank_by: RankBy) -> Self {
        self.wanted.alternatives = Some((out, rank_by));
        self
    }

    /// Asks for the distribution's [`Metrics`](crate::Metrics).
    pub fn metrics(mut self) -> Self {
        self.wanted.metrics = true;
        self
    }

    /// Asks for a bound on how far the objective is below its optimum.
    pub fn gap(mut self) -> Self {
        self.wanted.gap = true;
        self
    }

    /// Solves the row. If it fails, no buffer has been written.
    pub fn run(self) -> Result<Outcome, Error> {
        let (backend, result) = (self.decoder.config().backend, OnceLock::new());
        gpu::solve_rows(backend, 1, [(self, ())].into_iter(), |(), own| drop(result.set(own)));
        Ok(result.into_inner().expect("each row is finished")?)
    }
}
