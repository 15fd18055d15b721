//! Slips of typing and pasting that YAML would read as something else, or refuse in the wrong place.

use std::collections::HashMap;
use std::fmt;

/// Where a slip is in the text, and what it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slip {
    /// From 1.
    pub line: u32,
    column: u32,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// `//` or `/*`.
    Comment,
    Lookalike(char),
    /// A key between braces with no colon, such as the 5 of `{13: -2,5}`. YAML gives it null.
    LoneKey,
}

/// What a character that passes for ASCII is called, and what to type in its place.
pub(super) fn lookalike(character: char) -> Option<(&'static str, &'static str)> {
    Some(match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", "write a plain space"),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
            ("an invisible character", "delete it")
        }
        '\u{2018}'..='\u{201f}' => ("a curly quote", "write a straight one"),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash", "write -"),
        '\u{80}'.. if character.is_whitespace() => ("an unusual space", "write a plain space"),
        _ => return None,
    })
}

impl fmt::Display for Slip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: ", self.line, self.column)?;
        match self.kind {
            Kind::Comment => {
                f.write_str("a // or /* comment is not JSON or YAML; delete it, or start it with #")
            }
            Kind::Lookalike(character) => {
                let (name, remedy) = lookalike(character).unwrap_or_default();
                write!(f, "{name} (U+{:04X}); {remedy}", u32::from(character))
            }
            Kind::LoneKey => f.write_str(
                "a key with no value; write \"key: value\", and a decimal point, not a comma",
            ),
        }
    }
}

/// What looks like a slip, outside quotes and `#` comments. Prose and templates in a block of text
/// can look the same, so only the parser's error or its tree confirms one.
#[derive(Default)]
pub(super) struct Suspects<'a> {
    /// The first place of each comment opener and lookalike, in order.
    marks: Vec<(&'a str, Slip)>,
    /// The first place of each lone key, by [`key_class`].
    lone_keys: HashMap<&'a str, Slip>,
}

/// The parser respells numbers, so all keys that start like one count as the same.
fn key_class(key: &str) -> &str {
    let key = key.trim().trim_matches(['"', '\'']);
    if key.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        "0"
    } else {
        key
    }
}

impl<'a> Suspects<'a> {
    pub fn find(text: &'a str) -> Self {
        let mut suspects = Suspects::default();
        // A bit for each open bracket, set for a brace. The lowest is the innermost.
        let mut brackets = 0u64;
        // Where the current entry starts, until its colon.
        let (mut entry, mut awaits_entry) = (None, false);
        let (mut quote, mut escaped, mut in_comment) = (None, false, false);
        let (mut line, mut column, mut previous, mut last_visible) = (1, 0, '\n', '\n');
        for (index, character) in text.char_indices() {
            column += 1;
            let (rest, here) = (&text[index..], move |kind| Slip { line, column, kind });
            if character == '\n' || character == '\r' {
                line += u32::from(!rest.starts_with("\r\n"));
                (column, quote, escaped, in_comment, last_visible) = (0, None, false, false, '\n');
            } else if in_comment || character.is_ascii_whitespace() {
            } else if let Some(closer) = quote {
                quote = quote.filter(|_| escaped || character != closer);
                escaped = !escaped && closer == '"' && character == '\\';
            } else if character == '#' && previous.is_ascii_whitespace() {
                in_comment = true;
            } else if (rest.starts_with("//") || rest.starts_with("/*"))
                // Otherwise it is part of a path or a URL.
                && (previous.is_whitespace() || previous.is_ascii_digit() || "{}[],\"".contains(previous))
            {
                suspects.note_mark(&rest[..2], here(Kind::Comment));
                in_comment = true;
            } else {
                if std::mem::take(&mut awaits_entry) && brackets & 1 == 1 && character != '}' {
                    entry = Some((index, here(Kind::LoneKey)));
                }
                match character {
                    '"' | '\'' if "\n{[,:-".contains(last_visible) => quote = Some(character),
                    ':' => entry = None,
                    '{' | '[' => {
                        brackets = brackets << 1 | u64::from(character == '{');
                        (entry, awaits_entry) = (None, true);
                    }
                    ',' | '}' | ']' => {
                        if let Some((start, slip)) = entry.take() {
                            let key = text[start..index].split('#').next().unwrap_or_default();
                            suspects.lone_keys.entry(key_class(key)).or_insert(slip);
                        }
                        awaits_entry = character == ',';
                        brackets >>= u32::from(!awaits_entry);
                    }
                    _ if lookalike(character).is_some() => {
                        let (mark, after) = rest.split_at(character.len_utf8());
                        // Between two letters it is prose, or a name that was meant.
                        if !(previous.is_alphabetic() && after.starts_with(char::is_alphabetic)) {
                            suspects.note_mark(mark, here(Kind::Lookalike(character)));
                        }
                    }
                    _ => {}
                }
                last_visible = character;
            }
            previous = character;
        }
        suspects
    }

    fn note_mark(&mut self, mark: &'a str, slip: Slip) {
        if self.marks.iter().all(|(other, _)| *other != mark) {
            self.marks.push((mark, slip));
        }
    }

    pub fn first_mark(&self) -> Option<Slip> {
        self.marks.first().map(|(_, slip)| *slip)
    }

    /// The slip that put its mark in this key or string.
    pub fn mark_in(&self, scalar: &str) -> Option<Slip> {
        self.marks.iter().find(|(mark, _)| scalar.contains(mark)).map(|(_, slip)| *slip)
    }

    /// The slip that left this key with no value.
    pub fn lone_key(&self, key: &str) -> Option<Slip> {
        self.lone_keys.get(key_class(key)).copied()
    }
}
