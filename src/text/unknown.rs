//! The keys that no reader knows. They are gathered as a document is read, for one message.

use std::cell::{Cell, RefCell};

use super::message::{MAX_MESSAGE_BYTES, clipped_echo, nearest};

/// Only this many keys are kept, which is more than a message has room for.
const MAX_KEPT: usize = 64;

/// A longer list of the allowed keys would crowd out the rest of a message.
const MAX_ALLOWED_BYTES: usize = 200;

pub(crate) struct UnknownKey {
    /// The path of the mapping that the key is in. Empty at the top level.
    pub path: String,
    /// The key, as a message shows it.
    pub key: String,
    /// The key to suggest in its place.
    pub meant: Option<String>,
    pub allowed: Vec<String>,
}

/// A function that is given the unknown keys. It may change what each suggests, and returns a sentence of
/// advice.
pub(crate) type Adviser = fn(&mut [UnknownKey]) -> Option<String>;

#[derive(Default)]
pub(super) struct UnknownKeys {
    kept: RefCell<Vec<UnknownKey>>,
    count: Cell<usize>,
}

impl UnknownKeys {
    pub fn add(&self, path: &str, key: &str, known: &[&str]) {
        if self.count.replace(self.count.get() + 1) < MAX_KEPT {
            self.kept.borrow_mut().push(UnknownKey {
                path: path.to_owned(),
                key: clipped_echo(key),
                meant: nearest(key, known).map(str::to_owned),
                allowed: known.iter().map(|&key| key.to_owned()).collect(),
            });
        }
    }

    /// `None` if every key was known.
    pub fn message(&self, advise: Adviser) -> Option<String> {
        let (mut keys, count) = (self.kept.take(), self.count.get());
        if keys.is_empty() {
            return None;
        }
        let advice = advise(&mut keys).map(|advice| format!(". {advice}")).unwrap_or_default();
        if let [only] = &keys[..] {
            let mut message = format!("unknown key {}", only.name());
            let mut separator = ". ";
            if let Some(meant) = &only.meant {
                message += &format!("; did you mean \"{meant}\"?");
                separator = " ";
            }
            let allowed = only.allowed.join(", ");
            let end = match advice.strip_prefix(". ") {
                Some(advice) => advice.to_owned(),
                None if allowed.len() > MAX_ALLOWED_BYTES => "See docs/config.md".to_owned(),
                None => format!("Allowed: {allowed}"),
            };
            return Some(message + separator + &end);
        }
        // The advice always fits. Then come as many names as can, and then their suggestions.
        let mut room = MAX_MESSAGE_BYTES - "unknown keys  and 1000000 more".len() - advice.len();
        let mut take = |text: &String| room.checked_sub(text.len() + 2).map(|left| room = left);
        let mut names = Vec::new();
        names.extend(keys.iter().map(UnknownKey::name).take_while(|name| take(name).is_some()));
        for (name, key) in names.iter_mut().zip(&keys) {
            let suggestion =
                key.meant.as_ref().map(|meant| format!(" (did you mean \"{meant}\"?)"));
            name.extend(suggestion.filter(|suggestion| take(suggestion).is_some()));
        }
        let more = match count - names.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        Some(format!("unknown keys {}{more}{advice}", names.join(", ")))
    }
}

impl UnknownKey {
    fn name(&self) -> String {
        let preposition = if self.path.is_empty() { "" } else { " in " };
        format!("\"{}\"{preposition}{}", self.key, self.path)
    }
}
