//! How a batch is cut into waves and submissions.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::support::*;
use crate::gpu::{Device, Job, Service};
use crate::options::Backend;
use crate::pipeline::{Choice, Task};
use crate::row::Logits;
use crate::schedule::auto::Gpu;
use crate::schedule::costs::TOKENS_PER_WAVE;
use crate::schedule::scheduler::Scheduler;

#[test]
#[ignore = "needs an adapter"]
fn an_ordinary_batch_is_one_submission_on_reused_buffers() {
    let device = Device::open(false).unwrap();
    let submissions =
        |steps| device.solve(&mut [1, 200, 5_000].map(|tokens| Job::probe(tokens, steps)), 1);
    let buffer =
        || Vec::from_iter(device.idle_buffers.lock().unwrap().iter().map(|set| set.scores.clone()));
    assert_eq!(submissions(50), Ok(1));
    let first = buffer();
    assert_eq!(submissions(600), Ok(3));
    assert_eq!(buffer(), first);
}

#[test]
#[ignore = "needs an adapter"]
fn a_batch_past_the_limits_is_split_and_gives_the_same_bits() {
    for tokens in [200, 5_000] {
        let whole = solved_on(Backend::Gpu, &gpu_with(|_| ()), Backend::Gpu, tokens);
        let few_tokens = gpu_with(|device| device.max_tokens = 2 * tokens + 1);
        let few_rows = gpu_with(|device| device.max_rows = 3);
        for (gpu, runs) in [(few_tokens, 3), (few_rows, 2)] {
            assert_eq!(solved_on(Backend::Gpu, &gpu, Backend::Gpu, tokens), whole);
            assert_eq!(
                gpu.service
                    .device()
                    .unwrap()
                    .solve(&mut [(); ROWS].map(|()| Job::probe(tokens, 1)), 1),
                Ok(runs)
            );
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_row_that_no_buffer_holds_is_solved_on_the_cpu() {
    let gpu = gpu_with(|device| device.max_tokens = 199);
    assert_eq!(solved_on(Backend::Cpu, &gpu, Backend::Gpu, 200), on_the_cpu(200));
}

#[test]
#[ignore = "needs an adapter"]
fn a_wave_is_solved_while_the_next_is_prepared_and_auto_judges_the_whole_batch() {
    let (row, recipe) =
        (rows(TOKENS_PER_WAVE / 2).remove(0), full_support("optimizer: {steps: 1}"));
    let device = Arc::new(Device { is_hardware: true, ..Device::open(false).unwrap() });
    let whole_batch = 5.0 * row.len() as f64;
    let gpu = Gpu::new(Service::new(Some(Ok(device.clone()))), Some(whole_batch));

    let (taken, delivered) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let tasks = (0..5u32).map(|index| {
        taken.fetch_add(1, Relaxed);
        let mut task = Task::new(&recipe, Logits::new(&row));
        task.wanted.token = Some(Choice::Draw { seed: (index % 2).into(), step: 0 });
        (task, ())
    });
    Scheduler { gpu: &gpu, backend: Some(Backend::Auto), threads: Some(1) }.run(
        tasks,
        |(), result| {
            let outcome = result.unwrap();
            assert_eq!(outcome.backend, Backend::Gpu);
            delivered.lock().unwrap().push((taken.load(Relaxed), outcome.token));
        },
    );

    let (taken, tokens): (Vec<_>, Vec<_>) = delivered.into_inner().unwrap().into_iter().unzip();
    assert_eq!(taken, [4, 4, 5, 5, 5]);
    assert!(tokens[0] != tokens[1] && tokens[..3] == tokens[2..], "{tokens:?}");
    assert_eq!(device.idle_buffers.lock().unwrap().len(), 2);
}
