//! Tests that need an adapter are ignored by default. `make test-gpu` runs them.

mod auto;
mod failures;
mod limits;
mod shaders;

use std::sync::{Arc, Mutex};

use super::Offload;
use super::device::Device;
use super::service::Service;
use crate::{Backend, Decoder, Error, Form, Logits};

const ROWS: usize = 5;

/// A service with a device of its own, which `prepare` may change.
fn service_with(prepare: impl FnOnce(&mut Device)) -> Service {
    let mut device = Device::open(false).expect("this test needs an adapter");
    prepare(&mut device);
    Service::new(Some(Ok(Arc::new(device))), Some(0.0))
}

fn rows(tokens: usize) -> Vec<Vec<f32>> {
    let logit = |row: usize, id: usize| ((id * 7919 + row * 31) % 1009) as f32 / -40.0;
    (0..ROWS).map(|row| (0..tokens).map(|id| logit(row, id)).collect()).collect()
}

fn full_support() -> Decoder {
    Decoder::new("{preset: best_of_k, support: full}").unwrap()
}

/// Solves `rows` in place, and returns where each was solved.
fn solve(
    service: &Service,
    backend: Backend,
    rows: &mut [Vec<f32>],
) -> Vec<Result<Backend, Error>> {
    let (decoder, count) = (full_support(), rows.len());
    let results = Mutex::new(vec![None; count]);
    let requests = rows.iter_mut().map(|row| decoder.request(Logits::in_place(row, Form::Prob)));
    Offload { service, backend, threads: 2, rows: count }.run(
        requests.zip(0..),
        |row: usize, result| {
            results.lock().unwrap()[row] =
                Some(result.map(|outcome| outcome.backend).map_err(Error::from));
        },
    );
    results
        .into_inner()
        .unwrap()
        .into_iter()
        .map(|result| result.expect("every row finishes"))
        .collect()
}

/// Asserts that every row is solved on `expected`, and returns the answers.
#[track_caller]
fn solved_on(
    expected: Backend,
    service: &Service,
    backend: Backend,
    tokens: usize,
) -> Vec<Vec<f32>> {
    let mut rows = rows(tokens);
    assert_eq!(solve(service, backend, &mut rows), vec![Ok(expected); ROWS]);
    rows
}

fn on_the_cpu(tokens: usize) -> Vec<Vec<f32>> {
    solved_on(Backend::Cpu, &Service::new(None, None), Backend::Cpu, tokens)
}
