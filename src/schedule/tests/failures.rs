//! Devices that really fail.

use std::sync::Arc;

use super::support::*;
use crate::error::ErrorKind;
use crate::gpu::{Device, Service};
use crate::options::Backend;
use crate::schedule::auto::Gpu;

const TOKENS: usize = 5_000;

/// `harm` is done to a device that has just solved a batch.
fn assert_survives(harm: impl Fn(&mut Device), cause: &str) {
    let harmed = || {
        let gpu = gpu_with(|device| device.is_hardware = true);
        solved_on(Backend::Gpu, &gpu, Backend::Auto, TOKENS);
        harm(
            Arc::get_mut(gpu.service.device.lock().unwrap().as_mut().unwrap().as_mut().unwrap())
                .unwrap(),
        );
        gpu
    };

    let gpu = harmed();
    for _ in 0..2 {
        assert_eq!(solved_on(Backend::Cpu, &gpu, Backend::Auto, TOKENS), on_the_cpu(TOKENS));
    }

    let (gpu, mut logits) = (harmed(), rows(TOKENS));
    for result in solve(&gpu, Backend::Gpu, &mut logits) {
        let error = result.unwrap_err();
        assert!(
            error.kind() == ErrorKind::BackendUnavailable && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert_eq!(logits, rows(TOKENS));
    solved_on(Backend::Gpu, &gpu, Backend::Gpu, TOKENS);
}

#[test]
#[ignore = "needs an adapter"]
fn a_destroyed_device_loses_nothing() {
    assert_survives(|device| device.device.destroy(), "lost");
}

#[test]
#[ignore = "needs an adapter"]
fn a_validation_error_loses_nothing() {
    assert_survives(
        |device| device.idle_buffers.lock().unwrap()[0].bound[4].destroy(),
        "destroyed",
    );
}

#[test]
#[ignore = "needs an adapter"]
fn a_device_destroyed_during_a_batch_gives_no_wrong_answer() {
    let expected = solved_on(Backend::Gpu, &gpu_with(|_| ()), Backend::Gpu, 50_000);
    for delay in [0, 1, 5, 20] {
        let (gpu, mut logits) = (gpu_with(|_| ()), rows(50_000));
        let device = gpu.service.device().unwrap();
        let results = std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(delay));
                device.device.destroy();
            });
            solve(&gpu, Backend::Gpu, &mut logits)
        });
        for (row, (result, before)) in results.iter().zip(rows(50_000)).enumerate() {
            assert!(logits[row] == *if result.is_ok() { &expected[row] } else { &before });
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn with_a_coarse_driver_auto_stays_on_the_cpu_and_gpu_gives_the_reason() {
    let mut service = Service::new(None);
    service.open = |_| {
        let device = Device::open_damaged("exp(clamp(x, -86.0", "exp(0.999 * clamp(x, -86.0")?;
        Ok(Device { is_hardware: true, ..device })
    };
    let gpu = Gpu::new(service, Some(0.0));
    assert_eq!(solved_on(Backend::Cpu, &gpu, Backend::Auto, TOKENS), on_the_cpu(TOKENS));
    for result in solve(&gpu, Backend::Gpu, &mut rows(TOKENS)) {
        let error = result.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BackendUnavailable);
        assert!(error.to_string().contains("does not give the CPU's answer"), "{error}");
    }
}
