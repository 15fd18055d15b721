//! Solves jobs on a device: upload, dispatch, read back.

use std::num::NonZero;
use std::sync::mpsc;

use bytemuck::cast_slice;

use super::buffers::{Buffers, Extent, Maker};
use super::device::{Device, describe, watching};
use super::job::{Failure, Job};
use super::layout::{Control, Problem, RUNNING, SOLVED, SWEEPS_PER_DISPATCH};
use crate::host::pool::{self, lock};

/// A submission stops at about this many token visits, which any GPU does well within the second
/// or two after which a system's watchdog resets it.
const VISITS_PER_SUBMISSION: usize = 1 << 29;

/// Copying fewer tokens than this does not repay another thread.
const TOKENS_PER_COPYING_THREAD: usize = 1 << 20;

impl Device {
    /// Solves the jobs, in as many runs as the device's limits need, and returns how many
    /// submissions that took. A job that is too large, or that f32 is too coarse for, stays
    /// unsolved, as do those from a failure on.
    pub fn solve(&self, mut jobs: &mut [Job], threads: usize) -> Result<usize, Failure> {
        let mut submissions = 0;
        while !jobs.is_empty() {
            let mut tokens = 0;
            let fitting = jobs.iter().take(self.max_rows).take_while(|job| {
                tokens += job.tokens();
                tokens <= self.max_tokens
            });
            let fitting = fitting.count();
            let (now, later) = jobs.split_at_mut(fitting.max(1));
            if fitting > 0 {
                submissions += self.solve_together(now, threads)?;
            }
            jobs = later;
        }
        Ok(submissions)
    }

    fn solve_together(&self, jobs: &mut [Job], threads: usize) -> Result<usize, Failure> {
        let (mut problems, mut tile_rows, mut tokens) = (Vec::new(), Vec::new(), 0);
        for (row, job) in (0u32..).zip(&*jobs) {
            problems.push(Problem {
                start: tokens as u32,
                first_tile: tile_rows.len() as u32,
                ..job.problem
            });
            tile_rows.extend(std::iter::repeat_n(row, job.problem.tiles() as usize));
            tokens += job.tokens();
        }
        let extent = Extent { rows: jobs.len(), tiles: tile_rows.len(), tokens };
        let threads = threads.min(tokens / TOKENS_PER_COPYING_THREAD);

        let (buffers, submissions) = watching(&self.device, || {
            let idle = lock(&self.idle_buffers).pop();
            let Self { ref device, ref layout, max_rows, max_tokens, .. } = *self;
            let buffers =
                Buffers::fitting(&Maker { device, layout, max_rows, max_tokens }, idle, extent);
            self.queue.write_buffer(&buffers.problems, 0, cast_slice(&problems));
            self.queue.write_buffer(&buffers.tile_rows, 0, cast_slice(&tile_rows));
            self.upload_logits(&buffers, extent, jobs, threads)?;
            let submissions = self.sweep_to_the_end(&buffers, extent, &problems)?;
            Ok((buffers, submissions))
        })?;

        // Only now is it known that the device raised no error, and the results can be believed.
        let view = buffers.readback.get_mapped_range(..).map_err(describe)?;
        let (controls, scores) = view.split_at(extent.control_bytes());
        let (controls, scores): (&[Control], &[f32]) = (cast_slice(controls), cast_slice(scores));
        pool::for_each(
            threads,
            jobs.iter_mut().zip(&problems).zip(controls),
            |((job, problem), control)| {
                if control.status == SOLVED {
                    job.ln_q.clear();
                    job.ln_q.extend_from_slice(
                        &scores[problem.start as usize..][..problem.count as usize],
                    );
                    job.iterations = Some(control.iterations);
                }
            },
        );
        drop(view);
        buffers.readback.unmap();
        lock(&self.idle_buffers).push(buffers);
        Ok(submissions)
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
        pool::for_each(threads, copies, |(mut target, bytes)| target.copy_from_slice(bytes));
        Ok(())
    }

    /// Submits until no row is running, and leaves the readback buffer mapped.
    fn sweep_to_the_end(
        &self,
        buffers: &Buffers,
        extent: Extent,
        problems: &[Problem],
    ) -> Result<usize, Failure> {
        let most_sweeps = |large| {
            let rows = problems.iter().filter(|problem| (problem.tiles() > 0) == large);
            rows.map(Problem::sweeps).max().unwrap_or(0)
        };
        let (mut small_left, mut large_left) = (most_sweeps(false), most_sweeps(true));
        let large_at_once =
            (VISITS_PER_SUBMISSION / extent.tokens).clamp(1, SWEEPS_PER_DISPATCH as usize) as u32;
        let mut submissions = 0;
        while small_left > 0 || large_left > 0 {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            if submissions == 0 {
                encoder.clear_buffer(&buffers.controls, 0, None);
            }
            self.encode_sweeps(
                &mut encoder,
                buffers,
                extent,
                small_left > 0,
                large_left.min(large_at_once),
            );
            small_left = small_left.saturating_sub(SWEEPS_PER_DISPATCH);
            large_left = large_left.saturating_sub(large_at_once);
            // The scores are read back once: with the last sweeps, or after rows that finish early.
            let is_last = small_left == 0 && large_left == 0;
            self.submit_and_read(encoder, buffers, extent, is_last)?;
            submissions += 1;

            let view = buffers
                .readback
                .get_mapped_range(..extent.control_bytes() as u64)
                .map_err(describe)?;
            let has_finished =
                cast_slice::<_, Control>(&view).iter().all(|control| control.status != RUNNING);
            drop(view);
            if has_finished && is_last {
                return Ok(submissions);
            }
            buffers.readback.unmap();
            if has_finished {
                let encoder = self.device.create_command_encoder(&Default::default());
                return self
                    .submit_and_read(encoder, buffers, extent, true)
                    .map(|()| submissions + 1);
            }
        }
        Err("the shaders stopped before they had finished".into())
    }

    /// Leaves the controls mapped, and after them the scores if they are wanted.
    fn submit_and_read(
        &self,
        mut encoder: wgpu::CommandEncoder,
        buffers: &Buffers,
        extent: Extent,
        with_scores: bool,
    ) -> Result<(), Failure> {
        let (controls, scores) = (extent.control_bytes() as u64, extent.token_bytes() as u64);
        encoder.copy_buffer_to_buffer(&buffers.controls, 0, &buffers.readback, 0, controls);
        if with_scores {
            encoder.copy_buffer_to_buffer(&buffers.scores, 0, &buffers.readback, controls, scores);
        }
        self.submit_and_map(encoder, &buffers.readback)
    }

    fn encode_sweeps(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        buffers: &Buffers,
        extent: Extent,
        has_small: bool,
        large_sweeps: u32,
    ) {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_bind_group(0, &buffers.bind_group, &[]);
        let mut dispatch = |pipeline, workgroups: usize| {
            pass.set_pipeline(pipeline);
            pass.dispatch_workgroups(workgroups as u32, 1, 1);
        };
        if has_small {
            dispatch(&self.pipelines.solve_small, extent.rows);
        }
        for _ in 0..large_sweeps {
            dispatch(&self.pipelines.sweep_tiles, extent.tiles);
            dispatch(&self.pipelines.advance_rows, extent.rows);
        }
        if large_sweeps > 0 {
            dispatch(&self.pipelines.score_tiles, extent.tiles);
        }
    }

    fn submit_and_map(
        &self,
        encoder: wgpu::CommandEncoder,
        readback: &wgpu::Buffer,
    ) -> Result<(), Failure> {
        let (sender, mapped) = mpsc::channel();
        let submission = self.queue.submit([encoder.finish()]);
        readback.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        let wait = wgpu::PollType::Wait { submission_index: submission, timeout: None };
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
