//! When `backend: auto` uses the GPU.

use std::sync::{Arc, LazyLock, OnceLock};

use super::costs::{Costs, Load};
use crate::gpu::{Device, Service};

/// Token-steps from which `auto` uses a hardware GPU, in place of the measured costs.
const OVERRIDE_VARIABLE: &str = "COMPOSIMPLEX_GPU_MIN_WORK";

/// `auto` keeps supports of up to this many tokens on the CPU, where results repeat bit for bit.
pub(super) const LARGEST_CPU_ONLY_SUPPORT: usize = 4096;

/// Token-steps, about 10 ms of one core, that one batch solves on the CPU before `auto` starts the GPU.
pub(super) const WORK_TO_START: f64 = 2e7;

#[derive(Clone, Copy, Debug)]
pub(super) enum AutoRule {
    Never,
    FromWork(f64),
    Measured(Costs),
}

/// The device, and what is known about when it pays.
pub(crate) struct Gpu {
    pub service: Service,
    min_work: Option<f64>,
    /// Settled when the GPU is first started for `auto`. Until then, no row waits for it.
    pub(super) rule: OnceLock<AutoRule>,
}

impl Gpu {
    pub(super) fn new(service: Service, min_work: Option<f64>) -> Self {
        Self { service, min_work, rule: OnceLock::new() }
    }

    pub fn global() -> &'static Self {
        static GPU: LazyLock<Gpu> = LazyLock::new(|| {
            let min_work =
                std::env::var(OVERRIDE_VARIABLE).ok().and_then(|text| text.trim().parse().ok());
            Gpu::new(Service::new(None), min_work)
        });
        &GPU
    }

    /// Whether `load` would be solved sooner there. `None` if that is not known before [`Self::start`].
    pub(super) fn pays_for(&self, load: Load, threads: usize) -> Option<bool> {
        let rule = match self.min_work {
            // A fixed threshold needs no timing, so the device can be opened from within a row.
            Some(least) if load.work < least => return Some(false),
            Some(least) => self.rule.get_or_init(|| {
                self.service
                    .hardware_device()
                    .map_or(AutoRule::Never, |_| AutoRule::FromWork(least))
            }),
            None => self.rule.get()?,
        };
        let pays = match rule {
            AutoRule::Never => false,
            AutoRule::FromWork(least) => load.work >= *least,
            AutoRule::Measured(costs) => costs.gpu_is_sooner(load, threads),
        };
        // After a failure, `auto` stays on the CPU.
        Some(pays && !self.service.has_ever_failed())
    }

    /// Opens the device and measures its costs. That uses the pool, so no row may be under way.
    pub(super) fn start(&self, threads: usize) {
        self.rule.get_or_init(|| {
            let costs = self
                .service
                .hardware_device()
                .and_then(|device| Costs::measure(&device, threads).ok());
            costs.map_or(AutoRule::Never, AutoRule::Measured)
        });
    }

    pub(super) fn device_for(&self, load: Load, threads: usize) -> Option<Arc<Device>> {
        self.pays_for(load, threads)?.then(|| self.service.hardware_device())?
    }
}
