//! Takes rows through the GPU in *waves*: as many rows of one vocabulary as the device's buffers hold. It uses
//! the same plan that any host would record.
//!
//! Nothing of a row is written before its answer is back, so any failure leaves it intact.

use std::time::Instant;

use super::auto::{Gpu, LARGEST_CPU_ONLY_SUPPORT, note_gpu_time};
use crate::error::Fault;
use crate::gpu::{Device, Failure, GpuOffsets, GpuOptions, GpuResult, Job, Plan, StepWriter};
use crate::host::pool;
use crate::options::Backend;
use crate::outcome::Outcome;
use crate::pipeline::{self, DeviceAnswer, Task};

/// A row, with the tag that its result goes to.
pub(super) type Tagged<'a, T> = (Task<'a>, T);

pub(super) struct Waves<'s, D> {
    pub gpu: &'s Gpu,
    /// `Gpu` or `Auto`.
    pub backend: Backend,
    /// The most threads that may be used.
    pub threads: usize,
    pub deliver: &'s D,
}

impl<D> Waves<'_, D> {
    /// Delivers every row. Each has passed its checks, and is one that the shaders serve.
    pub fn solve<'a, T: Send>(&self, mut rows: Vec<Tagged<'a, T>>)
    where
        D: Fn(T, Result<Outcome, Fault>) + Sync,
    {
        rows.sort_by_key(|(task, _)| std::cmp::Reverse(task.logits.vocab));
        while let Some((last, _)) = rows.last() {
            let vocab = last.logits.vocab;
            let mut alike =
                rows.split_off(rows.partition_point(|(task, _)| task.logits.vocab > vocab));
            let threads = pool::usable(self.threads.min(alike.len()));
            let device = match self.backend {
                Backend::Gpu => self.gpu.service.device().map(Some),
                _ if self.gpu.pays_for(&alike[0].0, alike.len(), threads) => {
                    Ok(self.gpu.hardware())
                }
                _ => Ok(None),
            };
            let rest = device.and_then(|device| match device {
                Some(device) => (self.solve_in_waves(&device, &mut alike, threads))
                    .inspect_err(|_| self.gpu.service.discard(&device)),
                None => Ok(()),
            });
            pool::for_each(threads, alike.into_iter(), |(mut task, tag)| match &rest {
                Err(failure) if self.backend == Backend::Gpu => {
                    (self.deliver)(tag, Err(Fault::Gpu(failure.clone())))
                }
                _ => self.finish(&mut task, tag, None),
            });
        }
    }

    /// Solves `rows` a wave at a time. Those that it does not deliver stay in `rows`: all that are left after a
    /// failure, or all of them if no buffer holds even one.
    fn solve_in_waves<'a, T: Send>(
        &self,
        device: &Device,
        rows: &mut Vec<Tagged<'a, T>>,
        threads: usize,
    ) -> Result<(), Failure>
    where
        D: Fn(T, Result<Outcome, Fault>) + Sync,
    {
        let most_rows = plan_for(rows, 1).map_or(0, |plan| device.most_rows(&plan));
        let (started, recipe, logits) =
            (Instant::now(), rows[0].0.recipe, rows.len() * rows[0].0.logits.vocab);
        while most_rows > 0 && !rows.is_empty() {
            let first = rows.len().saturating_sub(most_rows);
            let wave = &mut rows[first..];
            let Some((plan, parameters, is_sent)) = self.prepare(wave) else { break };
            let sent = wave.iter().zip(&is_sent).filter(|(_, is_sent)| **is_sent);
            let inputs = sent.map(|((task, _), _)| {
                (task.logits.buffer.values(), task.logits.mask, task.needs_all_of_q())
            });
            let job = Job { plan: &plan, parameters: &parameters, rows: inputs.collect(), threads };
            if job.rows.is_empty() {
                break;
            }
            let solved = device.run(&job)?;

            let mut answers = (0..).map(|index| answer_of(solved.row(index)));
            let answers =
                Vec::from_iter(is_sent.iter().map(|&is_sent| is_sent.then(|| answers.next()?)?));
            // Taking a result costs less than waking a thread.
            let is_quick = |((task, _), answer): (&Tagged<'_, T>, &Option<_>)| {
                answer.is_some() && !task.needs_all_of_q()
            };
            let threads = if wave.iter().zip(&answers).all(is_quick) { 1 } else { threads };
            pool::for_each(
                threads,
                rows.drain(first..).zip(&answers),
                |((mut task, tag), answer)| self.finish(&mut task, tag, answer.as_ref()),
            );
        }
        note_gpu_time(recipe, logits, started.elapsed().as_nanos() as f64);
        Ok(())
    }

    /// A wave's plan, its parameters, and whether each row is in those. A row that cannot be written is left to
    /// the CPU, which reports its error.
    fn prepare<T>(&self, wave: &mut [Tagged<'_, T>]) -> Option<(Plan, Vec<u8>, Vec<bool>)> {
        let plan = plan_for(wave, wave.len()).ok()?;
        let mut parameters = vec![0; plan.buffers().next()?.size];
        let mut writer = StepWriter::new(&plan, wave.len(), &mut parameters).ok()?;
        let is_sent = Vec::from_iter(wave.iter_mut().map(|(task, _)| {
            let has_mask = task.logits.mask.is_some();
            writer.push(task, has_mask).is_ok()
        }));
        let least_support =
            if self.backend == Backend::Auto { LARGEST_CPU_ONLY_SUPPORT + 1 } else { 0 };
        let written = writer.finish(GpuOffsets::default(), least_support as u32).ok()?;
        parameters.truncate(written);
        Some((plan, parameters, is_sent))
    }

    fn finish<T>(&self, task: &mut Task<'_>, tag: T, answer: Option<&DeviceAnswer<'_>>)
    where
        D: Fn(T, Result<Outcome, Fault>) + Sync,
    {
        let answer = answer.filter(|answer| (answer.drawn.token as usize) < task.logits.vocab);
        (self.deliver)(tag, pipeline::run(task, answer).map(|finished| finished.outcome));
    }
}

/// A plan that can serve any `rows` of these tasks.
fn plan_for<T>(tasks: &[Tagged<'_, T>], rows: usize) -> Result<Plan, Fault> {
    let tasks = || tasks.iter().map(|(task, _)| task);
    let options = GpuOptions {
        masks: tasks().any(|task| task.logits.mask.is_some()),
        history: tasks().map(Task::history_len).max(),
        raw_log_prob: tasks().any(|task| task.wanted.raw_log_prob),
        overwrite: tasks().any(Task::needs_all_of_q),
        ..GpuOptions::new(rows, tasks().next().map_or(0, |task| task.logits.vocab))
    };
    Plan::new(tasks().map(|task| task.recipe), options)
}

/// The device's answer, or `None` if it has none. The CPU then solves a row that was handed back, and gives the
/// precise error for one that failed.
fn answer_of((result, ln_q): (GpuResult, &[f32])) -> Option<DeviceAnswer<'_>> {
    Some(DeviceAnswer {
        drawn: result.drawn().ok()?,
        log_prob: result.log_prob,
        raw_log_prob: result.raw_log_prob,
        iterations: result.iterations,
        ln_q,
    })
}
