//! Which candidates a host should fetch from a device.

use super::decoder::Decoder;
use crate::error::Error;
use crate::pipeline::Decider;
use crate::row::check_vocab;

/// On most real rows, top-p and min-p keep far fewer than this at ordinary temperatures.
const USUALLY_ENOUGH: usize = 1024;

/// The tokens to list in place of a whole row. See [`Decoder::selection`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Selection {
    /// How many of the highest logits, as the model gave them. The vocabulary's size means the whole row.
    pub best: usize,
    /// Whether the list also needs the latest [`history`](crate::Needs::history) tokens and the
    /// [named](Decoder::named_tokens) ones, wherever they rank.
    pub needs_edited: bool,
    /// Whether such a list always gives the row's q, if ties for its last place go to the lower ids. If not, it
    /// needs [`Totals`](crate::Totals) with a ceiling, and may prove too short.
    pub is_certain: bool,
    /// The temperature of [`Totals::log_total`](crate::Totals::log_total), if that is needed.
    pub total_temperature: Option<f64>,
}

impl Decoder {
    /// Says which tokens of a row to list, after at most `history` tokens. For a row with a
    /// [bias](crate::Logits::bias) of its own, add those tokens, and as many more of the best.
    pub fn selection(
        &self,
        vocab: usize,
        history: usize,
        wants_metrics: bool,
    ) -> Result<Selection, Error> {
        check_vocab(vocab)?;
        let recipe = self.recipe();
        if recipe.allowed_tokens().is_some_and(|allowed| allowed.ids().len() < vocab) {
            // The allowed tokens are all among the named ones, and no other token can matter.
            return Ok(Selection {
                best: 1,
                needs_edited: true,
                is_certain: true,
                total_temperature: None,
            });
        }
        let (deciding, is_certain, total_temperature) = match Decider::of(recipe, wants_metrics) {
            Decider::Best(count) => (count, true, None),
            Decider::MinP(_) => (USUALLY_ENOUGH, false, None),
            Decider::TopP(rule) => (USUALLY_ENOUGH, false, Some(rule.temperature)),
            Decider::WholeRow => (vocab, true, None),
        };
        // Each edited token may fall, and let one more in.
        let mut edited = recipe.window.min(history).min(vocab);
        recipe.adjustments().for_each(|each| each.name_tokens(&mut |_| edited += 1));
        let best = deciding.saturating_add(edited);
        if best >= vocab {
            return Ok(Selection {
                best: vocab,
                needs_edited: false,
                is_certain: true,
                total_temperature: None,
            });
        }
        let can_rise = recipe.adjustments().any(|each| each.can_raise());
        let needs_edited = edited > 0 && (can_rise || total_temperature.is_some());
        Ok(Selection { best, needs_edited, is_certain, total_temperature })
    }
}
