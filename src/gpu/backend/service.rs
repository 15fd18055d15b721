//! The process's one device, opened on first need.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::device::Device;
use super::job::Failure;
use crate::host::pool::lock;

pub(crate) struct Service {
    /// The process that first reached for the device, or 0.
    owner: AtomicU32,
    /// The device, or why there is none. `None` before the first try, and after a failure.
    pub device: Mutex<Option<Result<Arc<Device>, Failure>>>,
    /// Opens a device. Its argument says whether to refuse a software adapter.
    pub open: fn(bool) -> Result<Device, Failure>,
    failed: AtomicBool,
}

impl Service {
    pub const fn new(device: Option<Result<Arc<Device>, Failure>>) -> Self {
        Self {
            owner: AtomicU32::new(0),
            device: Mutex::new(device),
            open: Device::open,
            failed: AtomicBool::new(false),
        }
    }

    /// Whether this process was forked from the one that owns the device. A driver does not survive `fork`, and
    /// the locks here may be held for ever, so ask this before taking one.
    pub fn is_in_forked_child(&self) -> bool {
        let process = std::process::id();
        cfg!(feature = "gpu")
            && self
                .owner
                .compare_exchange(0, process, Relaxed, Relaxed)
                .is_err_and(|owner| owner != process)
    }

    /// The device, on any adapter.
    pub fn device(&self) -> Result<Arc<Device>, Failure> {
        if self.is_in_forked_child() {
            return Err("the device belongs to the process that this one was forked from".into());
        }
        lock(&self.device).get_or_insert_with(|| (self.open)(false).map(Arc::new)).clone()
    }

    pub fn adapter(&self) -> Result<&'static CStr, Failure> {
        Ok(self.device()?.name)
    }

    /// Fails if rows with `backend: gpu` could not be solved. A forked child solves them on the CPU.
    pub fn require(&self) -> Result<(), Failure> {
        if self.is_in_forked_child() { Ok(()) } else { self.device().map(drop) }
    }

    /// The device, unless its adapter is a software one.
    pub fn hardware_device(&self) -> Option<Arc<Device>> {
        let mut slot = lock(&self.device);
        if slot.is_none() {
            *slot = Some(Ok(Arc::new((self.open)(true).ok()?)));
        }
        slot.clone()?.ok().filter(|device| device.is_hardware)
    }

    /// Lets go of a device that failed. The next call with `backend: gpu` opens another.
    pub fn discard(&self, failed: &Arc<Device>) {
        self.failed.store(true, Relaxed);
        lock(&self.device)
            .take_if(|slot| slot.as_ref().is_ok_and(|device| Arc::ptr_eq(device, failed)));
    }

    pub fn has_ever_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }
}
