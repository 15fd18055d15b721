// The host's logits, in the host's type and layout. Half precision is converted as bits, since devices
// differ in how they round it, and in what they make of its subnormals and infinities.

// The index of a token's logit in the host's buffer, counted in entries of its type.
fn logit_at(token: u32) -> u32 {
    return parameters.header.logits_offset + row_index * parameters.header.stride + token;
}

// The bits of the logit as an f32.
fn given_bits(token: u32) -> u32 {
    let at = logit_at(token);
    let dtype = parameters.header.dtype;
    let word = logits[select(at / 2u, at, dtype == DTYPE_F32)];
    if dtype == DTYPE_F32 {
        return word;
    }
    let own = (word >> (16u * (at % 2u))) & 0xffffu;
    return select(widened_f16(own), own << 16u, dtype == DTYPE_BF16);
}

// Hosts mask a token with f16's lowest finite value.
const LOWEST_F16 = 0xfbffu;
// The difference of the two types' exponent biases, in an f32's exponent field.
const F16_REBIAS = 112u << 23u;

fn widened_f16(bits: u32) -> u32 {
    let magnitude = bits & 0x7fffu;
    var wide = (magnitude << 13u) + F16_REBIAS;
    if magnitude < 0x400u {
        wide = bitcast<u32>(f32(magnitude) * 0x1p-24);
    } else if magnitude >= 0x7c00u {
        wide += F16_REBIAS;
    }
    return select(wide | ((bits & 0x8000u) << 16u), MINUS_INFINITY_BITS, bits == LOWEST_F16);
}

// Drops the lowest bits, rounding to even.
fn rounded_shift(bits: u32, dropped: u32) -> u32 {
    return (bits + (1u << (dropped - 1u)) - 1u + ((bits >> dropped) & 1u)) >> dropped;
}

// The 16 bits for a log-probability. One that is finite stays finite.
fn narrowed(bits: u32) -> u32 {
    if parameters.header.dtype == DTYPE_BF16 {
        return rounded_shift(bits, 16u);
    }
    if bits == MINUS_INFINITY_BITS {
        return 0xfc00u;
    }
    let size = min(abs(bitcast<f32>(bits)), 65504.0);
    let normal = rounded_shift(bitcast<u32>(size) - F16_REBIAS, 13u);
    let subnormal = u32(round(min(size, 1e-4) * 0x1p24));
    return ((bits >> 16u) & 0x8000u) | select(normal, subnormal, size < 0x1p-14);
}

fn is_allowed(row: Row, token: u32) -> bool {
    if row.has_mask == 0u {
        return true;
    }
    let word = masks[parameters.header.mask_offset + row_index * parameters.header.mask_stride + token / 32u];
    return ((word >> (token % 32u)) & 1u) != 0u;
}
