//! A host that records plans through the public API alone, as an engine would.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use composimplex::{BufferRole, GpuOffsets, GpuPlan, GpuRow, ShaderLanguage};
use pollster::block_on;
use wgpu::util::DeviceExt;

struct Host {
    device: wgpu::Device,
    queue: wgpu::Queue,
    bindings: wgpu::BindGroupLayout,
    module: wgpu::ShaderModule,
    pipelines: Mutex<HashMap<&'static str, wgpu::ComputePipeline>>,
}

static HOST: LazyLock<Host> = LazyLock::new(|| {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapter = block_on(instance.request_adapter(&Default::default()))
        .expect("this test needs an adapter");
    let (device, queue) = block_on(adapter.request_device(&Default::default())).unwrap();
    let entries = Vec::from_iter(GpuPlan::trial().unwrap().buffers().map(|buffer| {
        wgpu::BindGroupLayoutEntry {
            binding: buffer.binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only: buffer.is_read_only },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        }
    }));
    let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    });
    let source = str::from_utf8(GpuPlan::shader(ShaderLanguage::Wgsl).unwrap()).unwrap();
    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(source.into()),
    });
    Host { device, queue, bindings, module, pipelines: Mutex::default() }
});

fn pipeline(entry_point: &'static str) -> wgpu::ComputePipeline {
    let Host { device, bindings, module, pipelines, .. } = &*HOST;
    let compile = || {
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(bindings)],
            ..Default::default()
        });
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&layout),
            module,
            entry_point: Some(entry_point),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        })
    };
    pipelines.lock().unwrap().entry(entry_point).or_insert_with(compile).clone()
}

/// What a step leaves in the two buffers that a host reads.
pub struct Left {
    pub logits: Vec<u8>,
    pub results: Vec<u8>,
}

/// Runs one step. It records the plan's most rows, and starts the scratch and the results as rubbish.
pub fn run_step(
    plan: &GpuPlan,
    rows: Vec<GpuRow<'_>>,
    offsets: GpuOffsets,
    logits: &[u8],
    masks: &[u32],
) -> Left {
    let size = plan.buffers().find(|buffer| buffer.role == BufferRole::Parameters).unwrap().size;
    let mut parameters = vec![0; size];
    let written = plan.write_step(rows, offsets, &mut parameters).unwrap();
    run(plan, |role| match role {
        BufferRole::Parameters => Some(&parameters[..written]),
        BufferRole::Logits => Some(logits),
        BufferRole::Masks => Some(bytemuck::cast_slice(masks)),
        _ => None,
    })
}

pub fn run<'a>(plan: &GpuPlan, input: impl Fn(BufferRole) -> Option<&'a [u8]>) -> Left {
    let Host { device, queue, bindings, .. } = &*HOST;
    let buffers = Vec::from_iter(plan.buffers().map(|buffer| {
        let mut contents = input(buffer.role).unwrap_or_default().to_vec();
        contents.resize(contents.len().max(buffer.size).next_multiple_of(4), 0xfe);
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
        (
            buffer,
            device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents: &contents,
                usage,
            }),
        )
    }));
    let entries = Vec::from_iter(buffers.iter().map(|(buffer, memory)| wgpu::BindGroupEntry {
        binding: buffer.binding,
        resource: memory.as_entire_binding(),
    }));
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: bindings,
        entries: &entries,
    });

    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_bind_group(0, &group, &[]);
    for dispatch in plan.dispatches() {
        pass.set_pipeline(&pipeline(dispatch.entry_point));
        pass.dispatch_workgroups(dispatch.groups, plan.rows() as u32, 1);
    }
    drop(pass);
    queue.submit([encoder.finish()]);

    let [logits, results] = [BufferRole::Logits, BufferRole::Results].map(|role| {
        let (_, memory) = buffers.iter().find(|(buffer, _)| buffer.role == role).unwrap();
        let (sender, receiver) = std::sync::mpsc::channel();
        wgpu::util::DownloadBuffer::read_buffer(device, queue, &memory.slice(..), move |bytes| {
            sender.send(bytes.unwrap().to_vec()).unwrap()
        });
        device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        receiver.recv().unwrap()
    });
    Left { logits, results }
}
