//! When `backend: auto` goes to the GPU.

use super::*;
use crate::gpu::costs::{Costs, Load};
use crate::gpu::service::AutoRule;

/// Made up, in the proportions of a discrete card beside a fast core.
const COSTS: Costs = Costs {
    round_trip: 2e-4,
    per_step: 1e-5,
    per_token: 5e-10,
    per_token_step: 5e-12,
    cpu_per_token_step: 5e-10,
};

fn mix(terms: &str) -> Decoder {
    Decoder::new(&format!("{{preset: best_of_k, support: full, regularizers: [{terms}]}}")).unwrap()
}

fn wants(service: &Service, rows: usize, tokens: usize) -> bool {
    Offload { service, backend: Backend::Auto, threads: 1, rows }
        .wants(&mix("js, coverage"), tokens)
}

#[test]
fn the_costs_decide() {
    assert!(COSTS.gpu_is_sooner(Load::of(64 * 150_000, 50), 16));
    assert!(!COSTS.gpu_is_sooner(Load::of(5_000, 10), 1), "the round trip is not repaid");
    assert!(!COSTS.gpu_is_sooner(Load::of(64 * 150_000, 2), 1), "the transfer is not repaid");
    assert!(!COSTS.gpu_is_sooner(Load::of(5_000, 10_000), 1), "the dispatches are not repaid");
    assert!(!COSTS.gpu_is_sooner(Load::of(64 * 150_000, 50), 128), "there are cores enough");

    let service = Service::new(None, None);
    service.auto_rule.set(AutoRule::Measured(COSTS)).unwrap();
    assert!(wants(&service, 8, 150_000) && !wants(&service, 1, 5_000));
}

#[test]
fn the_cpu_keeps_a_batch_whose_tail_it_need_not_iterate() {
    let goes_to_gpu = |terms| COSTS.gpu_is_sooner(Load::of_rows(&mix(terms), 64, 150_000), 2);
    assert!(goes_to_gpu("js, coverage") && !goes_to_gpu("kl, coverage"));
}

#[test]
fn the_override_replaces_the_costs_but_never_moves_a_small_support() {
    let from = |least| Service::new(None, Some(least));
    assert!(wants(&from(0.0), 1, 4097) && !wants(&from(0.0), 1 << 20, 4096));
    assert!(wants(&from(1e6), 20, 5_000) && !wants(&from(1e6), 19, 5_000));
    assert!(!wants(&from(f64::INFINITY), 1 << 20, 1 << 20));
}

#[test]
fn a_small_job_never_starts_the_gpu() {
    let service = Service::new(None, None);
    solved_on(Backend::Cpu, &service, Backend::Auto, 50_000);
    assert!(service.device.lock().unwrap().is_none() && service.auto_rule.get().is_none());
}

#[test]
fn without_an_adapter_auto_uses_the_cpu_and_gpu_gives_the_reason() {
    let service = Service::new(Some(Err("no adapter here".into())), Some(0.0));
    assert_eq!(solved_on(Backend::Cpu, &service, Backend::Auto, 5_000), on_the_cpu(5_000));
    assert!(matches!(service.auto_rule.get(), Some(AutoRule::Never)));
    assert!(service.spare_values.lock().unwrap().is_empty());

    let mut logits = rows(100);
    for result in solve(&service, Backend::Gpu, &mut logits) {
        assert!(result.unwrap_err().to_string().contains("no adapter here"));
    }
    assert_eq!(logits, rows(100));
}

#[test]
#[ignore = "needs an adapter"]
fn auto_takes_a_hardware_adapter_and_never_a_software_one() {
    solved_on(
        Backend::Gpu,
        &service_with(|device| device.is_hardware = true),
        Backend::Auto,
        5_000,
    );
    let software = service_with(|device| device.is_hardware = false);
    solved_on(Backend::Cpu, &software, Backend::Auto, 5_000);
    solved_on(Backend::Gpu, &software, Backend::Gpu, 5_000);
    assert_eq!(Device::open(true).is_ok(), Device::open(false).unwrap().is_hardware);
}

#[test]
#[ignore = "needs an adapter"]
fn the_costs_can_be_measured() {
    let costs = Costs::measure(&Device::open(false).unwrap(), 2).unwrap();
    let each = [
        costs.round_trip,
        costs.per_step,
        costs.per_token,
        costs.per_token_step,
        costs.cpu_per_token_step,
    ];
    assert!(
        costs.round_trip > 0.0 && each.iter().all(|cost| cost.is_finite() && *cost >= 0.0),
        "{costs:?}"
    );
}
