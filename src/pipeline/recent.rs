//! What a decoder's rows have cost lately. This guides where and on how many threads rows are solved.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

#[derive(Default)]
pub(crate) struct Recent {
    /// A running mean of the sizes of the decoder's supports, or 0 before any is noted.
    pub support: AtomicUsize,
    /// Whether its latest row on the CPU had a support that `auto` may move to a GPU.
    pub was_large: AtomicBool,
    /// The bits of an f32: the nanoseconds that one core took for each logit of a row, or 0.
    pub cpu_pace: AtomicU32,
    pub gpu_batch: Mutex<GpuBatch>,
}

/// The size and time of the decoder's latest batch on the GPU, transfers included.
#[derive(Clone, Copy, Default)]
pub(crate) struct GpuBatch {
    pub logits: f64,
    pub nanoseconds: f64,
    /// Whether a batch of about that size came before it. The first also pays for its buffers.
    pub was_warm: bool,
}
