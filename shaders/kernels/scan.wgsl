// The one pass that reads the host's logits. It applies the mask and the edits, and leaves each token's key,
// the peaks of those, and each tile's totals. No later kernel needs to know the logits' type.

// A tile's keys, or in `write_tiles` its log-probabilities.
var<workgroup> tile_words: array<u32, TILE>;
var<workgroup> group_peaks: array<u32, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn scan_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own_lane: u32) {
    if group.y >= parameters.header.rows {
        return;
    }
    let row = enter(group.y, own_lane);
    let span = tile_span(group.x);
    let count = span.y - span.x;

    var raw = Totals();
    for (var slot = lane; slot < count; slot += WORKGROUP) {
        let key = key_of_bits(given_bits(span.x + slot));
        tile_words[slot] = select(NO_KEY, key, is_allowed(row, span.x + slot));
        if parameters.header.wants_raw != 0u {
            // The raw model leaves out a NaN or a +inf that the mask hides, so +inf is only counted.
            raw = joined(raw, totals_of_token(select(key, NO_KEY, key >= FORCED_KEY), slot), 1.0);
            raw.forced += u32(key == FORCED_KEY);
        }
    }
    apply_edits(row, span);

    let gain = rule_of(row, 0u).gain;
    var own = Totals();
    for (var slot = lane; slot < count; slot += WORKGROUP) {
        words[keys_at + span.x + slot] = tile_words[slot];
        own = joined(own, totals_of_token(tile_words[slot], span.x + slot), gain);
    }
    write_peaks(group.x, count);
    for (var which = 0u; which <= RAW_TOTALS * parameters.header.wants_raw; which += RAW_TOTALS) {
        save_tile_totals(group.x, which, pooled(own, select(1.0, gain, which == 0u)));
        own = raw;
    }
}

// Each list is in token order and names a token once, so its edits can be made side by side.
fn apply_edits(row: Row, span: vec2u) {
    var at = row.edits_at;
    workgroupBarrier();
    for (var list = 0u; list < row.edit_lists; list++) {
        let count = parameters.words[at];
        var first = 0u;
        for (var end = count; first < end;) {
            let middle = (first + end) / 2u;
            if read_Edit(at + 1u + middle * EDIT_WORDS).token < span.x {
                first = middle + 1u;
            } else {
                end = middle;
            }
        }
        for (var index = first + lane; index < min(count, first + TILE); index += WORKGROUP) {
            let edit = read_Edit(at + 1u + index * EDIT_WORDS);
            if edit.token < span.y {
                tile_words[edit.token - span.x] = edited(tile_words[edit.token - span.x], edit);
            }
        }
        at += 1u + count * EDIT_WORDS;
        workgroupBarrier();
    }
}

// The twin of `Change::of` in src/adjust/change.rs.
fn edited(key: u32, edit: Edit) -> u32 {
    if edit.shift == MINUS_INFINITY_BITS && key != NAN_KEY {
        return NO_KEY;
    }
    if key == NO_KEY || key >= FORCED_KEY {
        return key;
    }
    let logit = value_of(key);
    var quotient = finite(logit / edit.damping);
    // A device's division may be off in its last bit, which would break a tie that the CPU sees.
    if abs(quotient) < 1e30 && logit < 1e30 {
        quotient += fma(-quotient, edit.damping, logit) / edit.damping;
    }
    let damped = select(quotient, finite(logit * edit.damping), logit <= 0.0);
    return key_of(finite(damped + bitcast<f32>(edit.shift)));
}

// Takes an overflow back to the largest f32. As bits, a compiler cannot assume this away.
fn finite(value: f32) -> f32 {
    let bits = bitcast<u32>(value);
    return bitcast<f32>((bits & SIGN_BIT) | min(bits & ~SIGN_BIT, INFINITY_BITS - 1u));
}

fn write_peaks(tile: u32, count: u32) {
    var peak = NO_KEY;
    for (var slot = lane * GROUP; slot < min((lane + 1u) * GROUP, count); slot++) {
        peak = max(peak, tile_words[slot]);
    }
    group_peaks[lane] = peak;
    if lane * GROUP < count {
        words[level_at(1u) + tile * WORKGROUP + lane] = peak;
    }
    workgroupBarrier();
    if lane * GROUP * GROUP < count {
        peak = NO_KEY;
        for (var member = 0u; member < GROUP; member++) {
            peak = max(peak, group_peaks[lane * GROUP + member]);
        }
        words[level_at(2u) + tile * (WORKGROUP / GROUP) + lane] = peak;
    }
}
