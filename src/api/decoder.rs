//! A config made ready to run, and the short calls on it.

use std::fmt;
use std::sync::Arc;

use ndarray::{ArrayView2, ArrayViewMut2};

use super::batch::Batch;
use super::needs::Needs;
use super::request::Request;
use crate::config::Config;
use crate::error::{Error, Fault, require_length, with_capacity};
use crate::host::headroom;
use crate::objective::Regularizer;
use crate::options::{Backend, Form};
use crate::pipeline::{Recipe, Task};
use crate::row::{Logit, Logits, check_vocab};
use crate::schedule::Gpu;

/// Turns logits into a next-token distribution. It is immutable, cheap to clone, and can be shared
/// between threads.
///
/// Its short calls give no history, and so refuse penalties, DRY and all else that reads one. For those, use a
/// [`Sampler`](crate::Sampler) or [`Request::history`].
#[derive(Clone)]
pub struct Decoder(Arc<Recipe>);

impl Decoder {
    /// Makes a decoder from a JSON or YAML config, or from a preset's name.
    pub fn new(config: &str) -> Result<Self, Error> {
        Self::with_regularizers(config, &[])
    }

    /// As [`Self::new`], for a config with `{type: custom, name: NAME}` terms. Each takes the
    /// regulariser of its name; one that no term names is not used.
    pub fn with_regularizers(
        config: &str,
        regularizers: &[(&str, Arc<dyn Regularizer>)],
    ) -> Result<Self, Error> {
        headroom::require(Config::memory_to_parse(config))?;
        Self::from_config(Config::parse(config).map_err(Fault::Config)?, regularizers)
    }

    pub(crate) fn from_config(
        config: Config,
        regularizers: &[(&str, Arc<dyn Regularizer>)],
    ) -> Result<Self, Error> {
        if config.settings.running.backend == Backend::Gpu {
            Gpu::global().service.require().map_err(Fault::Gpu)?;
        }
        Ok(Self::of_recipe(Recipe::new(config, regularizers)?))
    }

    pub(super) fn of_recipe(recipe: Recipe) -> Self {
        Self(Arc::new(recipe))
    }

    /// What a host must supply for rows with this vocabulary, and what it can leave out.
    pub fn needs(&self, vocab: usize) -> Result<Needs, Error> {
        check_vocab(vocab)?;
        Ok(Needs::of(&self.0, vocab))
    }

    /// The tokens whose logits it may change although the history does not hold them, and those of
    /// `allowed_token_ids`, ascending.
    pub fn named_tokens(&self) -> Result<Vec<u32>, Error> {
        let for_each = |visit: &mut dyn FnMut(u32)| {
            self.0.adjustments().for_each(|each| each.name_tokens(visit));
            self.0.allowed_tokens().iter().flat_map(|each| each.ids()).for_each(|&id| visit(id));
        };
        let mut count = 0;
        for_each(&mut |_| count += 1);
        let mut tokens = with_capacity(count)?;
        for_each(&mut |token| tokens.push(token));
        tokens.sort_unstable();
        tokens.dedup();
        Ok(tokens)
    }

    /// The config with every default filled in, as JSON that [`Self::new`] accepts.
    pub fn config_json(&self) -> String {
        self.0.config.to_json()
    }

    /// The request's values for the [host keys](crate::Admission::host_keys) of its admission, as one JSON
    /// object. A key that the request left out or set to null is not in it.
    pub fn host_settings(&self) -> &str {
        if self.0.host_settings.is_empty() { "{}" } else { &self.0.host_settings }
    }

    /// Overwrites `row` with ln q. A row that fails is untouched.
    pub fn solve<T: Logit>(&self, row: &mut [T]) -> Result<(), Error> {
        self.request(Logits::in_place(row, Form::LogProb)).run().map(drop)
    }

    /// Solves `row` and chooses a token. The same seed and step give the same token.
    pub fn sample<T: Logit>(&self, row: &[T], seed: u64, step: u64) -> Result<u32, Error> {
        self.request(Logits::new(row)).token(seed, step).run_for_token()
    }

    /// Overwrites each row with ln q. Rows may be apart, but each must be contiguous.
    ///
    /// Rows that fail are untouched and the rest are solved; the error is the first bad row's.
    pub fn solve_batch<T: Logit>(&self, mut logits: ArrayViewMut2<'_, T>) -> Result<(), Error> {
        require_contiguous_rows(&logits.view())?;
        let requests = logits.outer_iter_mut().map(|row| {
            let row = row.into_slice().expect("rows are contiguous");
            self.request(Logits::in_place(row, Form::LogProb))
        });
        Batch::new().run_with(requests.map(|request| (request, ())), |(), _| ())
    }

    /// Chooses a token for each row, with one seed a row. Rows must be contiguous.
    ///
    /// A row that fails gets `None` and the rest are solved; the error is the first bad row's.
    pub fn sample_batch<T: Logit>(
        &self,
        logits: ArrayView2<'_, T>,
        seeds: &[u64],
        step: u64,
        tokens: &mut [Option<u32>],
    ) -> Result<(), Error> {
        require_contiguous_rows(&logits)?;
        require_length("the seed list", seeds.len(), logits.nrows())?;
        require_length("the token buffer", tokens.len(), logits.nrows())?;
        let requests = logits.outer_iter().zip(seeds).map(|(row, &seed)| {
            let row = row.to_slice().expect("rows are contiguous");
            self.request(Logits::new(row)).token(seed, step).token_alone()
        });
        Batch::new().run_with(requests.zip(tokens), |token, result| {
            *token = result.ok().and_then(|outcome| outcome.token);
        })
    }

    /// Starts a request for anything beyond the short calls.
    pub fn request<'a>(&'a self, logits: Logits<'a>) -> Request<'a> {
        Request(Task::new(&self.0, logits))
    }

    pub(crate) fn recipe(&self) -> &Recipe {
        &self.0
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Decoder").field(&self.0).finish()
    }
}

/// Starts the GPU backend if it has not started, and names its adapter. Without one, the error says
/// why.
pub fn gpu_adapter() -> Result<String, Error> {
    Ok(Gpu::global().service.adapter().map_err(Fault::Gpu)?.to_string_lossy().into_owned())
}

fn require_contiguous_rows<T>(logits: &ArrayView2<'_, T>) -> Result<(), Fault> {
    match logits.outer_iter().next() {
        Some(row) if row.to_slice().is_none() => {
            Err(Fault::Argument("each row of the logits must be contiguous"))
        }
        _ => Ok(()),
    }
}
