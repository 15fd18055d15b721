//! `min_keep`: the fewest tokens that a rule which goes by probability may leave.

use crate::limits::MAX_VOCAB;
use crate::text::{self, Entries, Section, Setting, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct MinKeep(pub usize);

impl Setting for MinKeep {
    const KEYS: &'static [&'static str] = &["min_keep"];

    fn read(top: &Section) -> text::Result<Self> {
        let count = top.read_or("min_keep", 0, |field| field.integer_from(0))?;
        // Every rule keeps one token anyway, and none can keep more than the vocabulary.
        Ok(Self(if count > 1 { count.min(MAX_VOCAB as i64) as usize } else { 0 }))
    }

    fn write(&self, entries: &mut Entries) {
        entries.extend((self.0 > 0).then_some(("min_keep", Value::Number(self.0 as f64))));
    }
}
