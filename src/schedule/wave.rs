//! The rows of a batch that wait for the GPU together.
//!
//! Nothing of a waiting row has been written, so any failure leaves it intact.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::auto::{Gpu, LARGEST_CPU_ONLY_SUPPORT, WORK_TO_START};
use super::costs::{Load, TOKENS_PER_WAVE};
use crate::error::Fault;
use crate::gpu::{Device, Failure, Job, Started};
use crate::host::pool::{self, lock};
use crate::options::Backend;
use crate::outcome::Outcome;
use crate::pipeline::{self, Recipe, Task, Waiting};

/// The most tokens' worth of jobs that are kept from batch to batch. Two waves are alive at once, and each
/// thread can add a row to a full one.
const SPARE_TOKENS: usize = 8 * TOKENS_PER_WAVE;

/// A waiting row, with the tag that its result goes to.
pub(super) type Held<'a, T> = (Task<'a>, Waiting, T);

pub(super) struct Wave<'g, 'a, T> {
    gpu: &'g Gpu,
    /// `Gpu` or `Auto`, if any row comes here.
    backend: Backend,
    /// The rows of the batch from this wave on.
    rows_left: usize,
    /// What its earlier waves sent to the GPU.
    sent: Load,
    threads: usize,
    held: Mutex<(Vec<Held<'a, T>>, Vec<Job>)>,
    tokens: AtomicUsize,
    /// Token-steps that the CPU solved only because the GPU had not been started.
    passed_over: AtomicUsize,
}

impl<'g, 'a, T: Send> Wave<'g, 'a, T> {
    pub fn new(
        gpu: &'g Gpu,
        backend: Backend,
        rows_left: usize,
        sent: Load,
        threads: usize,
    ) -> Self {
        Self {
            gpu,
            backend,
            rows_left,
            sent,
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
            || self.gpu.pays_for(self.sent.and(load(self.rows_left)), self.threads).unwrap_or_else(
                || {
                    self.passed_over.fetch_add(load(1).work.min(WORK_TO_START) as usize, Relaxed);
                    false
                },
            );
        pays.then(|| lock(&self.gpu.service.spare_jobs).pop().unwrap_or_default())
    }

    pub fn hold(&self, row: Held<'a, T>, job: Job) {
        self.tokens.fetch_add(job.tokens(), Relaxed);
        lock(&self.held).extend([(row, job)]);
    }

    /// Starts to solve the waiting rows, if there are any. `rows_after` are the batch's rows that no wave
    /// has taken.
    pub fn launch(self, rows_after: usize) -> Option<Flight<'g, 'a, T>> {
        let Self { gpu, backend, rows_left, mut sent, threads, .. } = self;
        if self.should_start_the_gpu() {
            gpu.start(threads);
        }
        let tokens = self.tokens.into_inner();
        if tokens == 0 {
            return None;
        }
        let (rows, jobs) = std::mem::take(&mut *lock(&self.held));
        let device = if backend == Backend::Gpu {
            gpu.service.device().map(Some)
        } else {
            let loads = (rows.iter().zip(&jobs))
                .map(|((task, ..), job)| Load::of_rows(task.recipe, 1, job.tokens()));
            let load = loads.fold(Load::default(), Load::and);
            // A full wave stands for the rest of its batch.
            let waves = match tokens {
                TOKENS_PER_WAVE.. => rows_left as f64 / (rows_left - rows_after) as f64,
                _ => 1.0,
            };
            let device = gpu.device_for(sent.and(load.times(waves)), threads);
            sent = if device.is_some() { sent.and(load) } else { sent };
            Ok(device)
        };
        let run = device.map(|device| device.map(|device| (device.start(&jobs, threads), device)));
        Some(Flight { gpu, backend, sent, threads, rows, jobs, run })
    }
}

/// A wave that the GPU is solving, while the CPU prepares the next.
pub(super) struct Flight<'g, 'a, T> {
    gpu: &'g Gpu,
    backend: Backend,
    /// What the batch has sent to the GPU, this wave included.
    pub sent: Load,
    threads: usize,
    rows: Vec<Held<'a, T>>,
    jobs: Vec<Job>,
    /// `None` if the CPU is to solve the rows after all.
    run: Result<Option<Run>, Failure>,
}

type Run = (Result<Started, Failure>, Arc<Device>);

impl<T: Send> Flight<'_, '_, T> {
    /// Waits for the answers, and delivers each row.
    pub fn land(self, deliver: &(impl Fn(T, Result<Outcome, Fault>) + Sync)) {
        let Self { gpu, backend, threads, rows, mut jobs, run, .. } = self;
        let solved = run.and_then(|run| {
            let Some((started, device)) = run else { return Ok(0) };
            let solved = started.and_then(|started| device.finish(started, &mut jobs, threads));
            solved.inspect_err(|_| gpu.service.discard(&device))
        });
        let failure = solved.err().filter(|_| backend == Backend::Gpu);

        // An excerpt takes less time to finish than a thread takes to wake.
        let is_quick = |((task, ..), job): (&Held<'_, T>, &Job)| {
            job.iterations.is_some() && job.excerpt.is_some() && !task.wanted.reads_the_raw_model()
        };
        let threads = if rows.iter().zip(&jobs).all(is_quick) { 1 } else { threads };
        pool::for_each(threads, rows.into_iter().zip(&jobs), |((mut task, waiting, tag), job)| {
            let result = match (job.iterations, &failure) {
                (None, Some(failure)) => Err(Fault::Gpu(failure.clone())),
                _ => pipeline::resume(&mut task, job, waiting).map(|finished| finished.outcome),
            };
            deliver(tag, result);
        });

        // Buffers only grow, so those past the limit are dropped.
        let (mut spares, mut tokens) = (lock(&gpu.service.spare_jobs), 0);
        spares.append(&mut jobs);
        spares.retain(|job| {
            tokens += job.logits.capacity();
            tokens <= SPARE_TOKENS
        });
    }
}
