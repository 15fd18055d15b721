// A *key* is a u32 that sorts as its logit does. Selection compares keys, so no device can round it.

// A masked token, or one that a rule has dropped.
const NO_KEY = 0u;
const FORCED_KEY = 0xff800000u;
// NaN has the largest key, so a row's *peak* (its largest key) shows whether it has a NaN.
const NAN_KEY = 0xffffffffu;

const SIGN_BIT = 0x80000000u;
const INFINITY_BITS = 0x7f800000u;
const MINUS_INFINITY_BITS = 0xff800000u;
// The bits of 1e30. A logit of at most -1e30 is masked.
const MASKED_MAGNITUDE = 0x7149f2cau;

fn key_of_bits(bits: u32) -> u32 {
    let magnitude = bits & ~SIGN_BIT;
    if magnitude > INFINITY_BITS {
        return NAN_KEY;
    }
    // Both zeros get the same key.
    if bits <= SIGN_BIT {
        return magnitude | SIGN_BIT;
    }
    return select(~bits, NO_KEY, magnitude >= MASKED_MAGNITUDE);
}

fn key_of(value: f32) -> u32 {
    return key_of_bits(bitcast<u32>(value));
}

// The logit that has this key. It must be finite.
fn value_of(key: u32) -> f32 {
    return bitcast<f32>(select(~key, key & ~SIGN_BIT, key >= SIGN_BIT));
}

// In a row with a +inf, only the +inf tokens are candidates.
fn is_candidate(key: u32, peak: u32) -> bool {
    return key != NO_KEY && (peak < FORCED_KEY || key == peak);
}

// The key's logit less the peak's, from `lowest` to 0.
fn gap_down_to(key: u32, peak: u32, lowest: f32) -> f32 {
    if key >= peak {
        return 0.0;
    }
    if !is_candidate(key, peak) {
        return lowest;
    }
    return max(value_of(key) - value_of(peak), lowest);
}

fn gap_of(key: u32, peak: u32) -> f32 {
    return gap_down_to(key, peak, LOWEST);
}

fn weight_of(key: u32, peak: u32, gain: f32) -> f32 {
    return decay(gap_of(key, peak) * gain);
}

// The logarithm of `weight_of`. It stays finite for every candidate, and within bf16's range.
fn log_weight_of(key: u32, peak: u32, gain: f32) -> f32 {
    return gap_down_to(key, peak, -3e38 / max(gain, 1.0)) * gain;
}

// e^x for x at most 0, without the subnormal range, where devices differ.
fn decay(x: f32) -> f32 {
    return select(exp(clamp(x, -86.0, 0.0)), 0.0, x < -86.0);
}

// A device's log is only promised an absolute error near 1, so there a series stands in.
fn ln_1p(x: f32) -> f32 {
    let r = x / (2.0 + x);
    let s = r * r;
    let series = r * (2.0 + s * (2.0 / 3.0 + s * (0.4 + s * (2.0 / 7.0 + s * (2.0 / 9.0)))));
    return select(log(max(1.0 + x, 1e-30)), series, abs(r) < 0.2);
}
