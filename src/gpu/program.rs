//! What the shaders are told about a decoder, and how much of a plan that takes.

use super::layout::*;
use super::options::MAX_VOCAB;
use super::problem::gain;
use crate::config::{Config, Stage};
use crate::error::Fault;
use crate::pipeline::Recipe;
use crate::rules::{self, RuleKind};
use crate::solver::Plan as Solver;

/// What the shaders need to know of one decoder, at one vocabulary.
#[derive(Clone, Copy)]
pub(super) struct Program<'r> {
    /// All of `Row` that is the same at every step.
    pub row: Row,
    pub problem: Problem,
    pub demand: Demand,
    /// Each is a rule that the shaders have, with a gain that f32 can take.
    stages: &'r [Stage],
}

/// What a decoder needs of a plan. A plan has the most that any of its decoders needs of each.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Demand {
    /// How many of the best tokens are listed, and the most entries that the list has to hold once the solver
    /// adds to it.
    pub list: u32,
    pub entries: u32,
    /// How many passes the rules make over a *wide* row, which is one whose support the list cannot show.
    pub sweeps: u32,
    /// The dispatches of an iterative solver.
    pub solves: u32,
    /// Whether that solver may meet a wide row, and one so wide that it takes a grid.
    pub gathers: bool,
    pub has_grid: bool,
}

impl Demand {
    pub fn or(self, other: Self) -> Self {
        Self {
            list: self.list.max(other.list),
            entries: self.entries.max(other.entries),
            sweeps: self.sweeps.max(other.sweeps),
            solves: self.solves.max(other.solves),
            gathers: self.gathers || other.gathers,
            has_grid: self.has_grid || other.has_grid,
        }
    }
}

/// Whether the shaders can take this decoder's whole step.
pub(crate) fn is_served(recipe: &Recipe, vocab: usize) -> bool {
    vocab <= MAX_VOCAB && Program::new(recipe, vocab, None).is_ok()
}

impl<'r> Program<'r> {
    /// With `least_candidates`, the program goes only as far as a list: of that many tokens, or of all that
    /// decide q if those are more. Without, it goes from the logits to the token.
    pub fn new(
        recipe: &'r Recipe,
        vocab: usize,
        least_candidates: Option<usize>,
    ) -> Result<Self, Fault> {
        if recipe.allowed_tokens().is_some() {
            return Err(Fault::AllowedTokensOnGpu);
        }
        let deciding = recipe.best_tokens_for_q().map_or(vocab, |best| best.min(vocab));
        let has_list = deciding <= LIST as usize;
        match least_candidates {
            None => Self::whole(recipe, vocab as u32)
                .map_err(|setting| Fault::NotOnGpu { setting, has_list }),
            Some(least) if has_list => Ok(Self::candidates(deciding.max(least) as u32)),
            Some(_) => Err(Fault::NoShortList),
        }
    }

    fn candidates(length: u32) -> Self {
        Self {
            row: Row { list: length, last_gain: 1.0, ..Row::default() },
            problem: Problem::default(),
            demand: Demand { list: length, entries: length, ..Demand::default() },
            stages: &[],
        }
    }

    /// The rules as the shaders take them, followed by one of kind `END`.
    pub fn rules(&self) -> impl Iterator<Item = Rule> {
        let rules = self.stages.iter().map(|stage| rule_of(stage).expect("`whole` checked it"));
        rules.chain([Rule { kind: END, gain: self.row.last_gain, value: 0.0 }])
    }

    /// The program from the logits to the token. The error names the setting that the shaders lack.
    fn whole(recipe: &'r Recipe, vocab: u32) -> Result<Self, &'static str> {
        let Config { settings, .. } = &recipe.config;
        if let Some(key) = recipe.stateful_key().or(recipe.second_row_key()) {
            return Err(key);
        } else if settings.dynamic_temperature.is_some() {
            return Err("dynamic_temperature");
        }
        let (solver, last_gain) = match recipe.plan {
            Solver::Greedy => (GREEDY, 1.0),
            Solver::Softmax { temperature } => (SOFTMAX, gain(temperature.recip())?),
            Solver::MirrorAscent(_) => (MIRROR_ASCENT, 1.0),
            // Sparsemax is the optimum under the quadratic term alone.
            Solver::Sparsemax { .. } | Solver::Exact => (EXACT, 1.0),
        };
        let is_iterative = solver >= MIRROR_ASCENT;
        let problem = if is_iterative { Problem::of(recipe)? } else { Problem::default() };

        let mut stages = recipe.stages();
        // Most rules keep the best token, which is all that a greedy decoder takes.
        while let (GREEDY, [earlier @ .., Stage::Rule(last)]) = (solver, stages)
            && last.kind != RuleKind::Typical
        {
            stages = earlier;
        }
        let (mut most_kept, mut sweeps) = (vocab, 0);
        for stage in stages {
            let rule = rule_of(stage)?;
            match rule.kind {
                TOP_K => most_kept = most_kept.min(rule.value as u32),
                _ if settings.min_keep.0 > 0 => return Err("min_keep"),
                _ => {}
            }
            sweeps += 1 + if matches!(rule.kind, TOP_K | TOP_P | TYPICAL) { ROUNDS } else { 0 };
        }

        let leading_top_k = stages.first().and_then(|stage| stage.rule()?.best_tokens());
        let (list, list_is_support) = match (leading_top_k, stages, solver) {
            (Some(k), [_, later @ ..], _) if k <= LIST as usize => {
                stages = later;
                (k as u32, true)
            }
            (_, [], GREEDY) => (1, true),
            (_, [], SOFTMAX) => (0, false),
            _ => (LIST, vocab <= LIST),
        };
        let (list, is_wide) = (list.min(vocab), !list_is_support);
        let gathers = is_wide && is_iterative;
        let entries = if gathers { most_kept.clamp(list, ENTRIES) } else { list };
        let demand = Demand {
            list,
            entries,
            sweeps: if is_wide { sweeps } else { 0 },
            solves: if is_iterative { problem.dispatches(entries) } else { 0 },
            gathers,
            has_grid: gathers && most_kept > ENTRIES,
        };
        let row = Row {
            list,
            list_is_support: list_is_support.into(),
            solver,
            last_gain,
            ..Row::default()
        };
        Ok(Self { row, problem, demand, stages })
    }
}

fn rule_of(stage: &Stage) -> Result<Rule, &'static str> {
    let &rules::Rule { kind, value, temperature } = match stage {
        Stage::Rule(rule) => rule,
        Stage::Xtc(_) => return Err("xtc"),
        Stage::Edit(_) => return Err("penalties or dry after a support rule"),
    };
    let (kind, value) = match kind {
        RuleKind::TopK => (TOP_K, value),
        RuleKind::TopP => (TOP_P, value),
        RuleKind::Typical => (TYPICAL, value),
        RuleKind::MinP => (MIN_P, libm::log(value)),
        RuleKind::Epsilon => (EPSILON_CUTOFF, libm::log(value)),
        RuleKind::Eta => (ETA_CUTOFF, libm::log(value)),
        RuleKind::TopH | RuleKind::TopNSigma => return Err(kind.facts().flat_key),
    };
    Ok(Rule { kind, gain: gain(temperature.recip())?, value: value as f32 })
}
