//! Runs a plan on a device: upload, dispatch, read back.

use std::sync::mpsc;

use bytemuck::{cast_slice, pod_read_unaligned};

use super::super::layout::*;
use super::super::options::{BufferRole, MAX_ROWS};
use super::super::plan::{GpuDispatch, Plan};
use super::super::result::GpuResult;
use super::super::shader::Kernel;
use super::buffers::Buffers;
use super::device::{Device, describe, watching};
use super::job::{Failure, Job};
use crate::host::pool::{self, lock};
use crate::row::{BLOCK, Values};

/// A submission stops at about this many visits to a token or an entry, which any GPU does well within the
/// second or two after which a system's watchdog resets it.
const VISITS_PER_SUBMISSION: usize = 1 << 29;

/// Copying fewer tokens than this does not repay another thread.
const TOKENS_PER_COPYING_THREAD: usize = 1 << 20;

/// A run's answers, in mapped memory.
pub(crate) struct Solved<'d> {
    device: &'d Device,
    /// These two are `None` only while this is being dropped.
    buffers: Option<Buffers>,
    view: Option<wgpu::BufferView>,
    /// Where each row's ln q lies in the view. It is empty if that was not wanted.
    places: Vec<std::ops::Range<usize>>,
}

impl Solved<'_> {
    pub fn row(&self, index: usize) -> (GpuResult, &[f32]) {
        let bytes = self.view.as_ref().expect("it is mapped until it is dropped");
        let result = &bytes[index * size_of::<GpuResult>()..][..size_of::<GpuResult>()];
        (pod_read_unaligned(result), cast_slice(&bytes[self.places[index].clone()]))
    }
}

impl Drop for Solved<'_> {
    fn drop(&mut self) {
        self.view = None;
        let buffers = self.buffers.take().inspect(|buffers| buffers.readback.unmap());
        lock(&self.device.idle_buffers).extend(buffers);
    }
}

impl Device {
    /// How many rows of this plan one run can take. It is 0 if no buffer holds even one.
    pub fn most_rows(&self, plan: &Plan) -> usize {
        let bytes = plan.bytes_per_row().into_iter().max().expect("a plan has buffers");
        let visits = plan.dispatches().map(|dispatch| visits_per_row(plan, dispatch)).max();
        let by_watchdog = VISITS_PER_SUBMISSION / visits.expect("a plan has dispatches");
        (self.largest_buffer / (bytes + size_of::<Header>())).min(by_watchdog).min(MAX_ROWS)
    }

    pub fn run(&self, job: &Job<'_>) -> Result<Solved<'_>, Failure> {
        let row_bytes = job.plan.options.vocab * size_of::<f32>();
        let mut end = job.rows.len() * size_of::<GpuResult>();
        let places = Vec::from_iter(job.rows.iter().map(|&(.., is_wanted)| {
            let start = end;
            end += if is_wanted { row_bytes } else { 0 };
            start..end
        }));
        let buffers = watching(&self.device, || {
            let idle = lock(&self.idle_buffers).pop();
            let buffers = Buffers::fitting(&self.device, &self.layout, idle, job.plan, end);
            self.upload(job, &buffers)?;

            let mut encoder = self.device.create_command_encoder(&Default::default());
            let (logits, results) =
                (buffers.of(BufferRole::Logits), buffers.of(BufferRole::Results));
            encoder.copy_buffer_to_buffer(
                &buffers.upload,
                0,
                logits,
                0,
                (job.rows.len() * row_bytes) as u64,
            );
            self.record(job, &buffers, &mut encoder);
            encoder.copy_buffer_to_buffer(results, 0, &buffers.readback, 0, places[0].start as u64);
            for (row, place) in places.iter().enumerate().filter(|(_, place)| !place.is_empty()) {
                let [from, to, size] =
                    [row * row_bytes, place.start, row_bytes].map(|bytes| bytes as u64);
                encoder.copy_buffer_to_buffer(logits, from, &buffers.readback, to, size);
            }
            self.submit_and_map(encoder, &buffers)?;
            Ok(buffers)
        })?;
        // Only once the device has raised no error can the results be believed.
        let view = buffers.readback.get_mapped_range(..).map_err(describe)?;
        Ok(Solved { device: self, buffers: Some(buffers), view: Some(view), places })
    }

    fn upload(&self, job: &Job<'_>, buffers: &Buffers) -> Result<(), Failure> {
        let options = &job.plan.options;
        self.queue.write_buffer(buffers.of(BufferRole::Parameters), 0, job.parameters);
        for (row, &(_, mask, _)) in job.rows.iter().enumerate() {
            if let Some(mask) = mask {
                let at = (row * options.mask_words() * WORD) as u64;
                self.queue.write_buffer(
                    buffers.of(BufferRole::Masks),
                    at,
                    cast_slice(&mask[..options.mask_words()]),
                );
            }
        }

        // It stays mapped between runs, for as long as the device lives.
        let mut view = buffers.upload.get_mapped_range_mut(..).or(Err("the device was lost"))?;
        let mut rest = view.slice(..);
        let copies = job.rows.iter().map(|&(values, ..)| {
            let target = rest.split_off(..options.vocab * size_of::<f32>());
            (target.expect("the buffer holds every row"), values.first(options.vocab))
        });
        let threads = job.threads.min(job.rows.len() * options.vocab / TOKENS_PER_COPYING_THREAD);
        pool::for_each(threads, copies, |(target, values)| copy_as_f32(target, values));
        drop(view);
        buffers.upload.unmap();
        Ok(())
    }

    /// Records the plan's dispatches, and submits all but the last of their [`submissions`].
    fn record(&self, job: &Job<'_>, buffers: &Buffers, encoder: &mut wgpu::CommandEncoder) {
        for (index, dispatches) in submissions(job.plan, job.rows.len()).into_iter().enumerate() {
            if index > 0 {
                let next = self.device.create_command_encoder(&Default::default());
                self.queue.submit([std::mem::replace(encoder, next).finish()]);
            }
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_bind_group(0, &buffers.bind_group, &[]);
            for dispatch in dispatches {
                pass.set_pipeline(&self.pipelines[dispatch.kernel as usize]);
                pass.dispatch_workgroups(dispatch.groups, job.rows.len() as u32, 1);
            }
        }
    }

    /// Waits until the answers can be read, and the next run's logits written.
    fn submit_and_map(
        &self,
        encoder: wgpu::CommandEncoder,
        buffers: &Buffers,
    ) -> Result<(), Failure> {
        let submission_index = self.queue.submit([encoder.finish()]);
        let (sender, mapped) = mpsc::channel();
        for (buffer, mode) in
            [(&buffers.upload, wgpu::MapMode::Write), (&buffers.readback, wgpu::MapMode::Read)]
        {
            let sender = sender.clone();
            buffer.map_async(mode, .., move |result| drop(sender.send(result)));
        }
        drop(sender);
        self.device
            .poll(wgpu::PollType::Wait { submission_index, timeout: None })
            .map_err(describe)?;
        // Another thread's poll may have taken a callback, and be about to run it.
        let mut waiting = 2;
        while waiting > 0 {
            match mapped.recv_timeout(std::time::Duration::from_millis(1)) {
                Ok(result) => waiting -= result.map(|()| 1).map_err(describe)?,
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    self.device.poll(wgpu::PollType::Poll).map_err(describe)?;
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    return Err("the device was lost".into());
                }
            }
        }
        Ok(())
    }
}

/// Rows are sent as f32 whatever their type, and so come back as f32, so that the CPU can finish from an
/// unrounded ln q.
fn copy_as_f32(mut target: wgpu::WriteOnly<'_, [u8]>, values: Values<'_>) {
    if let Values::F32(values) = values {
        return target.copy_from_slice(cast_slice(values));
    }
    for start in (0..values.len()).step_by(BLOCK) {
        let block = &mut [0.0; BLOCK][..BLOCK.min(values.len() - start)];
        values.widen_into(start, block);
        target
            .slice(start * size_of::<f32>()..(start + block.len()) * size_of::<f32>())
            .copy_from_slice(cast_slice(block));
    }
}

/// Cuts a plan's dispatches into parts that each stay within [`VISITS_PER_SUBMISSION`], or hold only one.
pub(super) fn submissions(plan: &Plan, rows: usize) -> Vec<Vec<GpuDispatch>> {
    let mut parts: Vec<Vec<GpuDispatch>> = Vec::new();
    let mut visits = 0;
    for dispatch in plan.dispatches() {
        let own = rows * visits_per_row(plan, dispatch);
        visits += own;
        match parts.last_mut() {
            Some(part) if visits <= VISITS_PER_SUBMISSION => part.push(dispatch),
            _ => {
                parts.push(vec![dispatch]);
                visits = own;
            }
        }
    }
    parts
}

/// The most visits that a dispatch makes for one row. A workgroup costs about a tile's worth however small its
/// row is, and so does each sweep of a solver.
fn visits_per_row(plan: &Plan, dispatch: GpuDispatch) -> usize {
    let visits = match dispatch.kernel {
        Kernel::Solve if plan.demand.solves > 0 => {
            SWEEPS_PER_DISPATCH * plan.demand.entries.max(TILE)
        }
        Kernel::Select => 3 * ROUNDS * (GROUP * plan.demand.list).max(TILE),
        _ => dispatch.groups * TILE,
    };
    visits as usize
}
