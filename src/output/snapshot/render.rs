//! Writes a snapshot's text.

use std::cmp::Reverse;
use std::fmt::{Display, Write};

use super::listing::{MOST_DIGITS, ROUNDING, mass};
use super::row::Snapshot;
use crate::error::{Error, Fault, with_capacity};
use crate::heapsort::heapsort;

impl Snapshot {
    /// Up to `max_tokens` lines of `ID: PROBABILITY`, best first, and then `rest:` with the mass that
    /// they leave out. Each number has `digits` decimals, from 1 to 6.
    ///
    /// Tokens that print alike go by id, and those that would print as zero are left out. So the text
    /// changes only when a printed number does.
    pub fn render(&self, max_tokens: usize, digits: usize) -> Result<String, Error> {
        if max_tokens == 0 {
            return Err(Fault::Argument("max_tokens must be at least 1").into());
        }
        if !(1..=MOST_DIGITS).contains(&digits) {
            return Err(Fault::Argument("digits must be from 1 to 6").into());
        }
        let one = 10u32.pow(digits as u32);
        let units = |probability: f64| (probability * f64::from(one) + ROUNDING) as u32;
        let rank = |&(id, probability): &(u32, f64)| (Reverse(units(probability)), id);

        let printable = self.tokens.iter().filter(|(_, probability)| units(*probability) > 0);
        let mut listed = with_capacity(printable.clone().count())?;
        listed.extend(printable.map(rank));
        heapsort(&mut listed);
        listed.truncate(max_tokens);
        let is_left_out = |token: &&_| listed.last().is_none_or(|&last| rank(token) > last);
        let rest = mass(self.tokens.iter().filter(is_left_out));

        let mut text = String::new();
        let longest_line = "2147483647: 0.123456\n".len();
        text.try_reserve_exact((listed.len() + 1) * longest_line).map_err(Fault::from)?;
        let mut line = |label: &dyn Display, units: u32| {
            writeln!(text, "{label}: {}.{:0digits$}", units / one, units % one)
                .expect("a string takes any text");
        };
        listed.iter().for_each(|(Reverse(units), id)| line(id, *units));
        line(&"rest", units(rest));
        Ok(text)
    }
}
