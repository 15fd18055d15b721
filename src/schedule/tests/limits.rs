//! How a batch is cut into submissions.

use super::support::*;
use crate::gpu::{Device, Job};
use crate::options::Backend;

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
