//! How a batch is cut into waves.

use super::support::*;
use crate::options::Backend;

#[test]
#[ignore = "needs an adapter"]
fn a_batch_runs_on_reused_buffers() {
    let gpu = gpu_with(|_| ());
    let buffers_after = |tokens| {
        solved_on(Backend::Gpu, &gpu, Backend::Gpu, tokens);
        let device = gpu.service.device().unwrap();
        Vec::from_iter(device.idle_buffers.lock().unwrap().iter().map(|set| set.bound.clone()))
    };
    assert_eq!(buffers_after(20_000), buffers_after(200));
}

#[test]
#[ignore = "needs an adapter"]
fn a_batch_past_the_limits_is_split_and_a_row_that_no_buffer_holds_is_solved_on_the_cpu() {
    // That holds the scratch for two rows of 40,000.
    let cramped = gpu_with(|device| device.largest_buffer = 1 << 20);
    let whole = solved_on(Backend::Gpu, &gpu_with(|_| ()), Backend::Gpu, 40_000);
    assert_eq!(solved_on(Backend::Gpu, &cramped, Backend::Gpu, 40_000), whole);
    assert_eq!(solved_on(Backend::Cpu, &cramped, Backend::Gpu, 200_000), on_the_cpu(200_000));
}
