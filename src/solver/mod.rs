//! Finds q on a support. Every solver's answer is a softmax over some scores: the logits
//! themselves where that is the closed form, and otherwise the ln q that the solver wrote.

mod exact;
mod gap;
mod mirror;
mod sparsemax;

pub(crate) use gap::optimality_gap;
#[cfg(feature = "gpu")]
pub(crate) use mirror::Rounding;

use crate::config::{Backend, Method, Optimizer};
use crate::error::Fault;
use crate::objective::Objective;
use crate::outcome::Solver;
use crate::row::{List, Row, Scanned};
use crate::scratch::Arena;
use crate::simd::*;
use crate::support::{Compact, Tokens};

/// The lowest ln q that a solver writes for a token with mass: anything lower would read as masked.
const LOWEST_SCORE: f64 = -1e29;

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
    pub backend: Backend,
}

impl<'a> Solved<'_, 'a> {
    /// `ln_q` has an entry for each position of `support`, and room to be padded as its logits are.
    pub fn iterated<S: Simd>(
        simd: S,
        support: &Compact<'a>,
        ln_q: &'a mut [f32],
        iterations: u32,
        arena: &mut Arena<'a>,
    ) -> Result<Self, Fault> {
        ln_q[support.ids.len()..].fill(f32::NEG_INFINITY);
        let scanned = Scanned::new(simd, Row::plain(ln_q), arena)?;
        let scores = Tokens::Kept(Compact { ids: support.ids, logits: ln_q, scanned });
        Ok(Self { scores, temperature: 1.0, iterations, backend: Backend::Cpu })
    }
}

impl Plan {
    pub fn new(method: Method, objective: &Objective) -> Self {
        let usable = |temperature: f64| temperature.clamp(f64::MIN_POSITIVE, f64::MAX);
        let temperature = usable(objective.temperature * objective.lambda);
        match method {
            Method::Greedy => Self::Greedy,
            Method::ScoreSoftmax => Self::Softmax { temperature: objective.temperature },
            Method::ClosedForm if objective.quadratic > 0.0 => Self::Sparsemax { temperature },
            Method::ClosedForm if objective.kl > 0.0 => {
                let gain = temperature.recip() + objective.base_temperature.recip();
                Self::Softmax { temperature: usable(gain.recip()) }
            }
            Method::ClosedForm => Self::Softmax { temperature },
            Method::MirrorAscent(optimizer) => Self::MirrorAscent(optimizer),
            Method::Exact => Self::Exact,
        }
    }

    pub fn is_iterative(self) -> bool {
        matches!(self, Self::MirrorAscent(_) | Self::Exact)
    }

    /// Roughly what the solver costs, in steps of mirror ascent.
    pub fn cost_in_steps(self) -> u32 {
        match self {
            Self::MirrorAscent(optimizer) => optimizer.steps,
            Self::Exact => 24,
            _ => 0,
        }
    }

    pub fn cpu_share(self, objective: &Objective, tokens: usize) -> f64 {
        match self {
            Self::MirrorAscent(optimizer) if mirror::has_tail(objective, optimizer, tokens) => 0.25,
            _ => 1.0,
        }
    }

    pub fn solver(self) -> Solver {
        match self {
            Self::Greedy => Solver::Greedy,
            Self::Softmax { .. } | Self::Sparsemax { .. } => Solver::ClosedForm,
            Self::MirrorAscent(_) => Solver::MirrorAscent,
            Self::Exact => Solver::Exact,
        }
    }

    /// The iterative solvers leave `support` compact, with a score at each of its positions.
    pub fn solve<'r, 'a: 'r, S: Simd>(
        self,
        simd: S,
        objective: &Objective,
        support: &mut Tokens<'r, 'a>,
        arena: &mut Arena<'a>,
    ) -> Result<Solved<'r, 'a>, Fault> {
        let (scores, temperature) = match self {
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
                support.name(&mut list);
                (Tokens::Kept(Compact::new(simd, list, arena)), 1.0)
            }
            Self::MirrorAscent(_) | Self::Exact => {
                let support = support.compact(simd, arena);
                let ln_q = arena.take(support.logits.len());
                let iterations = if let Self::MirrorAscent(optimizer) = self {
                    mirror::solve(simd, objective, optimizer, &support, ln_q, arena.scope())?
                } else {
                    exact::solve(simd, objective, &support, ln_q, arena.scope())
                };
                let solved = Solved::iterated(simd, &support, ln_q, iterations, arena);
                return Ok(solved.expect("a solver leaves a token with mass, and no NaN"));
            }
        };
        Ok(Solved { scores, temperature, iterations: 0, backend: Backend::Cpu })
    }
}

/// ln q, or −inf where q is 0 or too small to be a normal number.
#[inline(always)]
fn ln_or_masked<S: Simd>(q: f64x8<S>) -> f64x8<S> {
    q.simd_ge(f64::MIN_POSITIVE).select(q.ln(), f64x8::splat(q.token(), f64::NEG_INFINITY))
}
