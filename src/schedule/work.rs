//! A bound on the time that any row can take, from the config alone, so that a server can refuse one before it runs.
//!
//! A unit is one token in the cheapest pass over a row. Each figure here is a stage's cost on the worst row and
//! history that benches/admission.cpp finds for it, which is often ten times its cost on a real row. So no credit is
//! given for a grid, or for a rule that keeps few tokens of a real row: a request can bias a row into any shape.

use crate::adjust::{Adjustment, Effort, PLACES_PER_ENTRY};
use crate::config::Stage;
use crate::objective::{Gains, Mix, Objective, Utility};
use crate::output::Chooser;
use crate::pipeline::Recipe;
use crate::rules::{Rule, RuleKind};
use crate::simd::LANES;
use crate::solver::{MOST_GRADIENTS, Plan};

/// A pass costs about this much however few its tokens.
const SHORTEST_PASS: u64 = 64;

/// The most units of work for one row, which comes after at most `history` tokens.
pub(crate) fn work_bound(recipe: &Recipe, vocab: usize, history: usize) -> u64 {
    const SCAN: u64 = 1;
    /// The cost for each token, when penalties or DRY are applied after a rule.
    const PLACED_EDIT: u64 = 8;
    const XTC: u64 = 10;
    const DROPPED_BY_XTC: u64 = 140;

    let settings = &recipe.config.settings;
    let of_adjustment = |adjustment| adjustment_work(adjustment, vocab, history);
    let mut total = SCAN * vocab as u64;
    total += recipe.row_adjustments().map(of_adjustment).sum::<u64>();

    // After XTC, everything is done twice.
    let (mut tokens, mut branches) = (vocab as u64, 1);
    let mut most_kept = recipe.allowed_tokens().map_or(vocab, |each| each.ids().len()) as u64;
    for stage in recipe.stages() {
        total += branches
            * match stage {
                Stage::Rule(rule) => {
                    most_kept = most_kept.min(rule.best_tokens().unwrap_or(vocab) as u64);
                    rule_work(rule, tokens, settings.min_keep.0 as u64)
                }
                Stage::Edit(placed) => {
                    PLACED_EDIT * tokens + recipe.placed(*placed).map_or(0, of_adjustment)
                }
                Stage::Xtc(xtc) => {
                    XTC * tokens + DROPPED_BY_XTC * tokens.min(xtc.most_dropped() as u64)
                }
            };
        branches += u64::from(stage.xtc().is_some());
        tokens = tokens.min(most_kept.max(SHORTEST_PASS));
    }
    let others = [
        (settings.dynamic_temperature.is_some(), 1),
        (settings.chooser == Chooser::Gumbel, 2),
        (recipe.reads_second_row(), 8),
    ];
    let per_token = others.iter().map(|&(is_on, work)| u64::from(is_on) * work).sum::<u64>()
        + settings.stateful.map_or(0, |stateful| stateful.facts().work);
    let support = tokens.min(most_kept.max(SHORTEST_PASS)).max(SHORTEST_PASS);
    total + branches * (per_token * tokens + solver_work(recipe.plan, &recipe.objective(), support))
}

fn adjustment_work(adjustment: &dyn Adjustment, vocab: usize, history: usize) -> u64 {
    const IN_A_TABLE: u64 = 16;
    /// The cost for each token of a list that is sorted, because it is too short to repay a table.
    const SORTED: u64 = 56;
    const COMPARED: u64 = 4;
    /// The cost of making one change, and then of stepping around it in each pass over the row.
    const CHANGE: u64 = 26;
    // No host has so long a history, and the products below stay in range.
    let Effort { ordered, compared, mut changes } =
        adjustment.effort(history.min(u32::MAX as usize));
    adjustment.name_tokens(&mut |_| changes += 1);
    let sorted = ordered.min((vocab / PLACES_PER_ENTRY) as u64);
    (IN_A_TABLE * ordered).max(SORTED * sorted)
        + COMPARED * compared
        + CHANGE * changes.min(vocab as u64)
}

fn rule_work(rule: &Rule, tokens: u64, min_keep: u64) -> u64 {
    /// Top-k is cheap if it keeps at most one token in this many, since the row's peaks then rule out most
    /// blocks.
    const FEW: u64 = 64;
    let of_the_best = |count: u64| if count * FEW <= tokens { 1 } else { 9 };
    let per_token = match rule.kind {
        RuleKind::TopK | RuleKind::TopH => of_the_best(rule.best_tokens().unwrap_or(0) as u64),
        RuleKind::MinP | RuleKind::Epsilon | RuleKind::Eta | RuleKind::TopNSigma => 3,
        RuleKind::TopP => 8,
        RuleKind::Typical => 20,
    };
    let for_min_keep = match rule.kind {
        RuleKind::TopK | RuleKind::TopNSigma => 0,
        _ if min_keep == 0 => 0,
        RuleKind::Typical => 14,
        _ => of_the_best(min_keep.min(tokens)),
    };
    (per_token + for_min_keep) * tokens
}

fn solver_work(plan: Plan, objective: &Objective, tokens: u64) -> u64 {
    match plan {
        Plan::Greedy | Plan::Softmax { .. } => tokens,
        Plan::Sparsemax { .. } => 7 * tokens,
        Plan::MirrorAscent(optimizer) => {
            /// Listing the support, and weighing it.
            const START: u64 = 10;
            /// A step waits for the total of the one before.
            const WAIT: u64 = 1000;
            START * tokens + u64::from(optimizer.steps) * (WAIT + step_work(objective, tokens))
        }
        Plan::Exact if objective.mix.customs.is_empty() => exact_work(objective, tokens),
        Plan::Exact => {
            let is_a_sum = objective.mix.customs.iter().all(|term| term.is_sum_over_tokens);
            let for_each_token = if is_a_sum { 8 } else { 22 };
            u64::from(MOST_GRADIENTS) * (for_each_token * tokens + step_work(objective, tokens))
        }
    }
}

/// The cost of every token's gradient and of a step along it, in f64.
fn step_work(objective: &Objective, tokens: u64) -> u64 {
    const FIXED: u64 = 600;
    const PLAIN: u64 = 3;
    /// What a barrier such as JS costs for each token, on top of the 1 that every curve does.
    const BARRIER: u64 = 4;
    /// A custom term is assumed to be a short formula in compiled code.
    const CUSTOM: u64 = 8;
    let mix = objective.mix;
    let per_token = PLAIN
        + curves(mix)
        + if has_barrier(objective) { BARRIER } else { 0 }
        + CUSTOM * mix.customs.len() as u64;
    let of_utilities = mix.utilities.iter().map(|(_, utility)| {
        (1 + u64::from(utility.draws().ilog2()) / 3) * reached(utility.singles_out(), tokens)
    });
    FIXED + per_token * tokens + of_utilities.sum::<u64>()
}

/// The exact solver's searches take longer, the more the gradient bends away from a straight line in ln q.
fn exact_work(objective: &Objective, tokens: u64) -> u64 {
    const IN_A_LUMP: u64 = 24;
    let mix = objective.mix;
    let steepest_utilities = (mix.utilities.iter())
        .map(|(alpha, utility)| alpha * f64::from(utility.draws()) * utility.weight_bound());
    let bend = mix.curves.iter().copied().chain(steepest_utilities).sum::<f64>() / mix.logarithmic;
    let searched = match bend {
        ..=32.0 if curves(mix) == 0 && !mix.reads_reference => 96,
        ..=64.0 if has_barrier(objective) => 900,
        ..=64.0 => 600,
        _ if has_barrier(objective) => 5000,
        _ => 3000,
    };
    let singled_out = mix.utilities.iter().map(|(_, utility)| utility.singles_out()).sum();
    let has_lump = curves(mix) == 0 && mix.logarithmic > 0.0;
    let outside_the_lump = if has_lump { reached(singled_out, tokens) } else { tokens };
    searched * outside_the_lump + IN_A_LUMP * (tokens - outside_the_lump)
}

/// How many tokens a term costs time for. If it singles out only the `best` tokens, each of those may cost a
/// whole vector.
fn reached(best: Option<usize>, tokens: u64) -> u64 {
    best.map_or(tokens, |best| tokens.min((LANES * best) as u64))
}

fn curves(mix: &Mix) -> u64 {
    mix.curves.iter().filter(|&&alpha| alpha > 0.0).count() as u64
}

fn has_barrier(objective: &Objective) -> bool {
    Gains::exact(objective).curve_bounds(objective).barrier > 0.0
}
