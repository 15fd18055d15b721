//! Every way to hand in a row gives what the plain f32 row would.

use composimplex::half::{bf16, f16};
use composimplex::{Error, ErrorKind, Form, Logit, Logits, Outcome};
use proptest::prelude::*;

use crate::common::*;
use crate::problems::*;

fn outcome(config: impl ToString, logits: Logits<'_>) -> Result<Outcome, Error> {
    decoder(config).request(logits).token(7, 3).metrics().run()
}

fn widened<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

#[test]
fn bf16_zeros_are_uniform() {
    let mut row = [bf16::ZERO; 1024];
    outcome("{}", Logits::in_place(&mut row, Form::Prob)).unwrap();
    assert_eq!(widened(&row), [1.0 / 1024.0; 1024]);
}

#[test]
fn f16_is_computed_in_f32() {
    let row = [12.0, 11.0, 0.0].map(f16::from_f32);
    let (mut probs, mut log_probs) = (row, row);
    outcome("temperature: 1e-4", Logits::in_place(&mut probs, Form::Prob)).unwrap();
    assert_eq!(widened(&probs), [1.0, 0.0, 0.0]);
    // −120,000 is beyond f16, and must not become −inf.
    decoder("temperature: 1e-4").solve(&mut log_probs).unwrap();
    assert_eq!(widened(&log_probs), [0.0, -10000.0, -65504.0]);
}

#[test]
fn padding_gets_no_mass() {
    for config in ["{}", "top_k: 7"] {
        let mut row = [0.0f32, 0.0, 0.0, 0.0, 0.0, 9.0, 9.0, 9.0];
        outcome(config, Logits::in_place(&mut row, Form::Prob).vocab(5).mask(&[u32::MAX])).unwrap();
        assert_close(&widened(&row), &[0.2, 0.2, 0.2, 0.2, 0.2, 0.0, 0.0, 0.0]);
    }
}

#[test]
fn the_mask_comes_before_the_support_rule() {
    let mut row = logs(&[0.5, 0.3, 0.2]);
    outcome("top_k: 2", Logits::in_place(&mut row, Form::Prob).mask(&[0b110])).unwrap();
    assert_close(&widened(&row), &[0.0, 0.6, 0.4]);
}

#[test]
fn the_mask_hides_a_nan_a_forced_token_and_a_bias() {
    let mut row = [f32::NAN, f32::INFINITY, 0.0, 1.0];
    outcome("logit_bias: {2: 50}", Logits::in_place(&mut row, Form::LogProb).mask(&[0b1000]))
        .unwrap();
    assert_eq!(row, [NEVER, NEVER, NEVER, 0.0]);
}

#[test]
fn malformed_input_is_refused() {
    let row = [1.0f32, 2.0, NEVER];
    let cases = [
        (Logits::new(&row).vocab(4), ErrorKind::InvalidArgument),
        (Logits::new(&row).mask(&[]), ErrorKind::InvalidArgument),
        (Logits::new(&row).mask(&[0xffff_fff8]), ErrorKind::EmptySupport),
        (Logits::new(&row).candidates(&[1, 2], 9), ErrorKind::InvalidArgument),
        (Logits::new(&row).candidates(&[1, 2, 3], (1 << 24) + 1), ErrorKind::InvalidArgument),
        (Logits::new(&row).candidates(&[5, 2, 5], 9), ErrorKind::InvalidLogits),
        (Logits::new(&[NEVER, 1.0]).candidates(&[5, 5], 9), ErrorKind::InvalidLogits),
        (Logits::new(&row).candidates(&[1, 2, u32::MAX], 9), ErrorKind::InvalidLogits),
        (Logits::new(&row).candidates(&[9, 10, 0], 9), ErrorKind::EmptySupport),
        (Logits::new(&row[..0]).candidates(&[], 9), ErrorKind::EmptySupport),
    ];
    for (index, (logits, kind)) in cases.into_iter().enumerate() {
        assert_eq!(outcome("{}", logits).unwrap_err().kind(), kind, "case {index}");
    }
    let nan = outcome("{}", Logits::new(&[0.0, f32::NAN]).candidates(&[1, 7], 9)).unwrap_err();
    assert_eq!(nan.to_string(), "the logit of token 7 is NaN");
}

#[test]
fn an_id_from_the_vocabulary_on_is_padding_however_large() {
    let mut row = [0.0f32, 0.0, 9.0];
    outcome("{}", Logits::in_place(&mut row, Form::Prob).candidates(&[1, 3, i32::MAX as u32], 6))
        .unwrap();
    assert_close(&widened(&row), &[0.5, 0.5, 0.0]);
}

#[test]
fn the_lowest_f16_is_masked_wherever_a_row_is_read() {
    let real = Vec::from_iter(recorded_row(0).into_iter().map(f16::from_f32));
    let with = |value| {
        Vec::from_iter(
            (0..real.len()).map(|id| if id % 16 == 7 || id == 300 { value } else { real[id] }),
        )
    };
    let (lowest, masked, ids) =
        (with(f16::MIN), with(f16::NEG_INFINITY), Vec::from_iter(0..real.len() as u32));
    for config in
        ["top_n_sigma: 1", "temperature: 1e5", "top_k: 47000", "logit_bias: {300: 1e5, 301: -1e5}"]
    {
        let expected = outcome(config, Logits::new(&masked));
        assert_eq!(outcome(config, Logits::new(&lowest)), expected);
        assert_eq!(outcome(config, Logits::new(&lowest).candidates(&ids, real.len())), expected);
    }
    assert_eq!(
        outcome("{}", Logits::new(&[f16::MIN; 300])).unwrap_err().kind(),
        ErrorKind::EmptySupport
    );
    assert_eq!(outcome("{}", Logits::new(&[-65504f32])).unwrap().token, Some(0));
}

#[test]
fn a_destination_is_untouched_by_a_failure() {
    let mut out = [7.0f32; 2];
    assert!(
        outcome("{}", Logits::with_destination(&[0.0, f32::NAN], &mut out, Form::Prob)).is_err()
    );
    assert!(outcome("{}", Logits::with_destination(&[0.0], &mut out, Form::Prob)).is_err());
    assert_eq!(out, [7.0; 2]);
}

fn assert_same_as_f32<T: Logit + Into<f32>>(
    config: &serde_json::Value,
    row: &[f32],
    narrow: fn(f32) -> T,
    lowest: T,
) {
    let mut narrowed: Vec<T> = row.iter().map(|&logit| narrow(logit)).collect();
    let mut wide: Vec<f32> = narrowed.iter().map(|&logit| logit.into()).collect();
    let found = outcome(config, Logits::in_place(&mut narrowed, Form::LogProb));
    assert_eq!(found, outcome(config, Logits::in_place(&mut wide, Form::LogProb)));
    for (found, expected) in narrowed.into_iter().zip(wide) {
        let expected = if expected > NEVER { expected.max(lowest.into()) } else { NEVER };
        assert_eq!(found.into(), narrow(expected).into());
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn half_precision_rows(row in rows(700), config in configs()) {
        assert_same_as_f32(&config, &row, f16::from_f32, f16::MIN);
        assert_same_as_f32(&config, &row, bf16::from_f32, bf16::MIN);
    }

    #[test]
    fn a_destination_gets_what_would_be_written_in_place(mut row in rows(700), mut config in configs()) {
        config["logit_bias"]["0"] = 1.into();
        let (vocab, mut out) = (row.len().div_ceil(2), vec![f32::NAN; row.len()]);
        let found = outcome(&config, Logits::with_destination(&row, &mut out, Form::LogProb).vocab(vocab));
        prop_assert_eq!(found, outcome(&config, Logits::in_place(&mut row, Form::LogProb).vocab(vocab)));
        prop_assert_eq!(bits(&out), bits(&row));
    }

    #[test]
    fn a_short_list_with_high_ids_is_the_same_as_the_dense_row(
        mut listed in rows(40),
        mut config in configs(),
        stride in prop::sample::select(vec![1, 7, 16, 301]),
        (wants_raw, is_forced) in any::<(bool, bool)>(),
    ) {
        const VOCAB: usize = 13_000;
        let mut ids = Vec::from_iter((0..listed.len()).map(|index| (VOCAB - 1 - index * stride) as u32));
        listed[0] = if is_forced && stride == 7 { f32::INFINITY } else { listed[0] };
        let mut dense = vec![NEVER; VOCAB];
        ids.iter().zip(&listed).for_each(|(&id, &logit)| dense[id as usize] = logit);
        ids.push(VOCAB as u32 + 5);
        listed.push(99.0);
        config["logit_bias"] = serde_json::json!({"3": 9, (VOCAB - 1 - stride).to_string(): 1});
        let (decoder, mask) = (decoder(&config), mask_of(VOCAB, |id| id != VOCAB - 1 - 2 * stride));
        let run = |logits: Logits<'_>| {
            let request = decoder.request(logits.mask(&mask)).token(7, 3).metrics();
            if wants_raw { request.raw_log_prob() } else { request }.run()
        };
        let found = run(Logits::in_place(&mut listed, Form::LogProb).candidates(&ids, VOCAB));
        prop_assert_eq!(found, run(Logits::in_place(&mut dense, Form::LogProb)));
        let gathered = Vec::from_iter(ids.iter().map(|&id| dense.get(id as usize).copied().unwrap_or(NEVER)));
        prop_assert_eq!(bits(&listed), bits(&gathered));
    }

    #[test]
    fn a_grammar_mask_is_the_same_as_masked_logits(mut row in rows(700), config in configs()) {
        let mask = mask_of(row.len(), |id| row[id] > NEVER);
        let mut poisoned: Vec<f32> = row.iter().map(|&logit| if logit > NEVER { logit } else { f32::NAN }).collect();
        let found = outcome(&config, Logits::in_place(&mut poisoned, Form::Prob).mask(&mask));
        prop_assert_eq!(found, outcome(&config, Logits::in_place(&mut row, Form::Prob)));
        prop_assert_eq!(bits(&poisoned), bits(&row));
    }

    #[test]
    fn a_bias_is_the_same_as_shifted_logits(mut row in rows(700), config in configs(), every in 1..300usize) {
        let (mut biased, mut untouched) = (config.clone(), row.clone());
        for id in (0..row.len()).rev().step_by(every) {
            biased["logit_bias"][id.to_string()] = (id % 7).into();
            row[id] += (id % 7) as f32;
        }
        let found = outcome(&biased, Logits::in_place(&mut untouched, Form::LogProb));
        prop_assert_eq!(found, outcome(&config, Logits::in_place(&mut row, Form::LogProb)));
        prop_assert_eq!(bits(&untouched), bits(&row));
    }

    #[test]
    fn candidates_in_any_order_are_the_same_as_the_dense_row(
        (mut row, order) in rows(700).prop_flat_map(|row| {
            let order = Just((0..row.len() as u32).collect::<Vec<_>>()).prop_shuffle();
            (Just(row), order)
        }),
        mut config in configs(),
    ) {
        config["logit_bias"][(row.len() - 1).to_string()] = 1.into();
        let ids: Vec<u32> = order.into_iter().filter(|&id| row[id as usize] > NEVER).collect();
        let gather = |row: &[f32]| ids.iter().map(|&id| row[id as usize]).collect::<Vec<_>>();
        let mut listed = gather(&row);
        let found = outcome(&config, Logits::in_place(&mut listed, Form::LogProb).candidates(&ids, row.len()));
        prop_assert_eq!(found, outcome(&config, Logits::in_place(&mut row, Form::LogProb)));
        prop_assert_eq!(bits(&listed), bits(&gather(&row)));
    }
}
