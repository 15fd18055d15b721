//! Finds a greedy token, or a draw from a whole row's softmax, when nothing but the token is wanted.

use super::draw_state::DrawState;
use super::pick::Pick;
use super::prepare::Prepared;
use super::recipe::Recipe;
use crate::options::Backend;
use crate::outcome::Outcome;
use crate::output::{GUMBEL_FOOTPRINT, draw_from_outline};
use crate::row::{Outline, Row, Tokens};
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;
use crate::solver::Plan;
use crate::stateful::Feedback;

pub(super) const FOOTPRINT: Footprint = Outline::FOOTPRINT.or(GUMBEL_FOOTPRINT);

/// The token that solving would give, where that can be found more cheaply: a greedy token, a Gumbel draw
/// (which needs no total), or a draw that an [`Outline`] of the row proves. It gives `None` for any other, and
/// for a draw that would change `state`.
#[inline]
pub(super) fn token_without_solving<S: Simd>(
    simd: S,
    recipe: &Recipe,
    prepared: &Prepared<'_, '_>,
    pick: Option<Pick>,
    state: DrawState,
    arena: Arena<'_>,
) -> Option<Outcome> {
    let (None, Some(pick), Feedback::None) = (&prepared.fork, pick, state.feedback) else {
        return None;
    };
    let (support, plan) = (&prepared.main.support, recipe.solver_at(prepared.main.temperature).1);
    let token = match (plan, support, pick) {
        (Plan::Greedy, _, Pick::Mode | Pick::Point(_) | Pick::Gumbel(_))
            if state.member.is_none() =>
        {
            support.id_at(support.values().argmax(simd))
        }
        (Plan::Softmax { temperature }, _, Pick::Gumbel(noise)) => {
            noise.draw(simd, support, temperature, arena)
        }
        (Plan::Softmax { temperature }, Tokens::Whole(row), Pick::Point(point))
            if state.member.is_none_or(|member| member.is_alone()) =>
        {
            support.id_at(draw_from_outline(simd, row, temperature, point, arena)?)
        }
        _ => return None,
    };
    Some(outcome_of(token, plan))
}

/// A greedy token, straight from a row that has not been scanned.
#[inline(always)]
pub(super) fn token_without_peaks<S: Simd>(
    simd: S,
    recipe: &Recipe,
    row: &Row<'_>,
    pick: Option<Pick>,
    state: DrawState,
) -> Option<Outcome> {
    let (Some(Pick::Mode | Pick::Point(_) | Pick::Gumbel(_)), Feedback::None, None, true) =
        (pick, state.feedback, state.member, recipe.is_argmax())
    else {
        return None;
    };
    Some(outcome_of(row.places.id_at(row.best_position(simd)?), Plan::Greedy))
}

#[inline(always)]
fn outcome_of(token: u32, plan: Plan) -> Outcome {
    Outcome {
        token: Some(token),
        log_prob: None,
        raw_log_prob: None,
        sparse_count: None,
        alternative_count: None,
        metrics: None,
        gap: None,
        solver: plan.solver(),
        backend: Backend::Cpu,
        iterations: 0,
    }
}
