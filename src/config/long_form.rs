//! A config written out with every default.

use super::types::Config;
use super::{method, support, terms};
use crate::objective::{BASE_ROWS, Shape, Term};
use crate::text::{Value, name_of};

impl Config {
    /// The JSON parses to an equal config, provided that huge lists do not take it past the limit on a config's
    /// length. Optional features, such as DRY, are written only while they are on.
    pub(crate) fn to_json(&self) -> String {
        let base = [
            ("type", Value::text(name_of(BASE_ROWS, self.base_row))),
            ("temperature", Value::Number(self.base_temperature)),
        ];
        let mut entries = vec![("temperature", Value::Number(self.temperature))];
        support::write(&self.support, &mut entries);
        entries.extend([
            ("base_distribution", Value::map(base)),
            ("lambda", Value::Number(self.lambda)),
            ("regularizers", Value::List(self.written_terms().map(terms::write).collect())),
        ]);
        method::write(self.method, &mut entries);
        self.settings.write(&mut entries);
        Value::map(entries).to_json()
    }

    fn written_terms(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().chain(&self.idle_terms)
    }

    /// The most memory that [`Self::to_json`] can take.
    pub(crate) fn memory_to_write(&self) -> usize {
        const FIXED: usize = 64 << 10;
        const FOR_EACH_VALUE: usize = 256;
        let names = self.written_terms().map(|term| match term.kind.shape() {
            Shape::Custom(name) => 1024 + 16 * name.len(),
            _ => 0,
        });
        FIXED + FOR_EACH_VALUE * self.settings.values_written() + names.sum::<usize>()
    }
}
