//! From a support to q, with the report on how that went.

use super::prepare::{Branch, Prepared};
use super::recipe::Recipe;
use super::waiting::Adopted;
use crate::error::Fault;
use crate::options::Backend;
use crate::outcome::Solver;
use crate::output::Distribution;
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;
use crate::solver::{GAP_FOOTPRINT, Plan, optimality_gap};

pub(super) const FOOTPRINT: Footprint =
    Plan::FOOTPRINT.then(Distribution::FOOTPRINT).or(Plan::ITERATIVE_FOOTPRINT
        .then(Distribution::FOOTPRINT)
        .then(Distribution::LOG_PROBS_FOOTPRINT.then(GAP_FOOTPRINT).scoped()));

pub(super) const FORKED_FOOTPRINT: Footprint =
    FOOTPRINT.then(FOOTPRINT).then(Distribution::MIXTURE_FOOTPRINT);

pub(super) struct Answer<'r, 'a> {
    pub q: Distribution<'r, 'a>,
    pub solver: Solver,
    pub backend: Backend,
    pub iterations: u32,
    pub gap: Option<f32>,
}

/// Takes the GPU's answer, if there is one.
pub(super) fn solve<'r, 'a: 'r, S: Simd>(
    simd: S,
    recipe: &Recipe,
    prepared: &mut Prepared<'r, 'a>,
    adopted: Option<&Adopted<'a>>,
    wants_gap: bool,
    arena: &mut Arena<'a>,
) -> Result<Answer<'r, 'a>, Fault> {
    let Some(fork) = &mut prepared.fork else {
        return solve_branch(simd, recipe, &mut prepared.main, adopted, wants_gap, arena);
    };
    let main = solve_branch(simd, recipe, &mut prepared.main, None, wants_gap, arena)?;
    let other = solve_branch(simd, recipe, &mut fork.branch, None, wants_gap, arena)?;
    Ok(Answer {
        q: main.q.mixed_with(simd, &other.q, fork.probability, &fork.reached, arena),
        iterations: main.iterations.max(other.iterations),
        gap: main.gap.zip(other.gap).map(|(a, b)| a.max(b)),
        ..main
    })
}

fn solve_branch<'r, 'a: 'r, S: Simd>(
    simd: S,
    recipe: &Recipe,
    Branch { support, temperature }: &mut Branch<'r, 'a>,
    adopted: Option<&Adopted<'a>>,
    wants_gap: bool,
    arena: &mut Arena<'a>,
) -> Result<Answer<'r, 'a>, Fault> {
    let (objective, plan) = recipe.solver_at(*temperature);
    let (q, iterations, backend) = match adopted {
        Some(adopted) => (adopted.q, adopted.iterations, Backend::Gpu),
        None => {
            let solved = plan.solve(simd, &objective, support, arena)?;
            let q = Distribution::new(simd, solved.scores, solved.temperature, arena);
            (q, solved.iterations, Backend::Cpu)
        }
    };

    let mut gap = wants_gap.then_some(0.0);
    if wants_gap && plan.is_iterative() {
        let support = support.compact(simd, arena);
        let mut arena = arena.scope();
        let ln_q = q.log_probs_on(simd, &support, &mut arena);
        gap = Some(optimality_gap(simd, &objective, &support, ln_q, arena)?);
    }
    Ok(Answer { q, solver: plan.solver(), backend, iterations, gap })
}
