//! The one way that rows are run.
//!
//! Rows come from an iterator, so a batch's work is not known in advance. The CPU takes them in *spells*. Each has
//! as many threads as its first row would call for if all the rest were like it, and ends at a row that calls for
//! many more. Most batches are one spell. Rows for the GPU are set aside on the way, and go to it together.

use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use super::auto::{Gpu, note_cpu_time, note_size};
use super::costs::{WORK_PER_THREAD, note_support, row_nanoseconds};
use super::wave::Waves;
use crate::error::Fault;
use crate::gpu;
use crate::host::pool::{self, lock};
use crate::options::Backend;
use crate::outcome::Outcome;
use crate::pipeline::{self, Task};

/// Runs a batch of rows. A setting that is `None` is taken from the first row's decoder.
pub(crate) struct Scheduler<'g> {
    pub gpu: &'g Gpu,
    pub backend: Option<Backend>,
    /// 0 is all cores.
    pub threads: Option<usize>,
}

enum Route {
    Cpu,
    /// The CPU, for a row that `auto` might move once it knows the cost.
    TimedCpu,
    Gpu,
}

impl Scheduler<'_> {
    /// Hands each row's result to `deliver` with its tag, in any order and on any thread.
    pub fn run<'a, T: Send>(
        &self,
        rows: impl ExactSizeIterator<Item = (Task<'a>, T)> + Send,
        deliver: impl Fn(T, Result<Outcome, Fault>) + Sync,
    ) {
        let mut rows = rows.peekable();
        let Some((first, _)) = rows.peek() else { return };
        let running = first.recipe.config.settings.running;
        let (backend, count) = (self.backend.unwrap_or(running.backend), rows.len());
        let most_threads = match self.threads.unwrap_or(running.threads) {
            0 => count,
            limit => count.min(limit),
        };

        let (for_gpu, spare_nanoseconds) = (Mutex::new(Vec::new()), AtomicI64::new(0));
        let threads_wanted = |task: &Task<'_>, rows_left: usize| {
            // A row for the GPU is only set aside here, which is too quick to need threads.
            let is_set_aside = backend == Backend::Gpu && fits_the_shaders(task);
            if is_set_aside { 1 } else { threads_for(task, rows_left, most_threads) }
        };
        while let (rows_left, Some((next, _))) = (rows.len(), rows.peek()) {
            let wanted = threads_wanted(next, rows_left);
            let threads = pool::usable(wanted);
            let could_use_more = threads == wanted && wanted < most_threads;
            let members = std::iter::from_fn(|| {
                let left = rows.len();
                let calls_for_more =
                    |task| could_use_more && threads_wanted(task, left) >= 2 * threads;
                (left == rows_left || !calls_for_more(&rows.peek()?.0)).then(|| rows.next())?
            });
            pool::for_each(threads, members, |(mut task, tag)| {
                let finished = match self.route(&mut task, backend, count, threads) {
                    Ok(Route::Cpu) => pipeline::run(&mut task, None),
                    Ok(Route::TimedCpu) => {
                        let started = Instant::now();
                        pipeline::run(&mut task, None).inspect(|finished| {
                            let taken = started.elapsed().as_nanos() as f64;
                            let spare = note_cpu_time(&task, finished.support_size, taken, threads);
                            spare_nanoseconds.fetch_add(spare, Relaxed);
                        })
                    }
                    Ok(Route::Gpu) => return lock(&for_gpu).push((task, tag)),
                    Err(fault) => Err(fault),
                };
                if let Ok(finished) = &finished {
                    note_size(task.recipe, finished.support_size);
                    if most_threads > 1 {
                        note_support(task.recipe, finished.support_size);
                    }
                }
                deliver(tag, finished.map(|finished| finished.outcome));
            });
        }
        if gpu::IS_BUILT {
            self.gpu.note_batch(spare_nanoseconds.into_inner());
            let rows = for_gpu.into_inner().unwrap_or_default();
            if !rows.is_empty() {
                Waves { gpu: self.gpu, backend, threads: most_threads, deliver: &deliver }
                    .solve(rows);
            }
        }
    }

    /// Chooses where a row is solved. `auto` judges it as if all `rows` of its batch were like it. The rows
    /// that are set aside for the GPU are judged again later, once their number is known.
    #[inline]
    fn route(
        &self,
        task: &mut Task<'_>,
        backend: Backend,
        rows: usize,
        threads: usize,
    ) -> Result<Route, Fault> {
        let insists_on_cpu =
            self.backend.is_none() && task.recipe.config.settings.running.backend == Backend::Cpu;
        let service = &self.gpu.service;
        match backend {
            _ if insists_on_cpu => return Ok(Route::Cpu),
            Backend::Gpu => service.require().map_err(Fault::Gpu)?,
            Backend::Auto if gpu::IS_BUILT && self.gpu.might_move(task) => {}
            _ => return Ok(Route::Cpu),
        }
        task.check()?;
        Ok(if !fits_the_shaders(task) || service.is_in_forked_child() {
            Route::Cpu
        } else if backend == Backend::Gpu || self.gpu.pays_for(task, rows, threads) {
            Route::Gpu
        } else {
            Route::TimedCpu
        })
    }
}

/// Whether a row can go to the GPU. A list of candidates does not, since it leaves a GPU little to do. Nor does
/// a row with a bias of its own, for which a plan has no room.
fn fits_the_shaders(task: &Task<'_>) -> bool {
    task.logits.ids.is_none()
        && task.logits.bias.is_empty()
        && gpu::is_served(task.recipe, task.logits.vocab)
}

/// How many threads `rows` rows like this one repay.
fn threads_for(task: &Task<'_>, rows: usize, most: usize) -> usize {
    match most.min(rows) {
        ..=1 => 1,
        most => ((rows as f64 * row_nanoseconds(task) / WORK_PER_THREAD) as usize).clamp(1, most),
    }
}
