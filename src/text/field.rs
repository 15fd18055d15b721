//! One value of the config, read as the type its key calls for.

use super::hints::hint;
use super::message::{Result, quoted, suggestion};
use super::names::{Names, same_name, spellings};
use super::unknown::{Adviser, UnknownKeys};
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
    pub(super) unknown_keys: &'a UnknownKeys,
}

/// Gives a whole document to `reader`. Unknown keys do not stop the reader, so that all of them are
/// found; they then take the place of its result.
pub(crate) fn read_document<T>(
    name: &str,
    document: &Value,
    advise: Adviser,
    reader: impl FnOnce(&Field) -> Result<T>,
) -> Result<T> {
    let unknown_keys = &UnknownKeys::default();
    let result = reader(&Field { path: name.to_owned(), value: document, unknown_keys });
    unknown_keys.message(advise).map_or(result, Err)
}

impl<'a> Field<'a> {
    /// The message for a value that is not what `allowed` describes.
    pub fn refusal(&self, allowed: &str) -> String {
        match self.value {
            Value::Missing { .. } => format!("{}: {}", self.path, self.value),
            value => format!("{} must be {allowed}, but is {value}{}", self.path, advice_on(value)),
        }
    }

    /// A value within this one.
    pub fn child(&self, path: String, value: &'a Value) -> Field<'a> {
        Field { path, value, unknown_keys: self.unknown_keys }
    }

    /// The number, quoted or not, before any check: it may be NaN or infinite.
    pub fn unchecked_number(&self) -> Option<f64> {
        self.value.as_number()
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
            None if hint(text).is_some() => Err(self.refusal("a name")),
            None => {
                let advice = suggestion(text, &spellings(names));
                Err(format!("unknown {} {}{advice}", self.path, quoted(text)))
            }
        }
    }

    /// The items, if this is a list of two.
    pub fn pair(&self) -> Option<[Field<'a>; 2]> {
        let mut items = self.items().filter(|items| items.len() == 2)?;
        Some([items.next()?, items.next()?])
    }

    /// The items, if this is a list.
    pub fn items(&self) -> Option<impl ExactSizeIterator<Item = Field<'a>> + DoubleEndedIterator> {
        let Value::List(items) = self.value else {
            return None;
        };
        let item = |(index, value)| self.child(format!("{}[{index}]", self.path), value);
        Some(items.iter().enumerate().map(item))
    }
}

/// The end of a message about a value that was refused, if it shows a common mistake.
fn advice_on(value: &Value) -> String {
    match value {
        Value::Text(text) if is_comma_decimal(text) => {
            "; write a decimal point, and no comma".to_owned()
        }
        Value::Text(text) => {
            hint(text).map(|hint| format!(", which has {hint}")).unwrap_or_default()
        }
        _ => String::new(),
    }
}

fn is_comma_decimal(text: &str) -> bool {
    text.split_once(',')
        .is_some_and(|(whole, rest)| format!("{whole}.{rest}").parse::<f64>().is_ok())
}
