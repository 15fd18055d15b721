//! What a call allocates, seen through a counting allocator.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use composimplex::{
    Alternative, Batch, BeamOptions, BeamSearch, Decoder, ErrorKind, Form, GpuOffsets, GpuOptions,
    GpuPlan, GpuRow, Iterate, Logits, RankBy, Regularizer, Sampler, TokenProb,
};

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
    static LARGEST_ALLOWED: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged, or is refused with NULL.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOWED.get() {
            return std::ptr::null_mut();
        }
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn bytes_allocated_by(work: impl FnOnce()) -> usize {
    let before = ALLOCATED.get();
    work();
    ALLOCATED.get() - before
}

struct Nothing;

impl Regularizer for Nothing {
    fn gradient(
        &self,
        _: &Iterate<'_>,
        _: &mut [f32],
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        Ok(())
    }
}

/// Between them, the configs that need the most of each part of the scratch.
fn hungry_decoders() -> Vec<Decoder> {
    let utilities = "{type: coverage, K: 2, top_m: 999999}, {type: diversity, K: 3}";
    let configs = [
        "{presence_penalty: 1, logit_bias: {0: 1}}".to_owned(),
        "{allowed_token_ids: [0, 9], skip_unknown_tokens: true}".to_owned(),
        "{top_k: 999999, top_p: 0.99999, typical_p: 0.99999, regularizers: [sparsemax], lambda: 1e9}".to_owned(),
        format!("regularizers: [js, {utilities}]"),
        format!("{{optimizer: {{steps: 2}}, regularizers: [custom, {utilities}]}}"),
    ];
    configs
        .iter()
        .map(|config| Decoder::with_regularizers(config, &[("custom", Arc::new(Nothing))]).unwrap())
        .collect()
}

/// Asks for every output, as a list of candidates, and returns the bytes allocated.
fn ask_for_everything(decoder: &Decoder, row: &[f32]) -> usize {
    let (vocab, mut row) = (row.len(), row.to_vec());
    let (ids, mask) = (Vec::from_iter(0..vocab as u32), vec![u32::MAX; vocab.div_ceil(32)]);
    let (mut sparse, mut best) =
        (vec![TokenProb::default(); vocab], vec![Alternative::default(); vocab]);
    bytes_allocated_by(|| {
        let logits = Logits::in_place(&mut row, Form::Prob).candidates(&ids, vocab).mask(&mask);
        let request =
            decoder.request(logits).history(&[0, 0]).token(1, 1).raw_log_prob().metrics().gap();
        request.sparse(&mut sparse).alternatives(&mut best, RankBy::RawModel).run().unwrap();
    })
}

fn scratch_is_at_most_64_bytes_a_token_and_a_warm_call_allocates_nothing() {
    const VOCAB: usize = 100_000;
    let decoders = hungry_decoders();
    let peaked = Vec::from_iter((0..VOCAB).map(|id| -(id as f32)));
    let cold = ask_for_everything(&decoders[0], &peaked);
    assert!((1..=64 * VOCAB).contains(&cold), "{cold} bytes");
    for decoder in &decoders {
        for logit in [|id| id as f32 * 1e-6, |_| f32::INFINITY] {
            assert_eq!(ask_for_everything(decoder, &Vec::from_iter((0..VOCAB).map(logit))), 0);
        }
    }

    let (bad, batch) = ([f32::NAN], Batch::new().threads(1));
    let requests = (0..64)
        .map(|row| (decoders[0].request(Logits::new(if row == 9 { &bad } else { &peaked })), ()));
    assert_eq!(bytes_allocated_by(|| assert!(batch.run_with(requests, |(), _| ()).is_err())), 0);
}

fn scratch_is_enough_for_small_vocabularies() {
    let decoders = hungry_decoders();
    for vocab in [1, 2, 255, 256, 257, 1025, 4097, 20_000] {
        for decoder in &decoders {
            assert!(
                ask_for_everything(decoder, &vec![f32::INFINITY; vocab]) <= 64 * vocab + (49 << 10)
            );
        }
    }
}

fn running_out_of_memory_is_an_error_that_leaves_the_row_alone() {
    let (decoder, mut row) = (Decoder::new("best_of_k").unwrap(), vec![1.0f32; 50_000]);
    LARGEST_ALLOWED.set(1 << 20);
    let result = decoder.solve(&mut row);
    LARGEST_ALLOWED.set(usize::MAX);
    assert_eq!(result.unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert!(row.iter().all(|&logit| logit == 1.0));
    assert_eq!(decoder.solve(&mut row), Ok(()));
}

/// Calls share their scratch, whatever their thread. So this is one test, in rising order of size, and
/// no part finds a larger part's scratch.
#[test]
fn what_calls_allocate() {
    scratch_is_enough_for_small_vocabularies();
    writing_a_warm_gpu_step_allocates_nothing();
    a_warm_search_under_a_custom_term_allocates_nothing();
    scratch_is_enough_for_xtc_and_adaptive_p();
    scratch_is_enough_for_a_second_row_and_steady_draws();
    running_out_of_memory_is_an_error_that_leaves_the_row_alone();
    scratch_is_at_most_64_bytes_a_token_and_a_warm_call_allocates_nothing();
    a_new_thread_finds_scratch_waiting();
    beams_share_their_prompt_and_take_memory_by_their_number();
}

fn a_warm_search_under_a_custom_term_allocates_nothing() {
    struct Kink;
    impl Regularizer for Kink {
        fn gradient(
            &self,
            at: &Iterate<'_>,
            out: &mut [f32],
        ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
            out.iter_mut().zip(at.q).for_each(|(out, q)| *out = (q - 0.3).signum());
            Ok(())
        }

        fn is_sum_over_tokens(&self) -> bool {
            true
        }
    }
    let config =
        "regularizers: [custom, {type: coverage, K: 2, top_m: 999999}, {type: diversity, K: 3}]";
    for term in [Arc::new(Nothing) as Arc<dyn Regularizer>, Arc::new(Kink)] {
        let decoder = Decoder::with_regularizers(config, &[("custom", term)]).unwrap();
        for vocab in [2, 257, 3000] {
            let row = Vec::from_iter((0..vocab).map(|id| id as f32 * -0.1));
            assert!(ask_for_everything(&decoder, &row) <= 160 * vocab + (49 << 10));
            assert_eq!(ask_for_everything(&decoder, &row), 0);
        }
    }
}

fn scratch_is_enough_for_xtc_and_adaptive_p() {
    let terms = "optimizer: {steps: 1}, regularizers: [custom, {type: coverage, K: 2, top_m: 999999}, diversity]";
    for reshaping in [
        "support: [{type: top_k, value: 99999}, {type: xtc, threshold: 0.3}, {type: typical, value: 0.99999}]",
        "adaptive_p: 0.5",
    ] {
        let config = format!("{{{reshaping}, {terms}}}");
        let sampler = Sampler::new(
            &Decoder::with_regularizers(&config, &[("custom", Arc::new(Nothing))]).unwrap(),
            0,
        );
        for vocab in [2, 257, 6000] {
            let (ids, mut best) =
                (Vec::from_iter(0..vocab as u32), vec![Alternative::default(); vocab]);
            let mut row = Vec::from_iter((0..vocab).map(|id| if id < 2 { 10.0 } else { 0.0 }));
            let request =
                sampler.request(Logits::in_place(&mut row, Form::Prob).candidates(&ids, vocab));
            request.metrics().gap().alternatives(&mut best, RankBy::RawModel).run().unwrap();
            assert!((row.iter().sum::<f32>() - 1.0).abs() < 1e-3);
        }
    }
}

fn scratch_is_enough_for_a_second_row_and_steady_draws() {
    let second_row = "guidance: 1, base_distribution: second_row";
    for keys in [
        "temperature: 1e9".to_owned(),
        format!("{second_row}, regularizers: [js, {{type: coverage, top_m: 999999}}, diversity]"),
        format!("{second_row}, xtc: {{threshold: 0.3}}, regularizers: [sparsemax], lambda: 1e9"),
    ] {
        let decoder = Decoder::new(&format!("{{chooser: gumbel, {keys}}}")).unwrap();
        for vocab in [2, 257, 6000] {
            let ids = Vec::from_iter(0..vocab as u32);
            let row = Vec::from_iter((0..vocab).map(|id| if id < 2 { 10.0 } else { 0.0 }));
            let solve = || {
                let logits =
                    Logits::new(&row).candidates(&ids, vocab).second_candidates(&ids, &row);
                decoder.request(logits).token(1, 1).raw_log_prob().metrics().gap().run().unwrap();
            };
            solve();
            assert_eq!(bytes_allocated_by(solve), 0);
        }
    }
}

fn a_new_thread_finds_scratch_waiting() {
    let (decoder, row) = (Decoder::new("best_of_k").unwrap(), vec![1.0f32; 100_000]);
    let first_call = move || bytes_allocated_by(|| assert!(decoder.sample(&row, 0, 0).is_ok()));
    assert_eq!(std::thread::spawn(first_call).join().unwrap(), 0);
}

fn beams_share_their_prompt_and_take_memory_by_their_number() {
    let row = Vec::from_iter((0..2000).map(|id| -0.001 * id as f32));
    let second_step = |width| {
        let mut options = BeamOptions::new(width, 9);
        options.prompt = Vec::from_iter((0..100_000).map(|place| place % 50));
        options.decoder =
            Decoder::new("{presence_penalty: 1, penalty_window: -1, threads: 1}").ok();
        let mut search = BeamSearch::new(options).unwrap();
        search.step([Logits::new(&row)]).unwrap();
        bytes_allocated_by(|| assert!(search.step((0..width).map(|_| Logits::new(&row))).is_ok()))
    };
    assert!(second_step(512) <= 512 * 1000, "{} bytes", second_step(512));
}

fn writing_a_warm_gpu_step_allocates_nothing() {
    let decoders = ["best_of_k", "{top_p: 0.9, repetition_penalty: 1.2, logit_bias: {3: 1}}"];
    let decoders = decoders.map(|config| Decoder::new(config).unwrap());
    let plan = GpuPlan::new(&decoders, GpuOptions::new(2, 1000)).unwrap();
    let mut parameters = vec![0; plan.buffers().next().unwrap().size];
    let mut write = || {
        let rows = decoders
            .each_ref()
            .map(|decoder| GpuRow::of_decoder(decoder, 1, 2).history(&[5, 6, 5]));
        plan.write_step(rows, GpuOffsets::default(), &mut parameters).unwrap();
    };
    write();
    assert_eq!(bytes_allocated_by(write), 0);
}
