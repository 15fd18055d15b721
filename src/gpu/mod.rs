//! The GPU backend. A batch goes through it in waves of three passes:
//!
//! 1. The CPU finds each row's support. It finishes the rows that stay on the CPU, and holds the rest.
//! 2. The shaders solve the held rows together.
//! 3. The CPU runs each held row again, adopting the shaders' answer in place of its own solver.
//!
//! Nothing of a held row is written before the third pass, so any failure leaves it intact.

mod buffers;
mod costs;
mod device;
mod layout;
mod pose;
mod run;
mod service;
#[cfg(test)]
mod tests;

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use costs::Load;
use run::Job;
use service::Service;

use crate::error::Fault;
use crate::pipeline::{self, Route};
use crate::pool::{self, lock};
use crate::scratch::Arena;
use crate::simd::{Level, dispatch};
use crate::support::Compact;
use crate::{Backend, Decoder, Outcome, Request};

/// `auto` keeps supports of up to this many tokens on the CPU, where results repeat bit for bit.
const LARGEST_CPU_ONLY_SUPPORT: usize = 4096;

/// A wave ends once it holds this many tokens, which bounds the memory that a batch needs.
const TOKENS_PER_WAVE: usize = 10 << 20;

/// Starts the device, and names its adapter.
pub(crate) fn adapter() -> Result<&'static CStr, Fault> {
    Ok(Service::global().device().map_err(Fault::Gpu)?.name)
}

/// Fails if rows with `backend: gpu` could not be solved.
pub(crate) fn require() -> Result<(), Fault> {
    require_from(Service::global())
}

/// A forked child solves them on the CPU.
fn require_from(service: &Service) -> Result<(), Fault> {
    if service.is_in_forked_child() {
        Ok(())
    } else {
        service.device().map(drop).map_err(Fault::Gpu)
    }
}

/// Solves each row on `backend`, or on the CPU where that has to be, and hands over its result.
pub(crate) fn solve_rows<'a, T: Send>(
    backend: Backend,
    threads: usize,
    rows: impl ExactSizeIterator<Item = (Request<'a>, T)> + Send,
    finish: impl Fn(T, Result<Outcome, Fault>) + Sync,
) {
    Offload { service: Service::global(), backend, threads, rows: rows.len() }.run(rows, finish);
}

struct Offload<'s> {
    service: &'s Service,
    backend: Backend,
    threads: usize,
    rows: usize,
}

impl Offload<'_> {
    fn run<'a, T: Send>(
        &self,
        mut rows: impl Iterator<Item = (Request<'a>, T)> + Send,
        finish: impl Fn(T, Result<Outcome, Fault>) + Sync,
    ) {
        if self.backend == Backend::Gpu
            && let Err(fault) = require_from(self.service)
        {
            return rows.for_each(|(_, tag)| finish(tag, Err(fault.clone())));
        }
        loop {
            let (held, held_tokens) = (Mutex::new((Vec::new(), Vec::new())), AtomicUsize::new(0));
            let wave = std::iter::from_fn(|| {
                (held_tokens.load(Relaxed) < TOKENS_PER_WAVE).then(|| rows.next())?
            });
            pool::for_each(self.threads, wave, |(mut request, tag)| {
                match self.solve_or_pose(&mut request) {
                    Ok(job) => {
                        held_tokens.fetch_add(job.values.len(), Relaxed);
                        lock(&held).extend([((request, tag), job)]);
                    }
                    Err(result) => finish(tag, result),
                }
            });
            let (requests, jobs) = std::mem::take(&mut *lock(&held));
            if jobs.is_empty() {
                return;
            }
            self.finish_wave(requests, jobs, &finish);
        }
    }

    /// A job for the GPU, or else the row's result.
    fn solve_or_pose(&self, request: &mut Request<'_>) -> Result<Job, Result<Outcome, Fault>> {
        let (decoder, mut job) = (request.decoder, None);
        if self.backend == Backend::Cpu || !decoder.objective().customs.is_empty() {
            return Err(pipeline::run(request));
        }
        let mut offer = |support: &Compact<'_>, arena: Arena<'_>| {
            job = self
                .wants(decoder, support.ids.len())
                .then(|| self.job(decoder, support, arena))
                .flatten();
            job.is_some()
        };
        match pipeline::run_via(request, Route::Offer(&mut offer)).transpose() {
            Some(result) => Err(result),
            None => Ok(job.expect("the offer was taken")),
        }
    }

    /// `auto` judges a row as if the whole batch were like it, and the wave again once it is known.
    fn wants(&self, decoder: &Decoder, tokens: usize) -> bool {
        let load = Load::of_rows(decoder, self.rows, tokens);
        let wanted = self.backend == Backend::Gpu
            || (tokens > LARGEST_CPU_ONLY_SUPPORT
                && self.service.auto_wants(load, pool::usable(self.threads)));
        wanted && !self.service.is_in_forked_child()
    }

    /// `None` keeps the row on the CPU, which needs neither f32 nor more memory.
    fn job(&self, decoder: &Decoder, support: &Compact<'_>, arena: Arena<'_>) -> Option<Job> {
        let (objective, plan) = (decoder.objective(), decoder.plan());
        let problem =
            dispatch!(Level::active(), simd => pose::pose(simd, objective, plan, support, arena))?;
        let mut values = lock(&self.service.spare_values).pop().unwrap_or_default();
        values.clear();
        values.try_reserve_exact(support.ids.len()).ok()?;
        values.extend_from_slice(&support.logits[..support.ids.len()]);
        Some(Job { problem, values, iterations: None })
    }

    fn finish_wave<T: Send>(
        &self,
        requests: Vec<(Request<'_>, T)>,
        mut jobs: Vec<Job>,
        finish: &(impl Fn(T, Result<Outcome, Fault>) + Sync),
    ) {
        let device = if self.backend == Backend::Gpu {
            self.service.device().map(Some)
        } else {
            let loads = (requests.iter().zip(&jobs))
                .map(|((request, _), job)| Load::of_rows(request.decoder, 1, job.values.len()));
            Ok(self
                .service
                .auto_device(loads.fold(Load::default(), Load::and), pool::usable(self.threads)))
        };
        let solved = device.and_then(|device| match device {
            Some(device) => {
                device.solve(&mut jobs, self.threads).inspect_err(|_| self.service.discard(&device))
            }
            None => Ok(0),
        });
        let used_device = matches!(solved, Ok(1..));
        let failure = solved.err().filter(|_| self.backend == Backend::Gpu);

        pool::for_each(
            self.threads,
            requests.into_iter().zip(&jobs),
            |((mut request, tag), job)| {
                let result = match (job.iterations, &failure) {
                    (Some(iterations), _) => {
                        let adopted = pipeline::run_via(
                            &mut request,
                            Route::Adopt { ln_q: &job.values, iterations },
                        );
                        adopted.transpose().expect("only an offer leaves a row unfinished")
                    }
                    (None, Some(failure)) => Err(Fault::Gpu(failure.clone())),
                    (None, None) => pipeline::run(&mut request),
                };
                finish(tag, result);
            },
        );

        // Buffers only grow, so they are kept only while they add up to little more than a wave.
        let spare = jobs.into_iter().map(|job| job.values).collect::<Vec<_>>();
        if used_device && spare.iter().map(Vec::capacity).sum::<usize>() <= 2 * TOKENS_PER_WAVE {
            *lock(&self.service.spare_values) = spare;
        }
    }
}
