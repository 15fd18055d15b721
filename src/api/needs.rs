//! What a host has to know about a decoder, so that it never has to read the config.

use crate::limits::DEFAULT_MAX_HISTORY;
use crate::options::Backend;
use crate::output::Chooser;
use crate::pipeline::Recipe;
use crate::schedule::work_bound;

/// What a decoder asks of its host. See [`Decoder::needs`](crate::Decoder::needs).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Needs {
    /// How many of the latest tokens it reads; `usize::MAX` is all.
    pub history: usize,
    /// q depends only on this many of the best tokens, after the bias, the penalties and the bans. Those
    /// touch only the history's tokens and the [named](crate::Decoder::named_tokens) ones.
    pub best_tokens: usize,
    /// As [`Self::best_tokens`], for a call that also wants metrics.
    pub best_tokens_for_metrics: usize,
    /// A bound on one row's time, for a server's cap, after a history of up to 262,144 tokens. A unit is one
    /// token in the cheapest pass over a row.
    pub work: u64,
    /// Whether the token can depend on the seed.
    pub seed: bool,
    /// Whether a host must take the library's token, and not draw from q itself. With [`Self::seed`] that token
    /// is a draw from q, as under `chooser: gumbel`. Without, it is q's mode.
    pub choice: bool,
    /// Whether it keeps state from token to token, and so runs only through a [`Sampler`](crate::Sampler).
    pub sampler: bool,
    /// Whether it reads where the prompt ends.
    pub prompt_length: bool,
    /// Whether each row must come with a [second row](crate::Logits::second_row).
    pub second_row: bool,
    /// The config's `backend`.
    pub backend: Backend,
    /// The config's `threads`; 0 is all cores.
    pub threads: usize,
}

impl Needs {
    pub(super) fn of(recipe: &Recipe, vocab: usize) -> Self {
        let settings = &recipe.config.settings;
        let most = recipe.allowed_tokens().map_or(vocab, |allowed| allowed.ids().len().min(vocab));
        let at_most = |best: Option<usize>| best.map_or(most, |best| best.min(most));
        Self {
            history: recipe.window,
            best_tokens: at_most(recipe.best_tokens_for_q()),
            best_tokens_for_metrics: at_most(recipe.best_tokens_for_support()),
            work: work_bound(recipe, vocab, DEFAULT_MAX_HISTORY),
            seed: recipe.draws(),
            choice: settings.chooser != Chooser::Multinomial,
            sampler: recipe.stateful_key().is_some(),
            prompt_length: recipe.needs_prompt_len(),
            second_row: recipe.reads_second_row(),
            backend: settings.running.backend,
            threads: settings.running.threads,
        }
    }
}
