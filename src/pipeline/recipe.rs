//! A config, with all that can be worked out from it before any row comes.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use crate::adjust::Adjustment;
use crate::config::Config;
use crate::error::Fault;
use crate::objective::{Mix, Objective, Regularizer};
use crate::output::Chooser;
use crate::solver::Plan;

pub(crate) struct Recipe {
    pub config: Config,
    mix: Mix,
    pub plan: Plan,
    /// Whether any adjustment is on.
    pub(super) edits_rows: bool,
    /// How many of the latest tokens the adjustments read.
    pub window: usize,
    /// How large its supports have been lately, or 0. This guides the number of threads, and no result.
    pub recent_support: AtomicUsize,
}

impl Recipe {
    pub fn new(
        config: Config,
        regularizers: &[(&str, Arc<dyn Regularizer>)],
    ) -> Result<Self, Fault> {
        let mix = Mix::new(&config.terms, regularizers)?;
        let mut recipe = Self {
            config,
            mix,
            plan: Plan::Greedy,
            edits_rows: false,
            window: 0,
            recent_support: 0.into(),
        };
        recipe.plan = Plan::new(recipe.config.method, &recipe.objective());
        let window = recipe.adjustments().map(Adjustment::window).max();
        (recipe.edits_rows, recipe.window) = (window.is_some(), window.unwrap_or(0));
        Ok(recipe)
    }

    pub fn objective(&self) -> Objective<'_> {
        let Config { temperature, base_temperature, lambda, .. } = self.config;
        Objective { temperature, base_temperature, lambda, mix: &self.mix }
    }

    /// Those that are on, in the order that they apply.
    pub fn adjustments(&self) -> impl Iterator<Item = &dyn Adjustment> {
        let settings = &self.config.settings;
        let all: [&dyn Adjustment; _] = [&settings.logit_bias, &settings.penalties];
        all.into_iter().filter(|adjustment| adjustment.is_on())
    }

    /// Whether the chosen token can depend on the seed.
    pub fn draws(&self) -> bool {
        self.config.settings.chooser == Chooser::Multinomial && !matches!(self.plan, Plan::Greedy)
    }

    pub fn fits_the_shaders(&self) -> bool {
        self.plan.is_iterative() && self.mix.customs.is_empty()
    }

    /// Whether q takes a sum over the whole row, and not only over a list drawn from it.
    pub fn sums_over_the_row(&self) -> bool {
        match self.config.support.first() {
            Some(rule) => rule.sums_over_the_row(),
            None => matches!(self.plan, Plan::Softmax { .. }),
        }
    }

    /// How many of the best tokens, after the adjustments, decide the support.
    pub fn best_tokens_for_support(&self) -> Option<usize> {
        self.config.support.first()?.best_tokens()
    }

    /// The same, for q alone.
    pub fn best_tokens_for_q(&self) -> Option<usize> {
        let is_argmax = self.config.support.is_empty() && matches!(self.plan, Plan::Greedy);
        if is_argmax { Some(1) } else { self.best_tokens_for_support() }
    }
}

impl fmt::Debug for Recipe {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config.fmt(formatter)
    }
}
