//! When `backend: auto` goes to the GPU.

use super::support::*;
use crate::gpu::{Device, Service};
use crate::options::Backend;
use crate::pipeline::{Recipe, Task};
use crate::row::Logits;
use crate::schedule::auto::{Gpu, OPENING, note_cpu_time, note_gpu_time};

const VOCAB: usize = 150_000;

fn task_of(recipe: &Recipe, vocab: usize) -> Task<'_> {
    Task::new(recipe, Logits::new::<f32>(&[]).vocab(vocab))
}

/// Tells `gpu` of a batch whose rows each took this long on the CPU.
fn time_batch(gpu: &Gpu, task: &Task<'_>, rows: usize, threads: usize, nanoseconds: f64) {
    gpu.note_batch((0..rows).map(|_| note_cpu_time(task, VOCAB, nanoseconds, threads)).sum());
}

#[test]
fn a_device_is_wanted_only_once_the_cpus_real_time_would_have_repaid_opening_it() {
    let batches_until_wanted = |threads: usize, nanoseconds: f64| {
        let (gpu, recipe) = (without_adapter(None), full_support(""));
        let task = task_of(&recipe, VOCAB);
        (1..=10_000).find(|_| {
            time_batch(&gpu, &task, 14, threads, nanoseconds);
            gpu.pays_for(&task, 14, threads)
        })
    };
    // Each batch of 7 ms could have saved all but 1.78 ms, the time to send it.
    assert_eq!(batches_until_wanted(1, 5e5), Some(192));
    assert_eq!(batches_until_wanted(14, 5e5), None, "there are cores enough");
    assert_eq!(batches_until_wanted(1, 1e5), None, "sending a row takes longer than solving it");
}

#[test]
fn fourteen_rows_of_best_of_k_open_no_device() {
    let gpu = Gpu::new(Service::new(None), None);
    let mut logits = vec![rows(VOCAB).remove(0); 14];
    assert_eq!(solve(&gpu, Backend::Auto, &mut logits), vec![Ok(Backend::Cpu); 14]);
    assert!(gpu.service.device.lock().unwrap().is_none() && gpu.has_hardware.get().is_none());
}

#[test]
fn a_decoder_is_timed_only_while_its_supports_are_large() {
    let (gpu, recipes) = (without_adapter(None), [full_support("")]);
    let is_timed_after = |tokens| {
        solve_with(&gpu, None, &recipes, &mut rows(tokens));
        gpu.might_move(&task_of(&recipes[0], VOCAB))
    };
    assert_eq!([100, 5_000, 100].map(is_timed_after), [false, true, false]);
}

#[test]
fn an_open_device_keeps_the_batches_that_it_was_really_quicker_on() {
    let (gpu, recipe) = (without_adapter(None), full_support(""));
    let task = task_of(&recipe, VOCAB);
    gpu.note_batch(2 * OPENING as i64);
    assert!(!gpu.pays_for(&task, 8, 1), "the CPU has not been timed");
    time_batch(&gpu, &task, 8, 1, 1e6);
    let after_a_batch_of = |nanoseconds| {
        note_gpu_time(&recipe, 8 * VOCAB, nanoseconds);
        [2, 8, 16].map(|rows| gpu.pays_for(&task, rows, 1))
    };
    assert_eq!(after_a_batch_of(5e7), [true; 3], "the first batch also made its buffers");
    assert_eq!(after_a_batch_of(9e6), [false, false, true]);
    assert_eq!(after_a_batch_of(4e6), [false, true, true]);
}

#[test]
fn a_strangers_decoder_is_never_moved() {
    let (gpu, admission) = (without_adapter(Some(0.0)), crate::Admission::new(VOCAB));
    let might_move = |admission: crate::Admission<'_>| {
        let decoder = admission.config("{preset: best_of_k, top_k: 5000}").unwrap();
        gpu.might_move(&task_of(decoder.recipe(), VOCAB))
    };
    assert_eq!([admission, admission.trusted()].map(might_move), [false, true]);
}

#[test]
fn the_override_replaces_the_costs_but_never_moves_a_small_support() {
    let wants = |least: f64, keys: &str, rows: usize, vocab: usize| {
        let (gpu, recipe) =
            (without_adapter(Some(least)), recipe(&format!("{{preset: best_of_k, {keys}}}")));
        let task = task_of(&recipe, vocab);
        gpu.might_move(&task) && gpu.pays_for(&task, rows, 1)
    };
    assert!(wants(0.0, "support: full", 1, 4097) && !wants(0.0, "support: full", 1 << 20, 4096));
    assert!(wants(0.0, "top_k: 4097", 1, VOCAB) && !wants(0.0, "top_k: 4096", 1 << 20, VOCAB));
    assert!(wants(1e6, "support: full", 20, 5_000) && !wants(1e6, "support: full", 19, 5_000));
    assert!(!wants(f64::INFINITY, "support: full", 1 << 20, 1 << 20));
}

#[test]
fn without_an_adapter_auto_uses_the_cpu_and_gpu_gives_the_reason() {
    let gpu = without_adapter(Some(0.0));
    assert_eq!(solved_on(Backend::Cpu, &gpu, Backend::Auto, 5_000), on_the_cpu(5_000));
    assert_eq!(gpu.has_hardware.get(), Some(&false));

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
#[ignore = "needs an adapter"]
fn auto_takes_back_a_row_whose_support_turns_out_small() {
    let gpu = gpu_with(|device| device.is_hardware = true);
    let mut logits = rows(5_000);
    logits[1][4096..].fill(f32::NEG_INFINITY);
    logits[2][4097..].fill(f32::NEG_INFINITY);
    assert_eq!(
        solve(&gpu, Backend::Auto, &mut logits[..3]),
        [Backend::Gpu, Backend::Cpu, Backend::Gpu].map(Ok)
    );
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
