//! Batches to solve, and devices to solve them on.

use std::sync::{Arc, Mutex};

use crate::config::Config;
use crate::error::Error;
use crate::gpu::{Device, Service};
use crate::options::{Backend, Form};
use crate::pipeline::{Recipe, Task};
use crate::row::Logits;
use crate::schedule::auto::Gpu;
use crate::schedule::scheduler::Scheduler;

pub const ROWS: usize = 5;

/// A device of its own, which `prepare` may change, and which `auto` uses for any load.
pub fn gpu_with(prepare: impl FnOnce(&mut Device)) -> Gpu {
    let mut device = Device::open(false).expect("this test needs an adapter");
    prepare(&mut device);
    Gpu::new(Service::new(Some(Ok(Arc::new(device)))), Some(0.0))
}

pub fn without_adapter(min_work: Option<f64>) -> Gpu {
    Gpu::new(Service::new(Some(Err("no adapter here".into()))), min_work)
}

pub fn rows(tokens: usize) -> Vec<Vec<f32>> {
    let logit = |row: usize, id: usize| ((id * 7919 + row * 31) % 1009) as f32 / -40.0;
    (0..ROWS).map(|row| (0..tokens).map(|id| logit(row, id)).collect()).collect()
}

pub fn recipe(config: &str) -> Recipe {
    Recipe::new(Config::parse(config).unwrap(), &[]).unwrap()
}

/// Best-of-K on the full vocabulary, with more keys.
pub fn full_support(keys: &str) -> Recipe {
    recipe(&format!("{{preset: best_of_k, support: full, {keys}}}"))
}

/// Solves `rows` in place, taking turns with the recipes, and returns where each was solved.
pub fn solve_with(
    gpu: &Gpu,
    backend: Option<Backend>,
    recipes: &[Recipe],
    rows: &mut [Vec<f32>],
) -> Vec<Result<Backend, Error>> {
    let results = Mutex::new(vec![None; rows.len()]);
    let tasks = rows.iter_mut().enumerate().map(|(index, row)| {
        (Task::new(&recipes[index % recipes.len()], Logits::in_place(row, Form::Prob)), index)
    });
    Scheduler { gpu, backend, threads: Some(2) }.run(tasks, |row, result| {
        results.lock().unwrap()[row] =
            Some(result.map(|outcome| outcome.backend).map_err(Error::from));
    });
    results
        .into_inner()
        .unwrap()
        .into_iter()
        .map(|result| result.expect("every row finishes"))
        .collect()
}

pub fn solve(gpu: &Gpu, backend: Backend, rows: &mut [Vec<f32>]) -> Vec<Result<Backend, Error>> {
    solve_with(gpu, Some(backend), &[full_support("")], rows)
}

/// Asserts that every row is solved on `expected`, and returns the answers.
#[track_caller]
pub fn solved_on(expected: Backend, gpu: &Gpu, backend: Backend, tokens: usize) -> Vec<Vec<f32>> {
    let mut rows = rows(tokens);
    assert_eq!(solve(gpu, backend, &mut rows), vec![Ok(expected); ROWS]);
    rows
}

pub fn on_the_cpu(tokens: usize) -> Vec<Vec<f32>> {
    solved_on(Backend::Cpu, &without_adapter(None), Backend::Cpu, tokens)
}
