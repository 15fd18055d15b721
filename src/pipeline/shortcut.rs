//! Draws from the softmax of a whole row without solving it, when nothing but the token is wanted.

use super::prepare::Prepared;
use super::recipe::Recipe;
use super::sequence::{DrawState, Feedback};
use super::task::Choice;
use crate::options::Backend;
use crate::outcome::Outcome;
use crate::output::{Chooser, Stream, draw_from_outline};
use crate::row::{Outline, Tokens};
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;
use crate::solver::Plan;

pub(super) const FOOTPRINT: Footprint = Outline::FOOTPRINT;

/// The token that solving would give, if the row's outline proves it. Only a draw that leaves `state` as it
/// is can be had so.
#[inline]
pub(super) fn token_without_solving<S: Simd>(
    simd: S,
    recipe: &Recipe,
    prepared: &Prepared<'_, '_>,
    choice: Option<Choice<'_>>,
    state: DrawState,
    arena: Arena<'_>,
) -> Option<Outcome> {
    let (Tokens::Whole(row), None, Some(Choice::Draw { seed, step }), Feedback::None) =
        (&prepared.main.support, &prepared.fork, choice, state.feedback)
    else {
        return None;
    };
    let (plan @ Plan::Softmax { temperature }, Chooser::Multinomial) =
        (recipe.solver_at(prepared.main.temperature).1, recipe.config.settings.chooser)
    else {
        return None;
    };
    let point = match state.member {
        Some(member) => member.is_alone().then(|| member.next_point(seed, step))?,
        None => Stream::draws(seed).uniform(step),
    };
    let position = draw_from_outline(simd, row, temperature, point, arena)?;
    Some(Outcome {
        token: Some(row.row.places.id_at(position)),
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
