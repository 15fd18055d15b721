//! How keys and names are spelled.

/// The spellings of a choice. The first one listed for a meaning is the one we write.
pub(crate) type Names<T> = [(&'static str, T)];

/// Keys and names ignore letter case, and `-` equals `_`.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a.chars().map(fold).eq(b.chars().map(fold))
}

/// The spelling shared by all that are the [`same_name`].
pub(crate) fn folded(name: &str) -> String {
    name.chars().map(fold).collect()
}

fn fold(character: char) -> char {
    if character == '-' { '_' } else { character.to_ascii_lowercase() }
}

pub(crate) fn spellings<T>(names: &Names<T>) -> Vec<&'static str> {
    names.iter().map(|(name, _)| *name).collect()
}

/// The spelling that we write for a meaning.
pub(crate) fn name_of<T: PartialEq>(names: &Names<T>, meaning: T) -> &'static str {
    names.iter().find(|(_, other)| *other == meaning).expect("every choice has a name").0
}
