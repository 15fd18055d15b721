//! One value of the config, read as the type its key calls for.

use super::message::{Result, quoted, suggestion};
use super::names::{Names, same_name, spellings};
use super::value::Value;

/// The finite numbers that a key takes, and how a message describes them.
#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub allowed: &'static str,
    pub contains: fn(f64) -> bool,
}

impl Range {
    pub const FINITE: Range = Range { allowed: "a finite number", contains: |_| true };
    pub const NON_NEGATIVE: Range =
        Range { allowed: "a finite number, at least 0", contains: |x| x >= 0.0 };
    pub const POSITIVE: Range = Range { allowed: "a finite number above 0", contains: |x| x > 0.0 };
    pub const PROBABILITY: Range =
        Range { allowed: "a number from 0 to 1", contains: |x| (0.0..=1.0).contains(&x) };
    pub const INTEGER: Range = Range { allowed: "an integer", contains: |x| x.fract() == 0.0 };
}

/// A value and the way to it, such as `support[1].top_p`.
pub(crate) struct Field<'a> {
    pub path: String,
    pub value: &'a Value,
}

impl<'a> Field<'a> {
    /// The message for a value that is not what `allowed` describes.
    pub fn refusal(&self, allowed: &str) -> String {
        format!("{} must be {allowed}, but is {}", self.path, self.value)
    }

    /// The number, quoted or not, before any check: it may be NaN or infinite.
    pub fn unchecked_number(&self) -> Option<f64> {
        match self.value {
            Value::Number(number) => Some(*number),
            Value::Text(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    pub fn number(&self, range: Range) -> Result<f64> {
        self.number_where(range.contains).ok_or_else(|| self.refusal(range.allowed))
    }

    /// An integer from `min` up. One too large for the type saturates.
    pub fn integer_from(&self, min: i64) -> Result<i64> {
        let number = self.number_where(|x| x.fract() == 0.0 && x >= min as f64);
        number.map(|x| x as i64).ok_or_else(|| self.refusal(&format!("an integer, at least {min}")))
    }

    /// An integer from 1 to `max`.
    pub fn count_up_to(&self, max: u32) -> Result<u32> {
        let number = self.number_where(|x| x.fract() == 0.0 && x >= 1.0 && x <= f64::from(max));
        number.map(|x| x as u32).ok_or_else(|| self.refusal(&format!("an integer from 1 to {max}")))
    }

    fn number_where(&self, accept: impl Fn(f64) -> bool) -> Option<f64> {
        // Adding zero turns -0 into 0, so that no later division can flip a sign.
        self.unchecked_number().filter(|&x| x.is_finite() && accept(x)).map(|x| x + 0.0)
    }

    /// Also takes the YAML 1.1 words, which files written for PyYAML may use.
    pub fn flag(&self) -> Result<bool> {
        let is_any = |text, words: [&str; 3]| words.iter().any(|word| same_name(text, word));
        match self.value {
            Value::Bool(flag) => Ok(*flag),
            Value::Text(text) if is_any(text, ["true", "yes", "on"]) => Ok(true),
            Value::Text(text) if is_any(text, ["false", "no", "off"]) => Ok(false),
            _ => Err(self.refusal("true or false")),
        }
    }

    pub fn choice<T: Copy>(&self, names: &Names<T>) -> Result<T> {
        let Value::Text(text) = self.value else {
            return Err(self.refusal(&format!("one of {}", spellings(names).join(", "))));
        };
        match names.iter().find(|(name, _)| same_name(name, text)) {
            Some((_, meaning)) => Ok(*meaning),
            None => {
                let advice = suggestion(text, &spellings(names));
                Err(format!("unknown {} {}; {advice}", self.path, quoted(text)))
            }
        }
    }

    /// The items, if this is a list.
    pub fn items(&self) -> Option<impl ExactSizeIterator<Item = Field<'a>>> {
        let Value::List(items) = self.value else {
            return None;
        };
        let item = |(index, value)| Field { path: format!("{}[{index}]", self.path), value };
        Some(items.iter().enumerate().map(item))
    }
}
