//! `chooser: gumbel`, with a number for every token and no shortcut.

/// Follows `path` from the seed: each number picks that output of a SplitMix64 stream, which starts the next.
pub fn random_bits(seed: u64, path: &[u64]) -> u64 {
    let output = |state: u64, index: &u64| {
        let start = state.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)]
            .iter()
            .fold(start, |bits, &(shift, factor)| (bits ^ bits >> shift).wrapping_mul(factor))
    };
    path.iter().fold(seed, output)
}

/// The token's E.
pub fn noise(seed: u64, step: u64, token: usize) -> f64 {
    let bits = |index: usize| random_bits(seed, &[6, 0, step, index as u64]);
    let exponential =
        |bits: u64| (-(-((bits >> 11) as f64) / 2f64.powi(53)).ln_1p()).max(2f64.powi(-54));
    let block = bits(token / 256);
    let is_least = block as usize % 256 == token % 256;
    exponential(block) / 256.0 + if is_least { 0.0 } else { exponential(bits(65536 + token)) }
}

/// The token with the largest q / E, and the ratio of that to the next largest.
pub fn gumbel_draw(q: &[f64], seed: u64, step: u64) -> (usize, f64) {
    let (mut winner, mut best, mut next) = (0, 0.0, 0.0);
    for (token, mass) in q.iter().enumerate().filter(|(_, mass)| **mass > 0.0) {
        let ratio = mass / noise(seed, step, token);
        if ratio > best {
            (winner, best, next) = (token, ratio, best);
        } else {
            next = ratio.max(next);
        }
    }
    (winner, best / next)
}
