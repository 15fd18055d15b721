//! Reads and writes config text, and knows none of its keys.
//!
//! `syntax` reads JSON or YAML into a `Value` tree. Whoever owns a key reads it through `Field` and
//! `Section`, which word the errors.

mod field;
mod hints;
mod keys;
mod members;
mod merge;
mod message;
mod names;
mod section;
mod setting;
mod syntax;
mod unknown;
mod value;

pub(crate) use field::{Field, Range, read_document};
pub(crate) use members::{find_key, members, most_containers};
pub(crate) use message::{MAX_MESSAGE_BYTES, Result, nearest, quoted, suggestion};
pub(crate) use names::{Names, name_of, same_name};
pub(crate) use section::Section;
pub(crate) use setting::{Entries, Feature, Setting};
pub(crate) use syntax::{MAX_TEXT_BYTES, parse, parse_with_free_text};
pub(crate) use unknown::UnknownKey;
pub(crate) use value::{MAX_NESTING, Value, rounded};
