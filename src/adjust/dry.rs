//! DRY ("don't repeat yourself"): a penalty on the token that would continue a repeat, which grows
//! exponentially with the repeat's length.

use super::breakers::Breakers;
use super::change::{Adjustment, Buffers, Change, Past};
use super::repeats::{find_repeats, listed, load_window};
use crate::error::{Fault, reset};
use crate::text::{self, Feature, Field, Range, Section, Value};

/// A larger penalty would read as a mask, and fail a row whose grammar allows only the repeat.
const LARGEST_PENALTY: f64 = 1e29;

const BASE: Range = Range {
    allowed: "a finite 32-bit float, at least 1",
    contains: |x| x >= 1.0 && (x as f32).is_finite(),
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dry {
    multiplier: f32,
    base: f32,
    allowed_length: usize,
    window: usize,
    /// A repeat is counted only from the end of the latest.
    breakers: Breakers,
}

impl Feature for Dry {
    const KEY: &'static str = "dry";
    const KEYS: &'static [&'static str] =
        &["multiplier", "base", "allowed_length", "window", "breakers"];

    fn read(section: &Section) -> text::Result<Option<Self>> {
        let length = |field: &Field| Ok(field.integer_from(0)?.min(i32::MAX.into()) as usize);
        let dry = Self {
            multiplier: section.read_or("multiplier", 0.8, |field| field.single(Range::SINGLE))?,
            base: section.read_or("base", 1.75, |field| field.single(BASE))?,
            allowed_length: section.read_or("allowed_length", 2, length)?,
            window: section.read_or("window", 64, Field::window)?,
            breakers: section.read_or("breakers", Breakers::default(), Breakers::read)?,
        };
        Ok(Some(dry).filter(|dry| dry.multiplier != 0.0 && dry.window > 0))
    }

    fn write(&self) -> Vec<Value> {
        vec![
            Value::single(self.multiplier),
            Value::single(self.base),
            Value::Number(self.allowed_length as f64),
            Value::window(self.window),
            self.breakers.write(),
        ]
    }

    fn values_written(&self) -> usize {
        self.breakers.values_written()
    }
}

impl Adjustment for Dry {
    fn key(&self) -> &'static str {
        Self::KEY
    }

    fn is_on(&self) -> bool {
        true
    }

    fn window(&self) -> usize {
        self.window
    }

    fn visits_per_token(&self) -> usize {
        self.breakers.longest.max(1)
    }

    fn can_raise(&self) -> bool {
        self.multiplier < 0.0
    }

    fn name_tokens(&self, _: &mut dyn FnMut(u32)) {}

    fn highest_token(&self) -> Option<(&'static str, u32)> {
        self.breakers.highest_token().map(|token| ("dry.breakers", token))
    }

    fn list_changes(
        &self,
        past: Past<'_>,
        vocab: usize,
        buffers: &mut Buffers,
    ) -> Result<(), Fault> {
        load_window(past.history, self.window, vocab, buffers)?;
        find_repeats(self.allowed_length, buffers)?;
        let Buffers { changes, tokens, repeats, .. } = buffers;
        reset(changes, repeats.len())?;
        let Some(longest) = listed(repeats).map(|(_, length)| length).max() else {
            return Ok(());
        };
        // A breaker that starts further back also ends before every repeat.
        let limit =
            self.tokens_after_breaker(&tokens[..tokens.len().min(longest + self.breakers.longest)]);
        if limit < self.allowed_length {
            return Ok(());
        }
        let penalised = listed(repeats)
            .filter(|&(token, _)| self.breakers.longest_at([token].iter()).is_none());
        changes.extend(
            penalised.map(|(token, length)| Change::shift(token, -self.penalty(limit.min(length)))),
        );
        Ok(())
    }
}

impl Dry {
    /// How many tokens follow the breaker that starts last, or the longest of those; `usize::MAX` if
    /// there is none. `tokens` is newest first.
    fn tokens_after_breaker(&self, tokens: &[u32]) -> usize {
        (0..tokens.len())
            .find_map(|start| {
                Some(start + 1 - self.breakers.longest_at(tokens[..=start].iter().rev())?)
            })
            .unwrap_or(usize::MAX)
    }

    fn penalty(&self, length: usize) -> f32 {
        /// ln of the largest f32.
        const LARGEST_POWER: f64 = 88.7228;
        let base = f64::from(self.base);
        let exponent =
            ((length - self.allowed_length) as f64).min((LARGEST_POWER / libm::log(base)).floor());
        (f64::from(self.multiplier) * libm::pow(base, exponent))
            .clamp(-LARGEST_PENALTY, LARGEST_PENALTY) as f32
    }
}
