// Overwrites each solved row with ln q, in the host's type. A row that failed is not touched.

// The logits again. In half precision, the word at either end of a tile may be shared with another workgroup.
@group(0) @binding(1) var<storage, read_write> shared_logits: array<atomic<u32>>;

@compute @workgroup_size(WORKGROUP)
fn write_tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own_lane: u32) {
    if group.y >= parameters.header.rows {
        return;
    }
    let row = enter(group.y, own_lane);
    if agreed(progresses[group.y].stage) != DRAWN {
        return;
    }
    let progress = progresses[group.y];
    let first = group.x * TILE;
    let count = min(TILE, parameters.header.width - first);
    for (var slot = lane; slot < count; slot += WORKGROUP) {
        var key = NO_KEY;
        if progress.is_wide != 0u && first + slot < vocab {
            key = words[keys_at + first + slot];
        }
        tile_words[slot] = log_prob_bits(row, progress, key, first + slot);
    }
    workgroupBarrier();
    for (var entry = lane; entry < progress.listed && progress.is_wide == 0u; entry += WORKGROUP) {
        let token = words[column_at(ID_COLUMN) + entry];
        if token - first < count {
            tile_words[token - first] = log_prob_bits(row, progress, words[column_at(KEY_COLUMN) + entry], token);
        }
    }
    workgroupBarrier();

    let at = logit_at(first);
    if parameters.header.dtype == DTYPE_F32 {
        for (var slot = lane; slot < count; slot += WORKGROUP) {
            atomicStore(&shared_logits[at + slot], tile_words[slot]);
        }
        return;
    }
    for (var word = at / 2u + lane; word < ceiling_division(at + count, 2u); word += WORKGROUP) {
        var own_bits = 0u;
        var value = 0u;
        for (var part = 0u; part < 2u; part++) {
            // Before the tile's first slot, this wraps around.
            let slot = 2u * word + part - at;
            if slot < count {
                own_bits |= 0xffffu << (16u * part);
                value |= narrowed(tile_words[slot]) << (16u * part);
            }
        }
        if own_bits == ~0u {
            atomicStore(&shared_logits[word], value);
        } else {
            atomicAnd(&shared_logits[word], ~own_bits);
            atomicOr(&shared_logits[word], value);
        }
    }
}

fn log_prob_bits(row: Row, progress: Progress, key: u32, token: u32) -> u32 {
    let has_mass = is_candidate(key, progress.peak) && (row.solver != GREEDY || token == progress.token);
    let log_prob = log_weight_of(key, progress.peak, row.last_gain) - progress.ln_total;
    return select(MINUS_INFINITY_BITS, bitcast<u32>(log_prob), has_mass);
}
