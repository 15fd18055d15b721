//! The rows of a batch that wait for the GPU together.
//!
//! Nothing of a waiting row has been written, so any failure leaves it intact.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::auto::{Gpu, LARGEST_CPU_ONLY_SUPPORT, WORK_TO_START};
use super::costs::Load;
use crate::error::Fault;
use crate::gpu::Job;
use crate::host::pool::{self, lock};
use crate::options::Backend;
use crate::outcome::Outcome;
use crate::pipeline::{self, Recipe, Task, Waiting};

/// A wave ends once it holds this many tokens, which bounds the memory that a batch needs.
const TOKENS_PER_WAVE: usize = 10 << 20;

/// A waiting row, with the tag that its result goes to.
pub(super) type Held<'a, T> = (Task<'a>, Waiting, T);

pub(super) struct Wave<'g, 'a, T> {
    gpu: &'g Gpu,
    /// `Gpu` or `Auto`, if any row comes here.
    backend: Backend,
    /// The rows of the batch from this wave on.
    rows_left: usize,
    threads: usize,
    held: Mutex<(Vec<Held<'a, T>>, Vec<Job>)>,
    tokens: AtomicUsize,
    /// Token-steps that the CPU solved only because the GPU had not been started.
    passed_over: AtomicUsize,
}

impl<'g, 'a, T: Send> Wave<'g, 'a, T> {
    pub fn new(gpu: &'g Gpu, backend: Backend, rows_left: usize, threads: usize) -> Self {
        Self {
            gpu,
            backend,
            rows_left,
            threads,
            held: Mutex::default(),
            tokens: 0.into(),
            passed_over: 0.into(),
        }
    }

    pub fn has_room(&self) -> bool {
        self.tokens.load(Relaxed) < TOKENS_PER_WAVE && !self.should_start_the_gpu()
    }

    fn should_start_the_gpu(&self) -> bool {
        self.passed_over.load(Relaxed) as f64 >= WORK_TO_START
    }

    /// A job to fill, if a row with this support is to wait. `auto` judges a row as if the rest of the
    /// batch were like it, and the wave again once it is known.
    pub fn job_for(&self, recipe: &Recipe, tokens: usize) -> Option<Job> {
        let is_auto = self.backend == Backend::Auto;
        if (is_auto && tokens <= LARGEST_CPU_ONLY_SUPPORT) || self.gpu.service.is_in_forked_child()
        {
            return None;
        }
        let load = |rows| Load::of_rows(recipe, rows, tokens);
        let pays = !is_auto
            || self.gpu.pays_for(load(self.rows_left), self.threads).unwrap_or_else(|| {
                self.passed_over.fetch_add(load(1).work.min(WORK_TO_START) as usize, Relaxed);
                false
            });
        pays.then(|| lock(&self.gpu.service.spare_jobs).pop().unwrap_or_default())
    }

    pub fn hold(&self, row: Held<'a, T>, job: Job) {
        self.tokens.fetch_add(job.tokens(), Relaxed);
        lock(&self.held).extend([(row, job)]);
    }

    /// Solves the waiting rows, and delivers each.
    pub fn finish(self, deliver: &(impl Fn(T, Result<Outcome, Fault>) + Sync)) {
        let Self { gpu, backend, threads, .. } = self;
        if self.should_start_the_gpu() {
            gpu.start(threads);
        }
        if self.tokens.into_inner() == 0 {
            return;
        }
        let (rows, mut jobs) = std::mem::take(&mut *lock(&self.held));
        let device = if backend == Backend::Gpu {
            gpu.service.device().map(Some)
        } else {
            let loads = rows
                .iter()
                .zip(&jobs)
                .map(|((task, ..), job)| Load::of_rows(task.recipe, 1, job.tokens()));
            Ok(gpu.device_for(loads.fold(Load::default(), Load::and), threads))
        };
        let solved = device.and_then(|device| match device {
            Some(device) => {
                device.solve(&mut jobs, threads).inspect_err(|_| gpu.service.discard(&device))
            }
            None => Ok(0),
        });
        let failure = solved.err().filter(|_| backend == Backend::Gpu);

        pool::for_each(threads, rows.into_iter().zip(&jobs), |((mut task, waiting, tag), job)| {
            let result = match (job.iterations, &failure) {
                (None, Some(failure)) => Err(Fault::Gpu(failure.clone())),
                _ => pipeline::resume(&mut task, job, waiting).map(|finished| finished.outcome),
            };
            deliver(tag, result);
        });

        // Buffers only grow, so they are kept only while they add up to little more than a wave.
        if jobs.iter().map(|job| job.logits.capacity()).sum::<usize>() <= 2 * TOKENS_PER_WAVE {
            *lock(&gpu.service.spare_jobs) = jobs;
        }
    }
}
