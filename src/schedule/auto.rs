//! When `backend: auto` uses the GPU. It goes by the time that rows really take, on each side.
//!
//! Opening a device costs a second or so. So `auto` first keeps account of the time that even a GPU which took
//! none would have saved, and opens one only once that would have paid for it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use super::costs::steps;
use crate::gpu::{Device, Service};
use crate::host::pool::lock;
use crate::pipeline::{GpuBatch, Recipe, Task};

/// This variable overrides the measured costs. `auto` then uses a hardware GPU if rows × support size × solver
/// steps is at least its value.
const OVERRIDE_VARIABLE: &str = "COMPOSIMPLEX_GPU_MIN_WORK";

/// `auto` keeps supports of up to this many tokens on the CPU, where results repeat bit for bit.
pub(super) const LARGEST_CPU_ONLY_SUPPORT: usize = 4096;

/// The time to open a device, in nanoseconds like the two costs below. It includes compiling the shaders and
/// running the trial.
pub(super) const OPENING: f64 = 1e9;
/// The least that a submission and its wait take.
const ROUND_TRIP: f64 = 1e5;
/// Copying a logit and sending it over the bus, one way, at about 10 GB/s each.
const TRANSFER_PER_LOGIT: f64 = 0.8;

/// The device, and what is known about when it pays.
pub(crate) struct Gpu {
    pub service: Service,
    min_work: Option<f64>,
    /// The nanoseconds that a GPU which took no time would have saved so far.
    forgone: AtomicU64,
    /// Whether there is a hardware adapter. It is found out when a device is first wanted for `auto`.
    pub(super) has_hardware: OnceLock<bool>,
}

impl Gpu {
    pub(super) fn new(service: Service, min_work: Option<f64>) -> Self {
        Self { service, min_work, forgone: 0.into(), has_hardware: OnceLock::new() }
    }

    pub fn global() -> &'static Self {
        static GPU: LazyLock<Gpu> = LazyLock::new(|| {
            let min_work =
                std::env::var(OVERRIDE_VARIABLE).ok().and_then(|text| text.trim().parse().ok());
            Gpu::new(Service::new(None), min_work)
        });
        &GPU
    }

    /// Whether a row is worth timing on the CPU, as one that `auto` might move. Only an iterative solver on a
    /// large support takes the CPU longer than sending the row would. Judging and timing a row take about a
    /// microsecond, which a decoder whose supports are small is spared.
    #[inline]
    pub(super) fn might_move(&self, task: &Task<'_>) -> bool {
        task.recipe.plan.is_iterative()
            && !task.recipe.is_untrusted
            && (self.min_work.is_some() || task.recipe.recent.was_large.load(Relaxed))
            && largest_support(task) > LARGEST_CPU_ONLY_SUPPORT
            && self.has_hardware.get() != Some(&false)
            // After a failure, `auto` stays on the CPU.
            && !self.service.has_ever_failed()
    }

    /// Whether `rows` rows like this one are likely to be solved sooner on the GPU.
    pub(super) fn pays_for(&self, task: &Task<'_>, rows: usize, threads: usize) -> bool {
        if let Some(least) = self.min_work {
            return (rows * largest_support(task)) as f64 * f64::from(steps(task.recipe.plan))
                >= least;
        }
        let logits = (rows * task.logits.vocab) as f64;
        let on_cpu = logits * cpu_pace(task.recipe) / threads as f64;
        if (self.forgone.load(Relaxed) as f64) < OPENING
            || on_cpu <= ROUND_TRIP + rows as f64 * transfer(task)
        {
            return false;
        }
        // A smaller batch takes no longer than the one that was timed, and a larger one no longer for each
        // logit. The timing says little about a much larger batch, so that is tried on the GPU.
        let timed = *lock(&task.recipe.recent.gpu_batch);
        !timed.was_warm
            || logits >= 2.0 * timed.logits
            || timed.nanoseconds * (logits / timed.logits).max(1.0) < on_cpu
    }

    /// The hardware device, if there is one and it has never failed. The first call opens it.
    pub(super) fn hardware(&self) -> Option<Arc<Device>> {
        let has_hardware =
            *self.has_hardware.get_or_init(|| self.service.hardware_device().is_some());
        (has_hardware && !self.service.has_ever_failed()).then(|| self.service.hardware_device())?
    }

    /// Takes the sum of what [`note_cpu_time`] returned for one batch.
    pub(super) fn note_batch(&self, spare_nanoseconds: i64) {
        let saved = spare_nanoseconds - ROUND_TRIP as i64;
        if saved > 0 {
            self.forgone.fetch_add(saved as u64, Relaxed);
        }
    }
}

/// Tells [`Gpu::might_move`] of a support that the CPU found.
#[inline]
pub(super) fn note_size(recipe: &Recipe, support: usize) {
    let is_large = support > LARGEST_CPU_ONLY_SUPPORT;
    // Threads share this, so it is written only when it changes.
    if recipe.recent.was_large.load(Relaxed) != is_large {
        recipe.recent.was_large.store(is_large, Relaxed);
    }
}

/// Notes what a row took on one of `threads` threads, and returns how much sooner than that it could have been
/// sent to a GPU, which may be negative.
pub(super) fn note_cpu_time(
    task: &Task<'_>,
    support: usize,
    nanoseconds: f64,
    threads: usize,
) -> i64 {
    // A small support would be handed back, so the GPU could save none of its time.
    let movable = if support > LARGEST_CPU_ONLY_SUPPORT { nanoseconds } else { 0.0 };
    let (pace, earlier) = (movable / task.logits.vocab as f64, cpu_pace(task.recipe));
    let pace = if earlier == 0.0 { pace } else { (3.0 * earlier + pace) / 4.0 };
    task.recipe.recent.cpu_pace.store((pace as f32).to_bits(), Relaxed);
    (movable / threads as f64 - transfer(task)) as i64
}

pub(super) fn note_gpu_time(recipe: &Recipe, logits: usize, nanoseconds: f64) {
    let (mut latest, logits) = (lock(&recipe.recent.gpu_batch), logits as f64);
    *latest = GpuBatch { logits, nanoseconds, was_warm: logits < 2.0 * latest.logits };
}

fn cpu_pace(recipe: &Recipe) -> f64 {
    f32::from_bits(recipe.recent.cpu_pace.load(Relaxed)).into()
}

fn largest_support(task: &Task<'_>) -> usize {
    let rules = task.recipe.stages().iter().filter_map(|stage| stage.rule()?.best_tokens());
    rules.fold(task.logits.vocab, usize::min)
}

/// The nanoseconds that it takes to send a row to the GPU, and to fetch its ln q if that is needed.
fn transfer(task: &Task<'_>) -> f64 {
    let ways = if task.needs_all_of_q() { 2.0 } else { 1.0 };
    ways * TRANSFER_PER_LOGIT * task.logits.vocab as f64
}
