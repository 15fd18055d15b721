//! From the caller's logits to a support: adjust, scan, and apply the rules.

use super::recipe::Recipe;
use crate::adjust::{Buffers, Editor, Past};
use crate::config::Stage;
use crate::error::Fault;
use crate::row::{Compact, Edits, Row, Scanned, SecondLogits, TokenBias, Tokens};
use crate::rules::{Chain, Rule, Xtc};
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;
use crate::stateful::{ActsOn, Feedback};

/// The rules' list and a compact copy of the whole row are never both needed, so they share their scratch.
pub(super) const FOOTPRINT: Footprint =
    Scanned::WEIGHED_FOOTPRINT.then(Chain::FOOTPRINT.or(Compact::FOOTPRINT));
/// Each outcome of XTC goes on in a chain of its own.
pub(super) const FORKED_FOOTPRINT: Footprint =
    FOOTPRINT.then(Chain::FOOTPRINT).then(Chain::FOOTPRINT);

/// A row that is ready for its solver.
pub(super) struct Prepared<'r, 'a> {
    /// The adjusted row.
    pub row: Scanned<'r>,
    /// Whether the row has a logit of +inf. Such tokens are *forced*: they are the only candidates.
    pub is_forced: bool,
    pub main: Branch<'r, 'a>,
    pub fork: Option<Fork<'r, 'a>>,
    /// ln Σ exp of the whole row's raw logits, when `row` is only a list of its candidates.
    pub raw_log_total: Option<f64>,
    /// The second row's logits for the tokens that the metrics run over. It is set when metrics are wanted and
    /// the reference p comes from the second row.
    pub reference_for_metrics: Option<&'a [f32]>,
}

/// One problem for a solver.
pub(super) struct Branch<'r, 'a> {
    pub support: Tokens<'r, 'a>,
    /// The score's temperature, when `dynamic_temperature` has chosen one for this row.
    pub temperature: Option<f64>,
    /// The second row's logits for the support's tokens, once `read_second_row` has run.
    pub second: Option<SecondLogits<'a>>,
}

/// When XTC fires only with some probability, both outcomes are solved. This is the one in which it drops
/// tokens.
pub(super) struct Fork<'r, 'a> {
    pub branch: Branch<'r, 'a>,
    pub probability: f64,
    /// The tokens that reached XTC, among which both supports lie.
    pub reached: Compact<'a>,
}

/// All that a row's support depends on, but for its logits.
pub(super) struct Context<'c> {
    pub recipe: &'c Recipe,
    pub past: Past<'c>,
    pub feedback: Feedback,
    pub vocab: usize,
    pub buffers: &'c mut Buffers,
    /// Replaces the decoder's first rule. `short_list` sets it to a top-k, once it has worked out how many
    /// tokens a leading top-p keeps of the whole row.
    pub first_rule: Option<Rule>,
}

impl Context<'_> {
    /// Works out the logits that the row's own bias and the decoder's adjustments put in place of some of
    /// `given`.
    #[inline]
    pub fn edits<'e>(
        &mut self,
        given: &Row<'_>,
        bias: &[TokenBias],
        editor: &'e mut Editor,
    ) -> Result<Edits<'e>, Fault> {
        if !self.recipe.has_adjustments && bias.is_empty() {
            return Ok(Edits::default());
        }
        editor.clear();
        if !bias.is_empty() {
            self.buffers.list_bias(bias)?;
            editor.apply(&self.buffers.changes, given.values, given.places)?;
        }
        for adjustment in self.recipe.row_adjustments() {
            adjustment.list_changes(self.past, self.vocab, self.buffers)?;
            editor.apply(&self.buffers.changes, given.values, given.places)?;
        }
        editor.finish(self.vocab)
    }

    #[inline(always)]
    pub fn prepare<'r, 'a: 'r, S: Simd>(
        &mut self,
        simd: S,
        row: Scanned<'r>,
        arena: &mut Arena<'a>,
    ) -> Result<Prepared<'r, 'a>, Fault> {
        let is_forced = row.max == f32::INFINITY;
        let mut chain = Chain::new(simd, row, self.vocab, arena);
        let rest = self.follow(simd, &mut chain, self.recipe.stages(), is_forced, arena)?;
        let Some((Stage::Xtc(xtc), later)) = rest.split_first() else {
            return Ok(Prepared {
                row,
                is_forced,
                main: self.branch(simd, chain, arena),
                fork: None,
                raw_log_total: None,
                reference_for_metrics: None,
            });
        };
        let (main, fork) = self.follow_xtc(simd, chain, xtc, later, is_forced, arena)?;
        Ok(Prepared {
            row,
            is_forced,
            main,
            fork,
            raw_log_total: None,
            reference_for_metrics: None,
        })
    }

    /// Takes each outcome of XTC through the `later` stages.
    #[inline(never)]
    fn follow_xtc<'r, 'a: 'r, S: Simd>(
        &mut self,
        simd: S,
        chain: Chain<'r, 'a>,
        xtc: &Xtc,
        later: &[Stage],
        is_forced: bool,
        arena: &mut Arena<'a>,
    ) -> Result<(Branch<'r, 'a>, Option<Fork<'r, 'a>>), Fault> {
        let listed = chain.listed;
        let mut reached = chain.finish(simd, arena);
        let leaves_enough =
            |dropped: &usize| listed - dropped >= self.recipe.config.settings.min_keep.0;
        let dropped = Some(xtc.dropped(simd, reached.values())).filter(leaves_enough).unwrap_or(0);
        let mut outcome = |reached, dropped, arena: &mut Arena<'a>| {
            let mut chain = Chain::from(reached, listed);
            if dropped > 0 {
                chain.drop_best(simd, dropped, arena);
            }
            self.follow(simd, &mut chain, later, is_forced, arena)?;
            Ok::<_, Fault>(self.branch(simd, chain, arena))
        };
        if dropped == 0 || xtc.probability == 1.0 {
            return Ok((outcome(reached, dropped, arena)?, None));
        }
        let compact = reached.compact(simd, arena);
        let fork = Fork {
            branch: outcome(reached, dropped, arena)?,
            probability: xtc.probability,
            reached: compact,
        };
        Ok((outcome(reached, 0, arena)?, Some(fork)))
    }

    /// Applies the stages up to XTC, and returns the rest.
    fn follow<'s, 'r, 'a: 'r, S: Simd>(
        &mut self,
        simd: S,
        chain: &mut Chain<'r, 'a>,
        stages: &'s [Stage],
        is_forced: bool,
        arena: &mut Arena<'a>,
    ) -> Result<&'s [Stage], Fault> {
        for (index, stage) in stages.iter().enumerate() {
            match stage {
                Stage::Xtc(_) => return Ok(&stages[index..]),
                Stage::Rule(rule) => {
                    let rule = self.first_rule.take().unwrap_or(*rule);
                    chain.apply(simd, &rule, self.recipe.config.settings.min_keep, arena)
                }
                Stage::Edit(placed) => {
                    let adjustment =
                        self.recipe.placed(*placed).expect("only one that is on has a place");
                    adjustment.list_changes(self.past, self.vocab, self.buffers)?;
                    if !is_forced {
                        self.buffers.change_list(chain.list(simd, arena));
                    }
                }
            }
        }
        Ok(&[])
    }

    /// Ends a chain with the cut of a stateful sampler, if there is one, and finds its dynamic temperature.
    #[inline]
    fn branch<'r, 'a: 'r, S: Simd>(
        &self,
        simd: S,
        mut chain: Chain<'r, 'a>,
        arena: &mut Arena<'a>,
    ) -> Branch<'r, 'a> {
        let (temperature, settings) =
            (self.recipe.config.temperature, &self.recipe.config.settings);
        if let Some(stateful) = self.recipe.stateful_on(ActsOn::Support) {
            stateful.cut(simd, self.feedback, &mut chain, temperature, self.vocab, arena);
        }
        let (listed, support) = (chain.listed, chain.finish(simd, arena));
        let own = settings
            .dynamic_temperature
            .map(|dynamic| dynamic.of(simd, temperature, support.values(), listed));
        Branch { support, temperature: own, second: None }
    }
}
