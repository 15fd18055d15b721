//! Small cases whose answers can be worked out on paper.

use composimplex::{Decoder, ErrorKind};

use crate::common::*;

const FORCED: f32 = f32::INFINITY;

#[test]
fn closed_forms() {
    let row = logs(&[4.0, 2.0, 1.0]);
    let normalised = |weights: [f64; 3]| weights.map(|weight| weight / weights.iter().sum::<f64>());
    assert_close(&q("{}", &row), &normalised([4.0, 2.0, 1.0]));
    assert_close(&q("{temperature: 0.25, lambda: 2}", &row), &normalised([16.0, 4.0, 1.0]));
    assert_close(&q("{regularizers: [kl], lambda: 0.5}", &row), &normalised([64.0, 8.0, 1.0]));
    assert_close(&q("{solver: softmax, lambda: 0}", &row), &normalised([4.0, 2.0, 1.0]));
    assert_close(&q("regularizers: [sparsemax]", &[0.2, 0.8, -0.5]), &[0.2, 0.8, 0.0]);
}

#[test]
fn every_way_to_be_greedy_takes_the_first_best_token_of_the_support() {
    for config in ["greedy", "lambda: 0", "regularizers: []", "{preset: best_of_k, temperature: 0}"]
    {
        assert_eq!(ln_q(config, &[1.0, 3.0, 3.0]), [NEVER, 0.0, NEVER]);
    }
    let without_the_best = "{temperature: 0, support: {type: typical, value: 0.2}}";
    assert_eq!(ln_q(without_the_best, &logs(&[0.45, 0.3, 0.2, 0.05])), [NEVER, 0.0, NEVER, NEVER]);
}

#[test]
fn a_threshold_met_in_exact_arithmetic_is_met() {
    let row = logs(&[0.5, 0.3, 0.15, 0.05]);
    for config in ["top_p: 0.8", "min_p: 0.6", "epsilon_cutoff: 0.3"] {
        assert_close(&q(config, &row), &[0.625, 0.375, 0.0, 0.0]);
    }
    // The mean is 1 and the deviation is 1.
    assert!(q("top_n_sigma: 2", &[0.0, 2.0, NEVER])[0] > 0.0);
    assert_eq!(q("top_n_sigma: 1.99", &[0.0, 2.0, NEVER]), [0.0, 1.0, 0.0]);
}

#[test]
fn a_threshold_that_no_token_meets_keeps_the_first_best() {
    assert_eq!(q("epsilon_cutoff: 0.5", &[0.0, 1.0, 1.0]), [0.0, 1.0, 0.0]);
}

#[test]
fn typical_orders_tokens_that_f32_cannot_tell_apart() {
    // The likelier of two tokens is always nearer the mean: here, by 2e-12.
    for row in [[1.0, 1.000_002], [4_000.0, 4_000.000_5]] {
        assert_eq!(q("typical_p: 0.3", &row), [0.0, 1.0]);
    }
}

#[test]
fn a_flat_row_keeps_exactly_its_first_tokens() {
    for (config, count) in
        [("top_p: 0.75", 150_000), ("typical_p: 0.75", 150_000), ("top_k: 777", 777)]
    {
        let solved = ln_q(config, &vec![-7.0; 200_000]);
        assert_eq!(solved.iter().position(|&u| u == NEVER), Some(count));
        assert!(solved[count..].iter().all(|&u| u == NEVER));
    }
}

#[test]
fn forced_tokens_are_the_only_candidates() {
    let row = [9.0, FORCED, NEVER, FORCED, FORCED];
    let third = 1.0 / 3.0;
    assert_close(&q("best_of_k", &row), &[0.0, third, 0.0, third, third]);
    assert_close(&q("top_k: 2", &row), &[0.0, 0.5, 0.0, 0.5, 0.0]);
}

#[test]
fn softmax_keeps_a_finite_log_probability_on_the_whole_support() {
    let solved = ln_q("temperature: 1e-40", &[12.0, -9e29, -1e30]);
    assert!(solved[0] == 0.0 && solved[1].is_finite() && solved[2] == NEVER);
}

#[test]
fn tokens_with_a_constant_gradient_take_what_is_left() {
    // Token 2 has w = 1 and the gradient −1 + 2(1 − q), which meets the leaders' 0 at q = ½.
    let config = "regularizers: [{type: diversity, K: 2}]";
    assert_close(&q(config, &[1.0, 1.0, 0.0]), &[0.5, 0.0, 0.5]);
}

#[test]
fn twins_share_equally_even_where_their_gradient_underflows() {
    let config = "regularizers: [{type: coverage, K: 4096, top_m: 3}]";
    let solved = ln_q(config, &[5.0; 40]);
    assert_near(solved[0].exp(), 1.0 / 3.0);
    assert_eq!(solved[..4], [solved[0], solved[0], solved[0], NEVER]);
}

#[test]
fn a_bias_comes_first_and_a_ban_beats_a_forced_token() {
    assert_close(&q("{top_k: 1, logit_bias: {2: 2.5}}", &[2.0, 1.0, 0.0]), &[0.0, 0.0, 1.0]);
    assert_close(&q("logit_bias: {0: '-inf'}", &[FORCED, 1.0, 1.0]), &[0.0, 0.5, 0.5]);
    assert_close(&q("logit_bias: {0: 3e38, 1: 3e38}", &[-1e30, 3e38, FORCED]), &[0.0, 0.0, 1.0]);
    assert_close(&q("logit_bias: {0: 2e30}", &[-1e30, 0.0]), &[0.0, 1.0]);
}

#[test]
fn a_bad_row_is_named_and_untouched() {
    let cases: [(&str, &[f32], ErrorKind, &str); 5] = [
        ("{}", &[FORCED, NEVER, f32::NAN], ErrorKind::InvalidLogits, "token 2 is NaN"),
        ("{}", &[NEVER, -1e30], ErrorKind::EmptySupport, "every token is masked"),
        ("logit_bias: {0: '-inf'}", &[1.0], ErrorKind::EmptySupport, "every token is masked"),
        ("logit_bias: {2: 1}", &[1.0, 2.0], ErrorKind::InvalidArgument, "logit_bias names token 2"),
        ("{}", &[], ErrorKind::InvalidArgument, "the vocabulary is 0"),
    ];
    for (config, row, kind, cause) in cases {
        let mut copy = row.to_vec();
        let error = decoder(config).solve(&mut copy).unwrap_err();
        assert_eq!((error.kind(), bits(&copy)), (kind, bits(row)));
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_bad_config_is_refused() {
    assert_eq!(Decoder::new("top_p: 2").unwrap_err().kind(), ErrorKind::InvalidConfig);
}

#[test]
fn a_temperature_below_the_range_of_f32_acts_as_1e_38() {
    let row = [0.0, -1e-38, -1.0];
    for config in
        ["temperature: 1e-38", "temperature: 1e-60", "{temperature: 1e-30, lambda: 1e-30}"]
    {
        assert_close(&q(config, &row), &[0.731_059, 0.268_941, 0.0]);
    }
}
