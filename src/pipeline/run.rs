//! Takes a row through the three stages. Between the first two it may wait, as a job for the GPU.

use super::finish::{self, finish};
use super::prepare::{self, Branch, Context, Prepared};
use super::recipe::Recipe;
use super::shortcut::{self, token_without_solving};
use super::solve::{self, solve};
use super::task::{Link, Task, Wanted};
use super::waiting::{self, Adopted, Hold, job_for};
use super::workspace::{Workspace, with_workspace};
use crate::error::Fault;
use crate::gpu::{self, Job};
use crate::outcome::Outcome;
use crate::output::{AdaptiveP, Detached};
use crate::row::{Adjustments, Buffer, Packing, Row, Staged};
use crate::scratch::{Arena, Footprint};
use crate::simd::{Level, Simd, dispatch};

/// Nearly every decoder takes the same scratch, so that a workspace seldom has to grow for another.
fn footprint(recipe: &Recipe) -> Footprint {
    const fn of(prepare: Footprint, solve: Footprint) -> Footprint {
        Staged::FOOTPRINT.then(prepare).then(shortcut::FOOTPRINT.or(solve.then(finish::FOOTPRINT)))
    }
    if recipe.has_xtc() || recipe.config.settings.adaptive_p.is_some() {
        const { of(prepare::FORKED_FOOTPRINT, solve::FORKED_FOOTPRINT.then(AdaptiveP::FOOTPRINT)) }
    } else {
        const { of(prepare::FOOTPRINT, solve::FOOTPRINT) }
    }
}

pub(crate) struct Finished {
    pub outcome: Outcome,
    /// How many entries its solver had to look at.
    pub support_size: usize,
}

impl Finished {
    #[inline]
    fn new(outcome: Outcome, prepared: &Prepared<'_, '_>) -> Self {
        Self { outcome, support_size: prepared.main.support.most_tokens() }
    }
}

pub(crate) enum Progress {
    Finished(Finished),
    /// Nothing has been written. [`resume`] takes it on.
    Waiting(Job, Waiting),
}

/// What a waiting row needs besides its job.
#[derive(Clone, Copy)]
pub(crate) struct Waiting {
    is_forced: bool,
    temperature: Option<f64>,
}

pub(crate) fn run(task: &mut Task<'_>, hold: Option<Hold<'_>>) -> Result<Progress, Fault> {
    task.check()?;
    with_workspace(
        |workspace| dispatch!(Level::active(), simd => run_in(simd, task, hold, workspace)),
    )
}

/// Finishes a waiting row, with its job's answer. If there is none, the CPU solves it.
pub(crate) fn resume(task: &mut Task<'_>, job: &Job, waiting: Waiting) -> Result<Finished, Fault> {
    with_workspace(
        |workspace| dispatch!(Level::active(), simd => resume_in(simd, task, job, waiting, workspace)),
    )
}

fn run_in<S: Simd>(
    simd: S,
    task: &mut Task<'_>,
    hold: Option<Hold<'_>>,
    Workspace { memory, editor, buffers }: &mut Workspace,
) -> Result<Progress, Fault> {
    let (recipe, vocab) = (task.recipe, task.logits.vocab);
    let arena = &mut memory.arena(footprint(recipe), vocab)?;
    let staged = stage(task, arena)?;
    let given = task.logits.given_row(&staged);
    let mask = staged.as_ref().and_then(|staged| staged.packed_mask).or(task.logits.mask);
    let (past, feedback) = (task.sequence.past(task.past), task.sequence.state().feedback);
    let mut context = Context { recipe, past, feedback, vocab, buffers };
    let edits = context.edits(&given, editor)?;
    let adjustments = Adjustments { mask, edits, ceiling: None };
    let mut prepared =
        context.prepare(simd, Row::new(given.values, given.places, adjustments), arena)?;

    if gpu::IS_BUILT
        && let Some(job) = hold.and_then(|hold| job_for(simd, task, &mut prepared, hold, arena))
    {
        return Ok(Progress::Waiting(
            job,
            Waiting { is_forced: prepared.is_forced, temperature: prepared.main.temperature },
        ));
    }
    if task.wanted.is_token_alone && matches!(task.logits.buffer, Buffer::Read(_)) {
        let (choice, state) = (task.wanted.token, task.sequence.state());
        if let Some(outcome) =
            token_without_solving(simd, recipe, &prepared, choice, state, arena.scope())
        {
            task.sequence.note(recipe, outcome.token, state);
            return Ok(Progress::Finished(Finished::new(outcome, &prepared)));
        }
    }
    let (q, finished) = conclude(
        simd,
        recipe,
        &given,
        &mut prepared,
        None,
        &mut task.sequence,
        &mut task.wanted,
        arena,
    )?;
    finish::write(simd, &q, &mut task.logits, staged, adjustments);
    Ok(Progress::Finished(finished))
}

fn resume_in<S: Simd>(
    simd: S,
    task: &mut Task<'_>,
    job: &Job,
    Waiting { is_forced, temperature }: Waiting,
    workspace: &mut Workspace,
) -> Result<Finished, Fault> {
    let arena = &mut workspace.memory.arena(footprint(task.recipe), task.logits.vocab)?;
    let staged = stage(task, arena)?;
    let (support, adopted) = waiting::restore(simd, job, &task.wanted, arena);
    let (given, mut prepared) = (
        task.logits.given_row(&staged),
        Prepared { row: None, is_forced, main: Branch { support, temperature }, fork: None },
    );
    let (q, finished) = conclude(
        simd,
        task.recipe,
        &given,
        &mut prepared,
        adopted.as_ref(),
        &mut task.sequence,
        &mut task.wanted,
        arena,
    )?;
    // An iterated q is a list of its own, so writing it needs none of the row's adjustments.
    finish::write(simd, &q, &mut task.logits, staged, Adjustments::default());
    Ok(finished)
}

/// Solves, finishes, and tells the sequence. What it returns no longer borrows the row.
#[expect(
    clippy::too_many_arguments,
    reason = "the row is borrowed apart from the rest of its task"
)]
#[inline(always)]
fn conclude<'r, 'a: 'r, S: Simd>(
    simd: S,
    recipe: &Recipe,
    given: &Row<'r>,
    prepared: &mut Prepared<'r, 'a>,
    adopted: Option<&Adopted<'a>>,
    sequence: &mut Link<'_>,
    wanted: &mut Wanted<'_>,
    arena: &mut Arena<'a>,
) -> Result<(Detached<'a>, Finished), Fault> {
    let mut state = sequence.state();
    let answer = solve(simd, recipe, prepared, adopted, wanted.gap, arena)?;
    let (outcome, q) = finish(simd, recipe, given, prepared, &answer, wanted, &mut state, arena);
    sequence.note(recipe, outcome.token, state);
    Ok((q, Finished::new(outcome, prepared)))
}

#[inline]
fn stage<'a>(task: &Task<'_>, arena: &mut Arena<'a>) -> Result<Option<Staged<'a>>, Fault> {
    task.logits.staged(arena, || {
        let sums = task.recipe.sums_over_the_row() || task.wanted.reads_the_raw_model();
        if sums { Packing::Blocks } else { Packing::Tokens }
    })
}
