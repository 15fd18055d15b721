//! What a group of config keys has to provide, and the pieces that its long form is written with.

use super::field::{Field, Range};
use super::message::Result;
use super::section::Section;
use super::value::Value;

/// A mapping's keys and values, in the order that they are written.
pub(crate) type Entries = Vec<(&'static str, Value)>;

/// One or more top-level keys that can be read without the others.
pub(crate) trait Setting: Sized {
    const KEYS: &'static [&'static str];

    fn read(top: &Section) -> Result<Self>;

    /// Adds its long form, which `read` takes back.
    fn write(&self, entries: &mut Entries);

    /// How many values the long form has, beyond a fixed few.
    fn values_written(&self) -> usize {
        0
    }
}

/// A top-level key that turns something on, and holds its settings as a mapping. A bare number stands
/// for the first of them.
pub(crate) trait Feature: Sized {
    const KEY: &'static str;
    const KEYS: &'static [&'static str];

    /// `None` if these settings turn it off.
    fn read(section: &Section) -> Result<Option<Self>>;

    /// The long form: a value for each of `KEYS`.
    fn write(&self) -> Vec<Value>;

    /// As [`Setting::values_written`].
    fn values_written(&self) -> usize {
        0
    }

    fn entries(&self) -> Entries {
        Self::KEYS.iter().copied().zip(self.write()).collect()
    }
}

impl<T: Feature> Setting for Option<T> {
    const KEYS: &'static [&'static str] = &[T::KEY];

    fn read(top: &Section) -> Result<Self> {
        let Some(field) = top.get(T::KEY) else { return Ok(None) };
        let long_form = field
            .unchecked_number()
            .map(|number| Value::map([(T::KEYS[0], Value::Number(number))]));
        let field = Field { value: long_form.as_ref().unwrap_or(field.value), ..field };
        if !matches!(field.value, Value::Map(_)) {
            return Err(field.refusal(&format!("a mapping, or a number for its {}", T::KEYS[0])));
        }
        let section = Section::open(&field, T::KEYS[0])?;
        section.check_keys(T::KEYS)?;
        T::read(&section)
    }

    fn write(&self, entries: &mut Entries) {
        entries.extend(self.as_ref().map(|feature| (T::KEY, Value::map(feature.entries()))));
    }

    fn values_written(&self) -> usize {
        self.as_ref().map_or(0, T::values_written)
    }
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    pub fn map(entries: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// Writes 1.1, not 1.100000023841858, unless reading that through an `f64` would round it to a
    /// neighbour.
    pub fn single(number: f32) -> Self {
        let short = number.to_string().parse::<f64>().ok();
        Self::Number(short.filter(|&short| short as f32 == number).unwrap_or(number.into()))
    }

    /// The inverse of [`Field::window`].
    pub fn window(tokens: usize) -> Self {
        Self::Number(if tokens == usize::MAX { -1.0 } else { tokens as f64 })
    }
}

impl Range {
    pub const SINGLE: Range =
        Range { allowed: "a finite 32-bit float", contains: |x| (x as f32).is_finite() };
}

impl Field<'_> {
    /// A number within `range`, as an `f32`.
    pub fn single(&self, range: Range) -> Result<f32> {
        // A tiny negative number rounds to -0, which adding zero turns into 0.
        Ok(self.number(range)? as f32 + 0.0)
    }

    /// How many of the latest tokens count. -1 asks for all, and so does a number too large to count.
    pub fn window(&self) -> Result<usize> {
        let tokens = self.integer_from(-1)?;
        Ok(usize::try_from(tokens).ok().filter(|_| tokens < i64::MAX).unwrap_or(usize::MAX))
    }
}
