//! A config, with all that can be worked out from it before any row comes.

use std::fmt;
use std::sync::Arc;

use super::recent::Recent;
use crate::adjust::{Adjustment, AllowedTokens};
use crate::config::{Config, Placed, Stage};
use crate::error::Fault;
use crate::objective::{BaseRow, Mix, Objective, Position, Regularizer};
use crate::output::Chooser;
use crate::rules::Rule;
use crate::solver::Plan;
use crate::stateful::{ActsOn, Feedback, Stateful};

pub(crate) struct Recipe {
    pub config: Config,
    mix: Mix,
    /// The solver, at the highest temperature that `dynamic_temperature` can give a row.
    pub plan: Plan,
    /// Whether any adjustment is on.
    pub(super) has_adjustments: bool,
    /// How many `penalties` or `dry` entries come before the first rule of the support list. They are applied
    /// to the whole row, together with the other adjustments.
    leading_edits: usize,
    /// How many of the latest tokens the adjustments and the custom terms read.
    pub window: usize,
    pub recent: Recent,
    /// The JSON that admission kept for the host, or nothing.
    pub host_settings: String,
    /// Whether a stranger wrote it, in which case `auto` opens no device for it.
    pub is_untrusted: bool,
}

impl Recipe {
    pub fn new(
        config: Config,
        regularizers: &[(&str, Arc<dyn Regularizer>)],
    ) -> Result<Self, Fault> {
        let mix = Mix::new(&config.terms, regularizers)?;
        let leading_edits =
            config.support.iter().take_while(|stage| matches!(stage, Stage::Edit(_))).count();
        let mut recipe = Self {
            config,
            mix,
            plan: Plan::Greedy,
            has_adjustments: false,
            leading_edits,
            window: 0,
            recent: Recent::default(),
            host_settings: String::new(),
            is_untrusted: false,
        };
        recipe.plan = Plan::new(recipe.config.method, &recipe.objective());
        let window = recipe.adjustments().map(Adjustment::window).max();
        (recipe.has_adjustments, recipe.window) =
            (window.is_some(), window.unwrap_or(0).max(recipe.mix.history()));
        Ok(recipe)
    }

    /// The objective, at the highest temperature that `dynamic_temperature` can give a row.
    pub fn objective(&self) -> Objective<'_> {
        let Config { temperature, base_temperature, lambda, ref settings, .. } = self.config;
        Objective {
            temperature: settings.hottest(temperature),
            base_temperature,
            lambda,
            mix: &self.mix,
            guidance: settings.guidance,
            base_row: self.config.base_row,
            second: None,
            position: &Position::NOWHERE,
        }
    }

    /// The objective and the solver for one row, to which `dynamic_temperature` may have given its own
    /// temperature.
    #[inline]
    pub(super) fn solver_at(&self, own_temperature: Option<f64>) -> (Objective<'_>, Plan) {
        let Some(temperature) = own_temperature else { return (self.objective(), self.plan) };
        let objective = Objective { temperature, ..self.objective() };
        (objective, Plan::new(self.config.method, &objective))
    }

    /// Every adjustment that is switched on.
    pub fn adjustments(&self) -> impl Iterator<Item = &dyn Adjustment> {
        self.with_placed([Placed::Penalties, Placed::Dry].into_iter())
    }

    /// The adjustments that are made before any rule, in order.
    pub fn row_adjustments(&self) -> impl Iterator<Item = &dyn Adjustment> {
        let stages = &self.config.support;
        let unplaced = [Placed::Penalties, Placed::Dry]
            .into_iter()
            .filter(|&each| !stages.contains(&Stage::Edit(each)));
        let leading = stages
            .iter()
            .map_while(|stage| if let Stage::Edit(placed) = stage { Some(*placed) } else { None });
        self.with_placed(unplaced.chain(leading))
    }

    /// The most changes that each of [`Self::row_adjustments`] can list, after at most `history` tokens.
    pub fn most_changes(&self, vocab: usize, history: usize) -> impl Iterator<Item = usize> {
        self.row_adjustments().map(move |adjustment| {
            let mut count = adjustment.window().min(history).min(vocab);
            adjustment.name_tokens(&mut |_| count += 1);
            count.min(vocab)
        })
    }

    fn with_placed(
        &self,
        placed: impl Iterator<Item = Placed>,
    ) -> impl Iterator<Item = &dyn Adjustment> {
        let settings = &self.config.settings;
        let always_first: [Option<&dyn Adjustment>; _] = [
            Some(&settings.logit_bias),
            Some(&settings.sequences),
            Some(&settings.min_tokens),
            settings.no_repeat_ngram.as_ref().map(|each| each as _),
        ];
        always_first
            .into_iter()
            .chain(placed.map(|each| self.placed(each)))
            .flatten()
            .filter(|each| each.is_on())
    }

    pub fn placed(&self, placed: Placed) -> Option<&dyn Adjustment> {
        match placed {
            Placed::Penalties => Some(&self.config.settings.penalties),
            Placed::Dry => self.config.settings.dry.as_ref().map(|dry| dry as _),
        }
    }

    /// The config's `allowed_token_ids`, outside which every token is masked.
    pub fn allowed_tokens(&self) -> Option<&AllowedTokens> {
        self.config.settings.allowed_tokens.as_ref()
    }

    /// Whether a result can depend on where the prompt ends.
    pub fn needs_prompt_len(&self) -> bool {
        let settings = &self.config.settings;
        settings.penalties.needs_prompt_len()
            || settings.min_tokens.needs_prompt_len()
            || self.mix.history() > 0
    }

    /// What is left of the support list once the row has been adjusted.
    pub fn stages(&self) -> &[Stage] {
        &self.config.support[self.leading_edits..]
    }

    pub(super) fn has_xtc(&self) -> bool {
        self.stages().iter().find_map(Stage::xtc).is_some()
    }

    /// The key of the setting that keeps state from token to token, if one does.
    pub fn stateful_key(&self) -> Option<&'static str> {
        self.config.settings.stateful.as_ref().map(Stateful::key)
    }

    /// The stateful sampler, if there is one and it changes this stage of a row.
    #[inline]
    pub(super) fn stateful_on(&self, stage: ActsOn) -> Option<&Stateful> {
        self.config.settings.stateful.as_ref().filter(|own| own.facts().acts_on == stage)
    }

    /// The feedback of a sequence that has drawn nothing yet.
    pub(super) fn first_feedback(&self) -> Feedback {
        self.config.settings.stateful.as_ref().map_or(Feedback::None, Stateful::first_state)
    }

    /// The setting that reads a second row of logits, if one does.
    #[inline]
    pub fn second_row_key(&self) -> Option<&'static str> {
        let is_base = self.config.base_row == BaseRow::Second;
        let guidance = self.config.settings.guidance.is_on().then_some("guidance");
        guidance.or(is_base.then_some("base_distribution: second_row"))
    }

    #[inline]
    pub fn reads_second_row(&self) -> bool {
        self.second_row_key().is_some()
    }

    /// Refuses a row that has no sampler, if a setting would then be lost.
    pub(super) fn check_without_sampler(&self, has_history: bool) -> Result<(), Fault> {
        if let Some(key) = self.stateful_key() {
            return Err(Fault::NeedsSampler(key));
        }
        if has_history || self.window == 0 {
            return Ok(());
        }
        let reader = self.adjustments().find(|each| each.window() > 0);
        Err(Fault::NeedsHistory(reader.map_or("a custom regulariser", Adjustment::key)))
    }

    /// Whether it searches for the optimum under a custom term.
    pub fn searches_custom_terms(&self) -> bool {
        matches!(self.plan, Plan::Exact) && !self.mix.customs.is_empty()
    }

    /// Refuses `chooser: gumbel` for a `feature` that is built on the ordinary draw's one random number.
    pub fn require_ordinary_draws(&self, feature: &'static str) -> Result<(), Fault> {
        match self.config.settings.chooser {
            Chooser::Gumbel => Err(Fault::NotUnderGumbel(feature)),
            Chooser::Multinomial | Chooser::Argmax => Ok(()),
        }
    }

    /// Whether the chosen token can depend on the seed.
    pub fn draws(&self) -> bool {
        self.config.settings.chooser != Chooser::Argmax
            && (!matches!(self.plan, Plan::Greedy) || self.has_xtc())
    }

    /// Whether q takes a sum over the whole row, and not only over a list drawn from it.
    pub fn sums_over_the_row(&self) -> bool {
        let settings = &self.config.settings;
        match self.stages().first() {
            Some(stage) => stage.rule().is_none_or(Rule::sums_over_the_row),
            None => {
                matches!(self.plan, Plan::Softmax { .. })
                    || self.stateful_on(ActsOn::Support).is_some()
                    || settings.dynamic_temperature.is_some()
            }
        }
    }

    /// Whether all mass goes to the support's largest logit, so that no other token of it has to be read.
    pub fn takes_the_best_logit(&self) -> bool {
        matches!(self.plan, Plan::Greedy) && !self.reads_second_row()
    }

    /// How many of the best tokens, after the row's adjustments, decide the support.
    pub fn best_tokens_for_support(&self) -> Option<usize> {
        // A rule such as min-p compares each token with the best alone. So it never makes a later top-k reach
        // further down, and can be skipped here.
        let first = self
            .stages()
            .iter()
            .map(Stage::rule)
            .find(|rule| !rule.is_some_and(Rule::goes_by_the_best));
        first??.best_tokens()
    }

    /// How many of the best tokens decide q. For a greedy decoder, that may be fewer than decide the support.
    pub fn best_tokens_for_q(&self) -> Option<usize> {
        if self.is_argmax() { Some(1) } else { self.best_tokens_for_support() }
    }

    /// Whether q is all on the best token of the adjusted row.
    pub(super) fn is_argmax(&self) -> bool {
        self.stages().is_empty() && self.takes_the_best_logit()
    }

    /// The temperature, if the solver's q is simply the softmax of the whole adjusted row.
    pub(super) fn plain_softmax_temperature(&self) -> Option<f64> {
        let (settings, Plan::Softmax { temperature }) = (&self.config.settings, self.plan) else {
            return None;
        };
        let is_plain = self.stages().is_empty()
            && self.stateful_on(ActsOn::Support).is_none()
            && settings.dynamic_temperature.is_none()
            && !self.reads_second_row();
        is_plain.then_some(temperature)
    }
}

impl fmt::Debug for Recipe {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config.fmt(formatter)
    }
}
