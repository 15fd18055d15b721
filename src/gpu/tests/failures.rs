//! Devices that really fail.

use super::*;
use crate::ErrorKind;
use crate::gpu::device::watching;

const TOKENS: usize = 5_000;

/// `harm` is done to a device that has just solved a batch.
fn assert_survives(harm: impl Fn(&mut Device), cause: &str) {
    let harmed = || {
        let service = service_with(|device| device.is_hardware = true);
        solved_on(Backend::Gpu, &service, Backend::Auto, TOKENS);
        harm(
            Arc::get_mut(service.device.lock().unwrap().as_mut().unwrap().as_mut().unwrap())
                .unwrap(),
        );
        service
    };

    let service = harmed();
    for _ in 0..2 {
        assert_eq!(solved_on(Backend::Cpu, &service, Backend::Auto, TOKENS), on_the_cpu(TOKENS));
    }

    let (service, mut logits) = (harmed(), rows(TOKENS));
    for result in solve(&service, Backend::Gpu, &mut logits) {
        let error = result.unwrap_err();
        assert!(
            error.kind() == ErrorKind::BackendUnavailable && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert_eq!(logits, rows(TOKENS));
    solved_on(Backend::Gpu, &service, Backend::Gpu, TOKENS);
}

#[test]
#[ignore = "needs an adapter"]
fn a_destroyed_device_loses_nothing() {
    assert_survives(|device| device.device.destroy(), "lost");
}

#[test]
#[ignore = "needs an adapter"]
fn a_validation_error_loses_nothing() {
    assert_survives(|device| device.idle_buffers.lock().unwrap()[0].scores.destroy(), "destroyed");
}

#[test]
#[ignore = "needs an adapter"]
fn a_device_destroyed_during_a_batch_gives_no_wrong_answer() {
    let expected = solved_on(Backend::Gpu, &service_with(|_| ()), Backend::Gpu, 50_000);
    for delay in [0, 1, 5, 20] {
        let (service, mut logits) = (service_with(|_| ()), rows(50_000));
        let device = service.device().unwrap();
        let results = std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(delay));
                device.device.destroy();
            });
            solve(&service, Backend::Gpu, &mut logits)
        });
        for (row, (result, before)) in results.iter().zip(rows(50_000)).enumerate() {
            assert!(logits[row] == *if result.is_ok() { &expected[row] } else { &before });
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_refused_allocation_is_a_failure() {
    let gpu = Device::open(false).unwrap();
    let (size, usage) = (1 << 50, wgpu::BufferUsages::STORAGE);
    let huge = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    assert!(watching(&gpu.device, || Ok(gpu.device.create_buffer(&huge))).is_err());
}
