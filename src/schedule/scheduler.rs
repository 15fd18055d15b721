//! The one way that rows are run.
//!
//! Rows come from an iterator, so a batch's work is not known in advance. It runs in *waves*. Each has
//! as many threads as its first row would call for if all the rest were like it, and ends at a row that
//! calls for many more, or when enough rows are waiting for the GPU. Most batches are one wave. The GPU
//! solves one wave while the CPU prepares the next.

use super::auto::Gpu;
use super::costs::{Load, WORK_PER_THREAD, note_support, row_nanoseconds};
use super::wave::Wave;
use crate::error::Fault;
use crate::gpu;
use crate::host::pool;
use crate::options::Backend;
use crate::outcome::Outcome;
use crate::pipeline::{self, Hold, Progress, Task};

/// What is left out follows the first row's decoder.
pub(crate) struct Scheduler<'g> {
    pub gpu: &'g Gpu,
    pub backend: Option<Backend>,
    /// 0 is all cores.
    pub threads: Option<usize>,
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
        let backend = self.backend.unwrap_or(running.backend);
        let most_threads = match self.threads.unwrap_or(running.threads) {
            0 => rows.len(),
            limit => rows.len().min(limit),
        };
        let availability =
            if backend == Backend::Gpu { self.gpu.service.require() } else { Ok(()) };

        let (mut in_flight, mut sent) = (None, Load::default());
        while let (rows_left, Some((next, _))) = (rows.len(), rows.peek()) {
            let wanted = threads_for(next, rows_left, most_threads);
            let threads = pool::usable(wanted);
            let could_use_more = threads == wanted && wanted < most_threads;
            let wave = Wave::new(self.gpu, backend, rows_left, sent, threads);
            let members = std::iter::from_fn(|| {
                let left = rows.len();
                let calls_for_more =
                    |task| could_use_more && threads_for(task, left, most_threads) >= 2 * threads;
                let fits =
                    wave.has_room() && (left == rows_left || !calls_for_more(&rows.peek()?.0));
                fits.then(|| rows.next())?
            });
            pool::for_each(threads, members, |(mut task, tag)| {
                let recipe = task.recipe;
                let insists_on_cpu = self.backend.is_none()
                    && recipe.config.settings.running.backend == Backend::Cpu;
                let hold: Hold<'_> = &|tokens| wave.job_for(recipe, tokens);
                let progress = match &availability {
                    _ if backend == Backend::Cpu || insists_on_cpu => {
                        pipeline::run(&mut task, None)
                    }
                    Ok(()) => pipeline::run(&mut task, Some(hold).filter(|_| gpu::IS_BUILT)),
                    Err(failure) => Err(Fault::Gpu(failure.clone())),
                };
                match progress {
                    Ok(Progress::Finished(finished)) => {
                        if most_threads > 1 {
                            note_support(recipe, finished.support_size);
                        }
                        deliver(tag, Ok(finished.outcome));
                    }
                    Ok(Progress::Waiting(job, waiting)) => wave.hold((task, waiting, tag), job),
                    Err(fault) => deliver(tag, Err(fault)),
                }
            });
            if gpu::IS_BUILT {
                let launched = wave.launch(rows.len());
                sent = launched.as_ref().map_or(sent, |flight| flight.sent);
                if let Some(earlier) = std::mem::replace(&mut in_flight, launched) {
                    earlier.land(&deliver);
                }
            }
        }
        if let Some(last) = in_flight {
            last.land(&deliver);
        }
    }
}

/// How many threads `rows` rows like this one repay.
fn threads_for(task: &Task<'_>, rows: usize, most: usize) -> usize {
    match most.min(rows) {
        ..=1 => 1,
        most => ((rows as f64 * row_nanoseconds(task) / WORK_PER_THREAD) as usize).clamp(1, most),
    }
}
