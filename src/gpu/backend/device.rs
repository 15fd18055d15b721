//! A wgpu device, with the plans' pipelines.

use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex};

use bytemuck::cast_slice;
use pollster::block_on;

use super::super::layout::{WGSL, WORKGROUP};
use super::super::options::{BINDINGS, BufferRole};
use super::super::shader::Kernel;
use super::super::trial::Trial;
use super::buffers::Buffers;
use super::job::{Failure, Job};
use crate::row::Values;

/// One run's largest buffer. It holds about 100 rows of 151,936 logits, which fill a large GPU.
const LARGEST_BUFFER: usize = 64 << 20;

pub(crate) struct Device {
    pub name: &'static CStr,
    pub is_hardware: bool,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub layout: wgpu::BindGroupLayout,
    /// One for each [`Kernel`].
    pub pipelines: Pipelines,
    /// The most bytes that one buffer of a run may have.
    pub largest_buffer: usize,
    /// One set for each run that has been under way at the same time as the others.
    pub idle_buffers: Mutex<Vec<Buffers>>,
}

type Pipelines = [wgpu::ComputePipeline; Kernel::NAMES.len()];

/// What the device is asked for: no more than WebGPU's defaults, so that phones qualify.
pub(super) fn required_limits() -> wgpu::Limits {
    wgpu::Limits {
        max_storage_buffers_per_shader_stage: BINDINGS.len() as u32,
        max_compute_invocations_per_workgroup: WORKGROUP,
        max_compute_workgroup_size_x: WORKGROUP,
        max_compute_workgroup_size_y: 1,
        max_compute_workgroup_size_z: 1,
        ..wgpu::Limits::downlevel_defaults()
    }
}

impl Device {
    /// Opens the fastest adapter, if it passes the trial. With `hardware_only`, a software one is refused
    /// unopened.
    pub fn open(hardware_only: bool) -> Result<Self, Failure> {
        Self::open_unchecked(hardware_only, WGSL)?.tried()
    }

    /// Runs the trial, and refuses a device that fails it.
    pub(super) fn tried(self) -> Result<Self, Failure> {
        let trial = Trial::new().map_err(describe)?;
        let (plan, input) = (&trial.plan, |role| trial.contents(role).expect("it is an input"));
        let logits = cast_slice(input(BufferRole::Logits)).chunks(plan.options.vocab);
        let masks = cast_slice(input(BufferRole::Masks)).chunks(plan.options.mask_words());
        let rows =
            logits.zip(masks).map(|(row, mask)| (Values::F32(row), Some(mask), true)).collect();
        let solved =
            self.run(&Job { plan, parameters: input(BufferRole::Parameters), rows, threads: 1 })?;
        let (results, ln_q): (Vec<_>, Vec<_>) = (0..plan.rows()).map(|row| solved.row(row)).unzip();
        let verdict = trial.check(cast_slice(&ln_q.concat()), cast_slice(&results));
        drop(solved);
        verdict.map_err(|fault| format!("on {}, {fault}", self.name.to_string_lossy()))?;
        Ok(self)
    }

    pub(super) fn open_unchecked(hardware_only: bool, source: &str) -> Result<Self, Failure> {
        // A driver keeps threads that call back into this code.
        crate::host::loader::stay_loaded();
        without_panic(|| {
            let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
                // The debug flags load validation layers, which print.
                flags: wgpu::InstanceFlags::empty(),
                ..wgpu::InstanceDescriptor::new_without_display_handle()
            });
            let wanted = wgpu::RequestAdapterOptions {
                power_preference: wgpu::PowerPreference::HighPerformance,
                ..Default::default()
            };
            let adapter = block_on(instance.request_adapter(&wanted)).map_err(describe)?;
            let info = adapter.get_info();
            let is_hardware = info.device_type != wgpu::DeviceType::Cpu;
            if hardware_only && !is_hardware {
                return Err("the only adapter is a software one".into());
            }
            let kind = if is_hardware { "hardware" } else { "software" };
            let name = format!("{} ({:?}, {}, {kind})", info.name, info.backend, info.driver_info);
            let descriptor =
                wgpu::DeviceDescriptor { required_limits: required_limits(), ..Default::default() };
            let (device, queue) =
                block_on(adapter.request_device(&descriptor)).map_err(describe)?;
            // The default handler panics. Errors that matter are caught by `watching`.
            device.on_uncaptured_error(Arc::new(|_| ()));
            let (layout, pipelines) = watching(&device, || Ok(make_pipelines(&device, source)))?;
            Ok(Self {
                // C callers keep the name, and a process opens another device only after a loss.
                name: Box::leak(CString::new(name).unwrap_or_default().into_boxed_c_str()),
                is_hardware,
                device,
                queue,
                layout,
                pipelines,
                largest_buffer: LARGEST_BUFFER,
                idle_buffers: Mutex::default(),
            })
        })
    }
}

fn make_pipelines(device: &wgpu::Device, source: &str) -> (wgpu::BindGroupLayout, Pipelines) {
    let entries: Vec<_> = (0..)
        .zip(BINDINGS)
        .map(|(binding, (_, read_only))| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        })
        .collect();
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    });
    let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        bind_group_layouts: &[Some(&layout)],
        ..Default::default()
    });
    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: Some("composimplex"),
        source: wgpu::ShaderSource::Wgsl(source.into()),
    });
    let pipeline = |name: &CStr| {
        let entry_point = name.to_str().expect("the names are ASCII");
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(entry_point),
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: Some(entry_point),
            // The shaders write workgroup memory before they read it.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        })
    };
    (layout, Kernel::NAMES.map(pipeline))
}

/// Runs `work`, and fails if the device raised any error on this thread meanwhile.
pub(super) fn watching<T>(
    device: &wgpu::Device,
    work: impl FnOnce() -> Result<T, Failure>,
) -> Result<T, Failure> {
    let validation = device.push_error_scope(wgpu::ErrorFilter::Validation);
    let internal = device.push_error_scope(wgpu::ErrorFilter::Internal);
    let memory = device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
    let result = without_panic(work);
    let raised = [memory, internal, validation].map(|scope| block_on(scope.pop()));
    raised.into_iter().flatten().next().map_or(result, |error| Err(describe(error)))
}

/// wgpu panics if a driver fails in some calls, such as a wait on a lost device.
fn without_panic<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err("the driver failed".into()))
}

/// The error's text, on one line.
pub(super) fn describe(error: impl std::fmt::Display) -> Failure {
    error.to_string().split_whitespace().collect::<Vec<_>>().join(" ").into()
}
