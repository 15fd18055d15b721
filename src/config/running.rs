//! `backend` and `threads`: where rows are solved. Neither changes what they are solved to.

use crate::options::Backend;
use crate::text::{Entries, Field, Names, Result, Section, Setting, Value, name_of};

const BACKENDS: &Names<Backend> =
    &[("auto", Backend::Auto), ("cpu", Backend::Cpu), ("gpu", Backend::Gpu)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Running {
    pub backend: Backend,
    /// At most this many threads; 0 is all cores.
    pub threads: usize,
}

impl Setting for Running {
    const KEYS: &'static [&'static str] = &["backend", "threads"];

    fn read(top: &Section) -> Result<Self> {
        let threads =
            |field: &Field| Ok(usize::try_from(field.integer_from(0)?).unwrap_or(usize::MAX));
        Ok(Self {
            backend: top.choice_or("backend", Backend::Auto, BACKENDS)?,
            threads: top.read_or("threads", 0, threads)?,
        })
    }

    fn write(&self, entries: &mut Entries) {
        entries.push(("backend", Value::text(name_of(BACKENDS, self.backend))));
        entries.push(("threads", Value::Number(self.threads as f64)));
    }
}
