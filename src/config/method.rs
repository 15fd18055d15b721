//! From `solver`, `optimizer` and the objective to the method that runs.

use super::field::{Field, Names, Range};
use super::message::rounded;
use super::section::Section;
use super::{Method, Optimizer, Result, Term, TermKind};

const MAX_STEPS: u32 = 10_000;
const DEFAULT_OPTIMIZER: Optimizer = Optimizer { steps: 50, lr: 0.5, tol: 1e-5 };

/// What the config asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Solver {
    Auto,
    ClosedForm,
    MirrorAscent,
    Exact,
    Softmax,
}

pub(super) const SOLVERS: &Names<Solver> = &[
    ("auto", Solver::Auto),
    ("closed_form", Solver::ClosedForm),
    ("mirror_ascent", Solver::MirrorAscent),
    ("exact", Solver::Exact),
    ("softmax", Solver::Softmax),
];

/// Keys left out come from the preset's optimizer, if it has one.
pub(super) fn optimizer(field: &Field, inherited: Option<Optimizer>) -> Result<Optimizer> {
    let base = inherited.unwrap_or(DEFAULT_OPTIMIZER);
    let section = Section::open(field, "name")?;
    section.check_keys(&["name", "steps", "lr", "tol"])?;
    section.choice_or("name", (), &[("mirror_ascent", ())])?;
    Ok(Optimizer {
        steps: section.read_or("steps", base.steps, |field| field.count_up_to(MAX_STEPS))?,
        lr: section.number_or("lr", base.lr, Range::POSITIVE)?,
        tol: section.number_or("tol", base.tol, Range::NON_NEGATIVE)?,
    })
}

pub(super) fn choose(
    solver: Solver,
    optimizer: Option<Optimizer>,
    temperature: f64,
    lambda: f64,
    terms: &[Term],
) -> Result<Method> {
    let has_custom = terms.iter().any(|term| matches!(term.kind, TermKind::Custom { .. }));
    let has_closed_form = matches!(
        terms,
        [Term { kind: TermKind::Entropy | TermKind::Kl | TermKind::Quadratic, .. }]
    );
    let mirror_ascent = || {
        let optimizer = optimizer.unwrap_or(DEFAULT_OPTIMIZER);
        check_convergence(optimizer.lr, lambda, terms, has_custom)?;
        Ok(Method::MirrorAscent(optimizer))
    };
    match solver {
        Solver::Softmax if !terms.is_empty() => {
            Err("solver: softmax takes no regularizers; write regularizers: [] or choose another solver".to_owned())
        }
        _ if temperature == 0.0 => Ok(Method::Greedy),
        Solver::Softmax => Ok(Method::ScoreSoftmax),
        _ if lambda == 0.0 || terms.is_empty() => Ok(Method::Greedy),
        Solver::MirrorAscent => mirror_ascent(),
        _ if has_closed_form => Ok(Method::ClosedForm),
        Solver::Auto if has_custom || optimizer.is_some() => mirror_ascent(),
        Solver::ClosedForm | Solver::Exact if has_custom => {
            let name = if solver == Solver::Exact { "exact" } else { "closed_form" };
            Err(format!("solver: {name} cannot run a custom regularizer; use auto or mirror_ascent"))
        }
        Solver::ClosedForm => Err("solver: closed_form needs entropy, kl_to_base or quadratic as the only \
             regularizer; use auto, exact or mirror_ascent"
            .to_owned()),
        Solver::Auto | Solver::Exact => Ok(Method::Exact),
    }
}

/// The logarithmic terms scale the error in ln q by 1 - lr * curvature at each step, so from
/// lr * curvature = 2 on it no longer shrinks.
fn check_convergence(lr: f64, lambda: f64, terms: &[Term], has_custom: bool) -> Result<()> {
    let share = |term: &Term| match term.kind {
        TermKind::Entropy | TermKind::Kl => term.alpha,
        TermKind::Js => term.alpha / 2.0,
        _ => 0.0,
    };
    let curvature = lambda * terms.iter().map(share).sum::<f64>();
    // The margin keeps rounding from letting a product of exactly 2 through.
    if lr * curvature < 2.0 - 1e-12 {
        return Ok(());
    }
    let alternative = if has_custom { "" } else { ", or solver: exact" };
    Err(format!(
        "mirror ascent cannot converge with optimizer.lr {} at lambda {}; use an lr below {}{alternative}",
        rounded(lr),
        rounded(lambda),
        rounded(2.0 / curvature),
    ))
}
