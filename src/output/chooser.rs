//! `chooser`: how a token is taken from q.

use crate::text::{self, Entries, Names, Section, Setting, Value, name_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Chooser {
    Multinomial,
    Argmax,
    Gumbel,
}

const CHOOSERS: &Names<Chooser> = &[
    ("multinomial", Chooser::Multinomial),
    ("argmax", Chooser::Argmax),
    ("gumbel", Chooser::Gumbel),
];

impl Setting for Chooser {
    const KEYS: &'static [&'static str] = &["chooser"];

    fn read(top: &Section) -> text::Result<Self> {
        top.read_or("chooser", Self::Multinomial, |field| {
            let section = Section::open(field, "type")?;
            section.check_keys(&["type"])?;
            section.choice_or("type", Self::Multinomial, CHOOSERS)
        })
    }

    fn write(&self, entries: &mut Entries) {
        entries.push(("chooser", Value::map([("type", Value::text(name_of(CHOOSERS, *self)))])));
    }
}
