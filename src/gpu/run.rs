//! Solves jobs on a device: upload, dispatch, read back. The host is free between [`Device::start`]
//! and [`Device::finish`].

use std::num::NonZero;
use std::ops::Range;
use std::sync::mpsc;

use bytemuck::cast_slice;

use super::answer::Readback;
use super::buffers::{Buffers, Extent, Maker};
use super::device::{Device, describe, watching};
use super::job::{Failure, Job};
use super::layout::{Control, Problem, RUNNING, SWEEPS_PER_DISPATCH};
use crate::host::pool::{self, lock};
use crate::row::BLOCK;

/// A submission stops at about this many token visits, which any GPU does well within the second
/// or two after which a system's watchdog resets it.
const VISITS_PER_SUBMISSION: usize = 1 << 29;

/// Copying fewer tokens than this does not repay another thread.
const TOKENS_PER_COPYING_THREAD: usize = 1 << 18;

/// The first jobs of a list, under way. It is empty if the very first is too large.
pub(crate) struct Started(Option<(Run, Mapping)>);

/// Jobs that share one set of buffers.
struct Run {
    buffers: Buffers,
    extent: Extent,
    problems: Vec<Problem>,
    /// The sweeps that are not yet submitted, for the small rows and for the large ones.
    small_left: u32,
    large_left: u32,
    submissions: usize,
}

/// A submission, after which the readback buffer is mapped.
struct Mapping {
    wait: wgpu::PollType,
    mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Device {
    /// Solves the jobs, in as many runs as the device's limits need, and returns how many
    /// submissions that took. A job that is too large, or that f32 is too coarse for, stays
    /// unsolved, as do those from a failure on.
    pub fn solve(&self, jobs: &mut [Job], threads: usize) -> Result<usize, Failure> {
        self.finish(self.start(jobs, threads)?, jobs, threads)
    }

    /// The first half of [`Self::solve`], which does not wait.
    pub fn start(&self, jobs: &[Job], threads: usize) -> Result<Started, Failure> {
        let mut tokens = 0;
        let fitting = jobs.iter().take(self.max_rows).take_while(|job| {
            tokens += job.tokens();
            tokens <= self.max_tokens
        });
        let jobs = &jobs[..fitting.count()];
        if jobs.is_empty() {
            return Ok(Started(None));
        }
        watching(&self.device, || {
            let mut run = self.upload(jobs, threads)?;
            let mapping = self.submit_sweeps(&mut run);
            Ok(Started(Some((run, mapping))))
        })
    }

    /// The second half, for the same jobs.
    pub fn finish(
        &self,
        Started(mut started): Started,
        mut jobs: &mut [Job],
        threads: usize,
    ) -> Result<usize, Failure> {
        let mut submissions = 0;
        while !jobs.is_empty() {
            let (now, later) =
                jobs.split_at_mut(started.as_ref().map_or(1, |(run, _)| run.extent.rows));
            if let Some((mut run, mapping)) = started {
                watching(&self.device, || self.sweep_to_the_end(&mut run, mapping))?;
                self.take_answers(&mut run, now, threads)?;
                submissions += run.submissions;
                lock(&self.idle_buffers).push(run.buffers);
            }
            Started(started) = self.start(later, threads)?;
            jobs = later;
        }
        Ok(submissions)
    }

    fn upload(&self, jobs: &[Job], threads: usize) -> Result<Run, Failure> {
        let tokens = jobs.iter().map(Job::tokens).sum();
        let (mut problems, mut tile_rows, mut start, mut scores) =
            (Vec::new(), Vec::new(), 0, tokens);
        for (row, job) in (0u32..).zip(jobs) {
            let slots = job.excerpt.map_or(0, |excerpt| excerpt.blocks());
            problems.push(Problem {
                start,
                first_tile: tile_rows.len() as u32,
                excerpt_start: scores as u32,
                slots: slots as u32,
                point: job.excerpt.and_then(|excerpt| excerpt.point).unwrap_or(0.0) as f32,
                ..job.problem
            });
            tile_rows.extend(std::iter::repeat_n(row, job.problem.tiles() as usize));
            start += job.problem.count;
            scores += slots * BLOCK;
        }
        let extent = Extent { rows: jobs.len(), tiles: tile_rows.len(), tokens, scores };

        let idle = lock(&self.idle_buffers).pop();
        let Self { ref device, ref layout, max_rows, max_tokens, .. } = *self;
        let buffers =
            Buffers::fitting(&Maker { device, layout, max_rows, max_tokens }, idle, extent);
        self.queue.write_buffer(&buffers.problems, 0, cast_slice(&problems));
        self.queue.write_buffer(&buffers.tile_rows, 0, cast_slice(&tile_rows));
        self.upload_logits(&buffers, extent, jobs, threads)?;

        let most_sweeps = |large| {
            let rows = problems.iter().filter(|problem| (problem.tiles() > 0) == large);
            rows.map(Problem::sweeps).max().unwrap_or(0)
        };
        let (small_left, large_left) = (most_sweeps(false), most_sweeps(true));
        Ok(Run { buffers, extent, problems, small_left, large_left, submissions: 0 })
    }

    fn upload_logits(
        &self,
        buffers: &Buffers,
        extent: Extent,
        jobs: &[Job],
        threads: usize,
    ) -> Result<(), Failure> {
        let size = NonZero::new(extent.token_bytes() as u64).expect("a support has a token");
        let mut staging =
            self.queue.write_buffer_with(&buffers.logits, 0, size).ok_or("the device was lost")?;
        let mut rest = staging.slice(..);
        let copies = jobs.iter().map(|job| {
            let bytes: &[u8] = cast_slice(&job.logits[..job.tokens()]);
            (rest.split_off(..bytes.len()).expect("the rows fill the staging buffer"), bytes)
        });
        let threads = threads.min(extent.tokens / TOKENS_PER_COPYING_THREAD);
        pool::for_each(threads, copies, |(mut target, bytes)| target.copy_from_slice(bytes));
        Ok(())
    }

    /// Submits until no row is running, and leaves the answers mapped.
    fn sweep_to_the_end(&self, run: &mut Run, mut mapping: Mapping) -> Result<(), Failure> {
        loop {
            self.wait_for(mapping)?;
            let controls = ..run.extent.control_bytes() as u64;
            let view = run.buffers.readback.get_mapped_range(controls).map_err(describe)?;
            let has_finished =
                cast_slice::<_, Control>(&view).iter().all(|control| control.status != RUNNING);
            drop(view);
            match (has_finished, run.has_sweeps_left()) {
                (true, false) => return Ok(()),
                (false, false) => return Err("the shaders stopped before they had finished".into()),
                (true, true) => (run.small_left, run.large_left) = (0, 0),
                (false, true) => {}
            }
            run.buffers.readback.unmap();
            mapping = self.submit_sweeps(run);
        }
    }

    /// Reads back the controls, and with the last sweeps the answers.
    fn submit_sweeps(&self, run: &mut Run) -> Mapping {
        let extent = run.extent;
        let mut encoder = self.device.create_command_encoder(&Default::default());
        if run.submissions == 0 {
            encoder.clear_buffer(&run.buffers.controls, 0, None);
        }
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_bind_group(0, &run.buffers.bind_group, &[]);
        let mut dispatch = |pipeline, workgroups: usize| {
            pass.set_pipeline(pipeline);
            pass.dispatch_workgroups(workgroups as u32, 1, 1);
        };
        if run.small_left > 0 {
            dispatch(&self.pipelines.solve_small, extent.rows);
            run.small_left = run.small_left.saturating_sub(SWEEPS_PER_DISPATCH);
        }
        let at_once =
            (VISITS_PER_SUBMISSION / extent.tokens).clamp(1, SWEEPS_PER_DISPATCH as usize);
        for _ in 0..run.large_left.min(at_once as u32) {
            dispatch(&self.pipelines.sweep_tiles, extent.tiles);
            dispatch(&self.pipelines.advance_rows, extent.rows);
            run.large_left -= 1;
        }
        let is_last = !run.has_sweeps_left();
        if is_last && extent.tiles > 0 {
            dispatch(&self.pipelines.score_tiles, extent.tiles);
        }
        if is_last && extent.scores > extent.tokens {
            dispatch(&self.pipelines.excerpt_tiles, extent.tiles);
        }
        drop(pass);

        let Buffers { controls, summaries, readback, .. } = &run.buffers;
        let control_bytes = extent.control_bytes() as u64;
        encoder.copy_buffer_to_buffer(controls, 0, readback, 0, control_bytes);
        if is_last {
            let summary_bytes = extent.summary_bytes() as u64;
            encoder.copy_buffer_to_buffer(summaries, 0, readback, control_bytes, summary_bytes);
            let whole = run.problems.iter().filter(|problem| problem.slots == 0);
            let excerpts = extent.tokens..extent.scores;
            run.copy_scores(&mut encoder, whole.map(Problem::tokens).chain([excerpts]));
        }
        self.submit(run, encoder)
    }

    /// Only once the device has raised no error can the results be believed.
    fn take_answers(&self, run: &mut Run, jobs: &mut [Job], threads: usize) -> Result<(), Failure> {
        let whole = run.problems.iter().filter(|problem| problem.slots == 0);
        let tokens: usize = whole.map(|problem| problem.tokens().len()).sum();
        let threads = threads.min(tokens / TOKENS_PER_COPYING_THREAD);
        run.read(threads, jobs.iter_mut().enumerate())?;

        let lacks_a_block =
            |(row, job): &(usize, &mut Job)| run.problems[*row].slots > 0 && job.excerpt.is_none();
        let lacking = Vec::from_iter(jobs.iter_mut().enumerate().filter(lacks_a_block));
        if lacking.is_empty() {
            return Ok(());
        }
        watching(&self.device, || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            run.copy_scores(
                &mut encoder,
                lacking.iter().map(|(row, _)| run.problems[*row].tokens()),
            );
            self.wait_for(self.submit(run, encoder))
        })?;
        run.read(1, lacking.into_iter())
    }

    fn submit(&self, run: &mut Run, encoder: wgpu::CommandEncoder) -> Mapping {
        let (sender, mapped) = mpsc::channel();
        let submission_index = self.queue.submit([encoder.finish()]);
        run.submissions += 1;
        let report = move |result| drop(sender.send(result));
        run.buffers.readback.map_async(wgpu::MapMode::Read, .., report);
        Mapping { wait: wgpu::PollType::Wait { submission_index, timeout: None }, mapped }
    }

    fn wait_for(&self, Mapping { wait, mapped }: Mapping) -> Result<(), Failure> {
        self.device.poll(wait).map_err(describe)?;
        // Another thread's poll may have taken the callback, and be about to run it.
        loop {
            match mapped.recv_timeout(std::time::Duration::from_millis(1)) {
                Ok(result) => return result.map_err(describe),
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    self.device.poll(wgpu::PollType::Poll).map_err(describe)?
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    return Err("the device was lost".into());
                }
            };
        }
    }
}

impl Run {
    fn has_sweeps_left(&self) -> bool {
        self.small_left > 0 || self.large_left > 0
    }

    /// Reads back these ascending parts of the scores. Neighbours make one copy.
    fn copy_scores(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        parts: impl Iterator<Item = Range<usize>>,
    ) {
        let before = (self.extent.control_bytes() + self.extent.summary_bytes()) as u64;
        let parts = Vec::from_iter(parts.filter(|part| !part.is_empty()));
        for neighbours in parts.chunk_by(|a, b| a.end == b.start) {
            let [start, end] = [neighbours[0].start, neighbours[neighbours.len() - 1].end]
                .map(|score| (score * size_of::<f32>()) as u64);
            let Buffers { scores, readback, .. } = &self.buffers;
            encoder.copy_buffer_to_buffer(scores, start, readback, before + start, end - start);
        }
    }

    /// Gives each of these rows its answer, and unmaps the readback buffer.
    fn read<'j>(
        &self,
        threads: usize,
        rows: impl Iterator<Item = (usize, &'j mut Job)> + Send,
    ) -> Result<(), Failure> {
        let view = self.buffers.readback.get_mapped_range(..).map_err(describe)?;
        let (controls, rest) = view.split_at(self.extent.control_bytes());
        let (summaries, scores) = rest.split_at(self.extent.summary_bytes());
        let readback = Readback {
            controls: cast_slice(controls),
            summaries: cast_slice(summaries),
            scores: cast_slice(scores),
        };
        let problems = &self.problems;
        pool::for_each(threads, rows, |(row, job)| job.take_answer(row, &problems[row], readback));
        drop(view);
        self.buffers.readback.unmap();
        Ok(())
    }
}
