//! Many rows in one call, spread over threads when that pays.

use std::sync::Mutex;

use super::request::Request;
use crate::error::Error;
use crate::host::pool::lock;
use crate::options::Backend;
use crate::outcome::Outcome;
use crate::schedule::{Gpu, Scheduler};

/// Runs many [`Request`]s, each with its own decoder. A row's results do not depend on the others.
///
/// The first row's decoder decides the backend and the thread count, unless they are set here. A
/// row whose own decoder says `backend: cpu` stays there, unless the backend is set here.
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
        let scheduler =
            Scheduler { gpu: Gpu::global(), backend: self.backend, threads: self.threads };
        let first_error = FirstError::default();
        let rows = requests.into_iter().enumerate().map(|(index, (Request(mut task), tag))| {
            task.row.get_or_insert(index);
            (task, (index, tag))
        });
        scheduler.run(rows, |(index, tag), result| {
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
pub(super) struct FirstError(Mutex<Option<Error>>);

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
