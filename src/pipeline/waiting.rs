//! A row that waits for the GPU: what it sends, what it asks to have back, and what it makes of that.

use super::prepare::Prepared;
use super::task::{Choice, Task, Wanted};
use crate::gpu::{Excerpt, Job, Problem};
use crate::options::RankBy;
use crate::output::{Chooser, Distribution, Stream};
use crate::row::{BLOCK, Buffer, Compact, Scanned, Tokens};
use crate::scratch::Arena;
use crate::simd::Simd;

/// Given the size of a support that needs an iterative solver: a job to fill, if the row is to wait.
pub(crate) type Hold<'h> = &'h dyn Fn(usize) -> Option<Job>;

/// `None` keeps the row on the CPU, which needs neither f32 nor more memory.
pub(super) fn job_for<'r, 'a: 'r, S: Simd>(
    simd: S,
    task: &Task<'_>,
    prepared: &mut Prepared<'r, 'a>,
    hold: Hold<'_>,
    arena: &mut Arena<'a>,
) -> Option<Job> {
    let (objective, plan) = task.recipe.solver_at(prepared.main.temperature);
    if !plan.is_iterative() || task.recipe.has_custom_terms() || prepared.fork.is_some() {
        return None;
    }
    let support = prepared.main.support.compact(simd, arena);
    let job = hold(support.ids.len())?;
    let problem = Problem::describe(simd, &objective, plan, &support, arena.scope())?;
    job.refilled(problem, &support, excerpt_for(task))
}

/// All that the last stage will read of q, unless that may be any token.
fn excerpt_for(task: &Task<'_>) -> Option<Excerpt> {
    // Each output is named, so that a new one has to be considered here.
    let Wanted {
        token,
        is_token_alone: _,
        raw_log_prob: _,
        sparse,
        alternatives,
        metrics,
        gap,
        proposals,
    } = &task.wanted;
    let reads_any_token = *metrics
        || *gap
        || proposals.is_some()
        || matches!(alternatives, Some((_, RankBy::RawModel)))
        || !matches!(task.logits.buffer, Buffer::Read(_))
        || task.recipe.config.settings.adaptive_p.is_some();
    let point = match *token {
        Some(Choice::Given(_) | Choice::Verify(_)) => return None,
        Some(Choice::Draw { seed, step }) => point_of(task, seed, step),
        None => None,
    };
    let sparse = sparse.as_ref().map_or(0, |out| out.len());
    let alternatives = alternatives.as_ref().map_or(0, |(out, _)| out.len());
    (!reads_any_token).then_some(Excerpt { point, best: sparse.max(alternatives).max(1) })
}

fn point_of(task: &Task<'_>, seed: u64, step: u64) -> Option<f64> {
    match (task.recipe.config.settings.chooser, task.sequence.state().member) {
        (Chooser::Argmax, _) => None,
        (Chooser::Multinomial, Some(member)) => Some(member.next_point(seed, step)),
        (Chooser::Multinomial, None) => Some(Stream::draws(seed).uniform(step)),
    }
}

/// The GPU's answer.
pub(super) struct Adopted<'a> {
    pub q: Distribution<'a, 'a>,
    pub iterations: u32,
}

/// The row's support, and its answer if the GPU found one. Where nothing will read the support, the
/// answer's tokens stand in for it.
pub(super) fn restore<'a, S: Simd>(
    simd: S,
    job: &'a Job,
    wanted: &Wanted<'_>,
    arena: &mut Arena<'a>,
) -> (Tokens<'a, 'a>, Option<Adopted<'a>>) {
    let tokens = |ids, logits, arena: &mut Arena<'a>| {
        Tokens::Kept(Compact { ids, logits, scanned: Scanned::of_own(simd, logits, arena) })
    };
    let Some(iterations) = job.iterations else {
        return (tokens(&job.ids, &job.logits, arena), None);
    };
    let scores = tokens(ids_of_scores(job, arena), &job.ln_q, arena);
    let q = if job.digest.block_masses.is_empty() {
        Distribution::new(simd, scores, 1.0, arena)
    } else {
        Distribution::digested(scores, &job.digest)
    };
    let reads_support = wanted.metrics || wanted.gap;
    let support = if reads_support { tokens(&job.ids, &job.logits, arena) } else { scores };
    (support, Some(Adopted { q, iterations }))
}

fn ids_of_scores<'a>(job: &'a Job, arena: &mut Arena<'a>) -> &'a [u32] {
    if job.excerpt.is_none() {
        return &job.ids;
    }
    let (held, mut len): (&mut [u32], _) = (arena.take(job.ln_q.len()), 0);
    for &block in &job.digest.held_blocks {
        let ids = job.ids.chunks(BLOCK).nth(block as usize).expect("a held block is the row's");
        held[len..][..ids.len()].copy_from_slice(ids);
        len += ids.len();
    }
    &held[..len]
}
