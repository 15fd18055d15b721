//! Gathers the token sequences that DRY's breaker texts expand to, and writes them in a form that fits in a
//! config.

use std::collections::HashMap;

use crate::adjust::pack_breakers;
use crate::error::Fault;
use crate::heapsort::heapsort;

/// The JSON of this many tokens fits in a config, whatever their ids.
pub(super) const MAX_LISTED_TOKENS: usize = 80_000;

/// A breaker is a first token, its *head*, followed by a *tail*. Heads that have the same tails are kept
/// together, so the set's size follows the vocabulary and not the number of breakers.
#[derive(Default)]
pub(super) struct BreakerSet<'t> {
    heads_by_tails: HashMap<Vec<&'t [u32]>, Vec<u32>>,
    /// The number of tokens in all breakers, if each were listed in full.
    tokens: usize,
    /// That number, with only one head for each set of tails.
    distinct_tokens: usize,
}

impl<'t> BreakerSet<'t> {
    /// Adds a breaker for each of the `heads` followed by each of the `tails`. A head comes only once.
    pub fn add(&mut self, heads: Vec<u32>, tails: &mut Vec<&'t [u32]>) -> Result<(), Fault> {
        heapsort(tails);
        tails.dedup();
        let tokens: usize = tails.iter().map(|tail| 1 + tail.len()).sum();
        self.tokens = self.tokens.saturating_add(tokens.saturating_mul(heads.len()));
        if let Some(others) = self.heads_by_tails.get_mut(tails) {
            others.extend(heads);
        } else if !tails.is_empty() {
            self.distinct_tokens += tokens;
            self.heads_by_tails.insert(tails.clone(), heads);
        }
        if self.distinct_tokens > MAX_LISTED_TOKENS {
            return Err(Fault::Config(format!(
                "the distinct tails of the DRY breakers come to more than the limit of \
                 {MAX_LISTED_TOKENS} tokens; use fewer or shorter texts"
            )));
        }
        Ok(())
    }

    /// The value of `dry.breakers`.
    pub fn entries(self) -> Vec<Vec<u32>> {
        let mut entries = Vec::new();
        for (tails, mut heads) in self.heads_by_tails {
            heads.sort_unstable();
            if self.tokens > MAX_LISTED_TOKENS {
                entries.push(pack_breakers(&heads, &tails));
                continue;
            }
            for head in heads {
                entries.extend(tails.iter().map(|tail| [&[head], *tail].concat()));
            }
        }
        heapsort(&mut entries);
        entries
    }
}
