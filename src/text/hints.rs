//! Hints about characters that come with pasted text, for a message that would not show them.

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

/// Names the first [`lookalike`] or C-style comment in `text`, and says what to do about it.
pub(super) fn hint(text: &str) -> Option<String> {
    text.char_indices().find_map(|(at, character)| {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        // After anything else, these are part of a path or a URL.
        let may_precede =
            |last: char| last.is_whitespace() || last.is_ascii_digit() || "{}[],\"".contains(last);
        let is_comment = character == '/'
            && after.starts_with(['/', '*'])
            && before.chars().next_back().is_none_or(may_precede);
        if is_comment {
            return Some("a // or /* comment; delete it, or start it with #".to_owned());
        }
        // Between two letters, an apostrophe or a dash was meant.
        let is_in_word =
            before.ends_with(char::is_alphabetic) && after.starts_with(char::is_alphabetic);
        let (name, remedy) = lookalike(character).filter(|_| !is_in_word)?;
        Some(format!("{name} (U+{:04X}); {remedy}", u32::from(character)))
    })
}
