//! Estimates of what a row will cost, for sharing rows among threads.

use std::sync::atomic::Ordering::Relaxed;

use crate::adjust::Adjustment;
use crate::config::Stage;
use crate::pipeline::{Recipe, Task};
use crate::row::Buffer;
use crate::solver::Plan;

/// The least work, in nanoseconds, that repays waking a thread and being woken by it.
pub(super) const WORK_PER_THREAD: f64 = 150e3;

/// A low guess at a row's cost in nanoseconds, from figures for a fast desktop core. Guessing low
/// only costs a slower machine some parallelism on small batches.
pub(super) fn row_nanoseconds(task: &Task<'_>) -> f64 {
    const OVERHEAD: f64 = 300.0;
    // For each entry of the row.
    const SCAN: f64 = 0.04;
    const EXP: f64 = 0.06;
    const WRITE: f64 = 0.02;
    // The scan leaves a row in the cache, but a destination has to be fetched from memory.
    const FETCH: f64 = 0.15;
    // For each token of the support.
    const SELECT: f64 = 1.0;
    const STEP: f64 = 0.4;
    const METRICS: f64 = 0.3;
    const GAP: f64 = 5.0;
    // For each token of the history or the bias.
    const EDIT: f64 = 5.0;

    let (recipe, wanted) = (task.recipe, &task.wanted);
    let (entries, count) = (task.logits.buffer.values().len(), |is: bool| f64::from(u8::from(is)));
    let per_entry = SCAN
        + EXP * (count(recipe.sums_over_the_row()) + count(wanted.reads_the_raw_model()))
        + WRITE * count(!matches!(task.logits.buffer, Buffer::Read(_)))
        + FETCH * count(matches!(task.logits.buffer, Buffer::Apart(..)));

    let support = likely_support(recipe, entries);
    let per_token = SELECT * count(!recipe.stages().is_empty())
        + STEP * f64::from(steps(recipe.plan)) * iterated_share(recipe, support)
        + METRICS * count(wanted.metrics)
        + GAP * count(wanted.gap && recipe.plan.is_iterative());

    let past = task.sequence.past(task.past);
    let (settings, read) = (&recipe.config.settings, |window| past.history.latest(window).len());
    let mut edits = recipe.adjustments().map(|adjustment| read(adjustment.window())).sum::<usize>();
    if let Some(tally) = past.tally.filter(|_| settings.penalties.is_on()) {
        edits -= read(settings.penalties.window).saturating_sub(tally.len());
    }
    edits += settings.logit_bias.0.len() + task.logits.bias.len();
    OVERHEAD + per_entry * entries as f64 + per_token * support as f64 + EDIT * edits as f64
}

/// A guess at the support's size. A rule that goes by probability may keep one token or all, so this goes by
/// the rows so far.
fn likely_support(recipe: &Recipe, entries: usize) -> usize {
    /// The guess before any row has been solved. Such a rule often keeps no more than this.
    const FEW: usize = 16;
    let recent = Some(recipe.recent.support.load(Relaxed)).filter(|&recent| recent > 0);
    let rules = recipe.stages().iter().filter_map(Stage::rule);
    rules.fold(entries, |most, rule| most.min(rule.best_tokens().or(recent).unwrap_or(FEW)))
}

/// Tells [`row_nanoseconds`] of a support that was really found.
pub(super) fn note_support(recipe: &Recipe, tokens: usize) {
    /// Smaller supports cost little beside the scan, and do not repay writing to a shared cache line.
    const NOTABLE: usize = 512;
    let recent = recipe.recent.support.load(Relaxed);
    if tokens.max(recent) > NOTABLE {
        recipe
            .recent
            .support
            .store(if recent == 0 { tokens } else { (3 * recent + tokens) / 4 }, Relaxed);
    }
}

/// Roughly what a solver costs, in steps of mirror ascent.
pub(super) fn steps(plan: Plan) -> u32 {
    match plan {
        Plan::MirrorAscent(optimizer) => optimizer.steps,
        Plan::Exact => 24,
        Plan::Greedy | Plan::Softmax { .. } | Plan::Sparsemax { .. } => 0,
    }
}

/// What iterating on a support of this size costs the CPU, as a share of visiting every token at every
/// step.
fn iterated_share(recipe: &Recipe, tokens: usize) -> f64 {
    /// Laying a grid and reading it back, in steps.
    const GRID_STEPS: f64 = 2.0;
    const GRID_ENTRIES: f64 = 1024.0;
    if recipe.plan.takes_a_grid(&recipe.objective(), tokens) {
        GRID_STEPS / f64::from(steps(recipe.plan)) + GRID_ENTRIES / tokens as f64
    } else {
        1.0
    }
}
