//! From a support to q, with the report on how that went.

use super::on_device::DeviceAnswer;
use super::prepare::{Branch, Prepared};
use super::recipe::Recipe;
use super::task::Wanted;
use crate::error::Fault;
use crate::objective::{Objective, Position};
use crate::outcome::Solver;
use crate::output::Distribution;
use crate::row::{Compact, LOWEST_LOGIT, List, Tokens};
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;
use crate::solver::{GAP_FOOTPRINT, Plan, optimality_gap};

pub(super) const FOOTPRINT: Footprint = Plan::FOOTPRINT
    .then(Distribution::FOOTPRINT)
    .or(Plan::ITERATIVE_FOOTPRINT.then(Distribution::FOOTPRINT).then(GAP_OF_Q_FOOTPRINT));

const GAP_OF_Q_FOOTPRINT: Footprint =
    Distribution::LOG_PROBS_FOOTPRINT.then(GAP_FOOTPRINT).scoped();

/// The scratch for [`adopt`]: the device's q as a list, and a second list in case the device kept other tokens
/// than the CPU.
pub(super) const ADOPTED_FOOTPRINT: Footprint = Compact::FOOTPRINT
    .then(Distribution::FOOTPRINT)
    .then(Compact::FOOTPRINT)
    .then(GAP_OF_Q_FOOTPRINT);

pub(super) const FORKED_FOOTPRINT: Footprint =
    FOOTPRINT.then(FOOTPRINT).then(Distribution::MIXTURE_FOOTPRINT);

pub(super) struct Answer<'r, 'a> {
    pub q: Distribution<'r, 'a>,
    pub solver: Solver,
    pub iterations: u32,
    pub gap: Option<f32>,
    /// The device's answer, if it solved the row. Its draw stands, so that asking for more outputs changes no
    /// token.
    pub from_device: Option<DeviceAnswer<'static>>,
}

pub(super) fn solve<'r, 'a: 'r, S: Simd>(
    simd: S,
    recipe: &Recipe,
    prepared: &mut Prepared<'r, 'a>,
    position: &Position<'_>,
    wants_gap: bool,
    arena: &mut Arena<'a>,
) -> Result<Answer<'r, 'a>, Fault> {
    let Some(fork) = &mut prepared.fork else {
        return solve_branch(simd, recipe, &mut prepared.main, position, wants_gap, arena);
    };
    let main = solve_branch(simd, recipe, &mut prepared.main, position, wants_gap, arena)?;
    let other = solve_branch(simd, recipe, &mut fork.branch, position, wants_gap, arena)?;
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
    Branch { support, temperature, second }: &mut Branch<'r, 'a>,
    position: &Position<'_>,
    wants_gap: bool,
    arena: &mut Arena<'a>,
) -> Result<Answer<'r, 'a>, Fault> {
    let (objective, plan) = recipe.solver_at(*temperature);
    let objective = Objective { second: *second, position, ..objective };
    let solved = plan.solve(simd, &objective, support, arena)?;
    let q = Distribution::new(simd, solved.scores, solved.temperature, arena);
    let gap = wants_gap.then(|| gap_of(simd, &objective, plan, support, &q, arena)).transpose()?;
    let (solver, iterations) = (plan.solver(), solved.iterations);
    Ok(Answer { q, solver, iterations, gap, from_device: None })
}

/// Takes a device's q in place of solving.
#[inline(never)]
pub(super) fn adopt<'r, 'a: 'r, S: Simd>(
    simd: S,
    recipe: &Recipe,
    prepared: &mut Prepared<'r, 'a>,
    from_device: &DeviceAnswer<'_>,
    wanted: &Wanted<'_>,
    arena: &mut Arena<'a>,
) -> Result<Answer<'r, 'a>, Fault> {
    let mut list = List::new(from_device.ln_q.len(), arena);
    for (id, &ln_q) in (0..).zip(from_device.ln_q).filter(|(_, ln_q)| ln_q.is_finite()) {
        // A lower score would read as masked.
        list.push_one(id, ln_q.max(LOWEST_LOGIT));
    }
    let ln_q = Compact::new(simd, list, arena);
    let q = Distribution::of_log_probs(simd, ln_q, arena);

    // The metrics and the gap measure q on its support. Rounding may have let the device keep a token that the
    // CPU's rules drop, and then the device's tokens are the support.
    let support = &mut prepared.main.support;
    if let (true, Tokens::Kept(kept)) = (wanted.metrics || wanted.gap, *support)
        && ln_q.ids.iter().any(|id| kept.ids.binary_search(id).is_err())
    {
        let mut list = List::new(ln_q.ids.len(), arena);
        for &id in ln_q.ids {
            let logit =
                if prepared.is_forced { 0.0 } else { prepared.row.row.get(simd, id as usize) };
            list.push_one(id, logit);
        }
        *support = Tokens::Kept(Compact::new(simd, list, arena));
    }
    let (objective, plan) = recipe.solver_at(None);
    Ok(Answer {
        q,
        solver: plan.solver(),
        iterations: from_device.iterations_of(plan.solver()),
        gap: wanted.gap.then(|| gap_of(simd, &objective, plan, support, &q, arena)).transpose()?,
        from_device: Some(DeviceAnswer { ln_q: &[], ..*from_device }),
    })
}

fn gap_of<'r, 'a: 'r, S: Simd>(
    simd: S,
    objective: &Objective,
    plan: Plan,
    support: &mut Tokens<'r, 'a>,
    q: &Distribution<'r, 'a>,
    arena: &mut Arena<'a>,
) -> Result<f32, Fault> {
    if !plan.is_iterative() {
        return Ok(0.0);
    }
    let support = support.compact(simd, arena);
    let mut arena = arena.scope();
    let ln_q = q.log_probs_on(simd, &support, &mut arena);
    optimality_gap(simd, objective, &support, ln_q, arena)
}
