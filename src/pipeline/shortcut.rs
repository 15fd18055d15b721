//! Finds a greedy token, or a draw from a whole row's softmax, when nothing but the token is wanted.

use super::draw_state::{DrawState, Feedback};
use super::prepare::Prepared;
use super::recipe::Recipe;
use super::task::Choice;
use crate::options::Backend;
use crate::outcome::Outcome;
use crate::output::{Chooser, draw_from_outline};
use crate::row::{Outline, Tokens};
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;
use crate::solver::Plan;

pub(super) const FOOTPRINT: Footprint = Outline::FOOTPRINT;

/// The token that solving would give, if it is the best one or the row's outline proves it. Only a draw that
/// leaves `state` as it is can be had so.
#[inline]
pub(super) fn token_without_solving<S: Simd>(
    simd: S,
    recipe: &Recipe,
    prepared: &Prepared<'_, '_>,
    choice: Option<Choice<'_>>,
    state: DrawState,
    arena: Arena<'_>,
) -> Option<Outcome> {
    let (None, Some(Choice::Draw { seed, step }), Feedback::None) =
        (&prepared.fork, choice, state.feedback)
    else {
        return None;
    };
    let (support, plan) = (&prepared.main.support, recipe.solver_at(prepared.main.temperature).1);
    let position = match (plan, support, recipe.config.settings.chooser) {
        (Plan::Greedy, ..) if state.member.is_none() => support.values().argmax(simd),
        (Plan::Softmax { temperature }, Tokens::Whole(row), Chooser::Multinomial)
            if state.member.is_none_or(|member| member.is_alone()) =>
        {
            draw_from_outline(simd, row, temperature, state.point(seed, step), arena)?
        }
        _ => return None,
    };
    Some(Outcome {
        token: Some(support.id_at(position)),
        log_prob: None,
        raw_log_prob: None,
        sparse_count: None,
        alternative_count: None,
        metrics: None,
        gap: None,
        solver: plan.solver(),
        backend: Backend::Cpu,
        iterations: 0,
    })
}
