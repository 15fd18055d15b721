//! Proves that the tokens which a grammar has not been asked about cannot matter.
//!
//! The untested tokens all rank below every token that is known to be allowed, and the grammar may allow any
//! subset of them. Each proof here holds for every such subset. A decoder that no proof covers has its whole
//! row tested. Mirror ascent is one: its iterate can move further when some of the tokens join than when all
//! do.

use super::prepare::{self, Context};
use super::recipe::Recipe;
use super::solve::{self, solve};
use crate::config::Stage;
use crate::error::Fault;
use crate::objective::{Position, Utility};
use crate::row::{Adjustments, Edits, Logits, Row, Scanned};
use crate::rules::{Chain, Rule};
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;
use crate::solver::Plan;

/// The most mass that untested tokens may take. q then moves by L1 2e-5, a fifth of the stated accuracy.
const NEGLIGIBLE_MASS: f64 = 1e-5;
/// Rounding may move a boundary by 2e-5 of mass, both here and when the row is solved.
const SHARE_MARGIN: f64 = 4e-5;

pub(super) const FOOTPRINT: Footprint = prepare::FOOTPRINT.then(solve::FOOTPRINT);

/// A row that can be read under any mask.
pub(super) struct Unmasked<'r> {
    pub logits: &'r Logits<'r>,
    pub given: Row<'r>,
    pub edits: Edits<'r>,
    pub context: Context<'r>,
}

impl<'r> Unmasked<'r> {
    pub fn under<'m>(&self, mask: Option<&'m [u32]>) -> Row<'m>
    where
        'r: 'm,
    {
        let adjustments = Adjustments { mask, edits: self.edits, ceiling: None };
        Row::new(self.given.values, self.given.places, adjustments)
    }
}

/// What the tests have shown so far.
pub(super) struct Found<'a> {
    pub allowed: &'a mut [u32],
    /// The mask of the tokens that are allowed or untested.
    pub possible: &'a mut [u32],
    /// Its first `count` entries are the tokens found to be allowed.
    pub ids: &'a mut [u32],
    pub count: usize,
}

pub(super) fn is_settled<S: Simd>(
    simd: S,
    row: &mut Unmasked<'_>,
    found: &Found<'_>,
    arena: Arena<'_>,
) -> Result<bool, Fault> {
    let recipe = row.context.recipe;
    if found.count == 0 {
        Ok(false)
    } else if found.count >= deciding_tokens(recipe) {
        Ok(true)
    } else if monotone_rules(recipe).next().is_some() {
        support_is_fixed(simd, row, found, arena)
    } else if newcomers_only_take_mass(recipe, found.count) {
        Ok(most_untested_mass(simd, row, found, arena)? <= NEGLIGIBLE_MASS)
    } else {
        Ok(false)
    }
}

/// How many of the best tokens q depends on, or `usize::MAX` if there is no such bound.
pub(super) fn deciding_tokens(recipe: &Recipe) -> usize {
    let keeps_the_best = recipe.stages().iter().all(|stage| monotone_rule(stage).is_some());
    if keeps_the_best && recipe.takes_the_best_logit() {
        return 1;
    }
    recipe.best_tokens_for_q().unwrap_or(usize::MAX)
}

fn monotone_rule(stage: &Stage) -> Option<&Rule> {
    stage.rule().filter(|rule| rule.kind.facts().is_monotone)
}

/// The leading rules that together keep the best tokens, and never fewer when worse ones join the row. They
/// stop before a second rule that sums over the row. That rule would see how far the first had overshot its
/// share, which can rise or fall as tokens join.
fn monotone_rules(recipe: &Recipe) -> impl Iterator<Item = &Rule> {
    let mut sums = 0;
    recipe.stages().iter().map_while(monotone_rule).take_while(move |rule| {
        sums += usize::from(rule.sums_over_the_row());
        sums <= 1
    })
}

/// Whether the [`monotone_rules`] keep as many tokens with none of the untested ones as with all. They then
/// keep that same list for any subset, and whatever follows them gives the same bits.
fn support_is_fixed<S: Simd>(
    simd: S,
    row: &Unmasked<'_>,
    found: &Found<'_>,
    mut arena: Arena<'_>,
) -> Result<bool, Fault> {
    let Context { recipe, vocab, .. } = row.context;
    let mut kept = |mask: &[u32], margin: f64| {
        let arena = &mut arena.scope();
        let scanned = Scanned::new(simd, row.under(Some(mask)), arena)?;
        let mut chain = Chain::new(simd, scanned, vocab, arena);
        for rule in monotone_rules(recipe) {
            let value = rule.value + if rule.sums_over_the_row() { margin } else { 0.0 };
            if let Some(rule) = Rule::new(rule.kind, value.max(0.0), rule.temperature) {
                chain.apply(simd, &rule, recipe.config.settings.min_keep, arena);
            }
        }
        Ok::<_, Fault>(chain.list(simd, arena).len)
    };
    Ok(kept(found.allowed, -SHARE_MARGIN)? == kept(found.possible, SHARE_MARGIN)?)
}

/// Whether untested tokens can only take mass from the known ones. That holds if q is the optimum over the
/// whole row, and no token's gradient depends on which others are there. Each token that joins then raises the
/// common level of the gradients, which lowers every other token's mass. So no subset takes more mass than all
/// of them together. `allowed` is the number of tokens known to be allowed.
fn newcomers_only_take_mass(recipe: &Recipe, allowed: usize) -> bool {
    let mix = recipe.objective().mix;
    let has_fixed_weights = |best: Option<usize>| best.is_some_and(|best| best <= allowed);
    !matches!(recipe.plan, Plan::MirrorAscent(_))
        && recipe.stages().is_empty()
        && recipe.stateful_key().is_none()
        && recipe.config.settings.dynamic_temperature.is_none()
        && !mix.reads_reference
        && mix.customs.is_empty()
        && mix.utilities.iter().all(|(_, utility)| has_fixed_weights(utility.singles_out()))
}

/// The mass of the untested tokens, if all of them are allowed. It is taken to be 1 if the second row is
/// missing or lacks some of them, since the grammar may yet forbid those.
#[inline(never)]
fn most_untested_mass<S: Simd>(
    simd: S,
    row: &mut Unmasked<'_>,
    found: &Found<'_>,
    mut arena: Arena<'_>,
) -> Result<f64, Fault> {
    let (masked, arena) = (row.under(Some(found.possible)), &mut arena);
    let mut prepared = row.context.prepare(simd, Scanned::new(simd, masked, arena)?, arena)?;
    let (recipe, logits) = (row.context.recipe, row.logits);
    if recipe.reads_second_row()
        && (logits.second.is_none()
            || prepared.read_second_row(simd, recipe, logits, false, arena).is_err())
    {
        return Ok(1.0);
    }
    let q = solve(simd, recipe, &mut prepared, &Position::NOWHERE, false, arena)?.q;
    let known = found.ids[..found.count].iter().map(|&id| libm::exp(q.log_prob(simd, id).into()));
    Ok(1.0 - known.sum::<f64>())
}
