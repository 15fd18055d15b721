//! A decoder from a text that a stranger wrote.

use std::fmt;
use std::sync::Arc;

use super::decoder::Decoder;
use crate::config::{self, Config, Host, Served, Vocabulary};
use crate::error::{Error, Fault};
use crate::host::headroom;
use crate::limits::{DEFAULT_MAX_HISTORY, MAX_END_TOKENS, MAX_HOST_KEYS, MAX_VOCAB};
use crate::objective::Regularizer;
use crate::options::Backend;
use crate::pipeline::Recipe;
use crate::row::check_vocab;
use crate::schedule::work_bound;

/// A server's terms for its clients' configs and settings. Make one, and admit each request with it.
///
/// It never starts a device or reads a file. It refuses a request that sets `backend` or `threads`, is too long,
/// asks for too much work, names a token outside the vocabulary or leaves no first token. Each of those is an
/// [`InvalidConfig`](crate::ErrorKind::InvalidConfig), with a message for the client.
///
/// ```
/// let admission = composimplex::Admission::new(1000).end_tokens(&[2]).host_keys(&["seed"]);
/// let decoder = admission.import("vllm", r#"{"min_tokens": 8, "seed": 5}"#, None)?;
/// assert_eq!(decoder.host_settings(), r#"{"seed":5}"#);
/// assert!(admission.config("logit_bias: {1000: 1}").is_err());
/// # Ok::<(), composimplex::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Admission<'a> {
    /// Its `max_text_bytes` is as the caller set it. `checked_host` fills in the default.
    host: Host<'a>,
    regularizers: &'a [(&'a str, Arc<dyn Regularizer>)],
    max_work: Option<u64>,
    max_history: Option<usize>,
    is_trusted: bool,
}

impl<'a> Admission<'a> {
    /// The cap on [`Needs::work`](crate::Needs::work), unless [`Self::max_work`] sets another.
    pub const DEFAULT_MAX_WORK: u64 = 16_000_000;
    const DEFAULT_MAX_TEXT_BYTES: usize = 64 << 10;

    /// For rows of `vocab` tokens. With 0, it is the size of the [`Self::vocabulary`].
    pub fn new(vocab: usize) -> Self {
        let host = Host { vocab: (vocab > 0).then_some(vocab), ..Host::default() };
        Self { host, regularizers: &[], max_work: None, max_history: None, is_trusted: false }
    }

    /// The tokens' text, for llama.cpp's DRY breakers and its biases on text.
    pub fn vocabulary(self, vocabulary: &'a Vocabulary<'a>) -> Self {
        Self { host: Host { vocabulary: Some(vocabulary), ..self.host }, ..self }
    }

    /// The operator's regularisers, which a request can only name.
    pub fn regularizers(self, regularizers: &'a [(&'a str, Arc<dyn Regularizer>)]) -> Self {
        Self { regularizers, ..self }
    }

    /// The model's end tokens, for a `min_tokens` that comes without any: at most 4,096.
    pub fn end_tokens(self, end_tokens: &'a [u32]) -> Self {
        Self { host: Host { end_tokens, ..self.host }, ..self }
    }

    /// Top-level keys that the host honours itself: at most 256. They are neither applied nor refused, and come
    /// back as [`Decoder::host_settings`].
    pub fn host_keys(self, keys: &'a [&'a str]) -> Self {
        Self { host: Host { keys, ..self.host }, ..self }
    }

    /// The most work for one row. 0 is [`Self::DEFAULT_MAX_WORK`].
    pub fn max_work(self, work: u64) -> Self {
        Self { max_work: (work > 0).then_some(work), ..self }
    }

    /// The longest config, and the most of a tool's settings that may shape the distribution. 0 is 64 KiB.
    pub fn max_text_bytes(self, bytes: usize) -> Self {
        Self { host: Host { max_text_bytes: (bytes > 0).then_some(bytes), ..self.host }, ..self }
    }

    /// The longest history that the host will give, which is what a window of −1 is counted as. 0 is 262,144.
    pub fn max_history(self, tokens: usize) -> Self {
        Self { max_history: (tokens > 0).then_some(tokens), ..self }
    }

    /// The text is the operator's own. It may set `backend` and `threads`, only the limits that are set hold, and
    /// the vocabulary's size may be left out. A GPU then starts at the first row.
    pub fn trusted(self) -> Self {
        Self { is_trusted: true, ..self }
    }

    /// As [`Decoder::new`], on these terms.
    pub fn config(&self, config: &str) -> Result<Decoder, Error> {
        Ok(self.admit(|host| Config::parse_for(host, config))?)
    }

    /// As [`Decoder::import`], on these terms.
    pub fn import(
        &self,
        dialect: &str,
        settings: &str,
        overrides: Option<&str>,
    ) -> Result<Decoder, Error> {
        Ok(self.admit(|host| config::import(dialect, settings, overrides, host))?)
    }

    fn admit(
        &self,
        read: impl FnOnce(&Host<'_>) -> Result<Served, Fault>,
    ) -> Result<Decoder, Fault> {
        /// Covers the messages, and what is made of the host's own lists.
        const BESIDE_THE_TEXT: usize = 256 << 10;
        headroom::require(BESIDE_THE_TEXT)?;
        let host = self.checked_host()?;
        let Served { config, host_settings } = read(&host)?;
        let running = config.settings.running;
        if !self.is_trusted && (running.backend != Backend::Auto || running.threads != 0) {
            return Err(Fault::Config("a request cannot set `backend` or `threads`".to_owned()));
        }
        let mut recipe = Recipe::new(config, self.regularizers)?;
        (recipe.host_settings, recipe.is_untrusted) = (host_settings, !self.is_trusted);
        if let Some(vocab) = host.vocab {
            recipe.check_fit(vocab)?;
            self.check_work(&recipe, vocab)?;
        }
        Ok(Decoder::of_recipe(recipe))
    }

    /// The host's terms, with their defaults filled in. What is wrong here is the host's fault, and not the
    /// request's.
    fn checked_host(&self) -> Result<Host<'a>, Fault> {
        let mut host = self.host;
        // Rows may be wider than a tokenizer's list of pieces, so that stands in only where a size is needed.
        if !self.is_trusted || self.max_work.is_some() {
            host.vocab = host.vocab.or(host.vocabulary.map(Vocabulary::len));
        }
        if !self.is_trusted {
            host.max_text_bytes.get_or_insert(Self::DEFAULT_MAX_TEXT_BYTES);
        }
        if host.vocab.is_some() || !self.is_trusted || self.max_work.is_some() {
            check_vocab(host.vocab.unwrap_or(0))?;
        }
        let vocab = host.vocab.unwrap_or(MAX_VOCAB);
        if host.end_tokens.len() > MAX_END_TOKENS {
            Err(Fault::Argument("there may be at most 4096 end tokens"))
        } else if host.keys.len() > MAX_HOST_KEYS {
            Err(Fault::Argument("there may be at most 256 host keys"))
        } else if let Some(&token) = host.end_tokens.iter().find(|&&end| end as usize >= vocab) {
            Err(Fault::UnknownToken { what: "the list of end tokens", token, vocab })
        } else {
            Ok(host)
        }
    }

    fn check_work(&self, recipe: &Recipe, vocab: usize) -> Result<(), Fault> {
        let default = if self.is_trusted { u64::MAX } else { Self::DEFAULT_MAX_WORK };
        let most = self.max_work.unwrap_or(default);
        let work = work_bound(recipe, vocab, self.max_history.unwrap_or(DEFAULT_MAX_HISTORY));
        if work <= most {
            return Ok(());
        }
        Err(Fault::Config(format!(
            "the config asks for {work} units of work for each token, and this server allows {most}: \
             use a smaller top_k, fewer steps or rules, or a shorter window"
        )))
    }
}

impl fmt::Debug for Admission<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Admission").field("vocab", &self.host.vocab).finish_non_exhaustive()
    }
}
