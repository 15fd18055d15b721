//! `skip_unknown_tokens`: what a bias or ban does about a token that lies outside the vocabulary.

use super::history::require_known;
use crate::error::Fault;
use crate::text::{self, Entries, Field, Section, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct UnknownTokens {
    are_skipped: bool,
}

impl UnknownTokens {
    pub const KEY: &str = "skip_unknown_tokens";

    pub fn read(top: &Section) -> text::Result<Self> {
        Ok(Self { are_skipped: top.read_or(Self::KEY, false, Field::flag)? })
    }

    pub fn are_skipped(self) -> bool {
        self.are_skipped
    }

    pub fn write(self, entries: &mut Entries) {
        entries.extend(self.are_skipped.then_some((Self::KEY, Value::Bool(true))));
    }

    /// The entries of `what` that a row of `vocab` tokens takes. They ascend by `token`.
    pub fn within<'e, T>(
        self,
        what: &'static str,
        entries: &'e [T],
        token: impl Fn(&T) -> u32,
        vocab: usize,
    ) -> Result<&'e [T], Fault> {
        if self.are_skipped {
            return Ok(&entries[..entries.partition_point(|entry| (token(entry) as usize) < vocab)]);
        }
        require_known(what, entries.last().map(token), vocab)?;
        Ok(entries)
    }
}
