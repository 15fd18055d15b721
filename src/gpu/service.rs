//! The process's one device, opened on first need, and the rule by which `auto` uses it.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::costs::{Costs, Load};
use super::device::{Device, Failure};
use crate::pool::lock;

/// Token-steps from which `auto` uses a hardware GPU, in place of the measured costs.
const OVERRIDE_VARIABLE: &str = "COMPOSIMPLEX_GPU_MIN_WORK";

/// Token-steps in one batch, about 10 ms of one core, below which `auto` never starts the GPU.
const WORK_TO_START: f64 = 2e7;

#[derive(Clone, Copy, Debug)]
pub(super) enum AutoRule {
    Never,
    FromWork(f64),
    Measured(Costs),
}

#[derive(Default)]
pub(super) struct Service {
    /// The process that first reached for the device, or 0.
    owner: AtomicU32,
    /// The device, or why there is none. `None` before the first try, and after a failure.
    pub device: Mutex<Option<Result<Arc<Device>, Failure>>>,
    min_work: Option<f64>,
    /// Settled when `auto` first has enough work to start the GPU.
    pub auto_rule: OnceLock<AutoRule>,
    /// After a failure, `auto` stays on the CPU.
    failed: AtomicBool,
    /// Buffers for supports, kept from batch to batch.
    pub spare_values: Mutex<Vec<Vec<f32>>>,
}

impl Service {
    pub fn new(device: Option<Result<Arc<Device>, Failure>>, min_work: Option<f64>) -> Self {
        Self { device: Mutex::new(device), min_work, ..Self::default() }
    }

    pub fn global() -> &'static Self {
        static SERVICE: LazyLock<Service> = LazyLock::new(|| {
            Service::new(
                None,
                std::env::var(OVERRIDE_VARIABLE).ok().and_then(|text| text.trim().parse().ok()),
            )
        });
        &SERVICE
    }

    /// A driver does not survive `fork`, and neither may the locks here. Ask before taking one.
    pub fn is_in_forked_child(&self) -> bool {
        let process = std::process::id();
        self.owner
            .compare_exchange(0, process, Relaxed, Relaxed)
            .is_err_and(|owner| owner != process)
    }

    /// The device, on any adapter.
    pub fn device(&self) -> Result<Arc<Device>, Failure> {
        if self.is_in_forked_child() {
            return Err("the device belongs to the process that this one was forked from".into());
        }
        lock(&self.device).get_or_insert_with(|| Device::open(false).map(Arc::new)).clone()
    }

    fn hardware_device(&self) -> Option<Arc<Device>> {
        let mut slot = lock(&self.device);
        if slot.is_none() {
            *slot = Some(Ok(Arc::new(Device::open(true).ok()?)));
        }
        slot.clone()?.ok().filter(|device| device.is_hardware)
    }

    /// Lets go of a device that failed. The next call with `backend: gpu` opens another.
    pub fn discard(&self, failed: &Arc<Device>) {
        self.failed.store(true, Relaxed);
        lock(&self.device)
            .take_if(|slot| slot.as_ref().is_ok_and(|device| Arc::ptr_eq(device, failed)));
    }

    /// Whether `auto` would send `load` to the GPU, as far as is known. It starts nothing.
    pub fn auto_wants(&self, load: Load, threads: usize) -> bool {
        let unsettled = AutoRule::FromWork(self.min_work.unwrap_or(WORK_TO_START));
        let wanted = match self.auto_rule.get().unwrap_or(&unsettled) {
            AutoRule::Never => false,
            AutoRule::FromWork(least) => load.work >= *least,
            AutoRule::Measured(costs) => costs.gpu_is_sooner(load, threads),
        };
        wanted && !self.failed.load(Relaxed)
    }

    /// The device, if `auto` should use it for `load`. This may start it and measure its costs.
    pub fn auto_device(&self, load: Load, threads: usize) -> Option<Arc<Device>> {
        if !self.auto_wants(load, threads) {
            return None;
        }
        self.auto_rule.get_or_init(|| match (self.hardware_device(), self.min_work) {
            (None, _) => AutoRule::Never,
            (Some(_), Some(least)) => AutoRule::FromWork(least),
            (Some(device), None) => {
                Costs::measure(&device, threads).map_or(AutoRule::Never, AutoRule::Measured)
            }
        });
        self.auto_wants(load, threads).then(|| self.hardware_device())?
    }
}
