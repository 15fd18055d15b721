//! When `backend: auto` goes to the GPU.

use super::support::*;
use crate::gpu::{Device, Service};
use crate::options::Backend;
use crate::pipeline::Recipe;
use crate::schedule::auto::{AutoRule, Gpu};
use crate::schedule::costs::{Costs, Load};
use crate::schedule::wave::Wave;

/// Made up, in the proportions of a discrete card beside a fast core.
const COSTS: Costs = Costs {
    round_trip: 2e-4,
    per_step: 1e-5,
    per_token: 5e-10,
    per_token_step: 5e-12,
    cpu_per_token_step: 5e-10,
};

/// The stopping test makes the CPU visit every token at every step.
fn mix(terms: &str) -> Recipe {
    full_support(&format!("regularizers: [{terms}], optimizer: {{tol: 1e-9}}"))
}

fn wants(gpu: &Gpu, rows: usize, tokens: usize) -> bool {
    Wave::<()>::new(gpu, Backend::Auto, rows, Load::default(), 1)
        .job_for(&mix("js, coverage"), tokens)
        .is_some()
}

#[test]
fn the_costs_decide() {
    assert!(COSTS.gpu_is_sooner(Load::of(64 * 150_000, 50), 16));
    assert!(!COSTS.gpu_is_sooner(Load::of(5_000, 10), 1), "the round trip is not repaid");
    assert!(!COSTS.gpu_is_sooner(Load::of(64 * 150_000, 2), 1), "the transfer is not repaid");
    assert!(!COSTS.gpu_is_sooner(Load::of(5_000, 10_000), 1), "the dispatches are not repaid");
    assert!(!COSTS.gpu_is_sooner(Load::of(64 * 150_000, 50), 128), "there are cores enough");

    let gpu = Gpu::new(Service::new(None), None);
    gpu.rule.set(AutoRule::Measured(COSTS)).unwrap();
    assert!(wants(&gpu, 8, 150_000) && !wants(&gpu, 1, 5_000));
}

#[test]
fn the_cpu_keeps_a_batch_whose_tail_it_need_not_iterate() {
    let goes_to_gpu = |recipe| COSTS.gpu_is_sooner(Load::of_rows(&recipe, 64, 150_000), 2);
    assert!(goes_to_gpu(mix("js, coverage")));
    for keys in ["regularizers: [kl, coverage]", "regularizers: [js, coverage]", "solver: exact"] {
        assert!(!goes_to_gpu(full_support(keys)), "{keys}");
    }
}

#[test]
fn the_override_replaces_the_costs_but_never_moves_a_small_support() {
    let from = |least| {
        let gpu = without_adapter(Some(least));
        gpu.rule.set(AutoRule::FromWork(least)).unwrap();
        gpu
    };
    assert!(wants(&from(0.0), 1, 4097) && !wants(&from(0.0), 1 << 20, 4096));
    assert!(wants(&from(1e6), 20, 5_000) && !wants(&from(1e6), 19, 5_000));
    assert!(!wants(&from(f64::INFINITY), 1 << 20, 1 << 20));
}

#[test]
fn a_small_job_never_starts_the_gpu() {
    let gpu = Gpu::new(Service::new(None), None);
    solved_on(Backend::Cpu, &gpu, Backend::Auto, 50_000);
    assert!(gpu.service.device.lock().unwrap().is_none() && gpu.rule.get().is_none());
}

#[test]
fn without_an_adapter_auto_uses_the_cpu_and_gpu_gives_the_reason() {
    let gpu = without_adapter(Some(0.0));
    assert_eq!(solved_on(Backend::Cpu, &gpu, Backend::Auto, 5_000), on_the_cpu(5_000));
    assert!(matches!(gpu.rule.get(), Some(AutoRule::Never)));
    assert!(gpu.service.spare_jobs.lock().unwrap().is_empty());

    let mut logits = rows(100);
    for result in solve(&gpu, Backend::Gpu, &mut logits) {
        assert!(result.unwrap_err().to_string().contains("no adapter here"));
    }
    assert_eq!(logits, rows(100));
}

#[test]
#[ignore = "needs an adapter"]
fn auto_takes_a_hardware_adapter_and_never_a_software_one() {
    solved_on(Backend::Gpu, &gpu_with(|device| device.is_hardware = true), Backend::Auto, 5_000);
    let software = gpu_with(|device| device.is_hardware = false);
    solved_on(Backend::Cpu, &software, Backend::Auto, 5_000);
    solved_on(Backend::Gpu, &software, Backend::Gpu, 5_000);
    assert_eq!(Device::open(true).is_ok(), Device::open(false).unwrap().is_hardware);
}

#[test]
fn no_row_waits_for_a_gpu_that_has_not_been_started() {
    let (gpu, recipes) = (without_adapter(None), [full_support("optimizer: {steps: 200}")]);
    // As a whole batch, rows like the first would be worth starting it.
    let mut one_large = vec![vec![0.0; 10]; 64];
    one_large[0] = rows(50_000).remove(0);
    solve_with(&gpu, None, &recipes, &mut one_large);
    assert!(gpu.rule.get().is_none());

    assert_eq!(solve_with(&gpu, None, &recipes, &mut rows(50_000)), vec![Ok(Backend::Cpu); ROWS]);
    assert!(matches!(gpu.rule.get(), Some(AutoRule::Never)));
    assert!(gpu.service.spare_jobs.lock().unwrap().is_empty());
}

/// Where each of a `backend: gpu` row and a `backend: cpu` row is solved.
fn mixed_backends(gpu: &Gpu, backend: Option<Backend>) -> Vec<Option<Backend>> {
    let recipes = ["backend: gpu", "backend: cpu"].map(full_support);
    solve_with(gpu, backend, &recipes, &mut rows(100)[..2]).into_iter().map(Result::ok).collect()
}

#[test]
fn a_cpu_row_does_not_need_the_first_rows_adapter() {
    assert_eq!(mixed_backends(&without_adapter(None), None), [None, Some(Backend::Cpu)]);
    assert_eq!(mixed_backends(&without_adapter(None), Some(Backend::Gpu)), [None, None]);
}

#[test]
#[ignore = "needs an adapter"]
fn a_cpu_row_stays_there_unless_the_call_sets_the_backend() {
    let gpu = gpu_with(|_| ());
    assert_eq!(mixed_backends(&gpu, None), [Some(Backend::Gpu), Some(Backend::Cpu)]);
    assert_eq!(mixed_backends(&gpu, Some(Backend::Gpu)), [Some(Backend::Gpu); 2]);
}

#[test]
fn the_costs_are_recovered_from_timings() {
    let on_gpu = |rows: usize, tokens: usize, steps: u32| {
        let (tokens, steps) = ((rows * tokens) as f64, f64::from(steps));
        Ok(COSTS.round_trip
            + COSTS.per_step * steps
            + (COSTS.per_token + COSTS.per_token_step * steps) * tokens)
    };
    let on_cpu = |tokens: usize, steps: u32| {
        Ok(1e-4 + COSTS.cpu_per_token_step * tokens as f64 * f64::from(steps))
    };
    let listed =
        |c: Costs| [c.round_trip, c.per_step, c.per_token, c.per_token_step, c.cpu_per_token_step];
    for (found, real) in listed(Costs::fit(on_gpu, on_cpu).unwrap()).into_iter().zip(listed(COSTS))
    {
        assert!((found / real - 1.0).abs() < 0.1, "{found} is not {real}");
    }
}

#[test]
#[ignore = "needs an adapter"]
fn only_rows_that_the_device_solves_are_timed() {
    let mut device = Device::open(false).unwrap();
    // One row of each timed kind, since a software adapter takes a minute over them all.
    let solves_one = |_, tokens, steps| {
        let mut jobs = [crate::gpu::Job::probe(tokens, steps)];
        device.solve(&mut jobs, 1)?;
        assert_eq!(jobs[0].iterations, Some(steps));
        Ok(1.0)
    };
    Costs::fit(solves_one, |_, _| Ok(1.0)).unwrap();
    device.max_tokens = 1;
    assert!(Costs::measure(&device, 2).unwrap_err().contains("did not solve"));
}
