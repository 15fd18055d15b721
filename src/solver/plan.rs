//! Which solver a row gets, and the call to it.

use super::grid::{COARSENINGS, Census, Grid, TOKENS_PER_ENTRY, best_to_list, has_grid};
use super::method::{Method, Optimizer};
use super::scores::LOWEST_SCORE;
use super::{exact, mirror, sparsemax};
use crate::error::Fault;
use crate::objective::{ClosedForm, Gains, Objective, blend_rows};
use crate::outcome::Solver;
use crate::row::{Compact, List, Scanned, SecondLogits, Tokens};
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Plan {
    Greedy,
    Softmax { temperature: f64 },
    Sparsemax { temperature: f64 },
    MirrorAscent(Optimizer),
    Exact,
}

/// q is the softmax of `scores` at `temperature`.
pub(crate) struct Solved<'r, 'a> {
    pub scores: Tokens<'r, 'a>,
    pub temperature: f64,
    pub iterations: u32,
}

impl<'r, 'a: 'r> Solved<'r, 'a> {
    /// `ln_q` has an entry for each position of `support`, and room to be padded as its logits are.
    fn iterated<S: Simd>(
        simd: S,
        support: &Compact<'a>,
        ln_q: &'a mut [f32],
        iterations: u32,
        arena: &mut Arena<'a>,
    ) -> Self {
        debug_assert_eq!(ln_q.len(), support.logits.len());
        ln_q[support.ids.len()..].fill(f32::NEG_INFINITY);
        let scanned = Scanned::of_own(simd, ln_q, arena);
        let scores = Tokens::Kept(Compact { ids: support.ids, logits: ln_q, scanned });
        Self { scores, temperature: 1.0, iterations }
    }
}

impl Plan {
    const ON_TOKENS: Footprint = mirror::FOOTPRINT.or(exact::FOOTPRINT);
    const ON_A_GRID: Footprint = Census::FOOTPRINT
        .then(Grid::FOOTPRINT)
        .then(Footprint::arrays::<f32>(1).one_in(TOKENS_PER_ENTRY))
        .then(Self::ON_TOKENS.one_in(TOKENS_PER_ENTRY).or(Grid::INTERPOLATION_FOOTPRINT));
    /// The scratch of an iterative solver, with the ln q that it writes. Neither footprint counts the support's
    /// own list.
    pub const ITERATIVE_FOOTPRINT: Footprint = Footprint::arrays::<f32>(1)
        .then(Self::ON_TOKENS.or(Self::ON_A_GRID).scoped())
        .then(Scanned::FOOTPRINT);
    /// The scratch of any solver: an iterative one's, or the list that sparsemax fills.
    pub const FOOTPRINT: Footprint = Self::ITERATIVE_FOOTPRINT.or(Compact::FOOTPRINT);

    pub fn new(method: Method, objective: &Objective) -> Self {
        let usable = |temperature: f64| temperature.clamp(f64::MIN_POSITIVE, f64::MAX);
        let temperature = usable(objective.temperature * objective.lambda);
        match method {
            _ if objective.temperature == 0.0 => Self::Greedy,
            Method::Greedy => Self::Greedy,
            Method::ScoreSoftmax => Self::Softmax { temperature: objective.temperature },
            Method::ClosedForm => match objective.mix.closed_form.expect("the config checked it") {
                ClosedForm::Softmax => Self::Softmax { temperature },
                ClosedForm::Sparsemax => Self::Sparsemax { temperature },
                ClosedForm::TiltedReference => {
                    let gain = temperature.recip() + objective.base_temperature.recip();
                    Self::Softmax { temperature: usable(gain.recip()) }
                }
            },
            Method::MirrorAscent(optimizer) => Self::MirrorAscent(optimizer),
            Method::Exact => Self::Exact,
        }
    }

    pub fn is_iterative(self) -> bool {
        matches!(self, Self::MirrorAscent(_) | Self::Exact)
    }

    pub fn solver(self) -> Solver {
        match self {
            Self::Greedy => Solver::Greedy,
            Self::Softmax { .. } | Self::Sparsemax { .. } => Solver::ClosedForm,
            Self::MirrorAscent(_) => Solver::MirrorAscent,
            Self::Exact => Solver::Exact,
        }
    }

    /// Finds q on `support`. The iterative solvers leave `support` compact, with a score at each of its
    /// positions.
    pub fn solve<'r, 'a: 'r, S: Simd>(
        self,
        simd: S,
        objective: &Objective,
        support: &mut Tokens<'r, 'a>,
        arena: &mut Arena<'a>,
    ) -> Result<Solved<'r, 'a>, Fault> {
        let mut blended;
        let (plan, support) = match objective.second {
            Some(second) if !self.is_iterative() => {
                blended = self.blend(simd, objective, &support.compact(simd, arena), second, arena);
                (self.at_unit_temperature(), &mut blended)
            }
            _ => (self, support),
        };
        let (scores, temperature) = match plan {
            Self::Softmax { temperature } => (*support, temperature),
            Self::Greedy => {
                let mut best = List::new(1, arena);
                best.positions[0] = support.id_at(support.values().argmax(simd));
                (best.logits[0], best.len) = (0.0, 1);
                (Tokens::Kept(Compact::new(simd, best, arena)), 1.0)
            }
            Self::Sparsemax { temperature } => {
                let mut list = List::new(support.values().capacity(), arena);
                sparsemax::solve(simd, support.values(), temperature, &mut list);
                support.positions_to_ids(&mut list);
                (Tokens::Kept(Compact::new(simd, list, arena)), 1.0)
            }
            Self::MirrorAscent(_) | Self::Exact => {
                let support = support.compact(simd, arena);
                let ln_q = arena.take(support.logits.len());
                let level = &mut None;
                let iterations = match self.iterate_on_a_grid(
                    simd,
                    objective,
                    &support,
                    level,
                    ln_q,
                    arena.scope(),
                )? {
                    Some(iterations) => iterations,
                    None => (self.iterate(
                        simd,
                        objective,
                        &support,
                        None,
                        level,
                        ln_q,
                        arena.scope(),
                    )?)
                    .expect("only a grid is given up"),
                };
                return Ok(Solved::iterated(simd, &support, ln_q, iterations, arena));
            }
        };
        Ok(Solved { scores, temperature, iterations: 0 })
    }

    /// The scores that a closed form takes in place of the logits, under a second row. Every temperature is
    /// already in them.
    #[inline(never)]
    fn blend<'r, 'a: 'r, S: Simd>(
        self,
        simd: S,
        objective: &Objective,
        support: &Compact<'a>,
        second: SecondLogits<'_>,
        arena: &mut Arena<'a>,
    ) -> Tokens<'r, 'a> {
        let gains = match (self, objective.mix.closed_form) {
            (Self::Greedy, _) => Gains::new(1.0, 0.0),
            (_, Some(_)) => Gains::exact(objective),
            (_, None) => Gains::new(objective.temperature.recip(), 0.0),
        };
        let scores = arena.take(support.logits.len());
        blend_rows(simd, support, second, gains.on_rows(objective), LOWEST_SCORE, scores);
        Solved::iterated(simd, support, scores, 0, arena).scores
    }

    fn at_unit_temperature(self) -> Self {
        match self {
            Self::Softmax { .. } => Self::Softmax { temperature: 1.0 },
            Self::Sparsemax { .. } => Self::Sparsemax { temperature: 1.0 },
            other => other,
        }
    }

    /// Whether a support of this size is first tried on a grid.
    pub fn takes_a_grid(self, objective: &Objective, tokens: usize) -> bool {
        has_grid(objective, tokens)
            && match self {
                Self::MirrorAscent(optimizer) => mirror::takes_a_grid(objective, optimizer, tokens),
                _ => self.is_iterative(),
            }
    }

    /// `None` if no grid suits this support, or gives an accurate answer.
    fn iterate_on_a_grid<S: Simd>(
        self,
        simd: S,
        objective: &Objective,
        support: &Compact<'_>,
        level: &mut Option<f64>,
        ln_q: &mut [f32],
        mut arena: Arena<'_>,
    ) -> Result<Option<u32>, Fault> {
        if !self.takes_a_grid(objective, support.ids.len()) {
            return Ok(None);
        }
        let Some(mut census) = Census::take(simd, support, best_to_list(objective), &mut arena)
        else {
            return Ok(None);
        };
        for coarsening in COARSENINGS {
            let mut arena = arena.scope();
            let Some(grid) = Grid::new(simd, &mut census, coarsening, &mut arena) else { break };
            let of_entries = arena.take(grid.counts.len());
            let iterations = self.iterate(
                simd,
                objective,
                support,
                Some(&grid),
                level,
                of_entries,
                arena.scope(),
            )?;
            if iterations.is_some() && grid.resolves(simd, of_entries) {
                grid.interpolate(simd, support, of_entries, ln_q, arena);
                return Ok(iterations);
            }
        }
        Ok(None)
    }

    #[expect(clippy::too_many_arguments, reason = "it passes them on")]
    #[inline(never)]
    fn iterate<S: Simd>(
        self,
        simd: S,
        objective: &Objective,
        support: &Compact<'_>,
        grid: Option<&Grid<'_>>,
        level: &mut Option<f64>,
        ln_q: &mut [f32],
        arena: Arena<'_>,
    ) -> Result<Option<u32>, Fault> {
        match self {
            Self::MirrorAscent(optimizer) => {
                mirror::solve(simd, objective, optimizer, support, grid, ln_q, arena)
            }
            _ if !objective.mix.customs.is_empty() => {
                exact::custom::solve(simd, objective, support, ln_q, arena).map(Some)
            }
            _ => Ok(exact::solve(simd, objective, support, grid, level, ln_q, arena)),
        }
    }
}
