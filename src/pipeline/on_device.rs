//! A row that a device solves: what the device needs to know of it, and how its answer is taken.

use super::task::{Choice, Task};
use super::workspace::with_workspace;
use crate::adjust::Change;
use crate::error::Fault;
use crate::options::Backend;
use crate::outcome::{Outcome, Solver};
use crate::output::Drawn;
use crate::row::Buffer;

/// A device's answer for one row.
#[derive(Clone, Copy)]
pub(crate) struct DeviceAnswer<'a> {
    pub drawn: Drawn,
    pub log_prob: f32,
    pub raw_log_prob: f32,
    pub iterations: u32,
    /// Each token's ln q. It is empty unless the row [needs all of q](Task::needs_all_of_q).
    pub ln_q: &'a [f32],
}

impl Task<'_> {
    /// Hands each adjustment's changes to `visit`, in the order that they are made. It skips an empty list.
    pub fn visit_changes(
        &self,
        vocab: usize,
        mut visit: impl FnMut(&[Change]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if !self.recipe.has_adjustments {
            return Ok(());
        }
        with_workspace(|workspace| {
            self.recipe.row_adjustments().try_for_each(|adjustment| {
                adjustment.list_changes(
                    self.sequence.past(self.past),
                    vocab,
                    &mut workspace.buffers,
                )?;
                let changes = &workspace.buffers.changes;
                if changes.is_empty() { Ok(()) } else { visit(changes) }
            })
        })
    }

    /// How many tokens have come before this row.
    pub fn history_len(&self) -> usize {
        self.sequence.past(self.past).history.len()
    }

    /// The hash that a device copies into its result, by which a sampler knows the result for its own draw.
    pub fn stamp(&self) -> u32 {
        let Some(Choice::Draw { seed, step }) = self.wanted.token else { return 0 };
        self.sequence.state().stamp(seed, step)
    }

    /// Tells the row's sampler that a row is being solved at this step, as solving on the CPU would. Its next
    /// token then counts as output, and a sampler whose state depends on its draws accepts only the device's
    /// result.
    pub fn expect_device_result(&mut self) {
        let state = self.sequence.state();
        self.sequence.note(self.recipe, None, state);
    }

    /// Whether the caller wants more than a device's result holds, which is a drawn token and its
    /// log-probabilities.
    pub fn needs_all_of_q(&self) -> bool {
        matches!(self.wanted.token, Some(Choice::Given(_) | Choice::Verify { .. }))
            || self.wanted.reads_all_of_q()
            || !matches!(self.logits.buffer, Buffer::Read(_))
    }

    /// Finishes a row that does not [need all of q](Self::needs_all_of_q).
    pub(super) fn take_result(&mut self, answer: &DeviceAnswer<'_>) -> Outcome {
        let token = self.wanted.token.map(|_| answer.drawn.token);
        let mut state = self.sequence.state();
        if token.is_some() {
            state.follow(self.recipe, answer.drawn);
        }
        self.sequence.note(self.recipe, token, state);
        let solver = self.recipe.plan.solver();
        Outcome {
            token,
            log_prob: token.filter(|_| !self.wanted.is_token_alone).map(|_| answer.log_prob),
            raw_log_prob: self.wanted.raw_log_prob.then_some(answer.raw_log_prob),
            sparse_count: None,
            alternative_count: None,
            metrics: None,
            gap: None,
            solver,
            backend: Backend::Gpu,
            iterations: answer.iterations_of(solver),
        }
    }
}

impl DeviceAnswer<'_> {
    /// A device iterates for sparsemax, which is reported as the closed form that it is.
    pub(super) fn iterations_of(&self, solver: Solver) -> u32 {
        if solver == Solver::ClosedForm { 0 } else { self.iterations }
    }
}
