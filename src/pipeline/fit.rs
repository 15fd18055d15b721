//! Finds, with no row, what would make a decoder fail on every row of a vocabulary.

use super::recipe::Recipe;
use crate::adjust::{AllowedTokens, Buffers, Past};
use crate::error::Fault;
use crate::row::MASKED;

impl Recipe {
    /// Refuses a token id outside the vocabulary, and bans that leave no first token.
    pub fn check_fit(&self, vocab: usize) -> Result<(), Fault> {
        let allowed = self.allowed_tokens().map(AllowedTokens::ids);
        let mut highest = (self.adjustments().filter_map(|each| each.highest_token()))
            .chain(allowed.and_then(|ids| Some((AllowedTokens::KEY, *ids.last()?))));
        if !self.config.settings.logit_bias.skips_unknown_tokens()
            && let Some((what, token)) = highest.find(|&(_, token)| token as usize >= vocab)
        {
            return Err(Fault::Config(Fault::UnknownToken { what, token, vocab }.to_string()));
        }

        let (mut banned, buffers) = (Vec::new(), &mut Buffers::default());
        // The prompt is not known, and may be long enough for any `min_length`.
        let mut past = Past::default();
        past.history.forgotten = i32::MAX as usize;
        for adjustment in self.adjustments() {
            adjustment.list_changes(past, vocab, buffers)?;
            let bans = buffers.changes.iter().filter(|change| change.shift <= MASKED);
            banned.try_reserve(buffers.changes.len())?;
            banned.extend(bans.map(|change| change.token));
        }
        banned.sort_unstable();
        let is_free =
            |token: u32| (token as usize) < vocab && banned.binary_search(&token).is_err();
        let has_a_token = match allowed {
            Some(ids) => ids.iter().copied().any(is_free),
            None => (0..vocab as u32).any(is_free),
        };
        if has_a_token {
            return Ok(());
        }
        let tokens = if allowed.is_some() { "all of allowed_token_ids" } else { "every token" };
        Err(Fault::Config(format!("no first token is left: {tokens} would be masked or banned")))
    }
}
