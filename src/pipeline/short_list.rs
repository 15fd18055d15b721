//! Proves that a list of candidates gives its whole row's result, from the [`Totals`] that come with it.
//!
//! No token that is left out lies above the *ceiling*. So a rule that keeps only tokens above the ceiling keeps
//! the same ones of the list as of the row, and all that follows it is the same too. Top-p also has to know the
//! mass that is left out, which is the row's total less the list's.

use super::prepare::Context;
use super::recipe::Recipe;
use super::settled::deciding_tokens;
use super::task::{Choice, Task};
use crate::config::Stage;
use crate::error::Fault;
use crate::options::RankBy;
use crate::row::{Adjustments, MASK_WORD_BITS, MASKED, Row, Totals, allows};
use crate::rules::{Rule, RuleKind, SLACK};
use crate::scratch::Arena;

/// How far a host's total may be off, as a share of it. A sum in f32 meets this, and so does its logarithm.
const TOTAL_ERROR: f64 = 4e-6;
/// An error in the total up to this share is ignored. It is half of the mass by which rounding may move a
/// rule's boundary anyway.
const HARMLESS_ERROR: f64 = 1e-5;
/// A row's total cannot be less than its list's. One that is short by this much, in nats, is refused.
const IMPOSSIBLE_SHORTFALL: f64 = 1e-3;

/// What makes the rest of a row irrelevant to a decoder.
#[derive(Clone, Copy)]
pub(crate) enum Decider {
    /// This many of the best tokens decide.
    Best(usize),
    MinP(Rule),
    TopP(Rule),
    WholeRow,
}

impl Decider {
    pub fn of(recipe: &Recipe, wants_metrics: bool) -> Self {
        let best = if wants_metrics {
            recipe.best_tokens_for_support()
        } else {
            Some(deciding_tokens(recipe))
        };
        match (
            best.filter(|&best| best < usize::MAX),
            recipe.stages().first().and_then(Stage::rule),
        ) {
            (Some(best), _) => Self::Best(best),
            (None, Some(&rule)) if rule.kind == RuleKind::MinP => Self::MinP(rule),
            (None, Some(&rule)) if rule.kind == RuleKind::TopP => Self::TopP(rule),
            (None, _) => Self::WholeRow,
        }
    }
}

/// Fails unless the task's list gives the whole row's result, and tells `context` what a leading top-p keeps.
/// Returns the raw model's total, if that is wanted and is not the list's own.
#[inline(never)]
pub(super) fn stand_for_the_row(
    context: &mut Context<'_>,
    task: &Task<'_>,
    given: &Row<'_>,
    Adjustments { mask, edits, .. }: Adjustments<'_>,
    mut arena: Arena<'_>,
) -> Result<Option<f64>, Fault> {
    let (Some(&totals), Some(ids), vocab) =
        (task.logits.totals, task.logits.ids, task.logits.vocab)
    else {
        return Ok(None);
    };
    let room = ids.len().min(vocab);
    let (raw, adjusted) = (arena.take::<f32>(room), arena.take::<f32>(room));
    let (mut listed, mut allowed) = (0, 0);
    for &id in ids.iter().filter(|&&id| (id as usize) < vocab) {
        let position = given.places.position_of(id);
        raw[listed] = given.values.get(position);
        if mask.is_none_or(|mask| allows(mask, position)) {
            let edit = edits.edits.binary_search_by_key(&position, |edit| edit.position as usize);
            adjusted[allowed] = edit.map_or(raw[listed], |found| edits.edits[found].logit);
            allowed += 1;
        }
        listed += 1;
    }
    let (raw, adjusted) = (&raw[..listed], &mut adjusted[..allowed]);
    // The scan reports a NaN.
    if listed == vocab
        || totals.ceiling <= MASKED.into()
        || adjusted.iter().any(|logit| logit.is_nan())
    {
        return Ok(None);
    }
    sort_best_first(adjusted);
    let list = List { totals, raw, adjusted };

    if allowed < count_allowed(task) {
        list.decide_support(context, task, given)?;
    }
    let is_forced = adjusted.first() == Some(&f32::INFINITY);
    (task.wanted.reads_the_raw_model() && !is_forced)
        .then(|| list.raw_log_total(task, given))
        .transpose()
}

/// Sorts the logits as integers, which is quicker, and shares its code with the library's other sorts.
fn sort_best_first(logits: &mut [f32]) {
    // This flip is its own inverse. After it, a larger logit is a smaller integer.
    let flip = |bits: &mut u32| *bits ^= if *bits >> 31 == 0 { u32::MAX >> 1 } else { 0 };
    let keys: &mut [u32] = bytemuck::cast_slice_mut(logits);
    keys.iter_mut().for_each(flip);
    keys.sort_unstable();
    keys.iter_mut().for_each(flip);
}

struct List<'a> {
    totals: Totals,
    /// Every listed logit, as it was given.
    raw: &'a [f32],
    /// The listed logits that the mask allows, after the edits, best first.
    adjusted: &'a [f32],
}

impl List<'_> {
    fn decide_support(
        &self,
        context: &mut Context<'_>,
        task: &Task<'_>,
        given: &Row<'_>,
    ) -> Result<(), Fault> {
        let decider = Decider::of(context.recipe, task.wanted.metrics);
        if self.totals.ceiling.is_nan() {
            return require(matches!(decider, Decider::Best(_)), "this decoder needs its ceiling");
        }
        let [lacks_any, lacks_a_riser] = lacks_edited_tokens(context, task, given)?;
        require(!lacks_a_riser, "it lacks a token that a bias or penalty raises")?;

        let best = self.adjusted.first().map_or(f64::NEG_INFINITY, |&best| best.into());
        let min_keep = context.recipe.config.settings.min_keep.0.max(1);
        let kept = match decider {
            _ if best == f64::INFINITY => 1,
            Decider::Best(count) => count,
            Decider::MinP(Rule { value, temperature, .. }) => {
                let floor = best + temperature * libm::log(value * (1.0 - SLACK));
                require(floor > self.totals.ceiling, "min-p may keep a token that it lacks")?;
                min_keep
            }
            Decider::TopP(rule) => {
                require(!lacks_any, "it lacks a token whose bias or penalty changes the total")?;
                require(
                    count_allowed(task) == task.logits.vocab,
                    "top-p needs the total of the tokens that the mask allows",
                )?;
                let kept = self.top_p(rule, best)?.max(min_keep);
                context.first_rule = Rule::new(RuleKind::TopK, kept as f64, 1.0);
                kept
            }
            Decider::WholeRow => {
                return Err(Fault::ListTooShort("this decoder reads the whole row"));
            }
        };
        let last =
            self.adjusted.get(kept - 1).filter(|&&last| f64::from(last) > self.totals.ceiling);
        require(last.is_some(), "too few of its tokens lie above the ceiling")
    }

    /// How many tokens top-p keeps of the whole row. Weights are relative to the `best` adjusted logit.
    fn top_p(
        &self,
        Rule { value: share, temperature, .. }: Rule,
        best: f64,
    ) -> Result<usize, Fault> {
        require(self.totals.log_total.is_finite(), "top-p needs a finite log_total")?;
        require(best > self.totals.ceiling, "too few of its tokens lie above the ceiling")?;
        let listed_share = share_of(self.raw, temperature, self.totals.log_total)?;
        let raw_total = libm::exp(self.totals.log_total - best / temperature);
        let weight = |&logit: &f32| libm::exp((f64::from(logit) - best) / temperature);
        let total = self.adjusted.iter().map(weight).sum::<f64>()
            + raw_total * (1.0 - listed_share).max(0.0);

        // Edits that take most of the mass away leave the total's error large beside what remains.
        let error = Some(TOTAL_ERROR * raw_total).filter(|&error| error > HARMLESS_ERROR * total);
        let (least, most) = error.map_or((total, total), |error| (total - error, total + error));
        let mut mass = 0.0;
        let last = self.adjusted.iter().position(|logit| {
            mass += weight(logit);
            mass >= (share - SLACK) * least
        });
        let last = last.ok_or(Fault::ListTooShort("it holds less mass than top-p keeps"))?;
        require(
            mass >= (share - SLACK) * most,
            "after the edits, its total is too coarse for top-p",
        )?;
        Ok(last + 1)
    }

    fn raw_log_total(&self, task: &Task<'_>, given: &Row<'_>) -> Result<f64, Fault> {
        let Totals { raw_log_total, ceiling, .. } = self.totals;
        require(raw_log_total.is_finite(), "the raw model needs a finite raw_log_total")?;
        share_of(self.raw, 1.0, raw_log_total)?;
        if let Some(Choice::Given(token)) = task.wanted.token {
            require(is_listed(given, token), "it lacks the given token")?;
        }
        if let Some((out, RankBy::RawModel)) = &task.wanted.alternatives {
            let above = self.raw.iter().filter(|&&logit| f64::from(logit) > ceiling).count();
            require(
                above >= out.len(),
                "too few of its tokens lie above the ceiling for the alternatives",
            )?;
        }
        Ok(raw_log_total)
    }
}

/// The share of a row's total that these of its logits hold.
fn share_of(logits: &[f32], temperature: f64, log_total: f64) -> Result<f64, Fault> {
    let unmasked = logits.iter().filter(|&&logit| logit > MASKED);
    let share: f64 =
        unmasked.map(|&logit| libm::exp(f64::from(logit) / temperature - log_total)).sum();
    if share > 1.0 + IMPOSSIBLE_SHORTFALL {
        return Err(Fault::Argument(
            "a row's total is less than that of its candidates; is it at the right temperature?",
        ));
    }
    Ok(share)
}

/// Whether the list lacks any token that an edit changes, and whether it lacks one that may rise.
fn lacks_edited_tokens(
    context: &mut Context<'_>,
    task: &Task<'_>,
    given: &Row<'_>,
) -> Result<[bool; 2], Fault> {
    let (mut any, mut riser) = (false, false);
    let mut note = |token: u32, may_rise: bool| {
        let is_missing = !is_listed(given, token);
        (any, riser) = (any || is_missing, riser || (is_missing && may_rise));
    };
    task.logits.bias.iter().for_each(|entry| note(entry.id, entry.bias > 0.0));
    for adjustment in context.recipe.row_adjustments() {
        adjustment.list_changes(context.past, context.vocab, context.buffers)?;
        for change in &context.buffers.changes {
            note(change.token, change.shift > 0.0 || change.damping < 1.0);
        }
    }
    Ok([any, riser])
}

/// Whether the token is among the candidates. Staging writes −inf only for a token that is not.
fn is_listed(given: &Row<'_>, token: u32) -> bool {
    let position = given.places.position_of(token);
    position < given.values.len() && given.values.get(position) != f32::NEG_INFINITY
}

/// How many tokens of the whole row both its mask and its decoder allow.
fn count_allowed(task: &Task<'_>) -> usize {
    let (mask, vocab) = (task.logits.mask, task.logits.vocab);
    if let Some(allowed) = task.recipe.allowed_tokens() {
        let ids = allowed.ids().iter().map(|&id| id as usize);
        return ids.filter(|&id| id < vocab && mask.is_none_or(|mask| allows(mask, id))).count();
    }
    let Some(mask) = mask else { return vocab };
    let whole = vocab / MASK_WORD_BITS;
    let in_whole_words: u32 = mask[..whole].iter().map(|word| word.count_ones()).sum();
    in_whole_words as usize + (whole * MASK_WORD_BITS..vocab).filter(|&id| allows(mask, id)).count()
}

fn require(holds: bool, reason: &'static str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::ListTooShort(reason)) }
}
