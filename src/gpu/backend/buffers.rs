//! The device memory for one run of a plan. It is kept, and grows when a run needs more.

use wgpu::BufferUsages as Usage;

use super::super::options::{BINDINGS, BufferRole};
use super::super::plan::Plan;

pub(crate) struct Buffers {
    pub(crate) bound: [wgpu::Buffer; BINDINGS.len()],
    pub(super) bind_group: wgpu::BindGroup,
    /// The staging buffer for the logits. It is mapped between runs: fresh staging memory would cost several
    /// times the copy itself, in page faults.
    pub(super) upload: wgpu::Buffer,
    /// The results, and then the rows of ln q that are wanted.
    pub(super) readback: wgpu::Buffer,
}

impl Buffers {
    /// Buffers that fit `plan`. Each of the `old` ones is reused if it is large enough.
    pub(super) fn fitting(
        device: &wgpu::Device,
        layout: &wgpu::BindGroupLayout,
        old: Option<Self>,
        plan: &Plan,
        readback_size: usize,
    ) -> Self {
        let fitting = |old: Option<&wgpu::Buffer>, size: usize, usage: Usage| {
            old.filter(|old| old.size() >= size as u64).cloned().unwrap_or_else(|| {
                device.create_buffer(&wgpu::BufferDescriptor {
                    label: None,
                    size: size.next_power_of_two() as u64,
                    usage,
                    mapped_at_creation: usage.contains(Usage::MAP_WRITE),
                })
            })
        };
        let (old, wanted) = (old.as_ref(), Vec::from_iter(plan.buffers()));
        let bound: [_; BINDINGS.len()] = std::array::from_fn(|index| {
            let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
            fitting(old.map(|old| &old.bound[index]), wanted[index].size, usage)
        });
        let bind_group = match old {
            Some(old) if old.bound == bound => old.bind_group.clone(),
            _ => {
                let entries = (0..).zip(&bound).map(|(binding, buffer)| wgpu::BindGroupEntry {
                    binding,
                    resource: buffer.as_entire_binding(),
                });
                let entries = &Vec::from_iter(entries);
                device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: None,
                    layout,
                    entries,
                })
            }
        };
        let logits_size = wanted[binding_of(BufferRole::Logits)].size;
        Self {
            upload: fitting(
                old.map(|old| &old.upload),
                logits_size,
                Usage::MAP_WRITE | Usage::COPY_SRC,
            ),
            readback: fitting(
                old.map(|old| &old.readback),
                readback_size,
                Usage::MAP_READ | Usage::COPY_DST,
            ),
            bound,
            bind_group,
        }
    }

    pub(super) fn of(&self, role: BufferRole) -> &wgpu::Buffer {
        &self.bound[binding_of(role)]
    }
}

fn binding_of(role: BufferRole) -> usize {
    BINDINGS.iter().position(|&(each, _)| each == role).expect("every role is bound")
}
