//! From `solver`, `optimizer` and the objective to the method that runs.

use crate::objective::{CURVES, Shape, Term};
use crate::solver::{Method, Optimizer};
use crate::text::{Entries, Field, Names, Range, Result, Section, Value, name_of, rounded};

const MAX_STEPS: u32 = 10_000;
const DEFAULT_OPTIMIZER: Optimizer = Optimizer { steps: 50, lr: 0.5, tol: 1e-5 };

/// The value of `solver`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SolverKey {
    Auto,
    ClosedForm,
    MirrorAscent,
    Exact,
    Softmax,
}

pub(super) const SOLVERS: &Names<SolverKey> = &[
    ("auto", SolverKey::Auto),
    ("closed_form", SolverKey::ClosedForm),
    ("mirror_ascent", SolverKey::MirrorAscent),
    ("exact", SolverKey::Exact),
    ("softmax", SolverKey::Softmax),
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
    solver: SolverKey,
    optimizer: Option<Optimizer>,
    temperature: f64,
    lambda: f64,
    terms: &[Term],
) -> Result<Method> {
    let has_closed_form = matches!(terms, [only] if only.kind.closed_form().is_some());
    let mirror_ascent = || {
        let optimizer = optimizer.unwrap_or(DEFAULT_OPTIMIZER);
        check_convergence(optimizer.lr, lambda, terms)?;
        Ok(Method::MirrorAscent(optimizer))
    };
    match solver {
        SolverKey::Softmax if !terms.is_empty() => {
            Err("solver: softmax takes no regularizers; write regularizers: [] or choose another solver".to_owned())
        }
        _ if temperature == 0.0 => Ok(Method::Greedy),
        SolverKey::Softmax => Ok(Method::ScoreSoftmax),
        _ if lambda == 0.0 || terms.is_empty() => Ok(Method::Greedy),
        SolverKey::MirrorAscent => mirror_ascent(),
        _ if has_closed_form => Ok(Method::ClosedForm),
        SolverKey::Auto if optimizer.is_some() => mirror_ascent(),
        SolverKey::ClosedForm => Err("solver: closed_form needs entropy, kl_to_base or quadratic as the only \
             regularizer; use auto, exact or mirror_ascent"
            .to_owned()),
        SolverKey::Auto | SolverKey::Exact => Ok(Method::Exact),
    }
}

/// Logarithmic terms and barriers scale the error in ln q by 1 - lr * curvature at each step, so
/// from lr * curvature = 2 on it no longer shrinks.
fn check_convergence(lr: f64, lambda: f64, terms: &[Term]) -> Result<()> {
    let share = |term: &Term| match term.kind.shape() {
        Shape::Logarithmic { .. } => term.alpha,
        Shape::Curve(index) if CURVES[index].1.is_barrier => term.alpha * CURVES[index].1.scale,
        Shape::Curve(_) | Shape::Utility(_) | Shape::Custom(_) => 0.0,
    };
    let curvature = lambda * terms.iter().map(share).sum::<f64>();
    // The margin keeps rounding from letting a product of exactly 2 through.
    if lr * curvature < 2.0 - 1e-12 {
        return Ok(());
    }
    Err(format!(
        "mirror ascent cannot converge with optimizer.lr {} at lambda {}; use an lr below {}, or solver: exact",
        rounded(lr),
        rounded(lambda),
        rounded(2.0 / curvature),
    ))
}

pub(super) fn write(method: Method, entries: &mut Entries) {
    let solver = match method {
        // Greedy is the closed form of its objective, and has no solver of its own.
        Method::Greedy | Method::ClosedForm => SolverKey::ClosedForm,
        Method::ScoreSoftmax => SolverKey::Softmax,
        Method::MirrorAscent(_) => SolverKey::MirrorAscent,
        Method::Exact => SolverKey::Exact,
    };
    entries.push(("solver", Value::text(name_of(SOLVERS, solver))));
    if let Method::MirrorAscent(Optimizer { steps, lr, tol }) = method {
        let optimizer = [
            ("name", Value::text("mirror_ascent")),
            ("steps", Value::Number(steps.into())),
            ("lr", Value::Number(lr)),
            ("tol", Value::Number(tol)),
        ];
        entries.push(("optimizer", Value::map(optimizer)));
    }
}
