//! Batches: a row's results depend on nothing but the row.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use composimplex::ndarray::{Array2, s};
use composimplex::{Backend, Batch, Decoder, ErrorKind, Logits};

use crate::common::*;

/// Enough work a row that a batch of 16 is spread over threads.
const HEAVY: &str = "{preset: best_of_k, support: full}";

fn recorded_batch(rows: usize) -> Array2<f32> {
    Array2::from_shape_vec(
        (rows, RECORDED_VOCAB),
        (0..rows).flat_map(|row| recorded_row(row % 8)).collect(),
    )
    .unwrap()
}

#[test]
fn bad_rows_are_left_alone_and_the_first_is_reported() {
    let mut logits = recorded_batch(16);
    logits.row_mut(5).fill(NEVER);
    logits[[11, 40]] = f32::NAN;
    let (decoder, before) = (decoder(HEAVY), logits.clone());
    let (seeds, mut tokens) = (Vec::from_iter(100..116), vec![Some(0); 16]);

    let sampled = decoder.sample_batch(logits.view(), &seeds, 9, &mut tokens).unwrap_err();
    assert_eq!(sampled.to_string(), "row 5: every token is masked");
    assert_eq!(decoder.solve_batch(logits.view_mut()).unwrap_err().row(), Some(5));
    for index in 0..16 {
        let mut alone = before.row(index).to_vec();
        assert_eq!(tokens[index], decoder.sample(&alone, seeds[index], 9).ok());
        assert_eq!(decoder.solve(&mut alone).is_err(), index == 5 || index == 11);
        assert_eq!(bits(&logits.row(index).to_vec()), bits(&alone));
    }
}

#[test]
fn views_may_skip_between_rows_but_not_within_them() {
    let (decoder, mut logits) = (decoder("{}"), Array2::<f32>::zeros((3, 4)));
    decoder.solve_batch(logits.slice_mut(s![..;2, ..2])).unwrap();
    assert_eq!(logits.iter().filter(|&&u| u == 0.5f32.ln()).count(), 4);
    let strided = decoder.solve_batch(logits.slice_mut(s![.., ..;2]));
    assert_eq!(strided.unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(decoder.solve_batch(logits.slice_mut(s![..0, ..])), Ok(()));
    let few_seeds = decoder.sample_batch(logits.view(), &[1], 0, &mut [None; 3]);
    assert_eq!(few_seeds.unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
fn each_row_has_its_own_decoder() {
    let (decoders, row) = ([HEAVY, "greedy", "top_p: 0.9"].map(decoder), recorded_row(0));
    let request = |index: u32| {
        decoders[index as usize % 3].request(Logits::new(&row)).token(index.into(), 1).metrics()
    };
    let alone: Vec<_> = (0..24).map(|index| request(index).run()).collect();
    assert_eq!(Batch::new().run((0..24).map(request)), alone);
}

/// The names of the threads that solved the rows.
fn threads_used(batch: Batch, decoder: &Decoder, rows: usize) -> HashSet<String> {
    let (row, names) = (recorded_row(0), Mutex::new(HashSet::new()));
    let requests = (0..rows).map(|_| (decoder.request(Logits::new(&row)), ()));
    let note =
        |(), _| names.lock().unwrap().extend(std::thread::current().name().map(str::to_owned));
    batch.run_with(requests, note).unwrap();
    names.into_inner().unwrap()
}

#[test]
fn the_pool_is_used_only_when_it_is_allowed_and_pays() {
    let caller = HashSet::from([std::thread::current().name().unwrap().to_owned()]);
    let (free, single) =
        (decoder(HEAVY), decoder("{preset: best_of_k, support: full, threads: 1}"));
    assert_eq!(threads_used(Batch::new(), &decoder("best_of_k"), 4), caller);
    assert_eq!(threads_used(Batch::new(), &single, 16), caller);
    assert_eq!(threads_used(Batch::new().threads(1), &free, 16), caller);

    // A batch that finds another thread starting the pool runs alone, so allow a few tries.
    let pooled = |names: HashSet<String>| {
        names.len() <= 2 && names.iter().all(|name| name.starts_with("csx-"))
    };
    let cores = std::thread::available_parallelism().unwrap().get();
    assert_eq!(
        (0..5).any(|_| pooled(threads_used(Batch::new().threads(2), &single, 16))),
        cores > 1
    );
}

#[test]
fn threads_follow_the_work_wherever_it_stands_in_the_batch() {
    let (row, history) = (recorded_row(0), Vec::from_iter(0..40_000));
    let is_pooled = |decoders: &[&Decoder], metrics: bool| {
        let pooled = AtomicBool::new(false);
        let requests = decoders.iter().map(|decoder| {
            let request = decoder.request(Logits::new(&row)).history(&history);
            (if metrics { request.metrics() } else { request }, ())
        });
        let note = |(), _| {
            let thread = std::thread::current();
            pooled.fetch_or(thread.name().is_some_and(|name| name.starts_with("csx-")), Relaxed);
        };
        Batch::new().threads(2).run_with(requests, note).unwrap();
        pooled.into_inner()
    };
    let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
    let greedy = decoder("greedy");
    assert!(!is_pooled(&[&greedy; 32], false));
    for (config, metrics) in [
        (HEAVY, false),
        ("{top_p: 0.99, temperature: 2, regularizers: [js, coverage]}", false),
        ("{presence_penalty: 1, penalty_window: -1}", false),
        ("{}", true),
    ] {
        // A batch that finds another thread starting the pool runs alone, so allow a few tries.
        let after_greedy =
            |costly: Decoder| is_pooled(&[&[&greedy], &[&costly; 31][..]].concat(), metrics);
        assert_eq!((0..5).any(|_| after_greedy(decoder(config))), has_cores, "{config}");
    }
}

#[test]
fn the_call_can_set_the_backend() {
    let decoder = decoder("{}");
    let run = |backend| {
        Batch::new().backend(backend).run([decoder.request(Logits::new(&[1.0]))]).remove(0)
    };
    assert_eq!(run(Backend::Cpu).unwrap().backend, Backend::Cpu);
    assert_eq!(run(Backend::Gpu).map(drop).map_err(|error| error.kind()), gpu_or_unavailable());
}

#[test]
fn a_gpu_decoder_is_made_only_if_there_is_an_adapter() {
    let made = composimplex::Decoder::new("backend: gpu");
    assert_eq!(made.map(drop).map_err(|error| error.kind()), gpu_or_unavailable());
}

fn gpu_or_unavailable() -> Result<(), ErrorKind> {
    composimplex::gpu_adapter().map(drop).map_err(|_| ErrorKind::BackendUnavailable)
}

#[test]
fn many_threads_can_share_a_decoder() {
    let (decoder, logits) = (decoder(HEAVY), recorded_batch(8));
    let solve = || {
        let mut copy = logits.clone();
        decoder.solve_batch(copy.view_mut()).unwrap();
        copy
    };
    let expected = solve();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| assert_eq!(solve(), expected))))
    });
}
