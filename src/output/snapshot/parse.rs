//! Reads a snapshot's text back, as an editor or a test's string literal may have left it.

use super::listing::{MOST_DIGITS, TOTAL_SLACK, sort_and_find_repeat};
use crate::error::Fault;

/// What a snapshot says.
pub(super) struct Expected {
    /// By ascending id.
    pub tokens: Vec<(u32, f64)>,
    pub rest: f64,
    /// How many decimals its longest number has. Whole numbers alone, as in `7: 1`, are not taken as rounded.
    pub digits: usize,
}

impl Expected {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let (mut tokens, mut rest, mut digits) = (Vec::new(), None, 0);
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let refuse = |problem| Fault::SnapshotLine { number, problem };
            let line = line.split_once('#').map_or(line, |(before, _)| before).trim();
            if line.is_empty() {
                continue;
            }
            let not_an_entry = || refuse("is not `ID: PROBABILITY` or `rest: PROBABILITY`");
            let (label, value) = line.split_once(':').ok_or_else(not_an_entry)?;
            let id = match label.trim_end() {
                "rest" => None,
                id => Some(id.parse().map_err(|_| not_an_entry())?),
            };
            let (probability, decimals) = probability(value.trim_start())
                .ok_or_else(|| refuse("needs a probability in plain decimals, such as 0.25"))?;
            digits = digits.max(decimals);
            if let Some(id) = id {
                tokens.try_reserve(1)?;
                tokens.push((id, probability));
            } else if rest.replace(probability).is_some() {
                return Err(refuse("gives `rest` a second time"));
            }
        }
        if let Some(id) = sort_and_find_repeat(&mut tokens) {
            return Err(Fault::SnapshotRepeats(id));
        }
        let rest = rest
            .ok_or(Fault::Argument("the snapshot has no `rest` line: it is empty, or cut short"))?;
        let digits = if digits == 0 { MOST_DIGITS } else { digits.min(MOST_DIGITS) };
        Ok(Self { tokens, rest, digits })
    }
}

/// The number, and how many decimals it was written with.
fn probability(text: &str) -> Option<(f64, usize)> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let value = text.parse().ok().filter(|&value| is_plain && value <= 1.0 + TOTAL_SLACK)?;
    Some((value, text.split_once('.').map_or(0, |(_, decimals)| decimals.len())))
}
