//! Many rows in one call, spread over threads when that pays.

use std::sync::Mutex;

use crate::config::{Backend, Rule};
use crate::pool::lock;
use crate::solver::Plan;
use crate::{Error, Outcome, Request, gpu};

/// The least work, in nanoseconds, that repays waking a thread and being woken by it.
const WORK_PER_THREAD: f64 = 150e3;

/// Runs many [`Request`]s, each with its own decoder. A row's results do not depend on the others.
///
/// The first row's decoder decides the backend and the thread count, unless they are set here.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Batch {
    backend: Option<Backend>,
    threads: Option<usize>,
}

impl Batch {
    /// A batch that follows its first row's decoder.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the backend.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Uses at most this many threads: 0 is all cores, and 1 is the calling thread alone.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Solves every row, and returns each one's result in order.
    pub fn run<'a, I>(self, requests: I) -> Vec<Result<Outcome, Error>>
    where
        I: IntoIterator<Item = Request<'a>, IntoIter: ExactSizeIterator + Send>,
    {
        let requests = requests.into_iter();
        let mut results = vec![None; requests.len()];
        let _first_error =
            self.run_with(requests.zip(&mut results), |slot, result| *slot = Some(result));
        results.into_iter().flatten().collect()
    }

    /// As [`Self::run`], without the list: each request comes with a tag, and `deliver` gets that
    /// tag and the row's result, in any order and on any thread. Returns the first bad row's error.
    pub fn run_with<'a, I, T>(
        self,
        requests: I,
        deliver: impl Fn(T, Result<Outcome, Error>) + Sync,
    ) -> Result<(), Error>
    where
        I: IntoIterator<Item = (Request<'a>, T), IntoIter: ExactSizeIterator + Send>,
        T: Send,
    {
        let mut rows = requests.into_iter().enumerate().peekable();
        let count = rows.len();
        let Some((_, (first, _))) = rows.peek() else {
            return Ok(());
        };
        let config = first.decoder.config();
        let backend = self.backend.unwrap_or(config.backend);
        let threads = match self.threads.unwrap_or(config.threads) {
            0 => count,
            limit => count.min(limit),
        };
        let threads =
            threads.min((count as f64 * estimated_work(first) / WORK_PER_THREAD) as usize);

        let first_error = FirstError::default();
        let rows = rows.map(|(index, (request, tag))| (request, (index, tag)));
        gpu::solve_rows(backend, threads, rows, |(index, tag), result| {
            let result = result.map_err(|fault| Error::from(fault).in_row(index));
            if let Err(error) = &result {
                first_error.offer(error);
            }
            deliver(tag, result);
        });
        first_error.into_result()
    }
}

/// The error of the lowest row, out of those that threads offer in any order.
#[derive(Default)]
pub(crate) struct FirstError(Mutex<Option<Error>>);

impl FirstError {
    pub fn offer(&self, error: &Error) {
        let mut first = lock(&self.0);
        if first.as_ref().is_none_or(|first| first.row() > error.row()) {
            *first = Some(error.clone());
        }
    }

    pub fn into_result(self) -> Result<(), Error> {
        lock(&self.0).take().map_or(Ok(()), Err)
    }
}

/// A low guess at a row's cost in nanoseconds, from figures for a fast desktop core. Guessing low
/// only costs a slower machine some parallelism on small batches.
fn estimated_work(request: &Request<'_>) -> f64 {
    const OVERHEAD: f64 = 300.0;
    const SCAN_PER_TOKEN: f64 = 0.04;
    const EXP_PER_TOKEN: f64 = 0.06;
    const STEP_PER_CANDIDATE: f64 = 0.4;
    /// A rule that goes by probability often keeps no more than this.
    const FEW_CANDIDATES: usize = 16;

    let (rules, vocab) = (&request.decoder.config().support, request.logits.vocab);
    let candidates = rules.iter().fold(vocab, |most, rule| match rule {
        Rule::TopK { k } => most.min(*k),
        _ => most.min(FEW_CANDIDATES),
    });
    let steps =
        f64::from(request.decoder.plan().cost_in_steps()) * request.decoder.cpu_share(candidates);
    let weighs_all = match rules.first() {
        None => matches!(request.decoder.plan(), Plan::Softmax { .. }),
        Some(rule) => !matches!(rule, Rule::TopK { .. } | Rule::MinP { .. }),
    };
    let per_token = SCAN_PER_TOKEN + if weighs_all { EXP_PER_TOKEN } else { 0.0 };
    OVERHEAD + per_token * vocab as f64 + STEP_PER_CANDIDATE * steps * candidates as f64
}
