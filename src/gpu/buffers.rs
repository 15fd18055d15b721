//! The device memory for one run of the solver. It is kept, and grows when a run needs more.

use super::layout::{BLOCKS_PER_TILE, Control, PARTIAL_BYTES, Problem, STATE_BYTES, Summary};

/// Each binding's name in the shaders, and whether they only read it.
pub(super) const BINDINGS: [(&str, bool); 8] = [
    ("problems", true),
    ("tile_rows", true),
    ("logits", true),
    ("controls", false),
    ("states", false),
    ("partials", false),
    ("scores", false),
    ("summaries", false),
];

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Extent {
    pub rows: usize,
    pub tiles: usize,
    pub tokens: usize,
    /// One for each token, and then the excerpts, which are fewer.
    pub scores: usize,
}

impl Extent {
    pub fn control_bytes(self) -> usize {
        self.rows * size_of::<Control>()
    }

    pub fn token_bytes(self) -> usize {
        self.tokens * size_of::<f32>()
    }

    pub fn summary_bytes(self) -> usize {
        self.tiles * BLOCKS_PER_TILE as usize * size_of::<Summary>()
    }

    fn score_bytes(self) -> usize {
        self.scores * size_of::<f32>()
    }
}

pub(crate) struct Buffers {
    capacity: Extent,
    pub problems: wgpu::Buffer,
    pub tile_rows: wgpu::Buffer,
    pub logits: wgpu::Buffer,
    pub controls: wgpu::Buffer,
    pub scores: wgpu::Buffer,
    pub summaries: wgpu::Buffer,
    /// The controls, the summaries and the scores.
    pub readback: wgpu::Buffer,
    pub bind_group: wgpu::BindGroup,
}

/// What buffers are made with, and how large they may be.
pub(super) struct Maker<'a> {
    pub device: &'a wgpu::Device,
    pub layout: &'a wgpu::BindGroupLayout,
    pub max_rows: usize,
    pub max_tokens: usize,
}

impl Buffers {
    /// `old` if it is large enough, and otherwise buffers that hold both its runs and this one.
    pub(super) fn fitting(gpu: &Maker<'_>, old: Option<Self>, needed: Extent) -> Self {
        let held = old.as_ref().map_or(Extent::default(), |old| old.capacity);
        let grow = |held: usize, needed: usize, most: usize| {
            held.max(needed.next_power_of_two().min(most))
        };
        let capacity = Extent {
            rows: grow(held.rows, needed.rows, gpu.max_rows),
            tiles: grow(held.tiles, needed.tiles, usize::MAX),
            tokens: grow(held.tokens, needed.tokens, gpu.max_tokens),
            scores: grow(held.scores, needed.scores, 2 * gpu.max_tokens),
        };
        old.filter(|_| capacity == held).unwrap_or_else(|| Self::new(gpu, capacity))
    }

    fn new(gpu: &Maker<'_>, capacity: Extent) -> Self {
        use wgpu::BufferUsages as Usage;
        let buffer = |size: usize, usage| {
            let size = size as u64;
            gpu.device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            })
        };
        let storage = |size| buffer(size, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
        let bound = [
            capacity.rows * size_of::<Problem>(),
            capacity.tiles * size_of::<u32>(),
            capacity.token_bytes(),
            capacity.control_bytes(),
            capacity.tokens * STATE_BYTES,
            capacity.tiles * PARTIAL_BYTES,
            capacity.score_bytes(),
            capacity.summary_bytes(),
        ]
        .map(storage);
        let entries: Vec<_> = (0..)
            .zip(&bound)
            .map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            })
            .collect();
        let bind_group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: gpu.layout,
            entries: &entries,
        });
        let readback = buffer(
            capacity.control_bytes() + capacity.summary_bytes() + capacity.score_bytes(),
            Usage::MAP_READ | Usage::COPY_DST,
        );
        let [problems, tile_rows, logits, controls, _states, _partials, scores, summaries] = bound;
        Self {
            capacity,
            problems,
            tile_rows,
            logits,
            controls,
            scores,
            summaries,
            readback,
            bind_group,
        }
    }
}
