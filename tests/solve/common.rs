//! Rows and assertions that several tests share.

use composimplex::{Decoder, Logits};
use serde_json::Value;

pub const NEVER: f32 = f32::NEG_INFINITY;
pub const RECORDED_VOCAB: usize = 49152;

pub fn recorded_row(index: usize) -> Vec<f32> {
    let bytes = include_bytes!("../../data/smollm2.f32").as_chunks::<4>().0;
    bytes[index * RECORDED_VOCAB..][..RECORDED_VOCAB]
        .iter()
        .map(|&bytes| f32::from_le_bytes(bytes))
        .collect()
}

pub fn decoder(config: impl ToString) -> Decoder {
    let config = config.to_string();
    Decoder::new(&config).unwrap_or_else(|error| panic!("{config}: {error}"))
}

pub fn ln_q(config: impl ToString, row: &[f32]) -> Vec<f32> {
    let mut row = row.to_vec();
    decoder(config).solve(&mut row).unwrap();
    row
}

pub fn q(config: impl ToString, row: &[f32]) -> Vec<f64> {
    ln_q(config, row).into_iter().map(|u| f64::from(u).exp()).collect()
}

pub fn logs(probabilities: &[f32]) -> Vec<f32> {
    probabilities.iter().map(|p| p.ln()).collect()
}

pub fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

/// A grammar mask over `vocab` tokens, with its spare bits set.
pub fn mask_of(vocab: usize, allowed: impl Fn(usize) -> bool) -> Vec<u32> {
    let mut words = vec![u32::MAX; vocab.div_ceil(32)];
    (0..vocab).filter(|&id| !allowed(id)).for_each(|id| words[id / 32] ^= 1 << (id % 32));
    words
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum()
}

/// Within L1 1e-4, the library's promise.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64]) {
    let shown = ..found.len().min(12);
    let distance = distance(found, expected);
    assert!(
        distance <= 1e-4,
        "L1 {distance:e}: {:?} against {:?}",
        &found[shown],
        &expected[shown]
    );
}

#[track_caller]
pub fn assert_near(found: impl Into<f64>, expected: f64) {
    let found = found.into();
    assert!(
        (found - expected).abs() <= 1e-4 * expected.abs().max(1.0),
        "{found} is not {expected}"
    );
}

/// The answer is a distribution, and every output agrees with it.
pub fn assert_valid(config: &Value, row: &[f32]) {
    let mut solved = row.to_vec();
    let decoder = decoder(config);
    decoder.solve(&mut solved).unwrap();
    let total: f64 = solved.iter().map(|&u| f64::from(u).exp()).sum();
    assert!((total - 1.0).abs() < 1e-5, "total {total}");
    assert!(solved.iter().zip(row).all(|(&u, &logit)| u <= 0.0 && (logit > -1e30 || u == NEVER)));

    let outcome = decoder.request(Logits::new(row)).token(1, 2).metrics().gap().run().unwrap();
    assert!(solved[outcome.token.unwrap() as usize] > NEVER);
    assert_eq!(outcome.log_prob, Some(solved[outcome.token.unwrap() as usize]));
    assert!(outcome.gap.unwrap() >= 0.0 && outcome.metrics.unwrap().js_q_p <= 0.6932);
}
