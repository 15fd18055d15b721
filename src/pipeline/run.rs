//! Takes a row through the three stages.

use super::drafted::with_drafted;
use super::finish::{self, finish};
use super::on_device::DeviceAnswer;
use super::prepare::{self, Context, Prepared};
use super::recipe::Recipe;
use super::second;
use super::short_list::stand_for_the_row;
use super::shortcut::{self, token_without_peaks, token_without_solving};
use super::solve::{self, adopt, solve};
use super::task::{Choice, Task};
use super::workspace::{Workspace, with_workspace};
use crate::adjust::AllowedTokens;
use crate::error::Fault;
use crate::outcome::Outcome;
use crate::output::Drafted;
use crate::row::{Adjustments, Buffer, MASKED, Packing, Row, Scanned, Staged};
use crate::scratch::{Arena, Footprint};
use crate::simd::{Level, Simd, dispatch};
use crate::solver::CUSTOM_FOOTPRINT;
use crate::stateful::{ActsOn, Stateful};

/// Nearly every decoder takes the same scratch, so that a workspace seldom has to grow for another.
fn footprint(recipe: &Recipe, is_adopted: bool) -> Footprint {
    const fn of(prepare: Footprint, solve: Footprint) -> Footprint {
        Staged::FOOTPRINT
            .then(AllowedTokens::FOOTPRINT)
            .then(prepare)
            .then(shortcut::FOOTPRINT.or(solve.then(finish::FOOTPRINT)))
    }
    let rest = if is_adopted {
        const { of(prepare::FOOTPRINT, solve::ADOPTED_FOOTPRINT) }
    } else if recipe.has_xtc() || recipe.stateful_on(ActsOn::Distribution).is_some() {
        const { of(prepare::FORKED_FOOTPRINT, solve::FORKED_FOOTPRINT.then(Stateful::FOOTPRINT)) }
    } else {
        const { of(prepare::FOOTPRINT, solve::FOOTPRINT) }
    };
    let rest = if recipe.searches_custom_terms() { rest.then(CUSTOM_FOOTPRINT) } else { rest };
    second::footprint_with(recipe, rest)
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

/// Solves one row, and writes its outputs. Given a device's `answer`, it takes q from that in place of solving.
pub(crate) fn run(
    task: &mut Task<'_>,
    answer: Option<&DeviceAnswer<'_>>,
) -> Result<Finished, Fault> {
    task.check()?;
    // A build with no device never has an answer. Saying so lets the compiler drop the code that takes one.
    let answer = answer.filter(|_| cfg!(feature = "gpu"));
    if let Some(answer) = answer.filter(|_| !task.needs_all_of_q()) {
        return Ok(Finished { outcome: task.take_result(answer), support_size: 0 });
    }
    match task.wanted.token {
        Some(Choice::Verify { draft: Some(draft), .. }) => {
            with_drafted(draft, task.logits.vocab, |drafted| {
                run_on_cpu(task, answer, Some(&drafted))
            })?
        }
        _ => run_on_cpu(task, answer, None),
    }
}

fn run_on_cpu(
    task: &mut Task<'_>,
    answer: Option<&DeviceAnswer<'_>>,
    drafted: Option<&Drafted<'_>>,
) -> Result<Finished, Fault> {
    with_workspace(
        |workspace| dispatch!(Level::active(), simd => run_in(simd, task, answer, drafted, workspace)),
    )
}

fn run_in<S: Simd>(
    simd: S,
    task: &mut Task<'_>,
    from_device: Option<&DeviceAnswer<'_>>,
    drafted: Option<&Drafted<'_>>,
    Workspace { memory, editor, buffers }: &mut Workspace,
) -> Result<Finished, Fault> {
    let (recipe, vocab, pick) = (task.recipe, task.logits.vocab, task.pick());
    let arena = &mut memory.arena(footprint(recipe, from_device.is_some()), vocab)?;
    let staged = stage(task, arena)?;
    let given = task.logits.given_row(&staged);
    let mask = staged.as_ref().and_then(|staged| staged.packed_mask).or(task.logits.mask);
    let mask = match recipe.allowed_tokens() {
        Some(allowed) => Some(allowed.narrow(mask, &given, task.logits.ids, vocab, arena)?),
        None => mask,
    };
    let (past, feedback) = (task.sequence.past(task.past), task.sequence.state().feedback);
    let mut context = Context { recipe, past, feedback, vocab, buffers, first_rule: None };
    let edits = context.edits(&given, task.logits.bias, editor)?;
    let adjustments = Adjustments { mask, edits, ceiling: None };
    let mut raw_log_total = None;
    if task.logits.totals.is_some() {
        raw_log_total = stand_for_the_row(&mut context, task, &given, adjustments, arena.scope())?;
    }
    let (row, mut state) =
        (Row::new(given.values, given.places, adjustments), task.sequence.state());
    let takes_shortcuts = task.wanted.is_only_a_token()
        && matches!(task.logits.buffer, Buffer::Read(_))
        && !recipe.reads_second_row();
    if takes_shortcuts && let Some(outcome) = token_without_peaks(simd, recipe, &row, pick, state) {
        task.sequence.note(recipe, outcome.token, state);
        return Ok(Finished { outcome, support_size: vocab });
    }
    let raw_model = (task.wanted.reads_the_raw_model() && adjustments.are_none()).then_some(1.0);
    let row = match recipe.plain_softmax_temperature().filter(|_| !takes_shortcuts).or(raw_model) {
        Some(temperature) => Scanned::weighed(simd, row, temperature, arena)?,
        None => Scanned::new(simd, row, arena)?,
    };
    let mut prepared = context.prepare(simd, row, arena)?;
    prepared.raw_log_total = raw_log_total;

    if recipe.reads_second_row() {
        prepared.read_second_row(simd, recipe, &task.logits, task.wanted.metrics, arena)?;
    } else if takes_shortcuts
        && let Some(outcome) =
            token_without_solving(simd, recipe, &prepared, pick, state, arena.scope())
    {
        task.sequence.note(recipe, outcome.token, state);
        return Ok(Finished::new(outcome, &prepared));
    }
    let answer = match from_device {
        Some(from_device) => adopt(simd, recipe, &mut prepared, from_device, &task.wanted, arena)?,
        None => {
            let position = task.position(buffers)?;
            solve(simd, recipe, &mut prepared, &position, task.wanted.gap, arena)?
        }
    };
    let (outcome, q) = finish(
        simd,
        recipe,
        &given,
        &mut prepared,
        &answer,
        &mut task.wanted,
        pick,
        drafted,
        &mut state,
        arena,
    );
    task.sequence.note(recipe, outcome.token, state);
    let finished = Finished::new(outcome, &prepared);
    finish::write(simd, &q, &mut task.logits, staged, adjustments);
    Ok(finished)
}

#[inline]
fn stage<'a>(task: &Task<'_>, arena: &mut Arena<'a>) -> Result<Option<Staged<'a>>, Fault> {
    let staged = task.logits.staged(arena, || {
        let sums = task.recipe.sums_over_the_row() || task.wanted.reads_the_raw_model();
        if sums { Packing::Blocks } else { Packing::Tokens }
    });
    staged.map_err(|fault| match (fault, task.logits.totals) {
        (Fault::EmptySupport, Some(totals)) if totals.ceiling > MASKED.into() => {
            Fault::ListTooShort("it holds no token")
        }
        (fault, _) => fault,
    })
}
