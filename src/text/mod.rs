//! Reads and writes config text, and knows none of its keys.
//!
//! `syntax` reads JSON or YAML into a `Value` tree. Whoever owns a key reads it through `Field` and
//! `Section`, which word the errors.

mod field;
mod merge;
mod message;
mod names;
mod section;
mod setting;
mod syntax;
mod value;

pub(crate) use field::{Field, Range};
pub(crate) use message::{Result, quoted};
pub(crate) use names::{Names, name_of};
pub(crate) use section::Section;
pub(crate) use setting::{Entries, Feature, Setting};
pub(crate) use syntax::{MAX_TEXT_BYTES, parse};
pub(crate) use value::{Value, rounded};
