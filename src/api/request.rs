//! One row, and what is wanted from it.

use std::sync::OnceLock;

use crate::adjust::Past;
use crate::error::Error;
use crate::options::RankBy;
use crate::outcome::{Alternative, Outcome, TokenProb};
use crate::pipeline::{Choice, Task};
use crate::schedule::{Gpu, Scheduler};

/// A row to solve, and the outputs to compute. Nothing that is not asked for costs anything, and
/// asking for one output never changes another.
///
/// Start one with [`Decoder::request`](crate::Decoder::request) or [`Sampler::request`](crate::Sampler::request), and run
/// it alone or in a [`Batch`](crate::Batch).
#[derive(Debug)]
#[must_use]
pub struct Request<'a>(pub(crate) Task<'a>);

impl<'a> Request<'a> {
    /// Gives the tokens so far, oldest first, for the penalties and all else that reads them. They stand
    /// in for a sampler's own. Without either, a decoder that reads them fails the row.
    pub fn history(mut self, history: &'a [u32]) -> Self {
        self.given_past().history.earlier = history;
        self
    }

    /// Says how many of the first tokens of [`Self::history`] are the prompt. A decoder with
    /// `penalties_skip_prompt` refuses a history without it.
    pub fn prompt_length(mut self, tokens: usize) -> Self {
        self.given_past().history.prompt_len = Some(tokens);
        self
    }

    fn given_past(&mut self) -> &mut Past<'a> {
        self.0.past.get_or_insert_default()
    }

    /// Takes this token in place of a draw, and asks for its log-probability under q, which is −inf
    /// outside the support. Mirostat and adaptive-p move as if it had been drawn, if it has any mass.
    pub fn given_token(mut self, token: u32) -> Self {
        self.0.wanted.token = Some(Choice::Given(token));
        self
    }

    /// Asks for a token, and its log-probability under q. The same seed and step give the same one.
    pub fn token(mut self, seed: u64, step: u64) -> Self {
        self.0.wanted.token = Some(Choice::Draw { seed, step });
        self.step(step)
    }

    /// Tells custom regularisers the step, where no token is drawn. A sampler's request has its own.
    pub fn step(mut self, step: u64) -> Self {
        self.0.step = Some(step);
        self
    }

    /// Gives custom regularisers this as the [row](crate::Iterate::row), in place of its index in the batch. It is
    /// for a host that sends only some of its rows, or sends them in another order.
    pub fn row_label(mut self, label: usize) -> Self {
        self.0.row = Some(label);
        self
    }

    /// Leaves out the token's log-probability. The token is the same, and if nothing else is asked for it can
    /// often be found without weighing the row.
    pub fn token_alone(mut self) -> Self {
        self.0.wanted.is_token_alone = true;
        self
    }

    /// Asks for no token, for a sampler's request that only looks at q.
    pub fn without_token(mut self) -> Self {
        self.0.wanted.token = None;
        self
    }

    /// Runs a request that asks for a token and nothing else.
    pub(crate) fn run_for_token(self) -> Result<u32, Error> {
        Ok(self.token_alone().run()?.token.expect("a token was asked for"))
    }

    /// Asks also for the token's log-probability under the [raw model](RankBy::RawModel).
    pub fn raw_log_prob(mut self) -> Self {
        self.0.wanted.raw_log_prob = true;
        self
    }

    /// Asks for the tokens whose probability is above 0, best first, as many as `out` holds.
    pub fn sparse(mut self, out: &'a mut [TokenProb]) -> Self {
        self.0.wanted.sparse = Some(out);
        self
    }

    /// Asks for the most likely tokens under `rank_by`, best first, as many as `out` holds.
    pub fn alternatives(mut self, out: &'a mut [Alternative], rank_by: RankBy) -> Self {
        self.0.wanted.alternatives = Some((out, rank_by));
        self
    }

    /// Asks for the distribution's [`Metrics`](crate::Metrics).
    pub fn metrics(mut self) -> Self {
        self.0.wanted.metrics = true;
        self
    }

    /// Asks for a bound on how far the objective is below its optimum.
    pub fn gap(mut self) -> Self {
        self.0.wanted.gap = true;
        self
    }

    /// Solves the row. If it fails, no buffer has been written.
    pub fn run(self) -> Result<Outcome, Error> {
        let (scheduler, result) =
            (Scheduler { gpu: Gpu::global(), backend: None, threads: Some(1) }, OnceLock::new());
        scheduler.run([(self.0, ())].into_iter(), |(), own| drop(result.set(own)));
        Ok(result.into_inner().expect("each row is finished")?)
    }
}
