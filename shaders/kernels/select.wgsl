// Lists a row's best tokens, and applies the rules to that list. If the list cannot show what the first rule
// keeps, the row is *wide*, and `sweep_tiles` applies them to all of it.
//
// The n best groups of neighbouring ids hold the n best tokens, ties included. So the best peaks of one level
// say which few keys of the next to look at, and nothing can overflow.

// The indices that the latest level kept, ascending. Levels take turns with the two halves.
var<workgroup> chosen: array<u32, 2u * LIST>;
var<workgroup> worst_chosen: atomic<u32>;

@compute @workgroup_size(WORKGROUP)
fn select_rows(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own_lane: u32) {
    if group.y >= parameters.header.rows {
        return;
    }
    let row = enter(group.y, own_lane);
    let whole = row_totals(0u, rule_of(row, 0u).gain);
    var status = STATUS_OK;
    if whole.peak == NAN_KEY || whole.peak == NO_KEY {
        status = select(STATUS_EMPTY_SUPPORT, STATUS_INVALID_LOGITS, whole.peak == NAN_KEY);
    }

    var progress = Progress();
    progress.is_forced = u32(whole.peak == FORCED_KEY);
    if row.list > 0u {
        progress.listed = list_best(row.list);
        progress.worst_listed = agreed(atomicLoad(&worst_chosen));
    }
    if parameters.header.candidates > 0u {
        write_candidates(status, progress.listed, whole);
        return;
    }
    if status == STATUS_OK {
        progress = with_rules_on_list(row, progress, whole);
    }
    if progress.stage == SWEEPING {
        prepare_sweeps(row, whole.peak);
    }
    if lane == 0u {
        progresses[row_index] = progress;
        // A row stays handed back unless a later kernel gets as far as its token.
        write_result(row, select(status, STATUS_HANDED_BACK, status == STATUS_OK), ~0u, vec2f(), Progress(), 0.0);
    }
}

// Fills the list's ids and keys, in id order, and returns its length.
fn list_best(wanted: u32) -> u32 {
    // The search starts from the finest level that has no more keys than a later level would look at, or else
    // the coarsest.
    let top = agreed(u32(level_length(0u) > GROUP * wanted) + u32(level_length(1u) > GROUP * wanted));
    let start = column_at(COLUMNS);
    var count = agreed(level_length(top));
    var kept = 0u;
    if lane == 0u {
        atomicStore(&worst_chosen, NAN_KEY);
    }
    for (var step = 0u; step <= top; step++) {
        let level = top - step;
        for (var position = lane; position < count; position += WORKGROUP) {
            let index = index_in_level(level, top, position);
            var key = NO_KEY;
            if index < level_length(level) {
                key = words[level_at(level) + index];
            }
            words[start + position] = key;
        }
        storageBarrier();
        let cut = best_of(start, count, wanted);

        let run = run_of(lane, count);
        var own = 0.0;
        for (var position = run.x; position < run.y; position++) {
            own += f32(is_kept(cut, words[start + position], position));
        }
        let all_runs = share_mass(own);
        var place = u32(mass_before_own_run());
        for (var position = run.x; position < run.y; position++) {
            if is_kept(cut, words[start + position], position) {
                chosen[level % 2u * LIST + place] = index_in_level(level, top, position);
                place++;
            }
        }
        storageBarrier();
        kept = agreed(u32(all_runs));
        count = kept * GROUP;
    }
    for (var entry = lane; entry < kept; entry += WORKGROUP) {
        let key = words[keys_at + chosen[entry]];
        words[column_at(ID_COLUMN) + entry] = chosen[entry];
        words[column_at(KEY_COLUMN) + entry] = key;
        atomicMin(&worst_chosen, key);
    }
    storageBarrier();
    workgroupBarrier();
    return kept;
}

fn index_in_level(level: u32, top: u32, position: u32) -> u32 {
    if level == top {
        return position;
    }
    return chosen[(level + 1u) % 2u * LIST + position / GROUP] * GROUP + position % GROUP;
}

fn with_rules_on_list(row: Row, before: Progress, whole: Totals) -> Progress {
    var progress = before;
    progress.stage = SWEEPING;
    progress.is_wide = 1u;
    let lists_all = row.list_is_support != 0u || candidates_in(whole, whole.peak) <= progress.listed;
    if progress.listed == 0u || (!lists_all && rule_of(row, 0u).kind == END) {
        return progress;
    }
    var state = keeping_all(whole.peak);
    while state.pass_kind != NO_PASS {
        var totals = weigh_span(state, column_at(KEY_COLUMN), vec2u(0u, progress.listed), rule_of(row, state.rule).gain);
        // The first rule judges the whole row, so it takes the row's sums in place of the list's.
        if !lists_all && state.rule == 0u {
            totals.total = whole.total;
            totals.moment = whole.moment;
        }
        // This pass has just applied the first rule. If that dropped a listed token for being too low, it drops all
        // that are not listed too. If not, the list cannot tell.
        if !lists_all && state.rule == 1u && totals.dropped_low == 0u {
            return progress;
        }
        progress.support = totals.count;
        progress.peak = totals.peak;
        state = searched(next_rule(row, state, totals), column_at(KEY_COLUMN), progress.listed);
    }
    progress.stage = select(SUPPORTED, ENDED, state.is_unsure != 0u);
    progress.is_wide = 0u;
    return progress;
}

fn prepare_sweeps(row: Row, peak: u32) {
    for (var tile = lane; tile < tile_count(); tile += WORKGROUP) {
        tiles[tiles_at + tile].latest_totals = 0u;
        tiles[tiles_at + tile].passes = 0u;
        tiles[tiles_at + tile].has_scores = 0u;
        tiles[tiles_at + tile].rules = keeping_all(peak);
    }
    let used = select(2u * BINS, HISTOGRAM_WORDS + 2u * NODES, is_iterative(row));
    for (var word = lane; word < min(used, parameters.header.row_tallies); word += WORKGROUP) {
        atomicStore(&tallies[tallies_at + word], 0u);
    }
}

// Writes the fields of csx_gpu_candidates, and its two arrays. The logits are the host's own, since the CPU
// makes the edits again. A NaN sorts first, so it is listed, and the CPU fails the row for it.
fn write_candidates(status: u32, listed: u32, whole: Totals) {
    let length = parameters.header.candidates;
    let at = row_index * (CANDIDATES_HEADER_WORDS + 2u * length);
    for (var entry = lane; entry < length; entry += WORKGROUP) {
        var candidate = vec2u(vocab, MINUS_INFINITY_BITS);
        if entry < listed {
            candidate = vec2u(chosen[entry], given_bits(chosen[entry]));
        }
        results[at + CANDIDATES_HEADER_WORDS + entry] = candidate.x;
        results[at + CANDIDATES_HEADER_WORDS + length + entry] = candidate.y;
    }
    let raw = row_totals(RAW_TOTALS, 1.0);
    if lane == 0u {
        var log_totals = vec2u(select(0u, INFINITY_BITS, whole.peak == FORCED_KEY));
        if status == STATUS_OK && whole.peak != FORCED_KEY {
            let peaks = vec2f(value_of(raw.peak), value_of(whole.peak));
            log_totals = bitcast<vec2u>(peaks + vec2f(ln_total_of(raw), ln_total_of(whole)));
        }
        results[at] = status;
        results[at + 1u] = listed;
        results[at + 2u] = log_totals.x;
        results[at + 3u] = log_totals.y;
    }
}
