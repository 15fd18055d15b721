//! Plans on a device that is not the library's, against the CPU. These need an adapter: `make test-gpu` runs them.

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use composimplex::half::{bf16, f16};
use composimplex::{
    BufferRole, Decoder, Dtype, ErrorKind, Form, GpuCandidates, GpuOffsets, GpuOptions, GpuPlan,
    GpuResult, GpuRow, Logit, Logits, Role, Sampler,
};

use crate::common::*;
use crate::gpu_host::{Left, run, run_step};

fn options(rows: usize, vocab: usize, set: impl FnOnce(&mut GpuOptions)) -> GpuOptions {
    let mut options = GpuOptions::new(rows, vocab);
    set(&mut options);
    options
}

fn results_of(left: &Left) -> Vec<GpuResult> {
    left.results
        .chunks(size_of::<GpuResult>())
        .map(|bytes| GpuResult::read(bytes).unwrap())
        .collect()
}

/// One step for these samplers, on f32 rows that lie end to end.
fn step_of(plan: &GpuPlan, samplers: &[Sampler], logits: &[f32]) -> Left {
    let rows = samplers.iter().map(GpuRow::of_sampler).collect();
    run_step(plan, rows, GpuOffsets::default(), cast_slice(logits), &[])
}

#[test]
#[ignore = "needs an adapter"]
fn the_trial_passes_and_a_small_error_fails_it() {
    let trial = GpuPlan::trial().unwrap();
    let contents = |role| trial.buffers().find(|buffer| buffer.role == role).unwrap().contents;
    let Left { logits, results } = run(&trial, contents);
    GpuPlan::check_trial(&logits, &results).unwrap();

    let shifted =
        Vec::from_iter(pod_collect_to_vec::<u8, f32>(&logits).iter().map(|ln_q| ln_q + 1e-4));
    for logits in [cast_slice(&shifted), contents(BufferRole::Logits).unwrap()] {
        assert_eq!(
            GpuPlan::check_trial(logits, &results).unwrap_err().kind(),
            ErrorKind::BackendUnavailable
        );
    }
}

/// Odd sizes and offsets make half-precision rows share words with their neighbours.
fn assert_layout_is_followed<T: Logit + Pod + Into<f32>>(
    dtype: Dtype,
    narrow: fn(f32) -> T,
    lowest: T,
) {
    const VOCAB: usize = 7001;
    let (width, stride, mask_stride, offsets) = (VOCAB + 2, VOCAB + 4, 223, GpuOffsets::new(3, 5));
    let decoders = [
        "greedy",
        "{temperature: 1.5, repetition_penalty: 1.3, presence_penalty: 0.5, logit_bias: {7: 9, 28: -inf}}",
        "{preset: best_of_k, no_repeat_ngram: 2, dry: {multiplier: 2, allowed_length: 1}}",
        "{top_p: 0.97, temperature: 2, min_length: 9, end_tokens: [28, 30]}",
        "{regularizers: [kl, coverage], temperature: 2}",
    ]
    .map(decoder);
    let history = [7, 198, 28, 30, 198, 198, 6999, 7];
    let plan = GpuPlan::new(
        &decoders,
        options(decoders.len() + 1, VOCAB, |options| {
            (options.dtype, options.width, options.stride) = (dtype, Some(width), Some(stride));
            (options.masks, options.mask_stride, options.history) =
                (true, Some(mask_stride), Some(history.len()));
            (options.overwrite, options.raw_log_prob) = (true, true);
        }),
    )
    .unwrap();

    let mut logits = vec![narrow(f32::NAN); offsets.logits + plan.rows() * stride];
    let mut masks = vec![0; offsets.masks + plan.rows() * mask_stride];
    for index in 0..decoders.len() {
        let row = &mut logits[offsets.logits + index * stride..][..VOCAB];
        row.iter_mut().zip(recorded_row(index)).for_each(|(slot, logit)| *slot = narrow(logit));
        // The mask hides the first two.
        (row[1], row[6], row[9], row[10]) =
            (narrow(f32::NAN), narrow(f32::INFINITY), lowest, narrow(3e-6));
        let mask = mask_of(VOCAB, |id| id % 5 != 1);
        masks[offsets.masks + index * mask_stride..][..mask.len()].copy_from_slice(&mask);
    }
    let rows = decoders.iter().map(|decoder| GpuRow::of_decoder(decoder, 11, 4).history(&history));
    let left = run_step(&plan, rows.collect(), offsets, cast_slice(&logits), &masks);

    let mut found: Vec<T> = pod_collect_to_vec(&left.logits);
    for (index, (decoder, result)) in decoders.iter().zip(results_of(&left)).enumerate() {
        let at = offsets.logits + index * stride;
        let (given, mut expected) = (&logits[at..][..width], vec![lowest; width]);
        let row = Logits::with_destination(given, &mut expected, Form::LogProb).vocab(VOCAB);
        let request = decoder.request(row.mask(&masks[offsets.masks + index * mask_stride..]));
        let outcome = request.history(&history).token(11, 4).raw_log_prob().run().unwrap();
        assert_eq!(result.token().ok(), outcome.token, "{decoder:?}");
        assert_near(result.log_prob, outcome.log_prob.unwrap().into());
        assert_near(result.raw_log_prob, outcome.raw_log_prob.unwrap().into());

        // In half precision, the two may round to neighbouring values, but seldom do.
        let pairs = found[at..].iter().zip(&expected).map(|(&a, &b)| (a.into(), b.into()));
        let differences = Vec::from_iter(pairs.filter(|(a, b): &(f32, f32)| a != b));
        let spacing = if dtype == Dtype::F32 { 1e-4 } else { 1.0 / 128.0 };
        assert!(
            differences.iter().all(|(a, b)| (a - b).abs() <= spacing * b.abs().max(1.0)),
            "{differences:?}"
        );
        assert!(dtype == Dtype::F32 || differences.len() < VOCAB / 50, "{decoder:?}");
        found[at..][..width].copy_from_slice(given);
    }
    assert!(
        cast_slice::<T, u8>(&found[..logits.len()]) == cast_slice::<T, u8>(&logits),
        "it wrote outside its rows"
    );
}

#[test]
#[ignore = "needs an adapter"]
fn every_type_and_layout_gives_the_cpus_answer() {
    assert_layout_is_followed(Dtype::F32, |logit| logit, f32::MIN);
    assert_layout_is_followed(Dtype::F16, f16::from_f32, f16::MIN);
    assert_layout_is_followed(Dtype::Bf16, bf16::from_f32, bf16::MIN);
}

#[test]
#[ignore = "needs an adapter"]
fn a_bad_row_fails_alone_and_is_untouched() {
    let oscillating = "{K: 1024, regularizers: [kl, coverage], top_k: 9, optimizer: {steps: 200, lr: 0.5, tol: 0}}";
    let decoders = ["best_of_k", "best_of_k", oscillating, "top_p: 0.5", "best_of_k"].map(decoder);
    let mut rows = [(); 5].map(|()| recorded_row(1)[..3000].to_vec());
    rows[0][2999] = f32::NAN;
    rows[1].fill(-1e30);
    (rows[3][5], rows[3][2500], rows[3][2700]) = (f32::INFINITY, f32::INFINITY, f32::INFINITY);
    let plan = GpuPlan::new(
        &decoders,
        options(5, 3000, |options| (options.overwrite, options.raw_log_prob) = (true, true)),
    );
    let mut samplers = decoders.each_ref().map(|decoder| Sampler::new(decoder, 1));
    let left = step_of(&plan.unwrap(), &samplers, &rows.concat());
    let results = results_of(&left);

    let kinds = samplers
        .iter_mut()
        .zip(&results)
        .map(|(sampler, result)| Some(sampler.accept_gpu(result).err()?.kind()));
    let failures =
        [ErrorKind::InvalidLogits, ErrorKind::EmptySupport, ErrorKind::HandedBack].map(Some);
    assert_eq!(Vec::from_iter(kinds), [&failures[..], &[None; 2]].concat());
    assert_eq!(samplers.each_ref().map(|sampler| sampler.accepted().len()), [0, 0, 0, 1, 1]);
    assert!(left.logits.starts_with(cast_slice(&rows[..3].concat())));
    assert_eq!(results[3].support_size, 2);
    assert_near(results[3].raw_log_prob, -3f64.ln());
}

#[test]
#[ignore = "needs an adapter"]
fn the_list_is_exactly_the_cpus_top_k_whatever_the_ties() {
    let coarse = |logit: f32| bf16::from_f32(logit).to_f32().round();
    let rows = [
        Vec::from_iter((0..4).flat_map(recorded_row).take(151_936)),
        Vec::from_iter((4..8).flat_map(recorded_row).take(151_936).map(coarse)),
        Vec::from_iter((0..151_936).map(|id| if id % 2 == 0 { 0.0 } else { -0.0 })),
        Vec::from_iter(
            (0..151_936).map(|id| if id % 4999 == 7 { id as f32 * 1e-44 } else { NEVER }),
        ),
    ];
    for (k, vocab) in [(1, 151_936), (40, 151_936), (512, 151_936), (200, 3201), (512, 100)] {
        let decoder = decoder(format!("{{top_k: {k}, temperature: 1e6}}"));
        let options = options(rows.len(), vocab, |options| {
            (options.stride, options.candidates) = (Some(151_936), Some(0))
        });
        let plan = GpuPlan::new([&decoder], options).unwrap();
        let left = step_of(&plan, &[(); 4].map(|()| Sampler::new(&decoder, 0)), &rows.concat());
        let words: Vec<u32> = pod_collect_to_vec(&left.results);
        for (row, result) in rows.iter().zip(words.chunks(plan.result_size() / 4)) {
            let (row, listed) = (&row[..vocab], GpuCandidates::read(result).unwrap());
            let kept =
                (0..).zip(ln_q(decoder.config_json(), row)).filter(|(_, ln_q)| *ln_q > NEVER);
            assert_eq!(listed.ids, Vec::from_iter(kept.map(|(id, _)| id)), "{k} of {vocab}");
            assert!(
                listed
                    .ids
                    .iter()
                    .zip(listed.logits)
                    .all(|(&id, logit)| row[id as usize].to_bits() == logit.to_bits())
            );
            assert_near(
                listed.raw_log_total,
                row.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln(),
            );
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn the_cpu_finishes_a_list_with_its_own_bits() {
    let decoders = [
        "{top_k: 40, xtc: {probability: 0.5, threshold: 0.05}, repetition_penalty: 3, temperature: 2}",
        "{top_k: 100, mirostat: {}, logit_bias: {49000: 30}}",
    ]
    .map(decoder);
    let plan =
        GpuPlan::new(&decoders, options(2, RECORDED_VOCAB, |options| options.candidates = Some(0)))
            .unwrap();
    let mut samplers = decoders.each_ref().map(|decoder| Sampler::new(decoder, 5));
    let mut dense = samplers.clone();
    for step in 0..6 {
        let row = recorded_row(step % 2);
        let words: Vec<u32> =
            pod_collect_to_vec(&step_of(&plan, &samplers, &row.repeat(2)).results);
        for ((sampler, dense), result) in
            samplers.iter_mut().zip(&mut dense).zip(words.chunks(plan.result_size() / 4))
        {
            let listed = GpuCandidates::read(result).unwrap();
            let found = sampler
                .advance(Logits::new(listed.logits).candidates(listed.ids, RECORDED_VOCAB))
                .run();
            assert_eq!(found, dense.advance(Logits::new(&row)).run());
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn samplers_take_the_devices_tokens_and_write_the_cpus_text() {
    const VOCAB: usize = 2500;
    let decoders: [Decoder; 3] = [
        "{presence_penalty: 2, penalties_skip_prompt: [presence], temperature: 0.8}",
        "{preset: best_of_k, frequency_penalty: 1}",
        "{top_p: 0.9, chooser: argmax, repetition_penalty: 2}",
    ]
    .map(decoder);
    let members =
        |decoder| (0..4).map(move |index| Sampler::spread(decoder, 9, index, 64).unwrap());
    let mut samplers = Vec::from_iter(
        decoders.iter().flat_map(|decoder| members(decoder).chain([Sampler::new(decoder, 3)])),
    );
    samplers.iter_mut().for_each(|sampler| sampler.extend(&[198, 30], Role::Prompt).unwrap());
    let mut on_cpu = samplers.clone();
    let plan = GpuPlan::new(&decoders, GpuOptions::new(samplers.len(), VOCAB)).unwrap();
    for step in 0..8 {
        let row = &recorded_row(step)[..VOCAB];
        let left = step_of(&plan, &samplers, &row.repeat(samplers.len()));
        assert!(
            step > 0
                || left.results == step_of(&plan, &samplers, &row.repeat(samplers.len())).results
        );
        let results = results_of(&left);
        assert_eq!(
            samplers[0].accept_gpu(&results[1]).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
        assert!(
            samplers[0].accept(results[0].token().unwrap()).is_err(),
            "a member needs the whole result"
        );
        for ((sampler, on_cpu), result) in samplers.iter_mut().zip(&mut on_cpu).zip(&results) {
            assert_eq!(sampler.accept_gpu(result), on_cpu.next(row), "step {step}");
            assert_eq!(sampler.accept_gpu(result).unwrap_err().kind(), ErrorKind::InvalidArgument);
        }
    }
}
