//! Config text in, a checked [`Config`] out.
//!
//! `syntax` reads JSON or YAML into a `Value` tree. `resolve` walks the tree through `Field` and
//! `Section`, which word the errors, and hands each group of keys to the module that owns it.

mod adjustments;
mod field;
mod json;
mod merge;
mod message;
mod method;
mod presets;
mod resolve;
mod section;
mod support;
mod syntax;
mod terms;
mod types;
mod value;

#[cfg(test)]
mod tests;

pub use types::Backend;
pub(crate) use types::*;

/// The longest config text.
pub(crate) const MAX_TEXT_BYTES: usize = 1 << 20;

/// The largest vocabulary. Token ids lie below it.
pub(crate) const MAX_VOCAB: usize = 1 << 24;

/// The error is a message for the user: one line, of about 400 bytes at most.
type Result<T> = std::result::Result<T, String>;

impl Config {
    /// Reads JSON, YAML or the name of a preset. The error is a message for the user.
    pub(crate) fn parse(text: &str) -> Result<Config> {
        resolve::config(&syntax::parse(text)?)
    }

    /// The most memory that parsing `text` can take.
    pub(crate) fn memory_to_parse(text: &str) -> usize {
        const FIXED: usize = 64 << 10;
        const FOR_EACH_BYTE: usize = 256;
        const FOR_ALIASES: usize = 32 << 20;
        if text.len() > MAX_TEXT_BYTES {
            return FIXED;
        }
        FIXED + FOR_EACH_BYTE * text.len() + if text.contains('*') { FOR_ALIASES } else { 0 }
    }

    /// The most memory that [`Self::to_json`] can take.
    pub(crate) fn memory_to_write(&self) -> usize {
        const FIXED: usize = 64 << 10;
        const FOR_EACH_BIAS: usize = 256;
        let names = self.terms.iter().map(|term| match &term.kind {
            TermKind::Custom { name } => 1024 + 16 * name.len(),
            _ => 0,
        });
        FIXED + FOR_EACH_BIAS * self.logit_bias.len() + names.sum::<usize>()
    }

    /// The long form, with every default written out. It parses to an equal config, provided
    /// that a huge `logit_bias` does not take it past [`MAX_TEXT_BYTES`].
    pub(crate) fn to_json(&self) -> String {
        json::write(self)
    }
}
